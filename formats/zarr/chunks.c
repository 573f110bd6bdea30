#include "formats/zarr/chunks.h"

#include <stdlib.h>

#include "formats/cells.h"

#ifdef HALOD_HAS_ISAL
#include <isa-l/crc.h>
#endif

void zarr_chunks_init(struct zarr_chunks *chunks, const struct zarr_store *store, const char *node,
                      const struct zarr_array *array)
{
    chunks->store = store;
    chunks->array = *array;
    text_copy(chunks->node, sizeof chunks->node, node);
    pthread_mutex_init(&chunks->mutex, NULL);
}

void zarr_chunks_destroy(struct zarr_chunks *chunks)
{
    for (int i = 0; i < KEPT_INDEXES; i++)
        free(chunks->indexes[i].entries);
}

uint32_t zarr_crc32c(unsigned char *bytes, size_t size)
{
#ifdef HALOD_HAS_ISAL
    uint32_t crc = crc32_iscsi(bytes, (int)size, UINT32_MAX);
    after_isal();
#else
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++) {
        crc ^= bytes[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0x82F63B78 : 0);
    }
#endif
    return ~crc;
}

static struct status take_checksum(char *bytes, size_t *size)
{
    uint32_t stored;
    if (*size >= CRC_BYTES) {
        *size -= CRC_BYTES;
        memcpy(&stored, bytes + *size, CRC_BYTES);
        if (stored == zarr_crc32c((unsigned char *)bytes, *size))
            return status_ok();
    }
    return status_error(STATUS_INVALID_ARGUMENT, "its crc32c checksum is wrong, so it is corrupt or cut short");
}

static struct status unshuffle(char *restrict to, size_t room, const char *restrict from, size_t size, size_t element)
{
    element = element ? element : 1;
    if (size > room || size % element != 0)
        return status_error(STATUS_INVALID_ARGUMENT, "its %zu shuffled bytes do not fit its shape", size);
    unshuffle_bytes(to, from, (int64_t)(size / element), (int64_t)element);
    return status_ok();
}

/* An upper bound on the size of `size` bytes after the first `steps` codecs. */
static size_t encoded_bound(const struct zarr_codecs *codecs, int steps, size_t size)
{
    bool compressed = false;
    for (int i = 0; i < steps; i++) {
        compressed |= codecs->steps[i].kind == CODEC_COMPRESSION;
        size += codecs->steps[i].kind == CODEC_CRC32C ? CRC_BYTES : 0;
    }
    return compressed ? compressed_size_bound(size) : size;
}

/* Undoes `codecs` on bytes that are in the coder's buffer 0, or, if nothing moves them, already at `into`. */
static struct status decode_bytes(const struct zarr_codecs *codecs, struct coder *coder, char *bytes, size_t *size,
                                  char *into, size_t most)
{
    struct status status = status_ok();
    for (int i = codecs->count - 1, buffer = 0; i >= 0 && !failed(status); i--) {
        const struct byte_codec *step = &codecs->steps[i];
        if (step->kind == CODEC_CRC32C) {
            status = take_checksum(bytes, size);
            continue;
        }
        size_t room = encoded_bound(codecs, i, most);
        char *decoded = i == 0 ? into : coder_buffer(coder, buffer ^= 1, room);
        if (!decoded)
            return status_no_memory();
        status = step->kind == CODEC_SHUFFLE
                     ? unshuffle(decoded, room, bytes, *size, (size_t)step->element_size)
                     : coder_decompress(coder, step->compression, bytes, *size, decoded, room, size);
        bytes = decoded;
    }
    if (!failed(status) && *size > most)
        return status_error(STATUS_INVALID_ARGUMENT, "it holds %zu bytes where its shape allows %zu", *size, most);
    if (!failed(status) && bytes != into)
        memcpy(into, bytes, *size);
    return status;
}

static struct status decode(const struct zarr_codecs *codecs, struct coder *coder, char *bytes, size_t size,
                            const struct view *cells)
{
    size_t wanted = (size_t)view_bytes(cells);
    struct status status = decode_bytes(codecs, coder, bytes, &size, cells->data, wanted);
    if (!failed(status) && size != wanted)
        return status_error(STATUS_INVALID_ARGUMENT, "it holds %zu bytes where its shape needs %zu", size, wanted);
    if (!failed(status) && codecs->big_endian)
        swap_byte_order(cells->data, region_cells(&cells->region), cells->cell_size);
    return status;
}

static int64_t chunks_in_shard(const struct zarr_array *array)
{
    int64_t count = 1;
    FOR_EACH_AXIS (axis)
        count *= array->shard[axis] / array->chunk[axis];
    return count;
}

static struct status load_index(const struct zarr_chunks *chunks, struct coder *coder, const char *key,
                                struct shard_index *index)
{
    const struct zarr_array *array = &chunks->array;
    const struct zarr_codecs *codecs = &array->index_codecs;
    struct shape shape = shape_make(2, (int64_t[]){chunks_in_shard(array), 2});
    struct region whole = shape_region(&shape);
    struct view entries = view_dense(NULL, &whole, sizeof(uint64_t));
    size_t size = encoded_bound(codecs, codecs->count, (size_t)view_bytes(&entries));
    free(index->entries);
    *index = (struct shard_index){0};
    struct object_range range = {.offset = array->index_first ? 0 : -1, .size = size, .into = malloc(size)};
    if (!(entries.data = range.into))
        return status_no_memory();
    struct status status = zarr_store_read(chunks->store, key, &range);
    if (!failed(status) && range.received < size)
        status = status_error(STATUS_INVALID_ARGUMENT, "it is too short for a shard's index, so it was cut short");
    if (!failed(status))
        status = decode(codecs, coder, range.into, size, &entries);
    if (failed(status))
        free(range.into);
    else
        index->entries = range.into;
    if (failed(status) && status.code != STATUS_NOT_FOUND)
        return status;
    index->shard_size = range.object_size;
    text_copy(index->key, sizeof index->key, key);
    text_copy(index->etag, sizeof index->etag, range.etag);
    return status_ok();
}

