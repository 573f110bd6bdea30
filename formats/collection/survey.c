/* Opens each file of a collection once, and chooses how they are joined. */
#include "formats/collection/survey.h"

#include <stdlib.h>

#include "core/meaning/place.h"
#include "formats/io/io_pool.h"
#include "formats/objectstore/bucket.h"
#include "formats/read/open_cache.h"
#include "formats/vfs/version.h"

enum { LONGEST_NAME = 90, READ_FIRST = 2 };

#define COMPARED_KEYS NAMES("attrs", "global_attrs", "coordinates")

/* Records a file's version. A store's path gets a final slash, which makes version_of look at its whole tree. */
static struct status note_version(struct survey *survey, const char *path, bool is_store)
{
    char key[PATH_MAX + 1] = "";
    uint64_t version = 0;
    text_append(key, sizeof key, "%s%s", path, is_store ? "/" : "");
    struct status status = version_of(key, &version);
    pthread_mutex_lock(&survey->mutex);
    bool noted = json_object_set_new_nocheck(survey->versions, key, json_integer((json_int_t)version)) == 0;
    pthread_mutex_unlock(&survey->mutex);
    return noted ? status : status_no_memory();
}

static struct status note_other_versions(struct survey *survey, const struct part *part, const struct reader *reader)
{
    struct status status = status_ok();
    if (reader->format->is_directory) {
        char folder[PATH_MAX] = "";
        text_append(folder, sizeof folder, "%s/%s", part->file->path, reader->file->folder);
        folder[strlen(folder) - 1] = '\0';
        status = note_version(survey, folder, true);
    }
    const char *path;
    json_t *unused;
    json_object_foreach (reader->file->companions, path, unused)
        status = failed(status) ? status : note_version(survey, path, false);
    return status;
}

/* Close `*reader` even after an error. */
static struct status open_part(struct survey *survey, struct part *part, struct reader **reader)
{
    struct file_ref ref;
    entry_ref(survey->ref, part->file->path, part->file->reach, &ref);
    struct status status = note_version(survey, ref.path, false);
    if (!failed(status))
        status = reader_open_in_collection(&ref, true, survey->cache, reader);
    if (!*reader || failed(status = note_other_versions(survey, part, *reader)))
        return status_in_file(part->name, status);
    const struct array_file *file = (*reader)->file;
    part->nodata = file->info.nodata;
    if (*ref.choices.nodata && !file->rescaled) {
        part->nodata = (struct nodata){0};
        if (strcmp(ref.choices.nodata, "null") != 0)
            status = nodata_parse(ref.choices.nodata, file->info.dtype, &part->nodata);
    }
    part->entry = (struct manifest_entry){.region = shape_region(&file->info.shape),
                                          .reach = ref.reach,
                                          .priority = (size_t)(part - survey->parts),
                                          .dtype = file->info.dtype,
                                          .marker = part->nodata.marker,
                                          .needs_meaning = file->needs_meaning && file->format != (*reader)->format};
    text_copy(part->entry.format, sizeof part->entry.format, (*reader)->format->name);
    if (region_empty(&part->entry.region))
        status = status_error(STATUS_INVALID_ARGUMENT, "it has no cells; leave it out");
    return status_in_file(part->name, status);
}

/* What only some of the files say, such as a tile's name, is not true of the whole. Coordinates along an axis have been
 * checked, or are joined. */
static void note_conflicts(struct survey *survey, const json_t *attributes)
{
    for (const char *const *key = COMPARED_KEYS; *key; key++) {
        const char *name;
        json_t *value;
        bool are_coordinates = strcmp(*key, "coordinates") == 0;
        json_object_foreach (json_object_get(survey->attributes, *key), name, value) {
            const json_t *own = JSON_AT(attributes, *key, name);
            const char *units = JSON_TEXT(value, "attrs", "units");
            if (json_equal(value, own) || (are_coordinates && is_along_free_axis(survey, value)) ||
                (are_coordinates && same_values(value, own) &&
                 (!strstr(units, " since ") || strcmp(units, JSON_TEXT(own, "attrs", "units")) == 0)))
                continue;
            pthread_mutex_lock(&survey->mutex);
            json_object_set_new(json_ensure_object(survey->conflicts, *key), name, json_true());
            pthread_mutex_unlock(&survey->mutex);
        }
    }
}

