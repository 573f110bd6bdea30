/* The parsers of short values: numbers, sizes, durations, addresses, names, markers and regions. */
#include <math.h>

#include "core/array/array_info.h"
#include "core/array/selection.h"
#include "core/base/json.h"
#include "os/net/socket.h"
#include "tests/fuzz/fuzzing.h"

static void check_numbers(const char *text)
{
    int64_t integer;
    double number, again;
    bool truth;
    parse_integer(text, &integer);
    parse_boolean(text, &truth);
    if (parse_number(text, &number) && isfinite(number))
        assert(parse_number(format_number(number, false).text, &again) && again == number);
    if (parse_size(text, &integer))
        assert(integer >= 0 && format_size(integer).text[0]);
    if (parse_duration(text, &number))
        assert(number >= 0 && isfinite(number));
    for (enum dtype dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        struct nodata nodata;
        if (!failed(nodata_parse(text, dtype, &nodata)))
            json_decref(nodata_describe(&nodata, dtype));
    }
}

static void check_names(const char *text, const struct shape *shape)
{
    struct array_info info = {.shape = *shape};
    int axis;
    array_set_dims(&info, text);
    if (!failed(array_axis_by_text(&info, text, &axis)))
        assert(axis >= shape_first_axis(shape) && axis < MAX_AXES);
}

static void check_region(const char *text, const struct shape *shape)
{
    struct selection selection;
    if (failed(selection_parse(text, shape, &selection)) || region_empty(&selection.cells))
        return;
    struct region whole = shape_region(shape), bounds = selection_bounds(&selection);
    struct region within = selection_within(&selection, &whole);
    assert(region_contains(&whole, &bounds) && region_cells(&within) == region_cells(&selection.cells));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const int64_t extents[] = {INT64_C(1) << 36, 7, 1, 300, 0};
    char *text = input_as_text(data, size);
    check_numbers(text);
    for (int ndim = 1; ndim <= MAX_AXES; ndim++) {
        struct shape shape = shape_make(ndim, extents);
        check_names(text, &shape);
        check_region(text, &shape);
    }
    struct endpoint endpoint;
    if (endpoint_parse(text, &endpoint))
        assert(endpoint.port >= 0 && endpoint.port <= UINT16_MAX && endpoint_format(&endpoint).text[0]);
    if (!failed(array_id_check(text)))
        assert(strlen(text) < ARRAY_ID_SIZE && !strchr(text, '/') && text[0] != '.');
    /* jansson refuses what is not UTF-8, so it judges the repair. */
    json_t *repaired = json_from_text(text);
    assert(repaired);
    json_decref(repaired);
    free(text);
    return 0;
}
