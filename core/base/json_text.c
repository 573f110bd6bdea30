#include "core/base/json_text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
    char last; /* The letter before, blanks aside. */
    struct span {
        const char *text;
        int size;
    } string, job_key, step_key;
};

static void scan_letter(struct scan *scan, char letter)
{
    bool in_window =
        scan->in_step && scan->depth <= STEP_DEPTH + MAX_AXES && scan->depth > STEP_DEPTH && scan->cells < MAX_TAPS;
    if (letter == '{' || letter == '[') {
        scan->other_values += letter == '{' || !in_window || scan->depth == STEP_DEPTH + MAX_AXES;
        if (++scan->depth == STEP_DEPTH) {
            scan->in_step = letter == '{' && ++scan->steps <= MAX_STEPS;
            scan->cells = 0;
        }
    } else if (letter == '}' || letter == ']') {
        scan->other_values += scan->last == '[';
        scan->in_step &= scan->depth-- > STEP_DEPTH;
    } else if (letter == ':' && (scan->depth == 1 || scan->depth == STEP_DEPTH)) {
        *(scan->depth == 1 ? &scan->job_key : &scan->step_key) = scan->string;
    } else if (letter == '"') {
        scan->other_values++;
    } else if (scan->last == '[' || scan->last == ',') {
        scan->cells += in_window;
        scan->other_values += !in_window;
    }
    scan->last = letter;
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
static struct status check_extent(const char *text, size_t size)
{
    struct scan scan = {.string = {"", 0}, .job_key = {"body", 4}, .step_key = {"", 0}};
    for (size_t i = 0; i < size; i++) {
        if (isspace((unsigned char)text[i]))
            continue;
        scan_letter(&scan, text[i]);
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
    struct status status = check_extent(text, size);
    if (failed(status))
        return status;
    json_error_t error;
    errno = 0;
    *object = json_loadb(text, size, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &error);
    /* jansson takes a failed allocation for bad syntax, or drops a letter and carries on. */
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

struct status json_text_parse(const char *bytes, size_t size, json_t **object)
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

/* A call of jansson's writer costs more than most of a small job's other work, and few strings need it. */
static bool write_plain_string(FILE *out, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)text[i] < ' ' || text[i] == '"' || text[i] == '\\')
            return false;
    fprintf(out, "\"%s\"", text);
    return true;
}

static void write_key(FILE *out, const char *key)
{
    if (write_plain_string(out, key, strlen(key)))
        return;
    json_t *name = json_string(key);
    json_dumpf(name, out, JSON_ENCODE_ANY);
    json_decref(name);
}

/* jansson would write 0.1 as 0.10000000000000001, so it is left the strings and literals alone. */
static void write_value(FILE *out, json_t *value) // NOLINT(misc-no-recursion): as deep as MAX_JSON_DEPTH.
{
    const char *separator = "", *key;
    size_t index;
    json_t *item;
    if (json_is_object(value)) {
        fputc('{', out);
        json_object_foreach (value, key, item) {
            fputs(separator, out);
            write_key(out, key);
            fputs(": ", out);
            write_value(out, item);
            separator = ", ";
        }
        fputc('}', out);
    } else if (json_is_array(value)) {
        fputc('[', out);
        json_array_foreach (value, index, item) {
            fputs(index ? ", " : "", out);
            write_value(out, item);
        }
        fputc(']', out);
    } else if (json_is_real(value)) {
        struct short_text number = format_number(json_real_value(value), false);
        fprintf(out, "%s%s", number.text, strpbrk(number.text, ".e") ? "" : ".0");
    } else if (!json_is_string(value) ||
               !write_plain_string(out, json_string_value(value), json_string_length(value))) {
        json_dumpf(value, out, JSON_ENCODE_ANY);
    }
}

char *json_text_format(const json_t *value)
{
    char *text = NULL;
    size_t size;
    FILE *out = value ? open_memstream(&text, &size) : NULL;
    if (!out)
        return NULL;
    errno = 0;
    write_value(out, (json_t *)value);
    fputc('\n', out);
    bool whole = errno != ENOMEM;
    char *finished = text_stream_finish(out, &text);
    if (whole)
        return finished;
    free(finished);
    return NULL;
}

json_t *json_duplicate(const json_t *value)
{
    json_t *copy = json_deep_copy(value);
    if (json_equal(copy, value))
        return copy;
    json_decref(copy);
    return NULL;
}

int64_t json_held_bytes(json_t *value) // NOLINT(misc-no-recursion): as deep as the parser allows.
{
    enum { VALUE_BYTES = 48, CONTAINER_BYTES = 192 };
    int64_t bytes = json_is_array(value) || json_is_object(value) ? CONTAINER_BYTES : VALUE_BYTES;
    for (size_t i = 0; i < json_array_size(value); i++)
        bytes += json_held_bytes(json_array_get(value, i));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        bytes += json_held_bytes(json_object_iter_value(at));
    return bytes + (int64_t)json_string_length(value);
}

json_t *json_from_double(double value)
{
    if (isfinite(value))
        return json_real(value);
    return json_string(isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
}

json_t *json_from_cell(enum dtype dtype, uint64_t bits)
{
    if (dtype_is_float(dtype))
        return json_from_double(cell_value(dtype, bits));
    if (dtype_is_signed_integer(dtype))
        return json_integer(sign_extended(dtype, bits));
    return bits > INT64_MAX ? json_sprintf("%" PRIu64, bits) : json_integer((json_int_t)bits);
}

uint64_t json_to_cell(const json_t *value, enum dtype dtype)
{
    const char *text = json_string_value(value);
    if (dtype_is_float(dtype) || json_is_real(value))
        return cell_bits(dtype, text ? strtod(text, NULL) : json_number_value(value) + json_is_true(value));
    uint64_t bits = text ? strtoull(text, NULL, 10) : (uint64_t)json_integer_value(value) + json_is_true(value);
    return bits & dtype_all_ones(dtype);
}

json_t *json_from_text(const char *text)
{
    char *copy = strdup(text);
    if (!copy)
        return NULL;
    text_make_utf8(copy);
    json_t *string = json_string(copy);
    free(copy);
    return string;
}

json_t *json_from_names(const char *names)
{
    json_t *list = json_array();
    for (size_t length; (length = strcspn(names, ",")); names += length + (names[length] == ','))
        json_array_append_new(list, json_stringn(names, length));
    return list;
}

json_t *json_from_status(struct status status)
{
    return json_pack("{si ss so so}", "code", status_http_code(status.code), "status", status_name(status.code),
                     "field", json_from_text(status.field), "message", json_from_text(status.message));
}

json_t *json_from_path(const char *path)
{
    char *text = malloc(3 * strlen(path) + 1), *end = text;
    for (const unsigned char *at = (const unsigned char *)path; text && *at; at++)
        end += *at == '%' || *at > '~' ? sprintf(end, "%%%02X", *at) : sprintf(end, "%c", *at);
    json_t *string = text ? json_stringn(text, (size_t)(end - text)) : NULL;
    free(text);
    return string;
}

char *json_to_path(const json_t *string)
{
    char *path = json_is_string(string) ? strdup(json_string_value(string)) : NULL, *end = path;
    for (const char *at = path; at && *at; end++) {
        bool escaped = at[0] == '%' && at[1] && at[2];
        *end = (char)(escaped ? strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : *at);
        at += escaped ? 3 : 1;
    }
    if (end)
        *end = '\0';
    return path;
}
