/* Converts one cell, given as its bits, to and from text and JSON. */
#ifndef HALOD_CORE_ARRAY_CELL_TEXT_H
#define HALOD_CORE_ARRAY_CELL_TEXT_H

#include <jansson.h>

#include "core/base/text.h"
#include "core/numerics/missing.h"

/* Writes a cell in a form that nodata_parse reads back. */
struct short_text cell_text(enum dtype dtype, uint64_t bits);

/* Gives a number, or a string for a value that JSON or jansson cannot hold. */
json_t *json_from_cell(enum dtype dtype, uint64_t bits);

/* The reverse of json_from_cell. A value that is not a number gives 0. */
uint64_t json_to_cell(const json_t *value, enum dtype dtype);

#endif
