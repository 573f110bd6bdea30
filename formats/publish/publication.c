#include "formats/publish/publication.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/json.h"
#include "formats/publish/moves.h"
#include "formats/vfs/version.h"
#include "formats/write/merging.h"
#include "os/error.h"
#include "os/files/directory.h"

enum { MOST_JOURNAL_BYTES = 64 << 20, NOBODY = 65534 };

static const char *const state_names[] = {"staged", "committed", "published", NULL};
static const char *const kind_names[] = {"file", "store", "remove_file", "remove_store", NULL};

/* GDAL keeps overviews, a mask and statistics of a file in these, and viewers trust them. An export may bring
 * its own, as ENVI's does its header. */
static const char *const sidecars[] = {".ovr",     ".msk",         ".aux.xml", ".OVR", ".MSK",
                                       ".msk.ovr", ".ovr.aux.xml", ".hdr",     NULL};

static const struct mover *mover_of(const struct publication *publication)
{
    return is_bucket_uri(publication->target) ? &bucket_mover : &disk_mover;
}

struct status publication_check_target(const struct file_ref *target)
{
    const struct format *format;
    struct status status = format_named(target->format, &format);
    if (failed(status))
        return status;
    char path[PATH_MAX];
    bool taken = false;
    text_copy(path, sizeof path, target->path);
    if (!is_bucket_uri(path)) {
        status = disk_check_kind(path, format->is_directory);
        taken = !target->overwrite && path_exists(path);
    } else if (!target->overwrite) {
        status = (format->is_directory ? bucket_find_store : object_exists)(path, &taken);
        if (!taken && format->is_directory && target->variable[0] &&
            !failed(path_join(target->path, target->variable, path)))
            status = bucket_find_store(path, &taken);
        /* The upload finds out. */
        if (status.code == STATUS_PERMISSION_DENIED)
            status = status_ok();
    }
    if (failed(status) || !taken)
        return status;
    return target_exists(path);
}

struct status publication_add(struct publication *publication, enum move_kind kind, const char *from, const char *to,
                              const char *name, bool overwrite)
{
    struct move move = {.kind = kind, .overwrite = overwrite};
    struct status status = *name ? path_join(to, name, move.to) : status_ok();
    if (!failed(status) && *name && from)
        status = path_join(from, name, move.from);
    if (!*name) {
        text_copy(move.from, sizeof move.from, from ? from : "");
        text_copy(move.to, sizeof move.to, to);
    }
    return failed(status) || LIST_APPEND(publication->moves, move) ? status : status_no_memory();
}

struct status publication_add_precondition(struct publication *publication, const char *path)
{
    struct precondition precondition;
    text_copy(precondition.path, sizeof precondition.path, path);
    struct status status = version_of_file(path, &precondition.version);
    return failed(status) || LIST_APPEND(publication->preconditions, precondition) ? status : status_no_memory();
}

static struct status plan_file(struct publication *publication, const char *path, const struct export_request *request)
{
    const struct file_ref *target = request->target;
    char merged[PATH_MAX] = "";
    struct status status = status_ok();
    /* A bucket that may not be listed reports a new object as forbidden. */
    if (merge_is_due(target) &&
        (status = publication_add_precondition(publication, target->path)).code == STATUS_PERMISSION_DENIED)
        status = status_ok();
    if (publication->preconditions.count > 0 && publication->preconditions.items->version)
        status = merge_with_target(publication->draft, path, request, merged);
    if (!failed(status))
        status = publication_add(publication, MOVE_FILE, *merged ? merged : path, target->path, "", target->overwrite);
    for (const char *const *suffix = sidecars; *suffix && !failed(status); suffix++) {
        char sidecar[PATH_MAX] = "", made[PATH_MAX] = "";
        uint64_t version = 0;
        text_append(sidecar, sizeof sidecar, "%s%s", target->path, *suffix);
        text_append(made, sizeof made, "%s%s", path, *suffix);
        if (strlen(made) > strlen(path) && strlen(sidecar) > strlen(target->path) && path_exists(made)) {
            status = publication_add(publication, MOVE_FILE, made, sidecar, "", true);
            continue;
        }
        if (!target->overwrite || strcmp(*suffix, ".hdr") == 0)
            continue;
        if ((status = version_of_file(sidecar, &version)).code == STATUS_PERMISSION_DENIED)
            status = status_ok();
        if (version && strlen(sidecar) > strlen(target->path))
            status = publication_add(publication, MOVE_REMOVE_FILE, NULL, sidecar, "", true);
    }
    return status;
}

