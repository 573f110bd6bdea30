#include "store/disk_block.h"

#include <endian.h>
#include <fcntl.h>
#include <stdlib.h>
#include <xxhash.h>

#include "os/files/file.h"

/* The window stays in cache between the system's copy, the checksum and our copy. */
enum { PAGE = 4096, WINDOW = 64 * PAGE, SUM_BYTES = sizeof(uint64_t), GAP_WORTH_READING = 2 * PAGE };

/* An open block, and a buffer that holds a window on its bytes. */
struct cursor {
    const struct disk_block *block;
    struct file file;
    int64_t bytes, start, stop;
    char *window;
    uint64_t *sums;
};

static int64_t sums_size(int64_t cell_bytes)
{
    return ceil_div(cell_bytes, PAGE) * SUM_BYTES;
}

static int64_t bytes_of(const struct disk_block *block)
{
    return region_cells(&block->region) * block->cell_size;
}

int64_t disk_block_room(int64_t cell_bytes)
{
    return round_up(cell_bytes + sums_size(cell_bytes), PAGE);
}

static struct status cursor_open(struct cursor *cursor, const struct disk_block *block, int flags)
{
    *cursor = (struct cursor){.block = block, .file.fd = -1, .bytes = bytes_of(block)};
    cursor->window = malloc((size_t)min64(cursor->bytes, WINDOW));
    cursor->sums = malloc((size_t)sums_size(cursor->bytes));
    return cursor->window && cursor->sums ? file_open_private(block->path, flags, &cursor->file) : status_no_memory();
}

static struct status cursor_close(struct cursor *cursor, struct status status)
{
    file_close(&cursor->file);
    free(cursor->window);
    free(cursor->sums);
    return status;
}

static uint64_t page_sum(const struct cursor *cursor, int64_t at)
{
    return htole64(XXH3_64bits_withSeed(cursor->window + (at - cursor->start), (size_t)min64(PAGE, cursor->stop - at),
                                        cursor->block->seed + (uint64_t)(cursor->block->offset + at)));
}

static void sum_window(struct cursor *cursor)
{
    for (int64_t at = cursor->start; at < cursor->stop; at += PAGE)
        cursor->sums[at / PAGE] = page_sum(cursor, at);
}

static struct status read_window(struct cursor *cursor, int64_t start, int64_t stop)
{
    cursor->start = start;
    cursor->stop = min64(min64(stop, start + WINDOW), cursor->bytes);
    return file_read_at(&cursor->file, cursor->window, (size_t)(cursor->stop - start), cursor->block->offset + start);
}

static struct status write_sums(struct cursor *cursor)
{
    int64_t offset = cursor->block->offset;
    struct status status =
        file_write_at(&cursor->file, cursor->sums, (size_t)sums_size(cursor->bytes), offset + cursor->bytes);
    file_start_flush(&cursor->file, offset, disk_block_room(cursor->bytes));
    return status;
}

static struct status flush_window(struct cursor *cursor)
{
    int64_t start = cursor->start;
    sum_window(cursor);
    cursor->start = cursor->stop;
    return file_write_at(&cursor->file, cursor->window, (size_t)(cursor->stop - start), cursor->block->offset + start);
}

static struct status append(struct cursor *cursor, const char *bytes, int64_t size)
{
    while (size > 0) {
        int64_t taken = min64(size, cursor->start + WINDOW - cursor->stop);
        memcpy(cursor->window + (cursor->stop - cursor->start), bytes, (size_t)taken);
        cursor->stop += taken;
        bytes += taken;
        size -= taken;
        if (cursor->stop == min64(cursor->start + WINDOW, cursor->bytes)) {
            struct status status = flush_window(cursor);
            if (failed(status))
                return status;
        }
    }
    return status_ok();
}

/* Visits the runs of bytes that are adjacent both in a view and in the file. */
struct run_walk {
    struct row_walk rows;
    char *memory;
    int64_t offset, size;
    int64_t origin, run, runs_in_row;
};

