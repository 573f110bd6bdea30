/* Users' file formats, behind one reader and one writer interface. Several processes may read or write one file at a
 * time, each its own regions. */
#ifndef HALOD_FORMATS_FORMAT_H
#define HALOD_FORMATS_FORMAT_H

#include "core/array_info.h"
#include "core/file_ref.h"
#include "core/view.h"

/* An open file. Each format's own struct starts with this one. */
struct array_file {
    const struct format *format;
    struct array_info info;
};

struct format {
    const char *name;
    const char *const *extensions; /* Ended by NULL. */
    bool (*recognises)(const void *head, size_t size);

    /* Checks what it can of the file, such as its length, before any cell is read. */
    struct status (*open)(const char *path, bool for_writing, struct array_file **out);
    /* Views are of host memory, in C order, with adjacent cells along the last axis. */
    struct status (*read)(struct array_file *file, const struct view *into);
    struct status (*write)(struct array_file *file, const struct view *cells);
    void (*close)(struct array_file *file);

    /* Makes a file that writers can open, and, when they are done, brings it to the disk. */
    struct status (*create)(const char *path, const struct array_info *info);
    struct status (*complete)(const char *path);
};

extern const struct format npy_format;

enum { FORMAT_HEAD_BYTES = 16 };

/* The format that the first FORMAT_HEAD_BYTES of a file (or all, if it is shorter) belong to. */
struct status format_recognise(const void *head, size_t size, const struct format **format);

/* These two check `file->format` if it is set. Else they set it: from the file's bytes, or from the extension. */
struct status format_for_reading(struct file_ref *file, const struct format **format);
struct status format_for_writing(struct file_ref *file, const struct format **format);

struct status format_named(const char *name, const struct format **format);

#endif
