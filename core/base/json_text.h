/* JSON to and from text, by the API's rules. */
#ifndef HALOD_CORE_BASE_JSON_TEXT_H
#define HALOD_CORE_BASE_JSON_TEXT_H

#include <jansson.h>

#include "core/base/status.h"
#include "core/numerics/missing.h"

enum { MAX_JSON_BYTES = 4 << 20, MAX_JSON_DEPTH = 32 };

/* Reads an object with no more values than a job can have. The caller releases `*object`. */
struct status json_text_parse(const char *bytes, size_t size, json_t **object);

/* Roughly the memory that a value takes. Takes NULL too. */
int64_t json_held_bytes(json_t *value);

/* One line, ended by a newline, with each number in its fewest digits. The caller frees it. NULL if out of memory. */
char *json_text_format(const json_t *value);

/* A deep copy, or NULL. jansson's own leaves out the members for which it has no memory. */
json_t *json_duplicate(const json_t *value);

/* A number, or the string that spells a NaN or an infinity. */
json_t *json_from_double(double value);

/* A number, or a string for what JSON or jansson cannot hold. */
json_t *json_from_cell(enum dtype dtype, uint64_t bits);

/* The reverse. What is no number gives 0. */
uint64_t json_to_cell(const json_t *value, enum dtype dtype);

/* A string, with any bytes that are not UTF-8 replaced. */
json_t *json_from_text(const char *text);

/* Any bytes as a string, with % and those beyond ASCII written as %XX; and back, for the caller to free. */
json_t *json_from_path(const char *path);
char *json_to_path(const json_t *string);

/* A list of strings, from names that are separated by commas. */
json_t *json_from_names(const char *names);

/* The API's error object. */
json_t *json_from_status(struct status status);

#endif
