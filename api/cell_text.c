#include "api/cell_text.h"

#include <stdio.h>
#include <stdlib.h>

#include "formats/text/writer.h"

struct writer {
    FILE *out;
    const void *cells;
    const struct shape *shape;
    enum dtype dtype;
    bool as_csv;
    int64_t next;
};

static void write_cell(struct writer *writer)
{
    uint64_t bits = cell_bits_at(writer->cells, dtype_size(writer->dtype), writer->next++);
    fputs(text_of_cell(writer->dtype, bits, writer->as_csv).text, writer->out);
}

static void write_axis(struct writer *writer, int axis) // NOLINT(misc-no-recursion): as deep as MAX_AXES.
{
    if (axis == MAX_AXES) {
        write_cell(writer);
        return;
    }
    /* CSV of one axis is a column, as numpy.savetxt writes it. */
    bool outermost = axis == shape_first_axis(writer->shape);
    const char *separator = !writer->as_csv ? ", " : outermost ? "\n" : ",";
    fputs(writer->as_csv ? "" : "[", writer->out);
    for (int64_t i = 0; i < writer->shape->extent[axis]; i++) {
        fputs(i ? separator : "", writer->out);
        write_axis(writer, axis + 1);
    }
    fputs(writer->as_csv ? "" : "]", writer->out);
}

char *cells_as_text(const void *cells, const struct shape *shape, enum dtype dtype, bool as_csv)
{
    char *text = NULL;
    size_t size;
    struct writer writer = {open_memstream(&text, &size), cells, shape, dtype, as_csv, 0};
    if (!writer.out)
        return NULL;
    write_axis(&writer, shape_first_axis(shape));
    fputc('\n', writer.out);
    return text_stream_finish(writer.out, &text);
}
