#include "server/files/patterns.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "core/base/unicode.h"
#include "formats/io/cancel_token.h"
#include "formats/publish/moves.h"
#include "formats/vfs/listing.h"
#include "server/files/paths.h"

enum { MOST_FOLDERS = 200000, MOST_DEPTH = 32, MOST_LIST_BYTES = 32 << 20 };

static const char wildcards[] = "*?[";

/* The endings of files that lie beside a raster and belong to it. */
static const char *const sidecars[] = {".xml", ".aux", ".ovr", ".msk", ".tfw",     ".tifw", ".pgw", ".jgw",
                                       ".j2w", ".wld", ".prj", ".hdr", "_rpc.txt", ".rpb",  NULL};

struct expansion {
    const struct user_files *files;
    struct file_list *list;
    size_t folders;
};

void file_list_free(struct file_list *list)
{
    for (size_t i = 0; i < list->files.count; i++) {
        free(list->files.items[i].name);
        free(list->files.items[i].path);
    }
    free(list->files.items);
}

static struct status add_file(struct expansion *expansion, const char *name)
{
    char path[PATH_MAX];
    struct status status = path_locate(expansion->files, name, path);
    if (failed(status))
        return status;
    if (expansion->list->files.count == MOST_COLLECTION_FILES)
        return status_error(STATUS_INVALID_ARGUMENT, "there are more than %d files; take fewer at a time",
                            MOST_COLLECTION_FILES);
    struct listed_file file = {strdup(name), strdup(path), path_reach(expansion->files, path)};
    if (file.name && file.path && LIST_APPEND(expansion->list->files, file))
        return status;
    free(file.name);
    free(file.path);
    return status_no_memory();
}

static bool exists(const struct user_files *files, const char *name)
{
    char path[PATH_MAX];
    bool found = false;
    if (failed(path_locate(files, name, path)))
        return false;
    if (!is_bucket_uri(path))
        return path_exists(path);
    return (!failed(object_exists(path, &found)) && found) || (!failed(bucket_find_store(path, &found)) && found);
}

/* Lists the names in `folder`, or none if it is not a folder. `folder` is as the user wrote it, and is empty or ends
 * with a slash. `path` gets the resolved form, with a slash. */
static struct status list_folder(struct expansion *expansion, const char *folder, char path[PATH_MAX],
                                 struct name_list *names)
{
    struct status status = cancel_token_check();
    if (++expansion->folders > MOST_FOLDERS)
        return status_error(STATUS_INVALID_ARGUMENT, "the pattern leads through more than %d folders; narrow it",
                            MOST_FOLDERS);
    /* Buckets are allowed by the prefixes of keys, so checking one made-up key in the folder covers all that are
     * listed. */
    char probe[PATH_MAX] = "";
    text_append(probe, sizeof probe, "%s%s", folder, is_bucket_uri(folder) ? "*" : ".");
    if (!failed(status) && !failed(status = path_locate(expansion->files, probe, path))) {
        if (is_bucket_uri(path))
            path[strlen(path) - 1] = '\0';
        else if (strcmp(path, "/") != 0)
            text_append(path, PATH_MAX, "/");
        status = folder_list(path, names);
    }
    return status.code == STATUS_NOT_FOUND && !is_bucket_uri(folder) ? status_ok() : status;
}

enum kind { KIND_FILE, KIND_STORE, KIND_FOLDER, KIND_LINKED_FOLDER };

/* Also removes the slash from the name of a bucket's folder. A link that leads outside the root counts as a file, which
 * is then refused. */
static enum kind kind_of(const struct user_files *files, const char *folder, char *name)
{
    char path[PATH_MAX], found[PATH_MAX];
    struct stat about;
    if (is_bucket_uri(folder)) {
        char *slash = strchr(name, '/');
        if (slash)
            *slash = '\0';
        return !slash ? KIND_FILE : name_ends_in(name, NAMES(".zarr", ".zarr2")) ? KIND_STORE : KIND_FOLDER;
    }
    if (snprintf(path, sizeof path, "%s%s", folder, name) >= PATH_MAX || lstat(path, &about) != 0)
        return KIND_FILE;
    bool is_link = S_ISLNK(about.st_mode);
    if ((is_link && (failed(path_locate(files, path, found)) || stat(found, &about) != 0)) || !S_ISDIR(about.st_mode))
        return KIND_FILE;
    return !failed(disk_check_kind(is_link ? found : path, true)) ? KIND_STORE
           : is_link                                              ? KIND_LINKED_FOLDER
                                                                  : KIND_FOLDER;
}

