/* Writes an array's chunks. A shard holds its chunks, then an index of their offsets and sizes, then the index's
 * CRC-32C. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "core/array/grid.h"
#include "formats/io/direct_write.h"
#include "formats/zarr/chunks.h"
#include "formats/zarr/writer.h"
#include "os/error.h"

enum { CHUNK_BUFFER, INDEX_BUFFER, OUTPUT_BUFFER, OUTPUT_BYTES = 2 << 20 };

struct zarr_draft {
    struct array_file base;
    struct zarr_array array;
    int compression;
    char root[PATH_MAX];
};

static struct status make_parents(char *path, size_t existing)
{
    for (char *slash = path + existing; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        bool made = mkdir(path, 0777) == 0 || errno == EEXIST;
        struct status status = made ? status_ok() : status_from_errno(errno, "cannot create \"%s\"", path);
        *slash = '/';
        if (failed(status))
            return status;
    }
    return status_ok();
}

static struct status create_value(const char *root, const char *key, struct file *file)
{
    char path[PATH_MAX];
    file->fd = -1;
    struct status status = path_join(root, key, path);
    if (!failed(status))
        status = file_open_exact(path, O_WRONLY | O_CREAT | O_EXCL, file);
    if (status.code == STATUS_NOT_FOUND && !failed(status = make_parents(path, strlen(root))))
        status = file_open_exact(path, O_WRONLY | O_CREAT | O_EXCL, file);
    return status;
}

struct status zarr_put_value(const char *root, const char *key, const void *bytes, size_t size)
{
    struct file file;
    struct status status = create_value(root, key, &file);
    if (!failed(status))
        status = direct_write(&file, bytes, size, 0);
    file_close(&file);
    return status;
}

struct status zarr_open_draft(int version, const char *path, const struct file_plan *plan, struct array_file **out)
{
    struct zarr_draft *draft = malloc(sizeof *draft);
    if (!draft)
        return status_no_memory();
    *draft = (struct zarr_draft){{.info = plan->info}, zarr_layout(version, plan), zarr_compression(plan), ""};
    draft->base.info.shape = draft->array.shape;
    /* A 2 x 2 bin of the next level must not straddle two of the writer's chunks, so Zarr chunks with an odd side are
     * written in pairs. */
    FOR_EACH_AXIS (axis) {
        int64_t side = draft->array.shard[axis];
        bool splits_bins = plan->level + 1 < plan->pyramid.levels && axis >= ROW_AXIS && side % 2 &&
                           side < draft->array.shape.extent[axis];
        draft->base.chunk[axis] = splits_bins ? 2 * side : side;
    }
    text_append(draft->root, sizeof draft->root, "%s%s%s", path, plan->variable ? "/" : "", zarr_level_name(plan).text);
    *out = &draft->base;
    return status_ok();
}

/* Encodes the chunk that covers `region` of `cells`. `*bytes` lasts until the coder's next use. */
static struct status encode(const struct zarr_draft *draft, struct coder *coder, const struct view *cells,
                            const struct region *region, const void **bytes, size_t *size)
{
    struct view chunk = view_dense(cells->data, region, cells->cell_size);
    *size = (size_t)view_bytes(&chunk);
    if (!region_contains(region, &cells->region)) {
        if (!(chunk.data = coder_buffer(coder, CHUNK_BUFFER, *size)))
            return status_no_memory();
        view_copy(&chunk, cells, region);
    }
    *bytes = chunk.data;
    return draft->compression == UNCOMPRESSED
               ? status_ok()
               : coder_compress(coder, draft->compression, chunk.data, *size, (size_t)chunk.cell_size, bytes, size);
}

/* A shard's file, with a buffer so that it is written in long runs. */
struct shard_file {
    struct file file;
    char *pending;
    int64_t size;
};

static struct status append(struct shard_file *shard, const char *bytes, size_t size)
{
    struct status status = status_ok();
    for (size_t step; size > 0 && !failed(status); bytes += step, size -= step) {
        int64_t held = shard->size % OUTPUT_BYTES;
        step = (size_t)min64((int64_t)size, OUTPUT_BYTES - held);
        memcpy(shard->pending + held, bytes, step);
        if ((shard->size += (int64_t)step) % OUTPUT_BYTES == 0)
            status = direct_write(&shard->file, shard->pending, OUTPUT_BYTES, shard->size - OUTPUT_BYTES);
    }
    return status;
}

static struct status fill_shard(const struct zarr_draft *draft, struct coder *coder, const struct view *cells,
                                const struct region *region, struct shard_file *shard)
{
    struct grid chunks = {.whole = *region};
    memcpy(chunks.step, draft->array.chunk, sizeof chunks.step);
    size_t index_bytes = (size_t)grid_count(&chunks) * SHARD_ENTRY_BYTES;
    uint64_t *index = coder_buffer(coder, INDEX_BUFFER, index_bytes + CRC_BYTES), *entry = index;
    if (!index || !(shard->pending = coder_buffer(coder, OUTPUT_BUFFER, OUTPUT_BYTES)))
        return status_no_memory();
    struct region whole = shape_region(&draft->array.shape);
    struct status status = status_ok();
    for (struct grid_walk walk = grid_walk_over(&chunks, region); !failed(status) && grid_walk_next(&walk);
         entry += 2) {
        const void *bytes = "";
        size_t size = 0;
        entry[0] = entry[1] = UINT64_MAX; /* Absent. */
        if (!region_holds(&whole, walk.part.start) ||
            failed(status = encode(draft, coder, cells, &walk.part, &bytes, &size)))
            continue;
        entry[0] = (uint64_t)shard->size;
        entry[1] = size;
        status = append(shard, bytes, size);
    }
    if (failed(status))
        return status;
    memcpy(entry, &(uint32_t){zarr_crc32c((unsigned char *)index, index_bytes)}, CRC_BYTES);
    status = append(shard, (char *)index, index_bytes + CRC_BYTES);
    int64_t rest = shard->size % OUTPUT_BYTES;
    return failed(status) ? status : direct_write(&shard->file, shard->pending, (size_t)rest, shard->size - rest);
}

static struct status write_value(const struct zarr_draft *draft, struct coder *coder, const struct view *cells,
                                 const struct region *region)
{
    char key[ZARR_KEY_SIZE] = "";
    zarr_append_key(&draft->array, region->start, key, sizeof key);
    if (!draft->array.sharded) {
        const void *bytes = NULL;
        size_t size = 0;
        struct status status = encode(draft, coder, cells, region, &bytes, &size);
        return failed(status) ? status : zarr_put_value(draft->root, key, bytes, size);
    }
    struct shard_file shard = {0};
    struct status status = create_value(draft->root, key, &shard.file);
    if (!failed(status))
        status = fill_shard(draft, coder, cells, region, &shard);
    file_close(&shard.file);
    return status;
}

struct status zarr_write_chunk(struct array_file *file, struct coder *coder, const struct view *chunk)
{
    const struct zarr_draft *draft = (struct zarr_draft *)file;
    struct region whole = shape_region(&draft->array.shape);
    struct grid values = {.whole = chunk->region};
    memcpy(values.step, draft->array.shard, sizeof values.step);
    struct status status = status_ok();
    for (struct grid_walk walk = grid_walk_over(&values, &values.whole); !failed(status) && grid_walk_next(&walk);)
        if (region_holds(&whole, walk.part.start))
            status = write_value(draft, coder, chunk, &walk.part);
    return status;
}
