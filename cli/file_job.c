#include "cli/file_job.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/json.h"
#include "core/base/text.h"

static json_t *read_scalar(const char *text)
{
    int64_t whole;
    double real;
    if (parse_integer(text, &whole))
        return json_integer(whole);
    return parse_number(text, &real) ? json_from_double(real) : json_from_text(text);
}

/* A list if it has commas, else a number or a word. */
static json_t *read_list(const char *text)
{
    if (!strchr(text, ','))
        return read_scalar(text);
    char *copy = strdup(text);
    json_t *value = copy ? json_array() : NULL;
    for (char *rest = copy, *item; (item = strsep(&rest, ","));)
        json_array_append_new(value, read_scalar(item + strspn(item, " ")));
    free(copy);
    return value;
}

static struct status read_value(const char *field, const char *text, json_t **value)
{
    if (strcmp(field, "overwrite") == 0 || strcmp(field, "header") == 0) {
        bool yes = true;
        if (text && !parse_boolean(text, &yes))
            return status_invalid(field, "the value is \"%.60s\"; it must be true or false", text);
        *value = json_boolean(yes);
    } else if (strcmp(field, "nodata") == 0 && strcmp(text, "null") == 0) {
        *value = json_null();
    } else if (find_name(NAMES("variable", "nodata", "region", "code"), field) >= 0) {
        /* A name may look like a number, as the levels of OME-Zarr do, and a marker may not fit a double. */
        *value = json_from_text(text);
    } else if (text[0] == '[') {
        json_error_t error;
        if (!(*value = json_loads(text, 0, &error)))
            return status_invalid(field, "\"%.60s\" is not JSON (%s); write lists as in '[[1, 2], [3, 4]]'", text,
                                  error.text);
    } else {
        *value = read_list(text);
    }
    return status_ok();
}

static json_t *owner_of(const char *field, json_t *request)
{
    json_t *steps = json_object_get(request, "steps");
    if (find_name(NAMES("dims", "nodata", "variable", "values", "palette", "header", "join", "spacing"), field) >= 0)
        return json_array_get(steps, 0);
    if (find_name(NAMES("format", "chunks", "shards", "compression", "levels", "resampling", "overwrite"), field) >= 0)
        return json_array_get(steps, 2);
    return find_name(NAMES("split_axis", "timeout"), field) >= 0 ? request : file_job_step(request);
}

static void replace_letter(char *text, char from, char to)
{
    for (; (text = strchr(text, from)); text++)
        *text = to;
}

static struct status at_flag(const char *field, struct status status)
{
    char flag[sizeof status.field] = "";
    text_append(flag, sizeof flag, "--%.*s", (int)strcspn(field, "["), field);
    replace_letter(flag, '_', '-');
    return status_at(flag, status);
}

struct status file_job_take_flag(json_t *request, const struct flag *flag)
{
    char field[sizeof flag->name];
    text_copy(field, sizeof field, flag->name);
    text_make_utf8(field);
    replace_letter(field, '-', '_');
    json_t *value = NULL;
    struct status status = read_value(field, flag->value, &value);
    if (failed(status))
        return at_flag(field, status);
    json_t *owner = owner_of(field, request), *earlier = json_object_get(owner, field);
    if (earlier && strcmp(field, "variable") == 0) {
        json_t *names = json_is_array(earlier) ? json_incref(earlier) : json_pack("[O]", earlier);
        if (json_array_append_new(names, value) != 0) {
            json_decref(names);
            return status_no_memory();
        }
        value = names;
    }
    return json_object_set_new(owner, field, value) == 0 ? status_ok() : status_no_memory();
}

struct status file_job_blame(struct status status)
{
    if (find_name(NAMES("split_axis", "timeout"), status.field) >= 0)
        return at_flag(status.field, status);
    const char *dot = strchr(status.field, '.');
    if (strncmp(status.field, "steps[", 6) != 0 || !dot)
        return status;
    char *advice = strstr(status.message, "or set overwrite");
    if (advice)
        text_copy(advice, sizeof status.message - (size_t)(advice - status.message), "or add --overwrite");
    if (strncmp(dot + 1, "uri", 3) == 0)
        return status_at(status.field[6] == '0' ? "IN" : "OUT", status);
    return at_flag(dot + 1, status);
}

struct status file_job_new(const struct arguments *arguments, size_t file_count, json_t **request)
{
    const char *const *names = arguments->operands.items;
    *request = NULL;
    /* If OUT is forgotten after a shell's pattern, the last input would be taken for it, and --overwrite would replace
     * that. */
    if (file_count > 2 && differ_only_in_numbers(names[file_count - 2], names[file_count - 1]))
        return status_invalid("OUT",
                              "\"%.200s\" is named as the inputs are; add OUT after them, or quote their pattern",
                              names[file_count - 1]);
    json_t *inputs = file_count > 2 ? json_array() : json_string(names[0]);
    for (size_t i = 0; json_is_array(inputs) && i + 1 < file_count; i++) {
        if (json_array_append_new(inputs, json_string(names[i])) != 0) {
            json_decref(inputs);
            inputs = NULL;
        }
    }
    *request = json_pack("{s[{ss so} {} {ss ss}]}", "steps", "op", "import", "uri", inputs, "op", "export", "uri",
                         names[file_count - 1]);
    return *request ? status_ok() : status_invalid(NULL, "a file's name is not UTF-8; rename it");
}

json_t *file_job_step(const json_t *request)
{
    return json_array_get(json_object_get(request, "steps"), 1);
}