/* Adds the files under `folder` that `pattern` matches, a part at a time. ** is any number of folders. */
// NOLINTNEXTLINE(misc-no-recursion): at most MOST_DEPTH deep.
static struct status match(struct expansion *expansion, const char *folder, const char *pattern, int depth)
{
    char path[PATH_MAX], inner[PATH_MAX];
    struct long_text part;
    size_t length = strcspn(pattern, "/");
    const char *rest = pattern + length + strspn(pattern + length, "/");
    snprintf(part.text, sizeof part.text, "%.*s", (int)length, pattern);
    bool descends = strcmp(part.text, "**") == 0 && *rest;
    if (depth > MOST_DEPTH)
        return status_error(STATUS_INVALID_ARGUMENT, "the pattern leads more than %d folders deep; narrow it",
                            MOST_DEPTH);
    struct name_list names = {0};
    struct status status = list_folder(expansion, folder, path, &names);
    if (!failed(status) && descends)
        status = match(expansion, folder, rest, depth + 1);
    bool is_literal = name_list_has(&names, part.text), wants_sidecars = name_ends_in(part.text, sidecars);
    for (size_t i = 0; i < names.names.count && !failed(status); i++) {
        char *name = names.names.items[i];
        enum kind kind = is_bucket_uri(path) ? kind_of(expansion->files, path, name) : KIND_FILE;
        if (is_literal ? strcmp(name, part.text) != 0
                       : fnmatch(part.text, name, FNM_PERIOD) != 0 || !name[strspn(name, ".")])
            continue;
        kind = is_bucket_uri(path) ? kind : kind_of(expansion->files, path, name);
        if (snprintf(inner, sizeof inner, "%s%s%s", folder, name, *rest ? "/" : "") >= PATH_MAX)
            status = status_error(STATUS_INVALID_ARGUMENT, "the path \"%.100s...\" is too long", inner);
        else if (descends ? kind == KIND_FOLDER : *rest && kind != KIND_FILE)
            status = match(expansion, inner, descends ? pattern : rest, depth + 1);
        else if (!*rest && kind <= KIND_STORE && (wants_sidecars || !name_ends_in(name, sidecars)))
            status = add_file(expansion, inner);
    }
    name_list_free(&names);
    return status;
}

static int by_name(const void *a, const void *b)
{
    return compare_naturally(((const struct listed_file *)a)->name, ((const struct listed_file *)b)->name);
}

/* If a file has exactly this name, it is not read as a pattern. */
static struct status add_name(struct expansion *expansion, const char *name)
{
    size_t fixed = strcspn(name, wildcards), before = expansion->list->files.count;
    if (!name[fixed] || strlen(name) >= PATH_MAX || exists(expansion->files, name))
        return add_file(expansion, name);
    char folder[PATH_MAX];
    while (fixed > 0 && name[fixed - 1] != '/')
        fixed--;
    snprintf(folder, sizeof folder, "%.*s", (int)fixed, name);
    struct status status = match(expansion, folder, name + fixed, 0);
    size_t count = expansion->list->files.count - before;
    if (!failed(status) && count == 0)
        return status_error(STATUS_NOT_FOUND, "no file matches \"%.300s\"; check the folder and the pattern", name);
    if (!failed(status))
        qsort(expansion->list->files.items + before, count, sizeof(struct listed_file), by_name);
    return status;
}

static struct status read_text(const char *path, char **text)
{
    struct byte_source source;
    char *bytes = NULL;
    struct status status = byte_source_open(path, &source);
    if (!failed(status) && source.size > MOST_LIST_BYTES)
        status = status_error(STATUS_INVALID_ARGUMENT, "a list may take %s; give a pattern",
                              format_size(MOST_LIST_BYTES).text);
    if (!failed(status))
        status = (bytes = malloc((size_t)source.size + 1)) ? byte_source_read(&source, bytes, (size_t)source.size, 0)
                                                           : status_no_memory();
    size_t length = 0;
    if (!failed(status) && !failed(status = unicode_decode(bytes, (size_t)source.size, text, &length)) &&
        strlen(*text) < length)
        status = status_error(STATUS_INVALID_ARGUMENT, "it is not text; save it as UTF-8, with a path on each line");
    byte_source_close(&source);
    free(bytes);
    return status;
}

