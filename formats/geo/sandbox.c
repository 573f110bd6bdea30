#include "formats/geo/sandbox.h"

#ifdef HALOD_HAS_GDAL
#include <ctype.h>
#include <errno.h>
#include <seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

#include "formats/read/broker.h"
#include "os/error.h"
#include "os/net/socket.h"
#include "os/process/helper.h"

enum { LEAST_WINDOW_BYTES = 64 << 10, MARK_BYTES = 3 };

/* A file that GDAL has open. Drivers read and write a line or less at a time, and each request wakes the parent, so a
 * window buffers both. */
struct handle {
    char path[PATH_MAX];
    int64_t size, at, skipped;
    bool ended, unsent; /* `unsent`: the window holds bytes to write, not bytes that were read. */
    int64_t window_start, window_size;
    char window[BROKER_STEP_BYTES];
};

/* Sends a request to the broker. Returns the file's size, or -1. */
static int64_t ask(int kind, const char *path, int64_t offset, int64_t size, void *bytes)
{
    struct file_request request = {.kind = kind, .offset = offset, .size = size};
    int64_t answer = -1;
    text_copy(request.path, sizeof request.path, path);
    if (failed(socket_send(HELPER_SOCKET, &request, sizeof request, bytes, kind == FILE_WRITE ? (size_t)size : 0)) ||
        failed(socket_receive(HELPER_SOCKET, &answer, sizeof answer)) ||
        (kind == FILE_READ && answer > offset &&
         failed(socket_receive(HELPER_SOCKET, bytes, (size_t)min64(size, answer - offset)))))
        _exit(EXIT_FAILURE);
    errno = answer < 0 ? ENOENT : errno;
    return answer;
}

static void name_in_full(const char *prefix, const char *name, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s%s", prefix, name);
}

static int on_stat(void *prefix, const char *name, VSIStatBufL *about, int flags)
{
    (void)flags;
    char path[PATH_MAX];
    name_in_full(prefix, name, path);
    *about = (VSIStatBufL){.st_mode = S_IFREG, .st_size = ask(FILE_READ, path, 0, 0, NULL)};
    return about->st_size < 0 ? -1 : 0;
}

static int on_unlink(void *prefix, const char *name)
{
    char path[PATH_MAX];
    name_in_full(prefix, name, path);
    return ask(FILE_REMOVE, path, 0, 0, NULL) < 0 ? -1 : 0;
}

static void *on_open(void *prefix, const char *name, const char *mode)
{
    struct handle *file = malloc(sizeof *file);
    if (!file)
        return NULL;
    memset(file, 0, offsetof(struct handle, window));
    name_in_full(prefix, name, file->path);
    file->size = ask(*mode == 'w' ? FILE_CREATE : FILE_READ, file->path, 0, LEAST_WINDOW_BYTES, file->window);
    if (file->size < 0) {
        free(file);
        return NULL;
    }
    file->window_size = min64(file->size, LEAST_WINDOW_BYTES);
    /* Windows editors put a byte order mark before a grid, a header or a world file, and GDAL takes it for text. */
    bool marked = !strpbrk(mode, "w+a") && file->window_size > MARK_BYTES &&
                  memcmp(file->window, "\xef\xbb\xbf", MARK_BYTES) == 0;
    for (int64_t i = MARK_BYTES; marked && i < min64(file->window_size, 32); i++)
        marked = isprint((unsigned char)file->window[i]) || isspace((unsigned char)file->window[i]);
    file->at = file->skipped = marked ? MARK_BYTES : 0;
    return file;
}

static vsi_l_offset on_tell(void *handle)
{
    return (vsi_l_offset)(((struct handle *)handle)->at - ((struct handle *)handle)->skipped);
}

static int on_seek(void *handle, vsi_l_offset offset, int whence)
{
    struct handle *file = handle;
    vsi_l_offset at = offset + (vsi_l_offset)(whence == SEEK_CUR   ? file->at
                                              : whence == SEEK_END ? file->size
                                                                   : file->skipped);
    file->at = at > INT64_MAX / 2 ? INT64_MAX / 2 : (int64_t)at;
    file->ended = false;
    return 0;
}

static int on_flush(void *handle)
{
    struct handle *file = handle;
    if (!file->unsent)
        return 0;
    file->unsent = false;
    return ask(FILE_WRITE, file->path, file->window_start, file->window_size, file->window) < 0 ? -1 : 0;
}

