/* CSV and other grids of numbers as text. Opening one reads it through, to find its shape and its faults. */
#include <stdlib.h>

#include "formats/text/cells.h"
#include "formats/text/survey.h"
#include "formats/text/writer.h"

struct grid_file {
    struct array_file base;
    struct text_grid grid;
    struct cell_cursor cursor;
    int64_t left_in_row;
    struct text_stream stream;
};

static bool recognises_grid(const void *head, size_t size)
{
    char text[3 * FORMAT_HEAD_BYTES + 1];
    size_t length = text_from_head(head, (size_t)min64((int64_t)size, FORMAT_HEAD_BYTES), text, sizeof text - 1);
    text[length] = '\0';
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)text[i] < ' ' && (!text[i] || !strchr("\t\n\r\f\x1a", text[i])))
            return false;
    return size >= FORMAT_HEAD_BYTES || strpbrk(text, "0123456789") || strcasestr(text, "nan") ||
           strcasestr(text, "inf");
}

static void close_grid(struct array_file *file)
{
    text_stream_close(&((struct grid_file *)file)->stream);
    free(file);
}

static struct status open_grid(struct byte_source *source, const struct read_options *options, struct array_file **out)
{
    struct grid_file *file = calloc(1, sizeof *file);
    if (!file)
        return status_no_memory();
    text_stream_rewind(&file->stream, source);
    struct status status = text_survey(&file->stream, &file->grid, options->choices.header, &file->base);
    if (failed(status)) {
        close_grid(&file->base);
        return status;
    }
    text_stream_rewind(&file->stream, source);
    file->base.sequential = true;
    *out = &file->base;
    return status;
}

static bool next_value(struct grid_file *file, double *value)
{
    struct text_cell cell;
    if (file->left_in_row == 0) {
        if (!text_grid_next_row(&file->grid, &file->stream))
            return false;
        file->cursor = (struct cell_cursor){file->stream.line.items, file->grid.delimiter};
        file->left_in_row = file->grid.columns;
        if (file->grid.labelled)
            text_cell_next(&file->cursor, &cell);
    }
    file->left_in_row--;
    if (!text_cell_next(&file->cursor, &cell))
        return false;
    *value = text_cell_value(&cell);
    return cell.kind != CELL_TEXT;
}

static struct status read_grid(struct array_file *base, const struct view *into)
{
    struct grid_file *file = (struct grid_file *)base;
    struct row_walk walk;
    row_walk_begin(&walk, into, into, &into->region);
    do {
        for (int64_t i = 0; i < walk.length; i++)
            if (!next_value(file, (double *)walk.to + i))
                return failed(file->stream.status)
                           ? file->stream.status
                           : status_error(STATUS_INVALID_ARGUMENT, "the file changed while halod read it");
    } while (row_walk_next(&walk));
    return status_ok();
}

static struct status check_grid(const struct file_plan *plan)
{
    if (plan->info.shape.ndim > 2 || shape_cells(&plan->info.shape) == 0)
        return status_invalid(
            "format",
            "CSV holds one or two axes with cells in them, and the shape is %s; slice the array, or use json or npy",
            shape_text(&plan->info.shape).text);
    return status_ok();
}

static struct status write_grid(const char *path, const struct file_plan *plan, const struct cell_source *cells)
{
    return text_write_file(path, &plan->info, true, cells);
}

const struct format csv_format = {
    .name = "csv",
    .extensions = NAMES("csv", "txt"),
    .recognises = recognises_grid,
    .open = open_grid,
    .close = close_grid,
    .read = read_grid,
    .check = check_grid,
    .write_whole = write_grid,
};
