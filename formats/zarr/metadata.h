/* How a Zarr array is stored, from the .zarray of version 2 or the zarr.json of version 3. Axes are internal ones. */
#ifndef HALOD_FORMATS_ZARR_METADATA_H
#define HALOD_FORMATS_ZARR_METADATA_H

#include "formats/format.h"

enum { MAX_BYTE_CODECS = 4, SHARD_ENTRY_BYTES = 16, CRC_BYTES = 4 };

struct byte_codec {
    enum { CODEC_COMPRESSION, CODEC_CRC32C, CODEC_SHUFFLE } kind;
    enum compression compression;
    int64_t element_size; /* For CODEC_SHUFFLE. */
};

/* The codecs that were applied to a chunk's cells, in the order of these fields. */
struct zarr_codecs {
    int order[MAX_AXES]; /* The cells are stored in C order over these axes. */
    bool big_endian;
    int count;
    struct byte_codec steps[MAX_BYTE_CODECS];
};

struct zarr_array {
    int version;
    int ndim; /* May be 0, and the shape is then one cell. */
    struct shape shape;
    enum dtype dtype;
    union cell fill;
    bool has_fill;
    const char *key_prefix; /* "c", or empty. */
    char separator;
    int64_t chunk[MAX_AXES]; /* What is decoded at a time. */
    struct zarr_codecs codecs;
    /* A shard is a value that holds many chunks, and an index of the offset and the size of each. */
    bool sharded, index_first;
    int64_t shard[MAX_AXES]; /* The extents of one value, sharded or not. */
    int shard_order[MAX_AXES];
    struct zarr_codecs index_codecs;
};

struct status zarr_array_parse(const json_t *document, int version, struct zarr_array *array);

/* Like zarr_array_parse for an array of text, which it describes as one of bytes. `*width` is the characters in each
 * item, or 0 if each has its own length. */
struct status zarr_text_parse(const json_t *document, int version, struct zarr_array *array, int64_t *width);

/* Appends to a node's path the key of the value that holds the cell at `index`. */
void zarr_append_key(const struct zarr_array *array, const int64_t index[MAX_AXES], char *key, size_t size);

#endif
