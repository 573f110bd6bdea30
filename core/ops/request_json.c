#include "core/ops/request_json.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/json.h"
#include "core/base/text.h"
#include "core/base/unicode.h"
#include "core/ops/job_spec.h"
#include "core/ops/operation.h"

/* A parsed value takes up to 80 times its text. Only windows can be large in a job, so the scan lets through as many
 * cells as they can have, and few other values. */
enum { STEP_DEPTH = 3, MOST_OTHER_VALUES = 32768 };

struct scan {
    int depth;
    int steps, other_values;
    bool in_step;
    int cells; /* In this step. */
    char last; /* The previous character that was not a blank. */
    struct span {
        const char *text;
        int size;
    } string, job_key, step_key;
};

static void scan_character(struct scan *scan, char character)
{
    bool in_window =
        scan->in_step && scan->depth <= STEP_DEPTH + MAX_AXES && scan->depth > STEP_DEPTH && scan->cells < MAX_TAPS;
    if (character == '{' || character == '[') {
        scan->other_values += character == '{' || !in_window || scan->depth == STEP_DEPTH + MAX_AXES;
        if (++scan->depth == STEP_DEPTH) {
            scan->in_step = character == '{' && ++scan->steps <= MAX_STEPS;
            scan->cells = 0;
        }
    } else if (character == '}' || character == ']') {
        scan->other_values += scan->last == '[';
        scan->in_step &= scan->depth-- > STEP_DEPTH;
    } else if (character == ':' && (scan->depth == 1 || scan->depth == STEP_DEPTH)) {
        *(scan->depth == 1 ? &scan->job_key : &scan->step_key) = scan->string;
    } else if (character == '"') {
        scan->other_values++;
    } else if (scan->last == '[' || scan->last == ',') {
        scan->cells += in_window;
        scan->other_values += !in_window;
    }
    scan->last = character;
}

static struct status too_many_values(const struct scan *scan)
{
    char field[sizeof(struct status){0}.field] = "";
    text_append(field, sizeof field, "%.*s", scan->job_key.size, scan->job_key.text);
    if (scan->in_step)
        text_append(field, sizeof field, "[%d].%.*s", scan->steps - 1, scan->step_key.size, scan->step_key.text);
    return status_invalid(field,
                          "%s holds more values than a job can have; the limits are %d steps, and %d cells in a "
                          "step's weights or footprint, so send an array's cells with PUT /v1/arrays/{id}/data",
                          field, MAX_STEPS, MAX_TAPS);
}

/* Refuses what would be costly to parse. Mistakes of syntax are left to the parser. */
static struct status check_value_count(const char *text, size_t size)
{
    struct scan scan = {.string = {"", 0}, .job_key = {"body", 4}, .step_key = {"", 0}};
    for (size_t i = 0; i < size; i++) {
        if (isspace((unsigned char)text[i]))
            continue;
        scan_character(&scan, text[i]);
        if (text[i] == '"') {
            size_t start = ++i;
            while (i < size && text[i] != '"')
                i += text[i] == '\\' ? 2 : 1;
            scan.string = (struct span){text + start, (int)((i < size ? i : size) - start)};
        }
        if (scan.depth > MAX_JSON_DEPTH)
            return status_invalid("body", "the JSON is nested more than %d levels deep", MAX_JSON_DEPTH);
        if (scan.other_values > MOST_OTHER_VALUES)
            return too_many_values(&scan);
    }
    return status_ok();
}

static const char *advice_for(const json_error_t *error)
{
    if (strstr(error->text, "NaN") || strstr(error->text, "Infinity"))
        return "; write NaN and infinities as the strings \"NaN\", \"Infinity\" and \"-Infinity\"";
    if (json_error_code(error) == json_error_numeric_overflow)
        return "; write an integer above 2^63 - 1 as a string";
    return strstr(error->text, "'''") ? "; JSON quotes with \", and some shells remove those" : "";
}

static struct status parse_object(const char *text, size_t size, json_t **object)
{
    if (size == 0)
        return status_invalid("body", "the request is empty; send a JSON object");
    struct status status = check_value_count(text, size);
    if (failed(status))
        return status;
    json_error_t error;
    errno = 0;
    *object = json_loadb(text, size, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &error);
    /* jansson reports a failed allocation as bad syntax, or drops a character and carries on. */
    if (errno == ENOMEM) {
        json_decref(*object);
        *object = NULL;
        return status_no_memory();
    }
    if (!*object)
        return status_invalid("body", "this is not valid JSON at line %d, column %d: %s%s", error.line, error.column,
                              error.text, advice_for(&error));
    if (json_is_object(*object))
        return status_ok();
    json_decref(*object);
    *object = NULL;
    return status_invalid("body", "the request must be a JSON object, in braces");
}

struct status request_json_parse(const char *bytes, size_t size, json_t **object)
{
    char *text;
    struct status status = unicode_decode(bytes, size, &text, &size);
    if (status.code == STATUS_INVALID_ARGUMENT)
        status = status_at("body", status);
    if (!failed(status))
        status = parse_object(text, size, object);
    free(text);
    return status;
}
