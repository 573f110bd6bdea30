/* The sums of core/numerics/bins.h, on cells of one float type. The includer defines `real` and NAME. */

PORTABLE void NAME(take_each)(struct moment_strip *restrict strip, const real *restrict cells, int64_t length,
                              bool centred)
{
    INDEPENDENT
    for (int64_t i = 0; i < length; i++)
        moment_strip_set(strip, i, moments_take(moment_strip_get(strip, i, centred), cells[i], centred), centred);
}

PORTABLE void NAME(take_in_lanes)(struct moment_strip *restrict strip, const real *restrict cells, int64_t length,
                                  bool centred)
{
    int64_t done = 0;
    for (; done + BIN_LANES <= length; done += BIN_LANES)
        NAME(take_each)(strip, cells + done, BIN_LANES, centred);
    NAME(take_each)(strip, cells + done, length - done, centred);
}

static void NAME(take_moments)(struct moment_strip *strip, const void *cells, int64_t length, bool centred,
                               bool in_lanes)
{
    if (in_lanes && centred)
        NAME(take_in_lanes)(strip, cells, length, true);
    else if (in_lanes)
        NAME(take_in_lanes)(strip, cells, length, false);
    else if (centred)
        NAME(take_each)(strip, cells, length, true);
    else
        NAME(take_each)(strip, cells, length, false);
}
