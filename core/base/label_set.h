/* The labels of a job or an array: a JSON object of strings that users choose, and lists filter by. NULL is none. */
#ifndef HALOD_CORE_BASE_LABEL_SET_H
#define HALOD_CORE_BASE_LABEL_SET_H

#include <jansson.h>

#include "core/base/status.h"

struct status label_set_check(json_t *labels);

/* Parses a query's `team=ocean,run=7`. NULL text gives NULL. The caller releases `*labels`. */
struct status label_set_parse(const char *text, json_t **labels);

bool label_set_has_all(const json_t *labels, json_t *wanted);

/* A copy for the API, which is an empty object if there are no labels. NULL if out of memory. */
json_t *label_set_describe(const json_t *labels);

#endif
