#include "formats/npy/header.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/base/text.h"

static const char magic[6] = "\x93NUMPY";

struct scanner {
    const char *at, *end;
};

bool npy_recognises(const void *head, size_t size)
{
    return size >= sizeof magic && memcmp(head, magic, sizeof magic) == 0;
}

static int64_t dictionary_start(const unsigned char *bytes)
{
    return bytes[6] == 1 ? 10 : 12;
}

struct status npy_header_size(const void *preamble, int64_t *size)
{
    const unsigned char *bytes = preamble;
    if (!npy_recognises(bytes, NPY_PREAMBLE_BYTES))
        return status_error(STATUS_INVALID_ARGUMENT, "this is not an npy file; write it with numpy.save");
    if (bytes[6] < 1 || bytes[6] > 3 || bytes[7] != 0)
        return status_error(STATUS_INVALID_ARGUMENT,
                            "the file says it is npy version %d.%d; halod reads 1.0, 2.0 and 3.0. With curl, send it "
                            "with -T or --data-binary, not -d",
                            bytes[6], bytes[7]);
    int64_t length = 0;
    for (int64_t i = dictionary_start(bytes) - 1; i >= 8; i--)
        length = length << 8 | bytes[i];
    *size = dictionary_start(bytes) + length;
    if (*size < NPY_PREAMBLE_BYTES || *size > NPY_LONGEST_HEADER)
        return status_error(STATUS_INVALID_ARGUMENT, "the npy header claims %" PRId64 " bytes; the file is corrupt",
                            length);
    return status_ok();
}

static void skip_blanks(struct scanner *scanner)
{
    while (scanner->at < scanner->end && *scanner->at && strchr(" \t\r\n", *scanner->at))
        scanner->at++;
}

static bool take(struct scanner *scanner, const char *token)
{
    skip_blanks(scanner);
    size_t length = strlen(token);
    if ((size_t)(scanner->end - scanner->at) < length || memcmp(scanner->at, token, length) != 0)
        return false;
    scanner->at += length;
    return true;
}

static bool take_string(struct scanner *scanner, char *text, size_t size)
{
    if (!take(scanner, "'") && !take(scanner, "\""))
        return false;
    const char *close = memchr(scanner->at, scanner->at[-1], (size_t)(scanner->end - scanner->at));
    if (!close || (size_t)(close - scanner->at) >= size)
        return false;
    memcpy(text, scanner->at, (size_t)(close - scanner->at));
    text[close - scanner->at] = '\0';
    scanner->at = close + 1;
    return true;
}

static bool take_extent(struct scanner *scanner, int64_t *extent)
{
    skip_blanks(scanner);
    const char *first = scanner->at;
    for (*extent = 0; scanner->at < scanner->end && *scanner->at >= '0' && *scanner->at <= '9'; scanner->at++)
        *extent = min64(*extent * 10 + (*scanner->at - '0'), MAX_ARRAY_BYTES + 1);
    bool found = scanner->at > first;
    take(scanner, "L"); /* Python 2 wrote long integers so. */
    return found;
}

static struct status malformed(const char *what)
{
    return status_error(STATUS_INVALID_ARGUMENT, "the npy header is corrupt: %s; write the file again with numpy.save",
                        what);
}

static struct status parse_shape(struct scanner *scanner, struct npy_header *header)
{
    int64_t extents[MAX_AXES], extent;
    int ndim = 0;
    if (!take(scanner, "("))
        return malformed("shape is not a tuple");
    for (bool more = true; more && take_extent(scanner, &extent); more = take(scanner, ","))
        extents[ndim++ % MAX_AXES] = extent;
    if (!take(scanner, ")"))
        return malformed("shape is not a tuple of lengths");
    if (ndim < 1 || ndim > MAX_AXES)
        return status_error(STATUS_INVALID_ARGUMENT, "the array has %d axes; reshape it to have 1 to %d", ndim,
                            MAX_AXES);
    header->info.shape = shape_make(ndim, extents);
    return status_ok();
}