/* Refills the window, which doubles while reads are sequential. */
static bool move_window(struct handle *file, int64_t wanted)
{
    int64_t ahead = file->at == file->window_start + file->window_size ? 2 * file->window_size : 0;
    int64_t size = min64(max64(max64(wanted, ahead), LEAST_WINDOW_BYTES), BROKER_STEP_BYTES);
    file->window_start = file->at;
    file->window_size = max64(min64(ask(FILE_READ, file->path, file->at, size, file->window) - file->at, size), 0);
    return file->window_size > 0;
}

static size_t on_read(void *handle, void *into, size_t size, size_t count)
{
    struct handle *file = handle;
    int64_t wanted = on_flush(file) == 0 ? min64((int64_t)(size * count), file->size - file->at) : 0, done = 0;
    for (int64_t step; done < wanted; done += step, file->at += step) {
        bool held = file->at >= file->window_start && file->at < file->window_start + file->window_size;
        if (!held && !move_window(file, wanted - done))
            break;
        step = min64(wanted - done, file->window_start + file->window_size - file->at);
        memcpy((char *)into + done, file->window + (file->at - file->window_start), (size_t)step);
    }
    file->ended = (size_t)done < size * count;
    return size ? (size_t)done / size : 0;
}

static size_t on_write(void *handle, const void *bytes, size_t size, size_t count)
{
    struct handle *file = handle;
    for (int64_t done = 0, step; done < (int64_t)(size * count); done += step, file->at += step) {
        if (!file->unsent || file->at != file->window_start + file->window_size ||
            file->window_size == BROKER_STEP_BYTES) {
            if (on_flush(file) != 0)
                return 0;
            file->window_start = file->at;
            file->window_size = 0;
            file->unsent = true;
        }
        step = min64((int64_t)(size * count) - done, BROKER_STEP_BYTES - file->window_size);
        memcpy(file->window + file->window_size, (const char *)bytes + done, (size_t)step);
        file->window_size += step;
        file->size = max64(file->size, file->at + step);
    }
    return count;
}

static int on_eof(void *handle)
{
    return ((struct handle *)handle)->ended;
}

static int on_truncate(void *handle, vsi_l_offset size)
{
    struct handle *file = handle;
    int flushed = on_flush(file);
    file->window_size = 0;
    return flushed ? flushed : (int)ask(FILE_RESIZE, file->path, file->size = (int64_t)size, 0, NULL);
}

static int on_close(void *handle)
{
    int flushed = on_flush(handle);
    free(handle);
    return flushed;
}

static void take_over(const char *prefix)
{
    VSIFilesystemPluginCallbacksStruct *calls = gdal.VSIAllocFilesystemPluginCallbacksStruct();
    calls->pUserData = (void *)prefix;
    calls->stat = on_stat;
    calls->unlink = on_unlink;
    calls->open = on_open;
    calls->tell = on_tell;
    calls->seek = on_seek;
    calls->read = on_read;
    calls->write = on_write;
    calls->eof = on_eof;
    calls->flush = on_flush;
    calls->truncate = on_truncate;
    calls->close = on_close;
    gdal.VSIInstallPluginHandler(prefix, calls);
}

static void take_over_files(void)
{
    for (char **prefix = gdal.VSIGetFileSystemsPrefixes(); *prefix; prefix++)
        if (find_name(NAMES("/vsimem/", "/vsisubfile/"), *prefix) < 0)
            take_over(*prefix);
    take_over("/vsicurl?");
    take_over(""); /* The empty prefix catches all other names. */
}
static struct status confine(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int error = filter ? 0 : -ENOMEM;
    for (const char *const *call =
             NAMES("open", "openat", "openat2", "creat", "open_by_handle_at", "io_uring_setup", "socket", "connect",
                   "execve", "execveat", "ptrace", "mkdir", "mkdirat", "link", "linkat", "symlink", "symlinkat",
                   "rename", "renameat", "renameat2", "unlink", "unlinkat", "rmdir", "truncate");
         *call && !error; call++)
        error = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EACCES), seccomp_syscall_resolve_name(*call), 0);
    error = error ? error : seccomp_load(filter);
    seccomp_release(filter);
    return error ? status_from_errno(-error, "cannot confine GDAL with seccomp") : status_ok();
}

struct status gdal_start(bool in_order)
{
    struct status status = gdal_prepare(in_order);
    if (failed(status))
        return status;
    take_over_files();
    return confine();
}

#endif
