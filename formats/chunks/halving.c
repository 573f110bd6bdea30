#include "formats/chunks/halving.h"

#include "core/numerics/bins.h"

/* One row of bins. A pixel is `samples` adjacent cells. */
struct bin_row {
    void *results;
    const void *upper, *lower; /* `lower` is NULL past the last row. */
    int64_t columns, samples;
};

struct region halved_region(const struct halving *halving, const struct region *fine)
{
    struct region coarse = *fine;
    for (int axis = halving->pyramid.row_axis; axis <= halving->pyramid.row_axis + 1; axis++)
        coarse = region_with(&coarse, axis, fine->start[axis] / 2, ceil_div(fine->stop[axis], 2));
    return coarse;
}

/* The most frequent value; the least of them if there is a tie. */
static uint64_t commonest(enum dtype dtype, const uint64_t *cells, int count)
{
    int best = 0, most = 0;
    for (int i = 0; i < count; i++) {
        int equal = 0;
        for (int other = 0; other < count; other++)
            equal += cells[other] == cells[i];
        if (equal > most || (equal == most && cell_value(dtype, cells[i]) < cell_value(dtype, cells[best]))) {
            best = i;
            most = equal;
        }
    }
    return cells[best];
}

/* The PORTABLE functions are inlined with a constant type. */

PORTABLE void merge_any(enum dtype dtype, const struct halving *halving, const struct bin_row *row, int64_t first_bin)
{
    struct marker marker = halving->marker, of_results = dtype_is_float(dtype) ? (struct marker){0} : marker;
    struct conversion rounding = {DTYPE_FLOAT64, dtype, {0}, of_results, of_results.set};
    int64_t size = dtype_size(dtype), unmarked = 0;
    for (int64_t column = 2 * first_bin; column < row->columns; column += 2) {
        for (int64_t sample = 0; sample < row->samples; sample++) {
            struct moments moments = {0};
            uint64_t present[4];
            int count = 0;
            for (int i = 0; i < (row->lower ? 4 : 2); i += column + 1 < row->columns ? 1 : 2) {
                present[count] =
                    cell_bits_at(i < 2 ? row->upper : row->lower, size, (column + i % 2) * row->samples + sample);
                double value = marked_value(dtype, marker, present[count]);
                moments = moments_take(moments, value, false);
                count += !isnan(value);
            }
            double mean = count ? moments_result(moments, STATISTIC_MEAN) : NAN;
            cell_bits_put(row->results, size, column / 2 * row->samples + sample,
                          count && halving->pyramid.resampling == RESAMPLING_MODE
                              ? commonest(dtype, present, count)
                              : convert_cell(&rounding, double_bits(mean), &unmarked));
        }
    }
}

PORTABLE int32_t narrow_at(enum dtype dtype, const void *cells, int64_t at)
{
    return dtype == DTYPE_INT16 ? ((const int16_t *)cells)[at] : (int32_t)cell_bits_at(cells, dtype_size(dtype), at);
}

/* Averages whole bins, in loops that become vectors. False if it met a missing cell or made the marker; the caller must
 * then redo the row. */
PORTABLE bool average_whole(enum dtype dtype, struct marker marker, void *restrict results, const void *restrict upper,
                            const void *restrict lower, int64_t bins, int64_t samples)
{
    const float *above = upper, *below = lower;
    float hole = marker.set ? (float)cell_value(dtype, marker.cell.u64) : NAN;
    int32_t whole_hole = marker.set && dtype != DTYPE_FLOAT32 ? (int32_t)hole : INT32_MAX, touched = 0;
    for (int64_t bin = 0; bin < bins; bin++) {
        for (int64_t to = bin * samples; to < (bin + 1) * samples; to++) {
            int64_t left = to + bin * samples, right = left + samples;
            if (dtype == DTYPE_FLOAT32) {
                float a = above[left], b = above[right], c = below[left], d = below[right];
                float mean = ((float *)results)[to] = (float)((0.0 + a + b + c + d) / 4);
                touched |= (a == hole) | (b == hole) | (c == hole) | (d == hole) | (mean != mean);
            } else {
                int32_t a = narrow_at(dtype, upper, left), b = narrow_at(dtype, upper, right),
                        c = narrow_at(dtype, lower, left), d = narrow_at(dtype, lower, right), sum = a + b + c + d;
                int32_t mean = (sum + 1 + (sum >> 2 & 1)) >> 2; /* Ties go to even. */
                cell_bits_put(results, dtype_size(dtype), to, (uint32_t)mean);
                touched |= (a == whole_hole) | (b == whole_hole) | (c == whole_hole) | (d == whole_hole) |
                           (mean == whole_hole);
            }
        }
    }
    return !touched;
}

PORTABLE void merge_common(enum dtype dtype, const struct halving *halving, const struct bin_row *row)
{
    int64_t bins = row->columns / 2;
    bool done = row->lower && halving->pyramid.resampling != RESAMPLING_MODE &&
                (row->samples == 1
                     ? average_whole(dtype, halving->marker, row->results, row->upper, row->lower, bins, 1)
                     : average_whole(dtype, halving->marker, row->results, row->upper, row->lower, bins, row->samples));
    merge_any(dtype, halving, row, done ? bins : 0);
}

static void merge_row(const struct halving *halving, const struct bin_row *row)
{
    if (halving->dtype == DTYPE_FLOAT32)
        merge_common(DTYPE_FLOAT32, halving, row);
    else if (halving->dtype == DTYPE_UINT16)
        merge_common(DTYPE_UINT16, halving, row);
    else if (halving->dtype == DTYPE_INT16)
        merge_common(DTYPE_INT16, halving, row);
    else if (halving->dtype == DTYPE_UINT8)
        merge_common(DTYPE_UINT8, halving, row);
    else
        merge_any(halving->dtype, halving, row, 0);
}

void halve(const struct halving *halving, const struct view *coarse, const struct view *fine)
{
    int axis = halving->pyramid.row_axis;
    struct bin_row row = {.columns = region_extent(&fine->region, axis + 1),
                          .samples = axis < ROW_AXIS ? region_extent(&fine->region, LAST_AXIS) : 1};
    int64_t to[MAX_AXES], from[MAX_AXES];
    memcpy(to, coarse->region.start, sizeof to);
    do {
        memcpy(from, to, sizeof from);
        from[axis] *= 2;
        from[axis + 1] *= 2;
        row.results = view_at(coarse, to);
        row.upper = view_at(fine, from);
        row.lower = ++from[axis] < fine->region.stop[axis] ? view_at(fine, from) : NULL;
        merge_row(halving, &row);
    } while (region_advance(&coarse->region, axis + 1, to));
}

struct pyramid pyramid_down_to(const struct shape *shape, int row_axis, int64_t side)
{
    struct pyramid pyramid = {.levels = 1, .row_axis = row_axis};
    int64_t longest = max64(shape->extent[row_axis], shape->extent[row_axis + 1]);
    for (; longest > side && pyramid.levels < MOST_LEVELS; pyramid.levels++)
        longest = ceil_div(longest, 2);
    return pyramid;
}
