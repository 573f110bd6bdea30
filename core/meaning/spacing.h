/* The size of an array's cells in the world, by which windows may be given in the file's units. */
#ifndef HALOD_CORE_MEANING_SPACING_H
#define HALOD_CORE_MEANING_SPACING_H

#include "core/meaning/attributes.h"

/* Converts a text such as "30m" to a number of cells along `axis`. `attributes` may be NULL. */
struct status spacing_count_cells(const json_t *attributes, const struct array_info *info, int axis, const char *text,
                                  double *cells);

/* Sets the size of a cell along `dim`, from a length such as "30m". */
struct status spacing_set(json_t *attributes, const char *dim, const char *text);

#endif
