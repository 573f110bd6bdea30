/* What the targets for users' files share. */
#ifndef HALOD_TESTS_FUZZ_READING_H
#define HALOD_TESTS_FUZZ_READING_H

#include <sys/mman.h>

#include "core/array/grid.h"
#include "formats/read/isolation.h"
#include "tests/fuzz/fuzzing.h"

enum { MOST_CELLS_READ = 1 << 16 };

/* A reader starts its helpers from its own program. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    if (*argc == 2 && strcmp((*argv)[1], ISOLATED_READER_COMMAND) == 0)
        exit(isolated_reader_main());
    return 0;
}

/* A file in memory. The caller closes `file`. */
static inline struct byte_source input_as_file(const uint8_t *data, size_t size)
{
    struct byte_source source = {.name = "/input", .size = (int64_t)size, .file.fd = memfd_create("input", 0)};
    assert(source.file.fd >= 0 && !failed(file_write_at(&source.file, data, size, 0)));
    return source;
}

static inline struct status read_box(const struct format *format, struct array_file *file, const struct region *box)
{
    struct coder coder = {0};
    struct view cells = view_dense(NULL, box, dtype_size(file->info.dtype));
    cells.data = malloc((size_t)view_bytes(&cells));
    struct status status =
        file->chunk[LAST_AXIS] ? format->read_chunk(file, &coder, &cells) : format->read(file, &cells);
    free(cells.data);
    coder_free(&coder);
    return status;
}

/* Opens the input, and reads all of a small array. False if it opens but cannot be read. */
static inline bool opens_and_reads(const struct format *format, const uint8_t *data, size_t size)
{
    struct byte_source source = input_as_file(data, size);
    struct array_file *file = NULL;
    format->recognises(data, (size_t)min64((int64_t)size, FORMAT_HEAD_BYTES));
    struct status status = format->open(&source, &(struct read_options){.describe = true}, &file);
    assert(!failed(status) || (status.code == STATUS_INVALID_ARGUMENT && status.message[0]));
    bool read = true;
    if (!failed(status)) {
        struct grid boxes = {.whole = shape_region(&file->info.shape)};
        int64_t cells = shape_cells(&file->info.shape);
        FOR_EACH_AXIS (axis)
            boxes.step[axis] = file->chunk[axis] ? file->chunk[axis] : file->info.shape.extent[axis];
        for (int64_t i = 0; cells > 0 && cells <= MOST_CELLS_READ && i < min64(grid_count(&boxes), 64); i++) {
            struct region box = grid_box(&boxes, i);
            FOR_EACH_AXIS (axis)
                box.stop[axis] = box.start[axis] + boxes.step[axis];
            read &= !failed(read_box(format, file, &box));
        }
        json_decref(file->attributes);
        json_decref(file->companions);
        format->close(file);
    }
    file_close(&source.file);
    return read;
}

#endif
