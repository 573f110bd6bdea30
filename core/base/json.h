/* Helpers for jansson: writing JSON by the API's rules, making values, and reaching into nested objects. */
#ifndef HALOD_CORE_BASE_JSON_H
#define HALOD_CORE_BASE_JSON_H

#include <jansson.h>

#include "core/base/status.h"
#include "core/base/text.h"

enum { MAX_JSON_BYTES = 4 << 20, MAX_JSON_DEPTH = 32 };

/* Estimates the memory that a value takes. `value` may be NULL. */
int64_t json_held_bytes(json_t *value);

/* Writes one line, ended by a newline, with each number in its fewest digits. The caller frees it. NULL if out of
 * memory. */
char *json_text_format(const json_t *value);

/* A deep copy, or NULL if out of memory. json_deep_copy would silently leave out what it cannot allocate. */
json_t *json_duplicate(const json_t *value);

/* A number, or the string that spells a NaN or an infinity. */
json_t *json_from_double(double value);

/* A string, with any bytes that are not UTF-8 replaced. */
json_t *json_from_text(const char *text);

/* A path may have any bytes, so % and those beyond ASCII are written as %XX. The caller frees what json_to_path
 * gives. */
json_t *json_from_path(const char *path);
char *json_to_path(const json_t *string);

/* A list of strings, from names that are separated by commas. */
json_t *json_from_names(const char *names);

/* The API's error object. */
json_t *json_from_status(struct status status);

/* Follows keys down nested objects. NULL if one is absent. */
#define JSON_AT(object, ...) json_at(object, NAMES(__VA_ARGS__))
#define JSON_TEXT(object, ...) json_text_at(object, NAMES(__VA_ARGS__))
json_t *json_at(const json_t *object, const char *const *keys);
const char *json_text_at(const json_t *object, const char *const *keys); /* Empty if it is not a string. */

/* Returns the object at `key`, and first puts an empty one there if there is none. */
json_t *json_ensure_object(json_t *object, const char *key);

void json_remove(json_t *object, const char *const *keys);

#endif
