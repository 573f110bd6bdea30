/* The members of a collection that are open. Those that were used longest ago are closed, which bounds descriptors,
 * helpers and memory however many there are. Any thread may call these. */
#ifndef HALOD_FORMATS_COLLECTION_OPEN_FILES_H
#define HALOD_FORMATS_COLLECTION_OPEN_FILES_H

#include "formats/collection/manifest.h"
#include "formats/read/reader.h"

/* The coder's other buffers are the member's own. */
enum { FILE_CHUNK_BUFFER = 5, COLLECTION_BUFFER };

struct open_files;

struct open_files *open_files_new(const struct file_ref *ref,
                                  const struct manifest *manifest); /* NULL without memory. */
void open_files_free(struct open_files *files);                     /* Takes NULL too. */

/* `into` is part of the member's region, in its type. */
struct status open_files_read(struct open_files *files, const struct manifest_entry *entry, struct coder *coder,
                              const struct view *into);

#endif
