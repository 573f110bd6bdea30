/* Turns the cells that a file stores into values, alike for every format. It applies scale and offset, markers, masks,
 * alpha and palettes. */
#ifndef HALOD_FORMATS_READ_DECODING_H
#define HALOD_FORMATS_READ_DECODING_H

#include "formats/format.h"

/* Leaves `*file` as it is if its cells need no decoding. Otherwise it replaces `*file` with a wrapper that owns it. */
struct status decoding_begin(struct array_file **file, const struct read_choices *choices);

#endif
