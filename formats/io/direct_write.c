#include "formats/io/direct_write.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "core/base/list.h"
#include "core/numerics/portable.h"
#include "os/error.h"
#include "os/thread.h"

enum { LEAST_DIRECT_BYTES = 256 << 10, BUFFER_BYTES = 2 << 20 };

struct status direct_write(const struct file *file, const void *bytes, size_t size, int64_t offset)
{
    size_t direct = size - size % DIRECT_ALIGNMENT;
    bool suits = size >= LEAST_DIRECT_BYTES && ((uintptr_t)bytes | (uint64_t)offset) % DIRECT_ALIGNMENT == 0;
    int flags = suits ? fcntl(file->fd, F_GETFL) : -1;
    if (flags < 0 || fcntl(file->fd, F_SETFL, flags | O_DIRECT) != 0) {
        direct = 0;
    } else {
        /* If the direct write fails, the plain write below tries again and reports the error. */
        if (failed(file_write_at(file, bytes, direct, offset)))
            direct = 0;
        fcntl(file->fd, F_SETFL, flags);
    }
    struct status status = file_write_at(file, (const char *)bytes + direct, size - direct, offset + (int64_t)direct);
    file_start_flush(file, offset + (int64_t)direct, (int64_t)(size - direct));
    return status;
}

struct record {
    int64_t entry_offset;
    uint64_t extent[2]; /* The record's offset (in its buffer, until that is written) and its size. */
};

struct record_buffer {
    char *bytes;
    size_t size;
    LIST(struct record) records;
};

struct appender {
    struct file file;
    bool durable;
    pthread_mutex_t mutex; /* The file's lock keeps other processes out, but not other threads. */
    struct record_buffer buffers[MAX_CODERS];
};

struct status appender_open(const char *path, bool durable, struct appender **out)
{
    struct appender *appender = calloc(1, sizeof *appender);
    if (!appender)
        return status_no_memory();
    pthread_mutex_init(&appender->mutex, NULL);
    appender->durable = durable;
    struct status status = file_open_exact(path, O_RDWR, &appender->file);
    if (failed(status))
        free(appender);
    else
        *out = appender;
    return status;
}

void appender_close(struct appender *appender)
{
    if (!appender)
        return;
    for (int i = 0; i < MAX_CODERS; i++) {
        free(appender->buffers[i].bytes);
        free(appender->buffers[i].records.items);
    }
    file_close(&appender->file);
    free(appender);
}

static struct status set_lock(const struct file *file, short type)
{
    struct flock lock = {.l_type = type, .l_whence = SEEK_SET};
    while (fcntl(file->fd, F_OFD_SETLKW, &lock) != 0)
        if (errno != EINTR)
            return status_from_errno(errno, "cannot lock \"%s\"", file->path);
    return status_ok();
}

/* The lock covers the writes too, since it is what keeps two hosts' caches of a shared file in step. */
static struct status append(struct appender *appender, const void *bytes, size_t size, struct record *records,
                            size_t count)
{
    const struct file *file = &appender->file;
    int64_t end = 0;
    pthread_mutex_lock(&appender->mutex);
    struct status status = set_lock(file, F_WRLCK);
    if (!failed(status))
        status = file_size(file, &end);
    end = size >= LEAST_DIRECT_BYTES ? round_up(end, DIRECT_ALIGNMENT) : end;
    if (!failed(status))
        status = (appender->durable ? direct_write : file_write_at)(file, bytes, size, end);
    for (size_t i = 0; i < count && !failed(status); i++) {
        records[i].extent[0] += (uint64_t)end;
        status = file_write_at(file, records[i].extent, sizeof records[i].extent, records[i].entry_offset);
    }
    struct status unlocked = set_lock(file, F_UNLCK);
    pthread_mutex_unlock(&appender->mutex);
    return failed(status) ? status : unlocked;
}

static struct status flush(struct appender *appender, struct record_buffer *buffer)
{
    size_t size = buffer->size, count = buffer->records.count;
    buffer->size = buffer->records.count = 0;
    if (size >= LEAST_DIRECT_BYTES) {
        size_t padded = (size_t)round_up((int64_t)size, DIRECT_ALIGNMENT);
        memset(buffer->bytes + size, 0, padded - size);
        size = padded;
    }
    return count ? append(appender, buffer->bytes, size, buffer->records.items, count) : status_ok();
}

struct status appender_add(struct appender *appender, const struct coder *coder, const void *bytes, size_t size,
                           int64_t entry_offset)
{
    struct record_buffer *buffer = &appender->buffers[coder->number];
    struct record record = {entry_offset, {0, size}};
    if (size > BUFFER_BYTES / 2)
        return append(appender, bytes, size, &record, 1);
    struct status status = buffer->size + size > BUFFER_BYTES ? flush(appender, buffer) : status_ok();
    record.extent[0] = buffer->size;
    if ((!buffer->bytes && !(buffer->bytes = aligned_alloc(DIRECT_ALIGNMENT, BUFFER_BYTES))) ||
        !LIST_APPEND(buffer->records, record))
        return status_no_memory();
    memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
    return status;
}

struct status appender_finish(struct appender *appender)
{
    struct status status = status_ok();
    for (int i = 0; i < MAX_CODERS && !failed(status); i++)
        status = flush(appender, &appender->buffers[i]);
    return status;
}
