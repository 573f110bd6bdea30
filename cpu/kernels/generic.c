/* The kernels in plain C: the measure of all the others, and their helper for rows shorter than a vector. */
#include "core/numerics/box.h"
#include "cpu/kernels.h"

#include "cpu/kernels/loops.inc"

#define real float
#define NAME(name) name##_f32
#include "cpu/kernels/plain_real.inc"

#define real double
#define NAME(name) name##_f64
#include "cpu/kernels/plain_real.inc"

static void random_cells(double *out, const struct random_source *source, int64_t first, int64_t length)
{
    double pair[2];
    for (int64_t i = 0; i < length; i++) {
        int64_t index = first + i;
        if (i == 0 || index % 2 == 0)
            random_pair(source, (uint64_t)index / 2, &pair[0], &pair[1]);
        out[i] = pair[index % 2];
    }
}

const struct kernels kernels_generic = {
    .name = "generic",
    .f32 = {box_direct_f32, box_segmented_f32, mean3x3_f32},
    .f64 = {box_direct_f64, box_segmented_f64, mean3x3_f64},
    .convert = convert,
    .random = random_cells,
    .checksum = checksum,
    .summarize = summary_add_cells,
};
