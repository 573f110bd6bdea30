/* libdeflate inflates. ISA-L deflates where the build has it, since it is faster still. */
#include "formats/io/coder.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#ifdef HALOD_HAS_DEFLATE
#include <libdeflate.h>
#endif
#ifdef HALOD_HAS_ISAL
#include <isa-l/igzip_lib.h>
#endif
#ifdef HALOD_HAS_ZSTD
#include <zstd.h>
#include <zstd_errors.h>
#endif
#ifdef HALOD_HAS_BLOSC
#include <blosc.h>
#endif

/* One call's input and output. */
struct coding {
    struct coder *coder;
    bool gzip;
    const void *from;
    void *to;
    size_t size, room, cell_size, produced;
};

enum outcome { CODED, CORRUPT, OVERFLOWED, NO_MEMORY };

struct method {
    const char *name, *package;
    enum outcome (*decompress)(struct coding *coding), (*compress)(struct coding *coding);
};

static void *grow(struct coder_buffer *buffer, size_t size)
{
    if (!buffer->bytes || buffer->size < size) {
        free(buffer->bytes);
        /* Compressed chunks differ a little in size, so spare room saves allocations. */
        buffer->size = size + size / 8 + 1;
        if (posix_memalign(&buffer->bytes, DIRECT_ALIGNMENT, buffer->size) != 0)
            buffer->bytes = NULL;
    }
    return buffer->bytes;
}

void *coder_buffer(struct coder *coder, int which, size_t size)
{
    return grow(&coder->buffers[which], size);
}

void coder_free(struct coder *coder)
{
    for (int i = 0; i < CODER_BUFFERS; i++)
        free(coder->buffers[i].bytes);
    free(coder->compressed.bytes);
#ifdef HALOD_HAS_DEFLATE
    libdeflate_free_decompressor(coder->inflater);
#ifdef HALOD_HAS_ISAL
    free(coder->deflater);
#else
    libdeflate_free_compressor(coder->deflater);
#endif
#endif
#ifdef HALOD_HAS_ZSTD
    ZSTD_freeDCtx(coder->zstd_reader);
    ZSTD_freeCCtx(coder->zstd_writer);
#endif
    *coder = (struct coder){.number = coder->number};
}

void after_isal(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx"))
        __asm__ volatile("vzeroupper");
#endif
}

#ifdef HALOD_HAS_DEFLATE

static enum outcome decompress_deflate(struct coding *coding)
{
    struct coder *coder = coding->coder;
    if (!coder->inflater && !(coder->inflater = libdeflate_alloc_decompressor()))
        return NO_MEMORY;
    size_t taken;
    enum libdeflate_result result = (coding->gzip ? libdeflate_gzip_decompress_ex : libdeflate_zlib_decompress_ex)(
        coder->inflater, coding->from, coding->size, coding->to, coding->room, &taken, &coding->produced);
    return result == LIBDEFLATE_SUCCESS ? CODED : result == LIBDEFLATE_INSUFFICIENT_SPACE ? OVERFLOWED : CORRUPT;
}

#ifdef HALOD_HAS_ISAL

static enum outcome compress_deflate(struct coding *coding)
{
    struct coder *coder = coding->coder;
    struct {
        struct isal_zstream stream;
        uint8_t tables[ISAL_DEF_LVL1_DEFAULT];
    } *state = coder->deflater ? coder->deflater : (coder->deflater = malloc(sizeof *state));
    if (!state)
        return NO_MEMORY;
    struct isal_zstream *stream = &state->stream;
    isal_deflate_stateless_init(stream);
    stream->level = 1;
    stream->level_buf = state->tables;
    stream->level_buf_size = sizeof state->tables;
    stream->gzip_flag = coding->gzip ? IGZIP_GZIP : IGZIP_ZLIB;
    stream->end_of_stream = 1;
    stream->next_in = (uint8_t *)coding->from;
    stream->avail_in = (uint32_t)coding->size;
    stream->next_out = coding->to;
    stream->avail_out = (uint32_t)coding->room;
    int result = isal_deflate_stateless(stream);
    after_isal();
    coding->produced = stream->total_out;
    return result == COMP_OK ? CODED : OVERFLOWED;
}

#else

static enum outcome compress_deflate(struct coding *coding)
{
    struct coder *coder = coding->coder;
    if (!coder->deflater && !(coder->deflater = libdeflate_alloc_compressor(1)))
        return NO_MEMORY;
    coding->produced = (coding->gzip ? libdeflate_gzip_compress : libdeflate_zlib_compress)(
        coder->deflater, coding->from, coding->size, coding->to, coding->room);
    return coding->produced ? CODED : OVERFLOWED;
}

#endif
#endif

#ifdef HALOD_HAS_ZSTD

static enum outcome zstd_outcome(struct coding *coding, size_t result)
{
    if (!ZSTD_isError(result)) {
        coding->produced = result;
        return CODED;
    }
    ZSTD_ErrorCode error = ZSTD_getErrorCode(result);
    return error == ZSTD_error_dstSize_tooSmall    ? OVERFLOWED
           : error == ZSTD_error_memory_allocation ? NO_MEMORY
                                                   : CORRUPT;
}

