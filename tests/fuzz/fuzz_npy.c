/* npy headers. One that is accepted must survive being written and read again. */
#include "formats/npy/header.h"
#include "tests/fuzz/fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int64_t header_size;
    if (size < NPY_PREAMBLE_BYTES || failed(npy_header_size(data, &header_size)) || (size_t)header_size > size)
        return 0;
    /* Of just that size, so that a read past its end shows. */
    char *bytes = memcpy(malloc((size_t)header_size), data, (size_t)header_size), written[NPY_WRITTEN_HEADER];
    struct npy_header header, again;
    if (!failed(npy_header_parse(bytes, &header))) {
        npy_check_length(&header, (int64_t)size);
        npy_header_format(&header.info.shape, header.info.dtype, written);
        assert(!failed(npy_header_parse(written, &again)));
        assert(shape_equal(&again.info.shape, &header.info.shape) && again.info.dtype == header.info.dtype);
    }
    free(bytes);
    return 0;
}
