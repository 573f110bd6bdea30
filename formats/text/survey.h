/* Finding the grid in a text file: where it starts, how its cells are separated, and how large it is. */
#ifndef HALOD_FORMATS_TEXT_SURVEY_H
#define HALOD_FORMATS_TEXT_SURVEY_H

#include "formats/format.h"
#include "formats/text/stream.h"

struct text_grid {
    char delimiter;     /* As in struct cell_cursor. */
    int64_t first_line; /* The lines before it are titles and headers. */
    int64_t rows, columns;
    bool labelled; /* Each row has a label before its cells. */
};

/* Reads the whole stream, checks every cell, and sets the file's `info`. `has_header` is as in struct read_choices. */
struct status text_survey(struct text_stream *stream, struct text_grid *grid, int has_header, struct array_file *file);

/* Moves to the next line that is a row of the grid. False at the end. */
bool text_grid_next_row(const struct text_grid *grid, struct text_stream *stream);

#endif
