/* Puts regions together into whole chunks, which threads encode and write.
 *
 * A chunk that one writer cannot finish, since another has the rest of it or memory is short, is set aside in the
 * draft's directory as *fragments*. At the end one writer gathers those of all.
 *
 * In a pyramid each level has a writer, which gets its cells from the finished chunks of the level before. */
#ifndef HALOD_FORMATS_CHUNKS_CHUNK_WRITER_H
#define HALOD_FORMATS_CHUNKS_CHUNK_WRITER_H

#include "formats/chunks/halving.h"
#include "formats/format.h"

struct chunk_writer;

/* Unfinished chunks take up to about `budget` bytes. `marker_conversion` is applied to the cells before they are
 * encoded. `variable` is the array's number in the draft. */
struct status chunk_writer_new(struct array_file *file, const char *draft, int variable,
                               const struct conversion *marker_conversion, int64_t budget, struct chunk_writer **out);

/* Adds the next level of a pyramid, before any cell is written. The other functions then cover all levels. */
struct status chunk_writer_add_level(struct chunk_writer *writer, struct array_file *file,
                                     const struct halving *halving);

void chunk_writer_free(struct chunk_writer *writer); /* Accepts NULL. */

/* Each cell must be written only once. */
struct status chunk_writer_write(struct chunk_writer *writer, const struct view *cells);

/* Waits for the chunks that are whole, and sets aside the others. */
struct status chunk_writer_finish(struct chunk_writer *writer);

/* Once all other writers have finished: writes the chunks that they set aside. */
struct status chunk_writer_gather(struct chunk_writer *writer);

#endif
