/* The kernels in plain C. Tests compare the others with these, and the others call them for rows shorter than a
 * vector. */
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

static int64_t convert(void *out, const void *in, const struct conversion *conversion, int64_t length)
{
    int64_t unmarked = 0, from_size = dtype_size(conversion->from), to_size = dtype_size(conversion->to);
    for (int64_t i = 0; i < length; i++)
        cell_bits_put(out, to_size, i, convert_cell(conversion, cell_bits_at(in, from_size, i), &unmarked));
    return unmarked;
}

static void stream(void *out, const void *in, int64_t bytes)
{
    memcpy(out, in, (size_t)bytes);
}

static void end_streaming(void)
{
}

#define PLAIN_TRANSPOSE(size)                                                             \
    static void transpose_##size(const struct transposition *matrix)                      \
    {                                                                                     \
        for (int64_t x = 0; x < matrix->length; x++)                                      \
            for (int64_t y = 0; y < matrix->rows; y++)                                    \
                cell_bits_put(matrix->out + y * matrix->out_stride, size, x,              \
                              cell_bits_at(matrix->in + x * matrix->in_stride, size, y)); \
    }
PLAIN_TRANSPOSE(1)
PLAIN_TRANSPOSE(2)
PLAIN_TRANSPOSE(4)
PLAIN_TRANSPOSE(8)

const struct kernels kernels_generic = {
    .name = "generic",
    .f32 = {box_segmented_f32, mean3x3_f32, means_f32, correlate_f32, filters_f32, arithmetic_f32, skip3x3_f32, map_f32,
            take_moments_f32},
    .f64 = {box_segmented_f64, mean3x3_f64, means_f64, correlate_f64, filters_f64, arithmetic_f64, skip3x3_f64, map_f64,
            take_moments_f64},
    .keys = key_kernels_generic,
    .transpose = {transpose_1, transpose_2, transpose_4, transpose_8},
    .stream = stream,
    .end_streaming = end_streaming,
    .convert = convert,
    .random = random_cells,
    .checksum = checksum,
    .finish_moments = finish_moments,
    .summarize = summary_add_cells,
};