static void drop_conflicts(struct survey *survey)
{
    for (const char *const *key = COMPARED_KEYS; *key; key++) {
        const char *name;
        json_t *unused;
        json_object_foreach (json_object_get(survey->conflicts, *key), name, unused)
            json_object_del(json_object_get(survey->attributes, *key), name);
    }
}

static struct status take_part(struct survey *survey, struct part *part, const struct array_file *file)
{
    struct status status = check_fit(survey, part, file);
    if (!failed(status) && survey->join == JOIN_SERIES)
        status = series_take(survey, part, file);
    /* The slices of a stack, and the steps of a series, must all lie in one place. */
    if (!failed(status) && (survey->join == JOIN_MOSAIC || json_object_get(survey->attributes, "geotiff") ||
                            json_object_get(file->attributes, "geotiff")))
        status = mosaic_take(survey, part, file);
    if (!failed(status))
        note_conflicts(survey, file->attributes);
    return status;
}

static struct status read_part(void *context, size_t index, struct coder *coder)
{
    (void)coder;
    struct survey *survey = context;
    struct part *part = &survey->parts[READ_FIRST + index];
    struct reader *reader = NULL;
    struct status status = open_part(survey, part, &reader);
    if (reader && !failed(status))
        status = take_part(survey, part, reader->file);
    reader_close(reader);
    return status;
}

static enum join guess_join(struct survey *survey, const struct array_file *second)
{
    if (series_find(survey, second, SIGN_TIME_DIFFERS))
        return JOIN_SERIES;
    if (survey->place && mosaic_has_moved(survey, second))
        return JOIN_MOSAIC;
    if (series_find(survey, second, SIGN_ANY_DIFFERS) || series_find(survey, second, SIGN_TIME_AXIS))
        return JOIN_SERIES;
    return survey->place ? JOIN_MOSAIC : JOIN_STACK;
}

static struct status choose_join(struct survey *survey, const struct array_file *second)
{
    enum join asked = survey->ref->join;
    survey->join = asked ? asked : guess_join(survey, second);
    bool is_joined = asked != JOIN_SERIES;
    for (enum series_sign sign = SIGN_TIME_DIFFERS; sign <= SIGN_TIME_AXIS && !is_joined; sign++)
        is_joined = series_find(survey, second, sign);
    if (!is_joined || (asked == JOIN_MOSAIC && !survey->place))
        return status_invalid("join", "\"%s\" has no %s; leave out join", survey->parts->name,
                              is_joined ? "transform to place it by" : "coordinate to put it in order by");
    int row_axis, column_axis;
    if (survey->join == JOIN_MOSAIC && place_axes(survey->place, &survey->info, &row_axis, &column_axis))
        survey->free_axes = 1U << row_axis | 1U << column_axis;
    return status_ok();
}

/* Reads the first two files, which decide how all are joined. */
static struct status read_first_parts(struct survey *survey)
{
    struct reader *first = NULL, *second = NULL;
    struct status status = open_part(survey, &survey->parts[0], &first);
    if (!failed(status))
        status = open_part(survey, &survey->parts[1], &second);
    if (first && second && !failed(status)) {
        survey->info = first->file->info;
        survey->attributes = json_incref(first->file->attributes);
        survey->place = mosaic_place(first->file);
        memcpy(survey->chunk, first->file->chunk, sizeof survey->chunk);
        if (!failed(status = choose_join(survey, second->file)) &&
            !failed(status = take_part(survey, &survey->parts[0], first->file)))
            status = take_part(survey, &survey->parts[1], second->file);
    }
    reader_close(first);
    reader_close(second);
    return status;
}