/* Strips the blanks and quotes around a line. A comment becomes empty. */
static char *trimmed(char *line)
{
    char *end = line + strlen(line);
    line += strspn(line, " \t");
    while (end > line && isspace((unsigned char)end[-1]))
        end--;
    bool quoted = end - line >= 2 && strchr("\"'", *line) && end[-1] == *line;
    *(*line == '#' ? line : end - quoted) = '\0';
    return line + quoted;
}

/* A relative path in a list may start from the list's folder or from the working one, since people write both. */
static struct status add_line(struct expansion *expansion, const char *list, const char *line)
{
    char folder[PATH_MAX], beside[PATH_MAX], first[PATH_MAX], second[PATH_MAX];
    path_split(list, folder);
    if (*line == '/' || strstr(line, "://") || failed(path_join(folder, line, beside)))
        return add_name(expansion, line);
    if (is_bucket_uri(list) || !exists(expansion->files, line))
        return add_name(expansion, beside);
    if (exists(expansion->files, beside) && !failed(path_locate(expansion->files, line, first)) &&
        !failed(path_locate(expansion->files, beside, second)) && strcmp(first, second) != 0)
        return status_error(STATUS_INVALID_ARGUMENT, "it may mean \"%.130s\" or \"%.130s\"; give the whole path", first,
                            second);
    return add_name(expansion, line);
}

static struct status add_listed(struct expansion *expansion, const char *name)
{
    char path[PATH_MAX], *text = NULL;
    size_t before = expansion->list->files.count, number = 0;
    struct status status = path_locate(expansion->files, name, path);
    if (!failed(status))
        status = read_text(path, &text);
    for (char *line = text, *next; line && *line && !failed(status); line = next) {
        char *end = line + strcspn(line, "\r\n");
        next = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
        *end = '\0';
        number++;
        if (!*(line = trimmed(line)) || failed(status = add_line(expansion, path, line)))
            continue;
        const char *last = expansion->list->files.items[expansion->list->files.count - 1].path;
        if (!is_bucket_uri(last) && !path_exists(last))
            status = status_error(STATUS_NOT_FOUND, "there is no file \"%.200s\"; put one path on each line", line);
    }
    free(text);
    if (!failed(status) && expansion->list->files.count == before)
        return status_error(STATUS_INVALID_ARGUMENT, "\"%.200s\" lists no file; put one path on each line", name);
    if (!failed(status))
        return status;
    return number ? status_error(status.code, "line %zu of \"%.100s\": %s", number, name, status.message)
                  : status_error(status.code, "the list \"%.100s\": %s", name, status.message);
}

/* As most locales sort: by letters and digits alone, in any case. */
static int collate(const char *a, const char *b)
{
    for (;; a++, b++) {
        while (*a && !isalnum((unsigned char)*a))
            a++;
        while (*b && !isalnum((unsigned char)*b))
            b++;
        if (!*a || tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return tolower((unsigned char)*a) - tolower((unsigned char)*b);
    }
}

static bool is_sorted(const struct file_list *list, int (*compare)(const char *, const char *))
{
    for (size_t i = 1; i < list->files.count; i++)
        if (compare(list->files.items[i - 1].name, list->files.items[i].name) > 0)
            return false;
    return true;
}

struct status file_list_expand(const struct user_files *files, const json_t *uri, struct file_list *list)
{
    struct expansion expansion = {files, list, 0};
    struct status status = status_ok();
    for (size_t i = 0; i < (json_is_array(uri) ? json_array_size(uri) : 1) && !failed(status); i++) {
        const char *name = json_string_value(json_is_array(uri) ? json_array_get(uri, i) : uri);
        status = *name == '@' && !exists(files, name) ? add_listed(&expansion, name + 1) : add_name(&expansion, name);
    }
    /* A shell and ls put z10 before z2, which nobody means. So an order that some tool's sort would give is replaced by
     * the natural one, and any other is kept. */
    list->is_chosen = !is_sorted(list, compare_naturally) && !is_sorted(list, strcmp) && !is_sorted(list, collate);
    if (!failed(status) && !list->is_chosen)
        qsort(list->files.items, list->files.count, sizeof *list->files.items, by_name);
    return status;
}