static struct status journal_path(const char *draft, enum publication_state state, char path[PATH_MAX])
{
    return path_join(draft, state_names[state], path);
}

static char *format_journal(const struct publication *publication)
{
    json_t *moves = json_array();
    bool whole = true;
    for (const struct move *move = publication->moves.items; move < publication->moves.items + publication->moves.count;
         move++)
        whole &= json_array_append_new(moves, json_pack("{ss so so sb sI sb}", "kind", kind_names[move->kind], "from",
                                                        json_from_path(move->from), "to", json_from_path(move->to),
                                                        "overwrite", move->overwrite, "inode", (json_int_t)move->inode,
                                                        "swaps", move->swaps)) == 0;
    json_t *journal = json_pack("{so so}", "target", json_from_path(publication->target), "moves", moves);
    char *text = whole ? json_text_format(journal) : NULL;
    json_decref(journal);
    return text;
}

static struct status write_journal(const struct publication *publication)
{
    char path[PATH_MAX], folder[PATH_MAX], *text = format_journal(publication);
    struct file file = {.fd = -1};
    struct status status = text ? journal_path(publication->draft, PUBLICATION_STAGED, path) : status_no_memory();
    if (text && !failed(status) && !failed(status = file_open_private(path, O_WRONLY | O_CREAT | O_EXCL, &file)) &&
        !failed(status = file_write_at(&file, text, strlen(text), 0)))
        status = file_sync(&file);
    file_close(&file);
    free(text);
    path_split(publication->draft, folder);
    if (!failed(status) && (status = directory_sync(folder)).code == STATUS_PERMISSION_DENIED)
        return status_ok();
    return status;
}

static struct status change_state(struct publication *publication, enum publication_state state)
{
    char from[PATH_MAX], to[PATH_MAX];
    journal_path(publication->draft, publication->state, from);
    journal_path(publication->draft, state, to);
    if (rename(from, to) != 0)
        return status_from_errno(errno, "cannot write \"%s\"", to);
    publication->state = state;
    return directory_sync(publication->draft);
}

struct status publication_stage(const char *draft, const char *path, const struct export_request *request,
                                struct publication **out)
{
    const struct format *format = NULL;
    struct publication *publication = *out = calloc(1, sizeof *publication);
    if (!publication)
        return status_no_memory();
    text_copy(publication->draft, sizeof publication->draft, draft);
    text_copy(publication->target, sizeof publication->target, request->target->path);
    struct status status = format_named(request->target->format, &format);
    if (!format || failed(status = publication_check_target(request->target)))
        return status;
    status = (format->plan_moves ? format->plan_moves : plan_file)(publication, path, request);
    const struct mover *mover = mover_of(publication);
    /* Folders are made only now, so that an export that fails earlier leaves none. */
    if (!failed(status) && mover == &disk_mover)
        status = path_make_folders(request->target->path, request->target->existing);
    for (size_t i = 0; i < publication->moves.count && !failed(status); i++)
        status = mover->prepare(publication, &publication->moves.items[i]);
    if (!failed(status))
        status = write_journal(publication);
    for (size_t i = 0; i < publication->moves.count && mover->stage && !failed(status); i++)
        status = mover->stage(publication, &publication->moves.items[i]);
    return status;
}

struct status publication_commit(struct publication *publication)
{
    struct status status = cancel_token_check();
    for (size_t i = 0; i < publication->preconditions.count && !failed(status); i++) {
        const struct precondition *precondition = &publication->preconditions.items[i];
        uint64_t version;
        if (!failed(status = version_of_file(precondition->path, &version)) && version != precondition->version)
            status = status_error(STATUS_FAILED_PRECONDITION,
                                  "\"%.280s\" changed while the export was written into it; run the job again",
                                  precondition->path);
    }
    return failed(status) ? status : change_state(publication, PUBLICATION_COMMITTED);
}

