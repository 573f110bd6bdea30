/* Writing a TIFF directory. libtiff cannot list tiles that other processes have written, so halod does it. */
#ifndef HALOD_FORMATS_TIFF_DIRECTORY_H
#define HALOD_FORMATS_TIFF_DIRECTORY_H

#include "core/base/list.h"
#include "formats/tiff/handle.h"

struct tiff_entry {
    uint16_t tag, type;
    uint64_t count;
    void *values;
};

/* All zero is an empty directory. */
struct tiff_directory {
    LIST(struct tiff_entry) entries;
    bool incomplete; /* Memory ran out. */
};

/* Copies the values, which are little-endian. With none, it adds nothing. Tags may come in any order, and
 * one that comes again replaces the first. */
void tiff_directory_add(struct tiff_directory *directory, uint16_t tag, TIFFDataType type, const void *values,
                        size_t count);

/* `text` may be NULL. */
void tiff_directory_add_text(struct tiff_directory *directory, uint16_t tag, const char *text);

void tiff_directory_clear(struct tiff_directory *directory);

/* The bytes that the directory takes in a file. */
int64_t tiff_directory_size(const struct tiff_directory *directory, bool big);

/* Writes at `*offset`, which is even, and moves it on to where the next directory must go. Empties the directory. */
struct status tiff_directory_write(struct tiff_directory *directory, const struct file *file, bool big, bool last,
                                   int64_t *offset);

#endif