static struct status read_entry(const struct zarr_array *array, const struct shard_index *index,
                                const struct view *chunk, struct object_range *range)
{
    int64_t number = 0;
    FOR_EACH_AXIS (i) {
        int axis = array->shard_order[i];
        number = number * (array->shard[axis] / array->chunk[axis]) +
                 chunk->region.start[axis] % array->shard[axis] / array->chunk[axis];
    }
    if (!index->entries || (index->entries[2 * number] == UINT64_MAX && index->entries[2 * number + 1] == UINT64_MAX))
        return (struct status){.code = STATUS_NOT_FOUND};
    uint64_t offset = index->entries[2 * number], size = index->entries[2 * number + 1];
    if (offset > (uint64_t)index->shard_size || size > (uint64_t)index->shard_size - offset || size > range->size ||
        size == 0)
        return status_error(STATUS_INVALID_ARGUMENT, "its index promises a chunk that it does not hold");
    range->offset = (int64_t)offset;
    range->size = size;
    return status_ok();
}

/* Narrows `range` to the chunk. NOT_FOUND if that is absent. */
static struct status find_in_shard(struct zarr_chunks *chunks, struct coder *coder, const char *key,
                                   const struct view *chunk, struct object_range *range, char etag[OBJECT_ETAG_SIZE])
{
    struct status status = status_ok();
    pthread_mutex_lock(&chunks->mutex);
    struct shard_index *index = chunks->indexes;
    while (index < chunks->indexes + KEPT_INDEXES && strcmp(index->key, key) != 0)
        index++;
    if (index == chunks->indexes + KEPT_INDEXES)
        status = load_index(chunks, coder, key, index = &chunks->indexes[chunks->indexes_loaded++ % KEPT_INDEXES]);
    if (!failed(status))
        status = read_entry(&chunks->array, index, chunk, range);
    text_copy(etag, OBJECT_ETAG_SIZE, index->etag);
    pthread_mutex_unlock(&chunks->mutex);
    return status;
}

static struct status read_stored(struct zarr_chunks *chunks, struct coder *coder, const char *key,
                                 const struct view *chunk)
{
    const struct zarr_codecs *codecs = &chunks->array.codecs;
    struct object_range range = {.size = encoded_bound(codecs, codecs->count, (size_t)view_bytes(chunk))};
    char etag[OBJECT_ETAG_SIZE] = "";
    bool sharded = chunks->array.sharded;
    struct status status = sharded ? find_in_shard(chunks, coder, key, chunk, &range, etag) : status_ok();
    if (failed(status))
        return status;
    range.if_etag = etag;
    range.into = codecs->count ? coder_buffer(coder, 0, range.size) : chunk->data;
    if (!range.into)
        return status_no_memory();
    status = zarr_store_read(chunks->store, key, &range);
    if (sharded && status.code == STATUS_NOT_FOUND)
        return status_error(STATUS_FAILED_PRECONDITION, "it was removed while it was read; run the job again");
    if (!failed(status) && !sharded && range.object_size > (int64_t)range.size)
        return status_error(STATUS_INVALID_ARGUMENT, "it is longer than a chunk of its shape can be");
    return failed(status) ? status : decode(codecs, coder, range.into, range.received, chunk);
}

struct status zarr_chunks_read(struct zarr_chunks *chunks, struct coder *coder, struct view *chunk)
{
    const struct zarr_array *array = &chunks->array;
    char key[ZARR_KEY_SIZE];
    text_copy(key, sizeof key, chunks->node);
    zarr_append_key(array, chunk->region.start, key, sizeof key);
    struct status status = read_stored(chunks, coder, key, chunk);
    if (status.code == STATUS_NOT_FOUND) {
        memcpy(chunk->data, &array->fill, (size_t)chunk->cell_size);
        memset(chunk->stride, 0, sizeof chunk->stride);
        return status_ok();
    }
    if (failed(status))
        return status_error(status.code, "cannot read the store's \"%.100s\": %.280s", key, status.message);
    int64_t stride = chunk->cell_size;
    for (int i = LAST_AXIS; i >= 0; i--) {
        chunk->stride[array->codecs.order[i]] = stride;
        stride *= array->chunk[array->codecs.order[i]];
    }
    return status;
}

struct status zarr_chunks_read_bytes(struct zarr_chunks *chunks, struct coder *coder, char *into, size_t *size)
{
    const struct zarr_codecs *codecs = &chunks->array.codecs;
    char key[ZARR_KEY_SIZE];
    text_copy(key, sizeof key, chunks->node);
    zarr_append_key(&chunks->array, (int64_t[MAX_AXES]){0}, key, sizeof key);
    size_t most = *size;
    struct object_range range = {.size = encoded_bound(codecs, codecs->count, most)};
    if (!(range.into = coder_buffer(coder, 0, range.size)))
        return status_no_memory();
    struct status status = zarr_store_read(chunks->store, key, &range);
    *size = range.received;
    return failed(status) ? status : decode_bytes(codecs, coder, range.into, size, into, most);
}
