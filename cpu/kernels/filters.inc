/* The filters over a list of taps, for one float type. The includer defines `real`, NAME and NAME(correlate). */

PORTABLE void NAME(stddev_strip)(const struct tap_rows *rows, real *out, const char *in, int64_t length, bool skips)
{
    double count[FILTER_STRIP] = {0}, mean[FILTER_STRIP] = {0}, distances[FILTER_STRIP] = {0},
           squares[FILTER_STRIP] = {0};
    for (int64_t t = 0; t < rows->count; t++) {
        /* A loop for each sum, since GCC 12 makes no vectors of the two together. */
        for (int64_t i = 0; i < length && skips; i++)
            stddev_take_first(&count[i], &(double){0}, ((const real *)(in + rows->offsets[t]))[i], skips);
        for (int64_t i = 0; i < length; i++)
            stddev_take_first(&(double){0}, &mean[i], ((const real *)(in + rows->offsets[t]))[i], skips);
    }
    for (int64_t i = 0; i < length; i++) {
        count[i] = skips ? count[i] : (double)rows->count;
        mean[i] /= count[i];
    }
    for (int64_t t = 0; t < rows->count; t++)
        for (int64_t i = 0; i < length; i++)
            stddev_take_second(&distances[i], &squares[i], ((const real *)(in + rows->offsets[t]))[i], mean[i], skips);
    for (int64_t i = 0; i < length; i++)
        out[i] = (real)stddev_result(count[i], distances[i], squares[i]);
}

static void NAME(stddev)(const struct tap_rows *rows)
{
    for (int64_t row = 0; row < rows->rows; row++) {
        for (int64_t done = 0; done < rows->length; done += FILTER_STRIP) {
            real *out = (real *)(rows->out + row * rows->out_stride) + done;
            const char *in = rows->in + row * rows->in_stride + done * (int64_t)sizeof(real);
            if (rows->stage->missing == MISSING_PROPAGATE)
                NAME(stddev_strip)(rows, out, in, min64(FILTER_STRIP, rows->length - done), false);
            else
                NAME(stddev_strip)(rows, out, in, min64(FILTER_STRIP, rows->length - done), true);
        }
    }
}

static tap_kernel *const NAME(filters)[STAGE_KINDS] = {[STAGE_CORRELATE] = NAME(correlate), FLOAT_FILTERS(AS_FILTER)};
