/* Where files that are being converted lie meanwhile. */
#ifndef HALOD_FORMATS_IO_SCRATCH_H
#define HALOD_FORMATS_IO_SCRATCH_H

#include "os/file.h"

/* For this process, before it starts threads. Without it, $TMPDIR is used. */
void scratch_set_directory(const char *directory);

/* A path there that is not in use. */
struct status scratch_name(char path[PATH_MAX]);

/* A new file to read and write. Unless it is `named`, it is gone once it is closed; else the caller removes it. */
struct status scratch_open(bool named, struct file *file);

#endif
