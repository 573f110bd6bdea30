/* Reads the fields of a JSON object in a request. The first error is kept and later ones are dropped, so a caller
 * reads every field and checks `status` once. After an error, and for an absent or null field, a reader returns its
 * fallback. */
#ifndef HALOD_CORE_BASE_FIELDS_H
#define HALOD_CORE_BASE_FIELDS_H

#include <jansson.h>
#include <stdint.h>

#include "core/base/text.h"

struct fields {
    json_t *object;
    char path[24]; /* Of the object, such as "steps[2]." */
    struct status status;
};

/* A value, with the path that an error about it should name. `value` is NULL if it is absent. */
struct field {
    struct fields *owner;
    json_t *value;
    char path[92];
};

struct field field_get(struct fields *fields, const char *name);

/* As field_get, but an absent field is an error. `example` shows a valid value. */
struct field field_require(struct fields *fields, const char *name, const char *example);

/* Item `index` if the field is a list, else the field itself. */
struct field field_item(struct field field, size_t index);

/* Refuses any field that is in neither list. The lists end with NULL; `more` may be NULL. */
void fields_allow(struct fields *fields, const char *const *names, const char *const *more);

void field_fail(struct field field, const char *format, ...) PRINTF_LIKE(2);

/* Fails the field with "NAME is VALUE; it must be `what`". */
void field_expected(struct field field, const char *what);

/* Whether the field is present, and no error has been kept. */
bool field_readable(struct field field);

/* Keeps `status` as the field's error, if it has failed. */
void field_check(struct field field, struct status status);

/* The value as JSON, shortened, for messages. */
struct short_text field_shown(struct field field);

int64_t field_integer(struct field field, int64_t fallback, int64_t least, int64_t most);
double field_number(struct field field, double fallback); /* Accepts NaN and the infinities too. */
double field_finite(struct field field, double fallback);
bool field_boolean(struct field field, bool fallback);
const char *field_string(struct field field, const char *fallback);
double field_duration(struct field field, double fallback);

/* Returns the position of the field's string in `names`. */
int field_choice(struct field field, int fallback, const char *const *names);

#endif