static bool all_coincide(const struct survey *survey)
{
    for (size_t i = 1; i < survey->count; i++)
        if (memcmp(&survey->parts[i].entry.region, &survey->parts->entry.region, sizeof(struct region)) != 0)
            return false;
    return true;
}

static struct status arrange(struct survey *survey)
{
    drop_conflicts(survey);
    if (survey->join == JOIN_SERIES)
        return series_arrange(survey);
    /* Scenes that all cover the same place are its bands or its dates, so they are stacked. */
    return survey->join == JOIN_STACK || (!survey->ref->join && all_coincide(survey)) ? stack_arrange(survey)
                                                                                      : mosaic_arrange(survey);
}

/* The length of the start that all names, or all paths, share, up to and including its last slash. */
static size_t shared_length(const struct file_list *list, bool of_names)
{
    const struct listed_file *files = list->files.items;
    const char *first = of_names ? files->name : files->path;
    size_t length = strlen(first);
    for (size_t i = 1; i < list->files.count; i++) {
        const char *own = of_names ? files[i].name : files[i].path;
        size_t same = 0;
        while (same < length && own[same] == first[same])
            same++;
        length = same;
    }
    while (length > 0 && first[length - 1] != '/')
        length--;
    return length;
}

static void describe_import(const struct file_list *list, const struct survey *survey, struct plan *plan)
{
    struct file_ref *ref = &plan->import;
    const char *first = list->files.items->path;
    size_t length = shared_length(list, false);
    snprintf(ref->path, sizeof ref->path, "%.*s", (int)(length > 1 ? length - 1 : strlen(first)), first);
    ref->is_collection = ref->rescaled = true;
    memcpy(ref->dims, survey->info.dims, sizeof ref->dims);
    plan->result = survey->info;
    plan->companions = json_incref(survey->versions);
    plan->attributes = json_object_size(survey->attributes) ? json_incref(survey->attributes) : NULL;
}

static struct status read_parts(const struct file_list *list, struct survey *survey)
{
    size_t shared = shared_length(list, true);
    for (size_t i = 0; i < survey->count; i++) {
        const char *name = list->files.items[i].name + shared;
        survey->parts[i].file = &list->files.items[i];
        survey->parts[i].name = name + max64((int64_t)strlen(name) - LONGEST_NAME, 0);
    }
    struct status status = read_first_parts(survey);
    enum io_pool_kind kind = is_bucket_uri(list->files.items->path) ? IO_AWAITS_NETWORK : IO_COMPUTES;
    return failed(status) ? status : io_pool_for_each_as(kind, survey->count - READ_FIRST, read_part, survey);
}

struct status collection_survey(const struct file_list *list, struct plan *plan)
{
    struct survey survey = {.ref = &plan->import,
                            .parts = calloc(list->files.count, sizeof *survey.parts),
                            .count = list->files.count,
                            .is_chosen = list->is_chosen,
                            .cache = open_cache_new(),
                            .mutex = PTHREAD_MUTEX_INITIALIZER,
                            .versions = json_object(),
                            .conflicts = json_object()};
    bool has_memory = survey.parts && survey.cache && survey.versions && survey.conflicts;
    struct status status = has_memory ? read_parts(list, &survey) : status_no_memory();
    open_cache_free(survey.cache);
    if (has_memory && !failed(status) && !failed(status = arrange(&survey)) &&
        !failed(status = array_size_check(&survey.info.shape, DTYPE_FLOAT64)) &&
        !failed(status = manifest_make(&survey, plan)))
        describe_import(list, &survey, plan);
    for (size_t i = 0; survey.parts && i < survey.count; i++)
        json_decref(survey.parts[i].coordinates);
    free(survey.parts);
    json_decref(survey.attributes);
    json_decref(survey.place);
    json_decref(survey.versions);
    json_decref(survey.conflicts);
    return status;
}
