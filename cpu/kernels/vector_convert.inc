/* Conversions by way of doubles, in loops that become vector code. They give the bits of convert_cell. */

enum { DOUBLES_IN_L1 = 1024 };

PORTABLE void load_loop(enum dtype dtype, double *restrict out, const void *restrict in, int64_t length)
{
    for (int64_t i = 0; i < length; i++)
        out[i] = cell_load(dtype, in, i);
}

PORTABLE void store_loop(enum dtype dtype, void *restrict out, const double *restrict in, int64_t length)
{
    for (int64_t i = 0; i < length; i++)
        cell_store(dtype, out, i, in[i]);
}

PORTABLE void narrow_loop(enum dtype dtype, float *restrict out, const void *restrict in, int64_t length)
{
    for (int64_t i = 0; i < length; i++)
        out[i] = (float)cell_load(dtype, in, i);
}

static void load_doubles(enum dtype dtype, double *out, const void *in, int64_t length)
{
    CALL_FOR_DTYPE(dtype, load_loop, out, in, length)
}

static void store_doubles(enum dtype dtype, void *out, const double *in, int64_t length)
{
    CALL_FOR_DTYPE(dtype, store_loop, out, in, length)
}

static void mark_as_nan(double *out, const double *values, double marker, int64_t count)
{
    INDEPENDENT
    for (int64_t i = 0; i < count; i++)
        out[i] = values[i] == marker ? NAN : values[i];
}

static int64_t count_nans(const double *values, int64_t count)
{
    int64_t nans = 0;
    for (int64_t i = 0; i < count; i++)
        nans += values[i] != values[i];
    return nans;
}

static void put_marker(double *out, const double *values, const struct conversion *conversion, int64_t count)
{
    enum dtype to = conversion->to;
    uint64_t bits = conversion->to_marker.cell.u64;
    double marker = cell_value(to, bits);
    if (!conversion->displaces) {
        INDEPENDENT
        for (int64_t i = 0; i < count; i++)
            out[i] = values[i] != values[i] ? marker : values[i];
        return;
    }
    double least = cell_value(to, cell_bits(to, -INFINITY)), most = cell_value(to, integer_most(to));
    double below = cell_value(to, displaced(to, bits, -INFINITY)),
           above = cell_value(to, displaced(to, bits, INFINITY));
    INDEPENDENT
    for (int64_t i = 0; i < count; i++) {
        double value = values[i], moved = value < marker ? below : above;
        out[i] = value != value ? marker : round_within(value, least, most) == marker ? moved : value;
    }
}

static int64_t convert(void *out, const void *in, const struct conversion *conversion, int64_t length)
{
    enum dtype from = conversion->from, to = conversion->to;
    bool marks = conversion->from_marker.set || conversion->to_marker.set;
    if (dtype_fits_double(from) ? !dtype_fits_double(to) && marks : marks || !dtype_is_float(to))
        return kernels_generic.convert(out, in, conversion, length);
    if (to == DTYPE_FLOAT32 && !marks) {
        CALL_FOR_DTYPE(from, narrow_loop, out, in, length)
        return 0;
    }
    int64_t unmarked = 0;
    for (int64_t done = 0; done < length; done += DOUBLES_IN_L1) {
        _Alignas(CACHE_LINE) double own[DOUBLES_IN_L1];
        int64_t count = min64(DOUBLES_IN_L1, length - done);
        const double *values = (const void *)((const char *)in + done * dtype_size(from));
        if (from != DTYPE_FLOAT64) {
            load_doubles(from, own, values, count);
            values = own;
        }
        if (conversion->from_marker.set) {
            mark_as_nan(own, values, cell_value(from, conversion->from_marker.cell.u64), count);
            values = own;
        }
        if (conversion->to_marker.set) {
            put_marker(own, values, conversion, count);
            values = own;
        } else if (!dtype_is_float(to)) {
            unmarked += count_nans(values, count);
        }
        store_doubles(to, (char *)out + done * dtype_size(to), values, count);
    }
    return unmarked;
}
