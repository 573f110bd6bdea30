/* Zarr, versions 2 and 3. Either format reads both; they differ in what they write. */
#include <stdlib.h>

#include "formats/zarr/attributes.h"
#include "formats/zarr/chunks.h"
#include "formats/zarr/groups.h"
#include "formats/zarr/writer.h"

struct zarr_file {
    struct array_file base;
    struct zarr_store store;
    struct zarr_chunks chunks;
};

static void close_zarr(struct array_file *file)
{
    if (!file->is_draft) {
        zarr_chunks_destroy(&((struct zarr_file *)file)->chunks);
        zarr_store_close(&((struct zarr_file *)file)->store);
    }
    free(file);
}

static struct status open_array(struct zarr_file *zarr, const struct zarr_node *group, const struct zarr_node *node,
                                bool describe)
{
    struct array_file *file = &zarr->base;
    struct zarr_array array;
    struct status status = zarr_array_parse(node->document, node->version, &array);
    if (failed(status))
        return status;
    if (array.ndim == 0)
        return status_error(STATUS_INVALID_ARGUMENT, "the Zarr array is a single number; halod takes 1 to 5 axes");
    zarr_chunks_init(&zarr->chunks, &zarr->store, node->path, &array);
    file->folder = zarr->chunks.node;
    memcpy(file->chunk, array.chunk, sizeof file->chunk);
    return zarr_describe(&zarr->store, group, node, &array, describe, file);
}

static struct status open_zarr(struct byte_source *source, const struct read_options *options, struct array_file **out)
{
    struct zarr_file *zarr = calloc(1, sizeof *zarr);
    if (!zarr)
        return status_no_memory();
    struct zarr_node group = {0}, node = {0};
    struct status status = zarr_store_open(source->name, options->follow_links, &zarr->store);
    if (!failed(status))
        status = zarr_node_choose(&zarr->store, options->variable, &group, &node);
    if (!failed(status))
        status = open_array(zarr, &group, &node, options->describe);
    zarr_node_free(&group);
    zarr_node_free(&node);
    if (failed(status)) {
        json_decref(zarr->base.attributes);
        close_zarr(&zarr->base);
    } else {
        *out = &zarr->base;
    }
    return status;
}

static struct status read_zarr_chunk(struct array_file *file, struct coder *coder, struct view *chunk)
{
    return zarr_chunks_read(&((struct zarr_file *)file)->chunks, coder, chunk);
}

static struct status create_2(const char *path, const struct file_plan *plan)
{
    return zarr_create(2, path, plan);
}

static struct status create_3(const char *path, const struct file_plan *plan)
{
    return zarr_create(3, path, plan);
}

static struct status open_draft_2(const char *path, const struct file_plan *plan, struct array_file **out)
{
    return zarr_open_draft(2, path, plan, out);
}

static struct status open_draft_3(const char *path, const struct file_plan *plan, struct array_file **out)
{
    return zarr_open_draft(3, path, plan, out);
}

#define BOTH_VERSIONS                                                                                   \
    .has_variables = true, .has_chunks = true, .is_directory = true, .compressions = zarr_compressions, \
    .open = open_zarr, .close = close_zarr, .read_chunk = read_zarr_chunk, .check = zarr_check,         \
    .pyramid = zarr_pyramid, .write_chunk = zarr_write_chunk, .fit_target = zarr_fit_target,            \
    .plan_moves = zarr_plan_moves

const struct format zarr_format = {.name = "zarr",
                                   .extensions = NAMES("zarr"),
                                   .has_shards = true,
                                   .create = create_3,
                                   .open_draft = open_draft_3,
                                   BOTH_VERSIONS};

const struct format zarr2_format = {
    .name = "zarr2", .extensions = NAMES("zarr2"), .create = create_2, .open_draft = open_draft_2, BOTH_VERSIONS};
