/* Compression, and the memory that one thread needs for it. */
#ifndef HALOD_FORMATS_IO_CODER_H
#define HALOD_FORMATS_IO_CODER_H

#include <stddef.h>
#include <stdint.h>

#include "core/base/status.h"

enum { MAX_CODERS = 64, CODER_BUFFERS = 7, DIRECT_ALIGNMENT = 4096 };

/* TIFF's Deflate is COMPRESSION_ZLIB. */
enum compression { COMPRESSION_ZLIB, COMPRESSION_GZIP, COMPRESSION_ZSTD, COMPRESSION_BLOSC };

/* All zero is a new one. */
struct coder {
    int number; /* Below MAX_CODERS, and unique among the coders of one file, so it can index a format's own state. */
    struct coder_buffer {
        void *bytes;
        size_t size;
    } buffers[CODER_BUFFERS], compressed;
    void *inflater, *deflater, *zstd_reader, *zstd_writer;
};

void coder_free(struct coder *coder);

/* Buffer `which`, with room for `size` bytes and any contents. NULL if out of memory. */
void *coder_buffer(struct coder *coder, int which, size_t size);

/* FAILED_PRECONDITION, naming the package, if the build lacks the library. */
struct status compression_check(enum compression compression);

/* ISA-L leaves the upper halves of the vector registers in use, which makes SSE code after it several times slower. */
void after_isal(void);

struct status package_missing(const char *what, const char *package);

/* No sane encoder makes more than this of `size` bytes. */
static inline size_t compressed_size_bound(size_t size)
{
    return size + size / 4 + 4096;
}

/* Refuses data that is corrupt, or that would give more than `room` bytes. */
struct status coder_decompress(struct coder *coder, enum compression compression, const void *compressed, size_t size,
                               void *into, size_t room, size_t *produced);

/* At a level that favours speed. `*compressed` is the coder's until its next call. */
struct status coder_compress(struct coder *coder, enum compression compression, const void *cells, size_t size,
                             size_t cell_size, const void **compressed, size_t *compressed_size);

#endif
