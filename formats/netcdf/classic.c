/* A header is big-endian: "CDF", a version, the number of records, and the lists of dimensions, attributes and
 * variables. Sizes are reckoned in doubles, which cannot overflow and are exact for any file that there is. */
#include "formats/netcdf/classic.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/base/list.h"
#include "core/numerics/portable.h"

enum { LIST_OF_DIMENSIONS = 10, LIST_OF_VARIABLES = 11, LIST_OF_ATTRIBUTES = 12 };
enum { LONGEST_NAME = 256, MOST_DIMENSIONS = 1024, MOST_ITEMS = 1 << 20 };

struct header {
    struct byte_source *source;
    struct status status;
    int64_t at;
    size_t count_bytes, offset_bytes;
    LIST(double) dimensions; /* The record dimension has length 0. */
    double fixed_end, first_record_end, record_bytes, last_variable_bytes;
    int64_t record_variables;
};

static bool require(struct header *header, bool holds, const char *fault)
{
    if (!holds && !failed(header->status))
        header->status = status_error(STATUS_INVALID_ARGUMENT, "the NetCDF file's header %s", fault);
    return !failed(header->status);
}

static bool skip(struct header *header, double bytes)
{
    if (require(header, (double)header->at + bytes <= (double)header->source->size, "is cut short, or corrupt"))
        header->at += round_up((int64_t)bytes, 4);
    return !failed(header->status);
}

static double take(struct header *header, size_t size)
{
    unsigned char bytes[8] = {0};
    double value = 0;
    if (skip(header, (double)size))
        header->status = byte_source_read(header->source, bytes, size, header->at - (int64_t)size);
    for (size_t i = 0; i < size && !failed(header->status); i++)
        value = value * 256 + bytes[i];
    return value;
}

static int64_t take_count(struct header *header, double most)
{
    double count = take(header, header->count_bytes);
    return require(header, count <= most, "is corrupt: a count is too large") ? (int64_t)count : 0;
}

static int64_t take_list(struct header *header, int tag)
{
    double found = take(header, 4);
    int64_t count = take_count(header, MOST_ITEMS);
    return require(header, found == tag || (found == 0 && count == 0), "is corrupt: a list is out of place") ? count
                                                                                                             : 0;
}

static void skip_name(struct header *header)
{
    skip(header, (double)take_count(header, LONGEST_NAME));
}

static double take_type_size(struct header *header)
{
    static const double sizes[] = {0, 1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8};
    double type = take(header, 4);
    bool known = type >= 1 && type <= (header->count_bytes == 8 ? 11 : 6);
    return require(header, known, "is corrupt: a type is unknown") ? sizes[(int)type] : 0;
}

static void skip_attributes(struct header *header)
{
    for (int64_t left = take_list(header, LIST_OF_ATTRIBUTES); left > 0 && !failed(header->status); left--) {
        skip_name(header);
        double size = take_type_size(header);
        skip(header, size * take(header, header->count_bytes));
    }
}

static void take_variable(struct header *header)
{
    double bytes = 1;
    bool in_records = false;
    skip_name(header);
    for (int64_t axis = 0, axes = take_count(header, MOST_DIMENSIONS); axis < axes; axis++) {
        int64_t id = take_count(header, (double)header->dimensions.count - 1);
        if (failed(header->status) || !header->dimensions.items)
            return;
        in_records |= header->dimensions.items[id] == 0;
        bytes *= fmax(header->dimensions.items[id], 1);
    }
    skip_attributes(header);
    bytes *= take_type_size(header);
    take(header, header->count_bytes); /* The size, which is wrong for a large variable. */
    double end = take(header, header->offset_bytes) + bytes;
    if (!in_records) {
        header->fixed_end = fmax(header->fixed_end, end);
        return;
    }
    header->first_record_end = fmax(header->first_record_end, end);
    header->record_bytes += ceil(bytes / 4) * 4;
    header->last_variable_bytes = bytes;
    header->record_variables++;
}

bool netcdf_is_classic(const char head[4])
{
    return memcmp(head, "CDF", 3) == 0 && (head[3] == 1 || head[3] == 2 || head[3] == 5);
}

struct status netcdf_classic_check(struct byte_source *source)
{
    struct header header = {.source = source};
    int version = (int)fmod(take(&header, 4), 256);
    header.count_bytes = version == 5 ? 8 : 4;
    header.offset_bytes = version == 1 ? 4 : 8;
    double records = take(&header, header.count_bytes);
    for (int64_t left = take_list(&header, LIST_OF_DIMENSIONS); left > 0 && !failed(header.status); left--) {
        skip_name(&header);
        double length = (double)take_count(&header, 0x1p52);
        if (!LIST_APPEND(header.dimensions, length))
            header.status = status_no_memory();
    }
    skip_attributes(&header);
    for (int64_t left = take_list(&header, LIST_OF_VARIABLES); left > 0 && !failed(header.status); left--)
        take_variable(&header);
    free(header.dimensions.items);
    /* The records of a lone variable are not padded. */
    double stride = header.record_variables == 1 ? header.last_variable_bytes : header.record_bytes;
    double end = fmax(header.fixed_end, records > 0 ? header.first_record_end + (records - 1) * stride : 0);
    if (failed(header.status) || end <= (double)source->size)
        return header.status;
    return status_error(STATUS_INVALID_ARGUMENT,
                        "the NetCDF file is cut short: its header promises %.15g bytes, and it has %" PRId64, end,
                        source->size);
}
