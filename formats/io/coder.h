/* A coder holds one thread's compression state and scratch buffers. */
#ifndef HALOD_FORMATS_IO_CODER_H
#define HALOD_FORMATS_IO_CODER_H

#include <stddef.h>
#include <stdint.h>

#include "core/base/status.h"

enum { MAX_CODERS = 64, CODER_BUFFERS = 7, DIRECT_ALIGNMENT = 4096 };

/* TIFF's Deflate is COMPRESSION_ZLIB. */
enum compression { COMPRESSION_ZLIB, COMPRESSION_GZIP, COMPRESSION_ZSTD, COMPRESSION_BLOSC };

/* All zero is a new coder. */
struct coder {
    int number; /* Below MAX_CODERS, and unique among the coders of one file, so it can index a format's own state. */
    struct coder_buffer {
        void *bytes;
        size_t size;
    } buffers[CODER_BUFFERS], compressed;
    void *inflater, *deflater, *zstd_reader, *zstd_writer;
};

/* Frees the buffers and the libraries' state. The coder can be used again. */
void coder_free(struct coder *coder);

/* Buffer `which`, with room for `size` bytes and any contents. NULL if out of memory. */
void *coder_buffer(struct coder *coder, int which, size_t size);

/* FAILED_PRECONDITION, naming the package, if the build lacks the library. */
struct status compression_check(enum compression compression);

/* Call this after ISA-L. It leaves the upper halves of the vector registers in use, which makes later SSE code several
 * times slower. */
void after_isal(void);

/* The error for a feature whose library this build lacks. */
struct status package_missing(const char *what, const char *package);

/* An upper bound on what any reasonable compressor makes of `size` bytes. */
static inline size_t compressed_size_bound(size_t size)
{
    return size + size / 4 + 4096;
}

/* Refuses data that is corrupt, or that would give more than `room` bytes. */
struct status coder_decompress(struct coder *coder, enum compression compression, const void *compressed, size_t size,
                               void *into, size_t room, size_t *produced);

/* Compresses at a level that favours speed. `*compressed` belongs to the coder, and lasts until its next call. */
struct status coder_compress(struct coder *coder, enum compression compression, const void *cells, size_t size,
                             size_t cell_size, const void **compressed, size_t *compressed_size);

#endif
