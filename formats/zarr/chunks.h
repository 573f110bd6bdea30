/* Finds and decodes the chunks of one Zarr array. */
#ifndef HALOD_FORMATS_ZARR_CHUNKS_H
#define HALOD_FORMATS_ZARR_CHUNKS_H

#include <pthread.h>

#include "formats/zarr/metadata.h"
#include "formats/zarr/store.h"

enum { KEPT_INDEXES = 8 };

struct zarr_chunks {
    const struct zarr_store *store;
    char node[ZARR_KEY_SIZE];
    struct zarr_array array;
    pthread_mutex_t mutex; /* Guards the cached indexes of the last few shards. */
    unsigned indexes_loaded;
    struct shard_index {
        char key[ZARR_KEY_SIZE], etag[OBJECT_ETAG_SIZE];
        int64_t shard_size;
        uint64_t *entries; /* NULL if the shard is absent. */
    } indexes[KEPT_INDEXES];
};

/* `chunks` must start as all zero. */
void zarr_chunks_init(struct zarr_chunks *chunks, const struct zarr_store *store, const char *node,
                      const struct zarr_array *array);
void zarr_chunks_destroy(struct zarr_chunks *chunks);

uint32_t zarr_crc32c(unsigned char *bytes, size_t size);

/* Implements read_chunk of struct format. */
struct status zarr_chunks_read(struct zarr_chunks *chunks, struct coder *coder, struct view *chunk);

/* Reads the first chunk of an array without shards, whatever its length. `*size` is the room at `into` on entry, and
 * the chunk's length on return. */
struct status zarr_chunks_read_bytes(struct zarr_chunks *chunks, struct coder *coder, char *into, size_t *size);

#endif
