/* An array's name, attributes and coordinates, as xarray has them, which the API calls its labels. A client sends them
 * before an upload's cells, and may ask for them later. */
#ifndef HALOD_SERVER_TRANSFER_XARRAY_LABELS_H
#define HALOD_SERVER_TRANSFER_XARRAY_LABELS_H

#include "core/array/array_info.h"
#include "server/server.h"

enum { MOST_LABEL_BYTES = 120 << 20 };

/* Parses the labels' JSON into an array's `attributes`. */
struct status xarray_labels_parse(const char *text, size_t size, const struct array_info *info, json_t **attributes);

/* Includes the values of every coordinate, also those that follow from a place on the map. `if_match` may be NULL. */
struct status server_get_labels(struct server *server, const char *id, const char *if_match, json_t **labels);

#endif
