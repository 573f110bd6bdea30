/* Writing FITS: one primary image. Its cells lie at fixed places, so every worker writes its own. */
#ifndef HALOD_FORMATS_FITS_WRITER_H
#define HALOD_FORMATS_FITS_WRITER_H

#include "formats/format.h"

enum { FITS_CARD = 80, FITS_BLOCK = 2880 };

/* Whether a card describes how a file holds its cells, or sums them up, and so cannot pass to another file. */
bool fits_card_is_structural(const char *card);

/* FITS has unsigned bytes and signed wider integers. It holds the others offset by half their range, which is to say
 * with the top bit flipped. This is that bit, or 0. */
uint64_t fits_flipped_bit(enum dtype dtype);

void fits_flip(void *cells, int64_t count, enum dtype dtype);

struct status fits_create(const char *path, const struct file_plan *plan);

/* Appends the extensions that the cards name. */
struct status fits_complete(const char *path, const struct file_plan *plan);

/* `file` is open on the draft. */
struct status fits_write_cells(const struct file *file, const struct array_info *info, const struct view *cells);

#endif
