/* Vector kernels for one float type. The includer defines `real`, `reals`, PLAIN and NAME. */

#define CELL ((int64_t)sizeof(real))
#define LANES (VECTOR_BYTES / CELL)
#define VECTOR_AT(address) (*(reals *)(address))
/* Subtracting zero copies a scalar to every lane, and keeps the sign of -0. */
#define EVERY_LANE(value) ((value) - (reals){0})

#include "cpu/kernels/loops_real.inc"
#include "cpu/kernels/vector_box.inc"
#include "cpu/kernels/vector_correlate.inc"
#include "cpu/kernels/vector_mean3x3.inc"
#include "cpu/kernels/vector_means.inc"

#include "cpu/kernels/filters.inc"

#undef real
#undef reals
#undef PLAIN
#undef NAME
