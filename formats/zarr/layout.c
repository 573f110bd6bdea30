/* Chooses the chunks, shards and levels of an export. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "core/meaning/axes.h"
#include "formats/chunks/chunk_table.h"
#include "formats/chunks/halving.h"
#include "formats/zarr/writer.h"

enum { USUAL_CHUNK_BYTES = 4 << 20, COARSEST_SIDE = 256, MOST_CHUNKS_IN_SHARD = 1 << 20, LEVEL_NAME_BYTES = 4 };

/* OME-Zarr's chunks are small and shallow, since a viewer shows one plane, and fetches every chunk that it meets. */
enum { OME_CHUNK_BYTES = 1 << 20, OME_CHUNK_DEPTH = 32 };

const char *const zarr_compressions[] = {"zstd", "blosc", "gzip", "none", NULL};

int zarr_compression(const struct file_plan *plan)
{
    static const int methods[] = {COMPRESSION_ZSTD, COMPRESSION_BLOSC, COMPRESSION_GZIP, UNCOMPRESSED};
    return methods[find_name(zarr_compressions, plan->compression)];
}

/* In OME-Zarr a chunk has one channel and one time, since viewers fetch those separately. Workers lack the attributes,
 * so only the axes' names decide. */
static int64_t longest_chunk(const struct file_plan *plan, int axis)
{
    bool apart = plan->as_ome && axis < ROW_AXIS &&
                 (axis < ROW_AXIS - 1 || axis_role_of(NULL, plan->info.dims[axis]) >= AXIS_TIME);
    int64_t whole = plan->shard[axis] ? plan->shard[axis] : max64(plan->info.shape.extent[axis], 1);
    return apart ? 1 : plan->as_ome && axis < ROW_AXIS ? min64(whole, OME_CHUNK_DEPTH) : whole;
}

/* The shortest axis doubles, so that a reader's region of any shape takes few chunks. */
static void choose_chunk(const struct file_plan *plan, int64_t chunk[MAX_AXES])
{
    FOR_EACH_AXIS (axis)
        chunk[axis] = 1;
    int64_t most_bytes = plan->as_ome ? OME_CHUNK_BYTES : USUAL_CHUNK_BYTES;
    for (int64_t bytes = dtype_size(plan->info.dtype); 2 * bytes <= most_bytes; bytes *= 2) {
        int shortest = -1;
        FOR_EACH_AXIS (axis)
            if (chunk[axis] < longest_chunk(plan, axis) && (shortest < 0 || chunk[axis] <= chunk[shortest]))
                shortest = axis;
        if (shortest >= 0)
            chunk[shortest] *= 2;
    }
    FOR_EACH_AXIS (axis) {
        chunk[axis] = min64(chunk[axis], longest_chunk(plan, axis));
        while (plan->shard[axis] % chunk[axis] != 0)
            chunk[axis]--;
    }
}

struct zarr_array zarr_layout(int version, const struct file_plan *plan)
{
    struct zarr_array array = {version,
                               (int)plan->info.shape.ndim,
                               pyramid_shape(&plan->pyramid, &plan->info.shape, plan->level),
                               plan->info.dtype,
                               .key_prefix = version == 3 ? "c" : "",
                               .separator = version == 3 || plan->as_ome ? '/' : '.',
                               .sharded = plan->shard[LAST_AXIS]};
    memcpy(array.chunk, plan->chunk, sizeof array.chunk);
    if (!plan->chunk[LAST_AXIS])
        choose_chunk(plan, array.chunk);
    FOR_EACH_AXIS (axis) {
        int64_t extent = array.shape.extent[axis], chunks = array.sharded ? plan->shard[axis] / array.chunk[axis] : 1;
        if (plan->level > 0) {
            array.chunk[axis] = min64(array.chunk[axis], extent);
            chunks = min64(chunks, ceil_div(extent, array.chunk[axis]));
        }
        array.shard[axis] = chunks * array.chunk[axis];
    }
    return array;
}