/* `stored` has no memory: its first cell is `origin` bytes into the block. */
static struct run_walk run_walk_over(const struct view *cells, const struct view *stored, int64_t origin)
{
    struct run_walk walk = {.origin = origin, .run = -1};
    row_walk_begin(&walk.rows, cells, stored, &stored->region);
    bool adjacent =
        walk.rows.to_stride[LAST_AXIS] == cells->cell_size && walk.rows.from_stride[LAST_AXIS] == cells->cell_size;
    walk.size = cells->cell_size * (adjacent ? walk.rows.length : 1);
    walk.runs_in_row = adjacent ? 1 : walk.rows.length;
    return walk;
}

static bool run_walk_next(struct run_walk *walk)
{
    if (++walk->run == walk->runs_in_row) {
        if (!row_walk_next(&walk->rows))
            return false;
        walk->run = 0;
    }
    walk->memory = walk->rows.to + walk->run * walk->rows.to_stride[LAST_AXIS];
    walk->offset = walk->origin + walk->rows.from_offset + walk->run * walk->rows.from_stride[LAST_AXIS];
    return true;
}

static struct run_walk runs_of(const struct disk_block *block, const struct selection *selection,
                               const struct view *cells)
{
    struct view whole = view_dense(NULL, &block->region, block->cell_size), stored = whole;
    int64_t first[MAX_AXES];
    stored.region = selection->cells;
    FOR_EACH_AXIS (axis) {
        first[axis] = selection->start[axis] + selection->cells.start[axis] * selection->step[axis];
        stored.stride[axis] *= region_extent(&selection->cells, axis) > 1 ? selection->step[axis] : 1;
    }
    return run_walk_over(cells, &stored, view_offset(&whole, first));
}

struct status disk_block_write(const struct disk_block *block, const struct view *cells)
{
    struct cursor cursor;
    struct selection all = selection_of_region(&block->region);
    struct status status = cursor_open(&cursor, block, O_WRONLY | O_CREAT);
    for (struct run_walk runs = runs_of(block, &all, cells); !failed(status) && run_walk_next(&runs);)
        status = append(&cursor, runs.memory, runs.size);
    return cursor_close(&cursor, failed(status) ? status : write_sums(&cursor));
}

static struct region reversed(const struct region *region)
{
    return view_reversed(&(struct view){.region = *region}, MAX_AXES).region;
}

/* How many cells of `part` lie side by side in `whole`. */
static int64_t run_length(const struct region *part, const struct region *whole)
{
    int64_t cells = 1;
    for (int axis = LAST_AXIS; axis >= 0; axis--) {
        cells *= region_extent(part, axis);
        if (region_extent(part, axis) < region_extent(whole, axis))
            break;
    }
    return cells;
}

bool disk_block_wants_transposing(const struct disk_block *block, const struct region *part)
{
    struct region transposed_part = reversed(part), transposed_whole = reversed(&block->region);
    int64_t run = run_length(part, &block->region);
    return run * block->cell_size < PAGE && run_length(&transposed_part, &transposed_whole) > 4 * run;
}

static struct status write_runs(const struct disk_block *block, const struct view *cells)
{
    struct file file;
    struct selection part = selection_of_region(&cells->region);
    struct status status = file_open_private(block->path, O_WRONLY | O_CREAT, &file);
    for (struct run_walk runs = runs_of(block, &part, cells); !failed(status) && run_walk_next(&runs);)
        status = file_write_at(&file, runs.memory, (size_t)runs.size, block->offset + runs.offset);
    file_close(&file);
    return status;
}

struct status disk_block_write_part(const struct disk_block *block, const struct view *cells, bool transposed)
{
    if (!transposed)
        return write_runs(block, cells);
    struct disk_block transposed_block = *block;
    transposed_block.region = reversed(&block->region);
    struct view from = view_reversed(cells, MAX_AXES), dense = view_dense(NULL, &from.region, from.cell_size);
    if (!(dense.data = malloc((size_t)view_bytes(&dense))))
        return status_no_memory();
    view_copy(&dense, &from, &from.region);
    struct status status = write_runs(&transposed_block, &dense);
    free(dense.data);
    return status;
}

