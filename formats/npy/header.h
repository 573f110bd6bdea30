/* The start of a NumPy .npy file, versions 1 to 3: "\x93NUMPY", two bytes of version, the length of what follows
 * (2 bytes in version 1, else 4, little-endian), and a Python dictionary with descr, fortran_order and shape. */
#ifndef HALOD_FORMATS_NPY_HEADER_H
#define HALOD_FORMATS_NPY_HEADER_H

#include <stddef.h>

#include "core/array/array_info.h"

enum { NPY_PREAMBLE_BYTES = 12, NPY_LONGEST_HEADER = 1 << 17, NPY_WRITTEN_HEADER = 256 };

struct npy_header {
    struct array_info info;
    bool fortran_order;
    bool big_endian; /* The cells then need swap_byte_order. */
    int64_t size;    /* The cells start here. */
};

bool npy_recognises(const void *head, size_t size);

/* The whole header's size, from the first NPY_PREAMBLE_BYTES. */
struct status npy_header_size(const void *preamble, int64_t *size);

/* `bytes` must hold as many bytes as npy_header_size gave. */
struct status npy_header_parse(const void *bytes, struct npy_header *header);

/* Refuses a file that is shorter or longer than its header says. */
struct status npy_check_length(const struct npy_header *header, int64_t file_size);

/* Formats a header for little-endian cells in C order, and returns its size. */
size_t npy_header_format(const struct shape *shape, enum dtype dtype, char bytes[NPY_WRITTEN_HEADER]);

#endif
