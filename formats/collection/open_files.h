/* Keeps some of a collection's files open. It closes the least recently used, which bounds descriptors, helpers and
 * memory however many files there are. Any thread may call these. */
#ifndef HALOD_FORMATS_COLLECTION_OPEN_FILES_H
#define HALOD_FORMATS_COLLECTION_OPEN_FILES_H

#include "formats/collection/manifest.h"
#include "formats/read/reader.h"

/* The coder's other buffers belong to the file's format. */
enum { FILE_CHUNK_BUFFER = 5, COLLECTION_BUFFER };

struct open_files;

/* NULL if out of memory. */
struct open_files *open_files_new(const struct file_ref *ref, const struct manifest *manifest);
void open_files_free(struct open_files *files); /* Accepts NULL. */

/* `into` is part of the entry's region, and has the entry's type. */
struct status open_files_read(struct open_files *files, const struct manifest_entry *entry, struct coder *coder,
                              const struct view *into);

#endif