static struct status parse_descr(struct scanner *scanner, struct npy_header *header)
{
    char descr[32], known[8];
    if (take(scanner, "["))
        return status_error(STATUS_INVALID_ARGUMENT, "the array has a structured type; save one of its fields");
    if (!take_string(scanner, descr, sizeof descr))
        return malformed("descr is not a type's name");
    header->big_endian = descr[0] == '>';
    const char *code = descr + (descr[0] && strchr("<>|=", descr[0]));
    for (enum dtype dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        snprintf(known, sizeof known, "%c%d", dtype_kind(dtype), (int)dtype_size(dtype));
        header->info.dtype = dtype;
        if (strcmp(code, known) == 0)
            return status_ok();
    }
    return status_error(STATUS_INVALID_ARGUMENT,
                        "halod has no type \"%s\"; convert the array to floats, integers or bool with astype", descr);
}

static struct status parse_fortran_order(struct scanner *scanner, struct npy_header *header)
{
    header->fortran_order = take(scanner, "True");
    return header->fortran_order || take(scanner, "False") ? status_ok() : malformed("fortran_order is not a boolean");
}

struct status npy_header_parse(const void *bytes, struct npy_header *header)
{
    static const char *const keys[] = {"descr", "fortran_order", "shape", NULL};
    static struct status (*const parsers[])(struct scanner *, struct npy_header *) = {parse_descr, parse_fortran_order,
                                                                                      parse_shape};
    *header = (struct npy_header){0};
    struct status status = npy_header_size(bytes, &header->size);
    if (failed(status))
        return status;
    struct scanner scanner = {(const char *)bytes + dictionary_start(bytes), (const char *)bytes + header->size};
    if (!take(&scanner, "{"))
        return malformed("it is not a dictionary");
    unsigned seen = 0;
    char key[32];
    for (bool more = true; more && take_string(&scanner, key, sizeof key); more = take(&scanner, ",")) {
        int which = find_name(keys, key);
        if (which < 0 || seen & 1U << which || !take(&scanner, ":"))
            return malformed("it has an unknown or repeated key");
        seen |= 1U << which;
        status = parsers[which](&scanner, header);
        if (failed(status))
            return status;
    }
    bool closed = take(&scanner, "}");
    skip_blanks(&scanner);
    if (!closed || seen != 7 || scanner.at != scanner.end)
        return malformed("it is not a dictionary of descr, fortran_order and shape");
    return array_size_check(&header->info.shape, header->info.dtype);
}

struct status npy_check_length(const struct npy_header *header, int64_t file_size)
{
    int64_t promised = shape_cells(&header->info.shape) * dtype_size(header->info.dtype);
    int64_t present = file_size - header->size;
    if (present == promised)
        return status_ok();
    return status_error(STATUS_INVALID_ARGUMENT,
                        "the npy header promises %" PRId64 " bytes of cells but %" PRId64 " follow it; %s", promised,
                        present,
                        present < promised ? "the file was cut short"
                                           : "the file holds several arrays, or was altered as if it were text");
}

size_t npy_header_format(const struct shape *shape, enum dtype dtype, char bytes[NPY_WRITTEN_HEADER])
{
    enum { TEXT_START = 10, ALIGNMENT = 64 };
    char text[NPY_WRITTEN_HEADER] = "";
    text_append(text, sizeof text, "{'descr': '%c%c%d', 'fortran_order': False, 'shape': (",
                dtype_size(dtype) == 1 ? '|' : '<', dtype_kind(dtype), (int)dtype_size(dtype));
    for (int axis = shape_first_axis(shape); axis < MAX_AXES; axis++)
        text_append(text, sizeof text, "%" PRId64 "%s", shape->extent[axis],
                    axis < LAST_AXIS   ? ", "
                    : shape->ndim == 1 ? ","
                                       : "");
    text_append(text, sizeof text, "), }");
    size_t length = strlen(text), size = (size_t)round_up(TEXT_START + (int64_t)length + 1, ALIGNMENT);
    const unsigned char version_and_length[] = {1, 0, (unsigned char)(size - TEXT_START), 0};
    memset(bytes, ' ', size);
    memcpy(bytes, magic, sizeof magic);
    memcpy(bytes + sizeof magic, version_and_length, sizeof version_and_length);
    memcpy(bytes + TEXT_START, text, length); // NOLINT(bugprone-not-null-terminated-result): blanks follow it.
    bytes[size - 1] = '\n';
    return size;
}
