/* The sums of core/numerics/bins.h, on cells of one float type. The includer defines `real` and NAME. */

/* The moments stay in registers from one row to the next. With `complete`, no cell is missing. */
PORTABLE void NAME(take_rows)(struct moment_strip *restrict strip, const void *const *rows, int count, int64_t length,
                              bool centred, bool complete)
{
    const real *cells[MOMENT_ROWS];
    UNROLLED
    for (int r = 0; r < count; r++)
        cells[r] = rows[r];
    INDEPENDENT
    for (int64_t i = 0; i < length; i++) {
        struct moments own = moment_strip_get(strip, i, centred);
        UNROLLED
        for (int r = 0; r < count; r++)
            own = moments_take_if(own, cells[r][i], complete || !isnan(cells[r][i]), centred);
        moment_strip_set(strip, i, own, centred);
    }
}

/* Checking for NaN first costs far less than the masks that would leave missing cells out of the sums. */
PORTABLE bool NAME(has_no_nan)(const real *a, const real *b, int64_t length)
{
    int unordered = 0;
    for (int64_t i = 0; i < length; i++)
        unordered |= isunordered(a[i], b[i]) ? -1 : 0;
    return !unordered;
}

PORTABLE void NAME(take_each)(struct moment_strip *strip, const void *const *rows, int count, int64_t length,
                              bool centred)
{
    bool complete = count == MOMENT_ROWS;
    for (int r = 0; r < count && complete; r += 2)
        complete = NAME(has_no_nan)(rows[r], rows[r + 1], length);
    if (complete)
        NAME(take_rows)(strip, rows, MOMENT_ROWS, length, centred, true);
    for (int r = 0; r < count && !complete; r++)
        NAME(take_rows)(strip, rows + r, 1, length, centred, false);
}

PORTABLE void NAME(take_in_lanes)(struct moment_strip *strip, const real *cells, int64_t length, bool centred)
{
    const int64_t group = (int64_t)MOMENT_ROWS * BIN_LANES, whole = length / group * group;
    const void *rows[MOMENT_ROWS];
    int64_t done = 0;
    if (NAME(has_no_nan)(cells, cells + whole / 2, whole / 2)) {
        for (; done < whole; done += group) {
            for (int64_t r = 0; r < MOMENT_ROWS; r++)
                rows[r] = cells + done + r * BIN_LANES;
            NAME(take_rows)(strip, rows, MOMENT_ROWS, BIN_LANES, centred, true);
        }
    }
    for (; done + BIN_LANES <= length; done += BIN_LANES) {
        rows[0] = cells + done;
        NAME(take_rows)(strip, rows, 1, BIN_LANES, centred, false);
    }
    rows[0] = cells + done;
    NAME(take_rows)(strip, rows, 1, length - done, centred, false);
}

static void NAME(take_moments)(struct moment_strip *strip, const void *const *rows, int count, int64_t length,
                               bool centred, bool in_lanes)
{
    if (in_lanes && centred)
        NAME(take_in_lanes)(strip, rows[0], length, true);
    else if (in_lanes)
        NAME(take_in_lanes)(strip, rows[0], length, false);
    else if (centred)
        NAME(take_each)(strip, rows, count, length, true);
    else
        NAME(take_each)(strip, rows, count, length, false);
}
