/* halod map: the user's code, from file to file. */
#include <string.h>

#include "cli/commands.h"
#include "cli/embedded.h"
#include "cli/file_job.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "core/meaning/attributes.h"

/* Adds NAME=VALUE to the step's `field`, and releases `value`, which is NULL if the text after the = is not valid. */
static struct status bind_name(json_t *step, const char *field, const char *binding, json_t *value, const char *example)
{
    size_t length = strcspn(binding, "=");
    json_t *names = json_ensure_object(step, field);
    struct status status = status_ok();
    if (json_object_getn(names, binding, length))
        status = status_invalid(NULL, "\"%.*s\" is given twice; give each name once", (int)min64((int64_t)length, 60),
                                binding);
    else if (length == 0 || json_object_setn(names, binding, length, value) != 0)
        status = status_invalid(NULL, "the value is \"%.100s\"; write it as in %s", binding, example);
    json_decref(value);
    return status;
}

/* Until load_arrays has run, `arrays` holds the names of files. */
static struct status take_flag(json_t *request, const struct flag *flag)
{
    json_t *step = file_job_step(request);
    const char *equals = flag->value ? strchr(flag->value, '=') : NULL, *text = equals ? equals + 1 : "";
    if (flag->value && strcmp(flag->name, "array") == 0)
        return status_at("--array",
                         bind_name(step, "arrays", flag->value, *text ? json_string(text) : NULL, "red=band4.tif"));
    if (flag->value && strcmp(flag->name, "param") == 0) {
        double number;
        json_t *value = parse_number(text, &number) ? json_from_double(number) : NULL;
        return status_at("--param", bind_name(step, "params", flag->value, value, "k=0.2"));
    }
    if (find_name(NAMES("op", "code", "arrays", "params"), flag->name) < 0)
        return file_job_take_flag(request, flag);
    struct short_text word = {"--"};
    text_append(word.text, sizeof word.text, "%s", flag->name);
    return status_invalid(word.text, "this command has no such flag; --help lists those that it has");
}

static struct status load_file(struct embedded *embedded, const char *file, const char *variable, const char *id,
                               json_t *timeout)
{
    json_t *job = NULL, *request = json_pack("{s[{ss ss ss*}] ss sb sO*}", "steps", "op", "import", "uri", file,
                                             "variable", variable, "output", id, "durable", false, "timeout", timeout);
    struct status status = request ? embedded_run(embedded, request, &job) : status_no_memory();
    if (!failed(status))
        status = embedded_outcome(job);
    json_decref(job);
    json_decref(request);
    return status;
}

/* Makes each file of `arrays` resident, and puts its id in the file's place. */
static struct status load_arrays(struct embedded *embedded, json_t *request)
{
    json_t *arrays = json_object_get(file_job_step(request), "arrays"), *timeout = json_object_get(request, "timeout");
    int count = 0;
    for (void *at = json_object_iter(arrays); at; at = json_object_iter_next(arrays, at)) {
        const char *name = json_object_iter_key(at), *file = json_string_value(json_object_iter_value(at));
        struct short_text id = {""}, flag = {""};
        text_append(id.text, sizeof id.text, "array-%d", ++count);
        text_append(flag.text, sizeof flag.text, "--array %s", name);
        struct status status = load_file(embedded, file, NULL, id.text, timeout);
        if (strcmp(status.field, "steps[0].variable") == 0)
            status = load_file(embedded, file, name, id.text, timeout);
        if (failed(status))
            return strcmp(status.field, "timeout") == 0 ? status : status_at(flag.text, status);
        if (json_object_iter_set_new(arrays, at, json_string(id.text)) != 0)
            return status_no_memory();
    }
    return status_ok();
}

static struct status blame_argument(struct status status)
{
    static const struct {
        const char *field, *argument;
    } own[] = {{"steps[1].code", "CODE"}, {"steps[1].arrays", "--array"}, {"steps[1].params", "--param"}};
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        size_t length = strlen(own[i].field);
        if (strncmp(status.field, own[i].field, length) != 0)
            continue;
        struct short_text argument = {""};
        text_copy(argument.text, sizeof argument.text, own[i].argument);
        if (status.field[length] == '.')
            text_append(argument.text, sizeof argument.text, " %s", status.field + length + 1);
        return status_at(argument.text, status);
    }
    return file_job_blame(status);
}

struct status command_map(const struct arguments *arguments)
{
    json_t *request;
    size_t file_count = arguments->operands.count - 1;
    struct status status = file_job_new(arguments, file_count, &request);
    json_t *step = file_job_step(request);
    if (!failed(status) &&
        (json_object_set_new(step, "op", json_string("map")) != 0 ||
         json_object_set_new(step, "code", json_from_text(arguments->operands.items[file_count])) != 0))
        status = status_no_memory();
    for (size_t i = 0; i < arguments->other_flags.count && !failed(status); i++)
        status = take_flag(request, &arguments->other_flags.items[i]);
    if (!failed(status))
        status = blame_argument(run_embedded(arguments, request, load_arrays));
    json_decref(request);
    return status;
}
