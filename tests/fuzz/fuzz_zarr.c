/* Zarr stores. The input is a store's files: each is "\nKEY ", its key, a newline, and its bytes. */
#include <fcntl.h>
#include <unistd.h>

#include "formats/io/scratch.h"
#include "formats/read/reader.h"
#include "formats/write/draft.h"
#include "os/files/directory.h"
#include "tests/fuzz/fuzzing.h"

enum { MOST_FILES = 24, MOST_CELLS = 512, MOST_CHUNK_CELLS = 1 << 16 };

static const char mark[] = "\nKEY ";

static void write_file(const char *root, const char *bytes, size_t size)
{
    const char *end = memchr(bytes, '\n', size);
    char key[64], path[PATH_MAX];
    if (!end)
        return;
    snprintf(key, sizeof key, "%.*s", (int)(end - bytes), bytes);
    if (strstr(key, "..") || failed(path_join(root, key, path)))
        return;
    char *slash = strrchr(path, '/');
    *slash = '\0';
    directory_make(path);
    *slash = '/';
    struct file file;
    if (!failed(file_open_exact(path, O_WRONLY | O_CREAT, &file)))
        file_write_at(&file, end + 1, size - (size_t)(end + 1 - bytes), 0);
    file_close(&file);
}

static void read_corner(struct reader *reader)
{
    const struct array_file *file = reader->file;
    struct region whole = shape_region(&file->info.shape);
    struct grid corners = grid_of_chunks(&whole, MOST_CELLS);
    int64_t chunk_cells = 1;
    FOR_EACH_AXIS (axis)
        chunk_cells *= file->chunk[axis];
    if (region_empty(&whole) || chunk_cells > MOST_CHUNK_CELLS)
        return;
    struct region corner = grid_box(&corners, grid_count(&corners) - 1);
    struct view cells = view_dense(NULL, &corner, dtype_size(file->info.dtype));
    cells.data = malloc((size_t)view_bytes(&cells));
    reader_read(reader, &cells);
    free(cells.data);
}

/* The attributes that were read go to a writer too. */
static void write_metadata(const char *root, const struct array_file *file, bool as_version_2)
{
    struct file_ref target = {.variable = "v"};
    text_copy(target.format, sizeof target.format, as_version_2 ? "zarr2" : "zarr");
    file_ref_describe(&target, &file->info, NULL);
    char draft[PATH_MAX];
    if (!failed(path_for_draft(root, draft))) {
        draft_create(draft, &(struct export_request){&target, &file->info, file->attributes, NULL, NULL});
        path_remove(draft);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct file_ref ref = {.format = "zarr"};
    assert(!failed(scratch_name(ref.path)) && !failed(directory_make(ref.path)));
    const char *end = (const char *)data + size, *at = size ? memmem(data, size, mark, strlen(mark)) : NULL;
    for (int files = 0; at && files < MOST_FILES; files++) {
        const char *start = at + strlen(mark);
        at = memmem(start, (size_t)(end - start), mark, strlen(mark));
        write_file(ref.path, start, (size_t)((at ? at : end) - start));
    }
    struct reader *reader = NULL;
    if (!failed(reader_open(&ref, true, FILE_BUDGET_BYTES, &reader))) {
        read_corner(reader);
        write_metadata(ref.path, reader->file, size % 2);
    }
    reader_close(reader);
    path_remove(ref.path);
    return 0;
}
