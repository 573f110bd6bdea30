#ifndef HALOD_OS_FILES_FILE_ALIAS_H
#define HALOD_OS_FILES_FILE_ALIAS_H

#include "core/base/text.h"
#include "os/files/file.h"

/* Gives a name for an open file, for a library that takes only names. It leads to that file whatever has become of its
 * path, and has nothing in it that the library could take for a URL or a command. */
static inline struct short_text file_alias(const struct file *file)
{
    struct short_text alias;
    snprintf(alias.text, sizeof alias.text, "/proc/self/fd/%d", file->fd);
    return alias;
}

#endif