static struct status transpose_back(const struct disk_block *block)
{
    size_t bytes = (size_t)bytes_of(block);
    char *buffers = malloc(2 * bytes);
    if (!buffers)
        return status_no_memory();
    struct file file;
    struct status status = file_open_private(block->path, O_RDONLY, &file);
    if (!failed(status))
        status = file_read_at(&file, buffers, bytes, block->offset);
    file_close(&file);
    if (!failed(status)) {
        struct region transposed = reversed(&block->region);
        struct view stored = view_dense(buffers, &transposed, block->cell_size),
                    found = view_reversed(&stored, MAX_AXES);
        struct view cells = view_dense(buffers + bytes, &block->region, block->cell_size);
        view_copy(&cells, &found, &block->region);
        status = disk_block_write(block, &cells);
    }
    free(buffers);
    return status;
}

struct status disk_block_seal(const struct disk_block *block, bool transposed)
{
    if (transposed)
        return transpose_back(block);
    struct cursor cursor;
    struct status status = cursor_open(&cursor, block, O_RDWR);
    while (!failed(status) && cursor.stop < cursor.bytes &&
           !failed(status = read_window(&cursor, cursor.stop, cursor.bytes)))
        sum_window(&cursor);
    return cursor_close(&cursor, failed(status) ? status : write_sums(&cursor));
}

/* Moves the window to `at`, and reads on as far as `horizon`, since those bytes are wanted next. */
static struct status fetch(struct cursor *cursor, int64_t at, int64_t horizon)
{
    struct status status = read_window(cursor, at / PAGE * PAGE, round_up(horizon, PAGE));
    for (int64_t page = cursor->start; page < cursor->stop && !failed(status); page += PAGE)
        if (cursor->sums[page / PAGE] != page_sum(cursor, page))
            return status_error(STATUS_DATA_LOSS, "\"%.250s\" fails its checksum at byte %lld", cursor->block->path,
                                (long long)cursor->block->offset + page);
    return status;
}

static struct status copy_out(struct cursor *cursor, const struct run_walk *run)
{
    const struct row_walk *rows = &run->rows;
    int64_t stop = run->offset + run->size;
    int64_t step = run->runs_in_row > 1 ? rows->from_stride[LAST_AXIS] : rows->from_stride[ROW_AXIS];
    int64_t runs_left =
        run->runs_in_row > 1 ? run->runs_in_row - 1 - run->run : rows->extent[ROW_AXIS] - 1 - rows->index[ROW_AXIS];
    int64_t horizon = stop + (step > 0 && step - run->size <= GAP_WORTH_READING ? step * runs_left : 0);
    for (int64_t at = run->offset; at < stop; at = cursor->stop) {
        if (at < cursor->start || at >= cursor->stop) {
            struct status status = fetch(cursor, at, horizon);
            if (failed(status))
                return status;
        }
        memcpy(run->memory + (at - run->offset), cursor->window + (at - cursor->start),
               (size_t)(min64(stop, cursor->stop) - at));
    }
    return status_ok();
}

struct status disk_block_read(const struct disk_block *block, const struct selection *selection,
                              const struct view *into)
{
    struct cursor cursor;
    struct status status = cursor_open(&cursor, block, O_RDONLY);
    if (!failed(status))
        status = file_read_at(&cursor.file, cursor.sums, (size_t)sums_size(cursor.bytes), block->offset + cursor.bytes);
    for (struct run_walk runs = runs_of(block, selection, into); !failed(status) && run_walk_next(&runs);) {
        if (runs.offset >= cursor.start && runs.offset + runs.size <= cursor.stop)
            memcpy(runs.memory, cursor.window + (runs.offset - cursor.start), (size_t)runs.size);
        else
            status = copy_out(&cursor, &runs);
    }
    bool gone_or_short = status.code == STATUS_NOT_FOUND || status.code == STATUS_INVALID_ARGUMENT;
    status.code = gone_or_short ? STATUS_DATA_LOSS : status.code;
    return cursor_close(&cursor, status);
}

void disk_block_read_ahead(const struct disk_block *block)
{
    struct file file;
    if (!failed(file_open_private(block->path, O_RDONLY, &file)))
        file_prefetch(&file, block->offset, disk_block_room(bytes_of(block)));
    file_close(&file);
}