/* The levels after 0 are 1 and 2, those after s0 are s1 and s2, and those after image are image_1 and image_2. */
struct long_text zarr_level_name(const struct file_plan *plan)
{
    struct long_text name;
    text_copy(name.text, sizeof name.text, plan->variable ? plan->variable : "");
    if (plan->level == 0)
        return name;
    size_t length = strlen(name.text);
    bool numbered = length > 0 && isdigit((unsigned char)name.text[length - 1]);
    int first = numbered ? name.text[length - 1] - '0' : 0;
    name.text[length - numbered] = '\0';
    text_append(name.text, sizeof name.text, "%s%d", numbered ? "" : "_", first + plan->level);
    return name;
}

bool zarr_is_node_name(const char *name)
{
    /* Zarr reserves such names, but xarray writes this one for an array that has none. */
    bool reserved = strncmp(name, "__", 2) == 0 && strcmp(name, "__xarray_dataarray_variable__") != 0;
    return *name && *name != '.' && strlen(name) <= NAME_MAX && !strpbrk(name, "/\\") && !reserved &&
           strcmp(name, "zarr.json") != 0;
}

static struct status check_shards(const struct file_plan *plan, const struct zarr_array *array)
{
    int64_t chunks = 1;
    FOR_EACH_AXIS (axis)
        if (plan->shard[axis] % array->chunk[axis] != 0)
            return status_invalid(
                "shards", "the shards' side of %" PRId64 " is no multiple of the chunks' %" PRId64 "; make it one",
                plan->shard[axis], array->chunk[axis]);
    if (failed(chunk_size_check(array->shard, array->dtype)))
        return status_invalid("shards", "a shard is put together in memory, and may take %s; use smaller ones",
                              format_size(MAX_CHUNK_BYTES).text);
    FOR_EACH_AXIS (axis)
        chunks *= array->shard[axis] / array->chunk[axis];
    if (chunks > MOST_CHUNKS_IN_SHARD)
        return status_invalid("shards", "a shard has %" PRId64 " chunks, and the limit is %d; use larger chunks",
                              chunks, MOST_CHUNKS_IN_SHARD);
    return status_ok();
}

struct status zarr_check(const struct file_plan *plan)
{
    if (plan->variable && !zarr_is_node_name(plan->variable))
        return status_invalid("variable",
                              "\"%.100s\" cannot name a Zarr array; use a name without slashes that starts with no dot "
                              "and no __",
                              plan->variable);
    struct zarr_array array = zarr_layout(3, plan);
    struct status status = status_at("chunks", chunk_size_check(array.chunk, array.dtype));
    if (!failed(status) && array.sharded)
        status = check_shards(plan, &array);
    int compression = zarr_compression(plan);
    return failed(status) || compression == UNCOMPRESSED ? status
                                                         : status_at("compression", compression_check(compression));
}

bool zarr_ome_allows(const struct file_plan *plan)
{
    int last = -1, spatial = 0;
    for (int axis = shape_first_axis(&plan->info.shape); axis < MAX_AXES; axis++) {
        int rank = (int)ome_rank_of(axis_role_of(plan->attributes, plan->info.dims[axis]));
        if (rank <= last && rank < OME_SPACE)
            return false;
        spatial += (last = rank) == OME_SPACE;
    }
    return spatial >= 2 && spatial <= 3;
}

struct pyramid zarr_pyramid(const struct file_plan *plan)
{
    bool has_levels = plan->as_ome && zarr_ome_allows(plan) && shape_cells(&plan->info.shape) > 0 &&
                      strlen(plan->variable) + LEVEL_NAME_BYTES <= NAME_MAX;
    return has_levels ? pyramid_down_to(&plan->info.shape, ROW_AXIS, COARSEST_SIDE) : (struct pyramid){0};
}
