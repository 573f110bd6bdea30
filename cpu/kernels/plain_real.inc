/* Plain C kernels for one float type. The includer defines `real` and NAME. */

static void NAME(box_segment)(const struct box_rows *rows, int64_t column, int64_t start)
{
    const char *in = rows->in + column * (int64_t)sizeof(real);
    char *out = rows->out + column * (int64_t)sizeof(real);
    real carry = (real)-0.0, run = (real)-0.0;
    for (int64_t taken = 0, i = start + rows->size - 1; i >= max64(start, 0); taken++, i--) {
        BOX_SCAN_STEP(carry, run, taken, *(const real *)(in + i * rows->in_stride));
        if (i < rows->count)
            *(real *)(out + i * rows->out_stride) = carry + run;
    }
    carry = run = (real)-0.0;
    for (int64_t i = start; i < min64(start + rows->size, rows->count); i++) {
        if (i > start)
            BOX_SCAN_STEP(carry, run, i - start - 1, *(const real *)(in + (i + rows->size - 1) * rows->in_stride));
        if (i >= 0) {
            real *result = (real *)(out + i * rows->out_stride), sum = *result + (carry + run);
            *result = rows->divisor != 0 ? BOX_SCALE(real, sum, rows->divisor) : sum;
        }
    }
}

static void NAME(box_segmented)(const struct box_rows *rows)
{
    for (int64_t start = -rows->phase; start < rows->count; start += rows->size)
        for (int64_t column = 0; column < rows->width; column++)
            NAME(box_segment)(rows, column, start);
}

static real NAME(column_sum)(const char *const *cells, int64_t at)
{
    return (((const real *)cells[0])[at] + ((const real *)cells[1])[at]) + ((const real *)cells[2])[at];
}

static void NAME(mean3x3)(const struct stencil_rows *rows)
{
    for (int64_t row = 0; row < rows->count; row++) {
        real *out = (real *)(rows->out + row * rows->out_stride);
        real left = NAME(column_sum)(rows->left + row, 0), middle = NAME(column_sum)(rows->middle + row, 0);
        for (int64_t i = 0; i < rows->length; i++) {
            real right = i + 1 < rows->length ? NAME(column_sum)(rows->middle + row, i + 1)
                                              : NAME(column_sum)(rows->right + row, 0);
            out[i] = BOX_SCALE(real, (left + middle) + right, 9);
            left = middle;
            middle = right;
        }
    }
}

/* Each level keeps its last three rows, which start one cell further in than those of the level before. */
static void NAME(means)(const struct means_strip *strip)
{
    real levels[MOST_MEANS][3][MEANS_STRIP_BYTES / sizeof(real) + 2 * (size_t)MOST_MEANS];
    for (int64_t row = 0; row < strip->count + 2 * strip->steps; row++) {
        memcpy(levels[0][row % 3], strip->in[row], (size_t)(strip->length + 2 * strip->steps) * sizeof(real));
        for (int64_t step = 1; step <= strip->steps && row >= 2 * step; step++) {
            real(*from)[sizeof **levels / sizeof(real)] = levels[step - 1];
            const char *cells[] = {(char *)from[(row + 1) % 3], (char *)from[(row + 2) % 3], (char *)from[row % 3]};
            real *out = step < strip->steps ? levels[step][row % 3]
                                            : (real *)(strip->out + (row - 2 * step) * strip->out_stride);
            for (int64_t i = 0; i < strip->length + 2 * (strip->steps - step); i++)
                out[i] = BOX_SCALE(
                    real,
                    (NAME(column_sum)(cells, i) + NAME(column_sum)(cells, i + 1)) + NAME(column_sum)(cells, i + 2), 9);
        }
    }
}

static void NAME(correlate)(const struct tap_rows *rows)
{
    for (int64_t row = 0; row < rows->rows; row++) {
        for (int64_t i = 0; i < rows->length; i++) {
            const char *in = rows->in + row * rows->in_stride + i * (int64_t)sizeof(real);
            real total = (real)-0.0;
            for (int64_t first = 0; first < rows->count; first += TAP_RUN) {
                real run = (real)-0.0;
                for (int64_t t = first; t < min64(first + TAP_RUN, rows->count); t++)
                    run =
                        _Generic(run, float
                                 : fmaf, double
                                 : fma)(((const real *)rows->weights)[t], *(const real *)(in + rows->offsets[t]), run);
                total += run;
            }
            ((real *)(rows->out + row * rows->out_stride))[i] =
                rows->divisor != 0 ? BOX_SCALE(real, total, rows->divisor) : total;
        }
    }
}

#include "cpu/kernels/loops_real.inc"

#include "cpu/kernels/filters.inc"

#undef real
#undef NAME