struct status publication_apply(struct publication *publication, struct cancel_token *late)
{
    if (publication->state == PUBLICATION_PUBLISHED)
        return status_ok();
    struct cancel_token *cancel_token = cancel_token_current();
    struct status status = status_ok();
    for (size_t i = 0; i < publication->moves.count && !failed(status); i++) {
        cancel_token_swap(publication->begun ? late : cancel_token);
        status = mover_of(publication)->apply(publication, &publication->moves.items[i], late);
    }
    cancel_token_swap(cancel_token);
    if (!failed(status))
        return change_state(publication, PUBLICATION_PUBLISHED);
    if (!publication->begun)
        change_state(publication, PUBLICATION_STAGED);
    return status;
}

static bool take_path(const json_t *object, const char *key, char path[PATH_MAX])
{
    char *text = json_to_path(json_object_get(object, key));
    bool taken = text && text_copy(path, PATH_MAX, text);
    free(text);
    return taken;
}

static bool read_moves(const json_t *journal, struct publication *publication)
{
    const json_t *moves = json_object_get(journal, "moves");
    for (size_t i = 0; i < json_array_size(moves); i++) {
        const json_t *item = json_array_get(moves, i);
        const char *name = json_string_value(json_object_get(item, "kind"));
        int kind = name ? find_name(kind_names, name) : -1;
        struct move move = {.kind = kind,
                            .overwrite = json_is_true(json_object_get(item, "overwrite")),
                            .inode = json_integer_value(json_object_get(item, "inode")),
                            .swaps = json_is_true(json_object_get(item, "swaps")),
                            .uploaded = SIZE_MAX};
        if (kind < 0 || !take_path(item, "from", move.from) || !take_path(item, "to", move.to) ||
            !LIST_APPEND(publication->moves, move))
            return false;
    }
    return take_path(journal, "target", publication->target);
}

/* A journal says what to overwrite and delete, so nobody else may have written it. NFS makes root nobody. */
static bool is_own(const char *draft)
{
    struct stat about;
    return lstat(draft, &about) == 0 && S_ISDIR(about.st_mode) &&
           (about.st_uid == geteuid() || (geteuid() == 0 && about.st_uid == NOBODY && path_is_on_nfs(draft)));
}

struct status publication_load(const char *draft, struct publication **out)
{
    char path[PATH_MAX], *text = NULL;
    int state = is_own(draft) ? PUBLICATION_PUBLISHED : -1;
    *out = NULL;
    while (state >= 0 && (failed(journal_path(draft, state, path)) || !path_exists(path)))
        state--;
    size_t size;
    struct status status = state < 0 ? status_ok() : file_read_all(path, MOST_JOURNAL_BYTES, &text, &size);
    if (!text)
        return status;
    json_t *journal = json_loadb(text, size, 0, NULL);
    struct publication *publication = calloc(1, sizeof *publication);
    if (publication && read_moves(journal, publication)) {
        text_copy(publication->draft, sizeof publication->draft, draft);
        publication->state = state;
        publication->begun = state != PUBLICATION_STAGED;
        *out = publication;
    } else {
        publication_free(publication);
        /* A crash may cut a journal short, but not one that has been committed. */
        status = state == PUBLICATION_STAGED ? status : status_error(STATUS_INTERNAL, "cannot read \"%.300s\"", path);
    }
    json_decref(journal);
    free(text);
    return status;
}

void publication_discard(struct publication *publication)
{
    const struct mover *mover = mover_of(publication);
    struct cancel_token *cancel_token = cancel_token_swap(NULL);
    /* A crash must not leave a committed journal whose files are gone. */
    if (publication->state == PUBLICATION_COMMITTED)
        change_state(publication, PUBLICATION_STAGED);
    for (size_t i = 0; mover->clean && i < publication->moves.count; i++)
        mover->clean(publication, &publication->moves.items[i]);
    cancel_token_swap(cancel_token);
    path_remove(publication->draft);
}

void publication_free(struct publication *publication)
{
    if (!publication)
        return;
    free(publication->moves.items);
    free(publication->preconditions.items);
    free(publication);
}

struct long_text publication_copy_location(const struct publication *publication)
{
    struct long_text place;
    char staging[PATH_MAX];
    text_copy(place.text, sizeof place.text, publication->draft);
    for (size_t i = 0; i < publication->moves.count; i++)
        if (publication->moves.items[i].swaps &&
            !failed(bucket_staging_uri(publication, &publication->moves.items[i], staging)))
            text_copy(place.text, sizeof place.text, staging);
    return place;
}
