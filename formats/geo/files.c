/* The helper's end of formats/geo/broker.h, as a file system of GDAL's. */
#include "formats/geo/library.h"

#ifdef HALOD_HAS_GDAL
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "formats/geo/broker.h"
#include "os/helper.h"
#include "os/socket.h"

enum { WINDOW_BYTES = 64 << 10, MARK_BYTES = 3 };

struct handle {
    char path[PATH_MAX];
    int64_t size, at, skipped;
    bool ended, writable;
    int64_t window_start, window_size;
    char window[WINDOW_BYTES];
};

/* Gives the file's size, or -1. */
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
    struct handle *file = calloc(1, sizeof *file);
    if (!file)
        return NULL;
    name_in_full(prefix, name, file->path);
    file->writable = strpbrk(mode, "w+a");
    if ((file->size = ask(*mode == 'w' ? FILE_CREATE : FILE_READ, file->path, 0, WINDOW_BYTES, file->window)) < 0) {
        free(file);
        return NULL;
    }
    file->window_size = file->writable ? 0 : min64(file->size, WINDOW_BYTES);
    /* Windows editors put a byte order mark before a grid, a header or a world file, and GDAL takes it for text. */
    bool marked = file->window_size > MARK_BYTES && memcmp(file->window, "\xef\xbb\xbf", MARK_BYTES) == 0;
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

static size_t on_read(void *handle, void *into, size_t size, size_t count)
{
    struct handle *file = handle;
    int64_t wanted = min64((int64_t)(size * count), file->size - file->at), done = 0;
    for (int64_t step; done < wanted; done += step, file->at += step) {
        int64_t inside = file->at - file->window_start;
        bool held = inside >= 0 && inside < file->window_size,
             direct = !held && (file->writable || wanted - done >= WINDOW_BYTES);
        step = held     ? min64(wanted - done, file->window_size - inside)
               : direct ? min64(wanted - done, BROKER_STEP_BYTES)
                        : 0;
        if (held)
            memcpy((char *)into + done, file->window + inside, (size_t)step);
        else if (ask(FILE_READ, file->path, file->at, direct ? step : WINDOW_BYTES,
                     direct ? (char *)into + done : file->window) < file->size)
            break;
        else if (!direct)
            file->window_size = min64(file->size - (file->window_start = file->at), WINDOW_BYTES);
    }
    file->ended = (size_t)done < size * count;
    return size ? (size_t)done / size : 0;
}

static size_t on_write(void *handle, const void *bytes, size_t size, size_t count)
{
    struct handle *file = handle;
    for (int64_t done = 0, step; done < (int64_t)(size * count); done += step, file->at += step)
        if (ask(FILE_WRITE, file->path, file->at, step = min64((int64_t)(size * count) - done, BROKER_STEP_BYTES),
                (char *)bytes + done) < 0)
            return 0;
    file->size = max64(file->size, file->at);
    return count;
}

static int on_eof(void *handle)
{
    return ((struct handle *)handle)->ended;
}

static int on_truncate(void *handle, vsi_l_offset size)
{
    struct handle *file = handle;
    return (int)ask(FILE_RESIZE, file->path, file->size = (int64_t)size, 0, NULL);
}

static int on_flush(void *handle)
{
    (void)handle;
    return 0;
}

static int on_close(void *handle)
{
    free(handle);
    return 0;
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

void gdal_take_over_files(void)
{
    for (char **prefix = gdal.VSIGetFileSystemsPrefixes(); *prefix; prefix++)
        if (find_name(NAMES("/vsimem/", "/vsisubfile/"), *prefix) < 0)
            take_over(*prefix);
    take_over("/vsicurl?");
    take_over(""); /* All other names. */
}
#endif