static enum outcome decompress_zstd(struct coding *coding)
{
    struct coder *coder = coding->coder;
    if (!coder->zstd_reader && !(coder->zstd_reader = ZSTD_createDCtx()))
        return NO_MEMORY;
    return zstd_outcome(coding,
                        ZSTD_decompressDCtx(coder->zstd_reader, coding->to, coding->room, coding->from, coding->size));
}

static enum outcome compress_zstd(struct coding *coding)
{
    struct coder *coder = coding->coder;
    if (!coder->zstd_writer && !(coder->zstd_writer = ZSTD_createCCtx()))
        return NO_MEMORY;
    return zstd_outcome(coding,
                        ZSTD_compressCCtx(coder->zstd_writer, coding->to, coding->room, coding->from, coding->size, 1));
}

#endif

#ifdef HALOD_HAS_BLOSC

static enum outcome decompress_blosc(struct coding *coding)
{
    if (blosc_cbuffer_validate(coding->from, coding->size, &coding->produced) != 0)
        return CORRUPT;
    if (coding->produced > coding->room)
        return OVERFLOWED;
    return blosc_decompress_ctx(coding->from, coding->to, coding->room, 1) == (int)coding->produced ? CODED : CORRUPT;
}

static enum outcome compress_blosc(struct coding *coding)
{
    int size = blosc_compress_ctx(5, BLOSC_SHUFFLE, coding->cell_size, coding->size, coding->from, coding->to,
                                  coding->room, BLOSC_LZ4_COMPNAME, 0, 1);
    coding->produced = size > 0 ? (size_t)size : 0;
    return size > 0 ? CODED : NO_MEMORY;
}

#endif

static const struct method methods[] = {
#ifdef HALOD_HAS_DEFLATE
    [COMPRESSION_ZLIB] = {"Deflate", NULL, decompress_deflate, compress_deflate},
    [COMPRESSION_GZIP] = {"gzip", NULL, decompress_deflate, compress_deflate},
#else
    [COMPRESSION_ZLIB] = {.name = "Deflate", .package = "libdeflate-dev"},
    [COMPRESSION_GZIP] = {.name = "gzip", .package = "libdeflate-dev"},
#endif
#ifdef HALOD_HAS_ZSTD
    [COMPRESSION_ZSTD] = {"zstd", NULL, decompress_zstd, compress_zstd},
#else
    [COMPRESSION_ZSTD] = {.name = "zstd", .package = "libzstd-dev"},
#endif
#ifdef HALOD_HAS_BLOSC
    [COMPRESSION_BLOSC] = {"Blosc", NULL, decompress_blosc, compress_blosc},
#else
    [COMPRESSION_BLOSC] = {.name = "Blosc", .package = "libblosc-dev"},
#endif
};

struct status package_missing(const char *what, const char *package)
{
    return status_error(STATUS_FAILED_PRECONDITION, "this halod was built without %s; install %s and build it again",
                        what, package);
}

struct status compression_check(enum compression compression)
{
    const struct method *method = &methods[compression];
    return method->package ? package_missing(method->name, method->package) : status_ok();
}

struct status coder_decompress(struct coder *coder, enum compression compression, const void *compressed, size_t size,
                               void *into, size_t room, size_t *produced)
{
    const struct method *method = &methods[compression];
    if (!method->decompress)
        return compression_check(compression);
    struct coding coding = {coder, compression == COMPRESSION_GZIP, compressed, into, size, room, 0, 0};
    enum outcome outcome = size > INT_MAX || room > INT_MAX ? CORRUPT : method->decompress(&coding);
    *produced = coding.produced;
    if (outcome == CORRUPT)
        return status_error(STATUS_INVALID_ARGUMENT, "a chunk's %s data is corrupt or cut short", method->name);
    if (outcome == OVERFLOWED)
        return status_error(STATUS_INVALID_ARGUMENT, "a chunk's %s data inflates past its %zu bytes, so it is corrupt",
                            method->name, room);
    return outcome == CODED ? status_ok() : status_no_memory();
}

struct status coder_compress(struct coder *coder, enum compression compression, const void *cells, size_t size,
                             size_t cell_size, const void **compressed, size_t *compressed_size)
{
    const struct method *method = &methods[compression];
    if (!method->compress)
        return compression_check(compression);
    size_t room = compressed_size_bound(size);
    struct coding coding = {
        coder, compression == COMPRESSION_GZIP, cells, grow(&coder->compressed, room), size, room, cell_size, 0};
    enum outcome outcome = coding.to ? method->compress(&coding) : NO_MEMORY;
    *compressed = coding.to;
    *compressed_size = coding.produced;
    if (outcome == CODED || outcome == NO_MEMORY)
        return outcome == CODED ? status_ok() : status_no_memory();
    return status_error(STATUS_INTERNAL, "%s could not compress a chunk of %zu bytes", method->name, size);
}
