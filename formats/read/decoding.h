/* From the cells that a file stores to the values that they stand for: scale and offset, markers, masks, alpha and
 * palettes. It is the same for every format. */
#ifndef HALOD_FORMATS_READ_DECODING_H
#define HALOD_FORMATS_READ_DECODING_H

#include "formats/format.h"

/* Leaves `*file` as it is if the cells are the values. Else it becomes a file that reads the first, and owns it. */
struct status decoding_begin(struct array_file **file, const struct read_choices *choices);

#endif
