/* Temporary files, for conversions and for local copies of objects. */
#ifndef HALOD_FORMATS_IO_SCRATCH_H
#define HALOD_FORMATS_IO_SCRATCH_H

#include "os/files/file.h"

/* Call it before any thread starts. The default is $TMPDIR. */
void scratch_set_directory(const char *directory);

/* Makes up an unused path in the scratch directory. */
struct status scratch_name(char path[PATH_MAX]);

/* Opens a new file to read and write. The caller removes a `named` one; any other is gone once it is closed. */
struct status scratch_open(bool named, struct file *file);

#endif
