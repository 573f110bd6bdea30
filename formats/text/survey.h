/* Finding the grid in a text file: where it starts, how its cells are separated, and how large it is.
 *
 * The first line of numbers gives the delimiter. These are skipped: blank lines, lines that start with #, titles and
 * headers above the numbers, numeric row labels below a header's empty corner (pandas) or quoted below none (R), and a
 * last column that has no name and is empty in every row.
 *
 * What could be read in two ways is an error that names the line: a row of another length, text among the numbers, a
 * header with at least as many numbers as words, a title that starts with a number and is as wide as a row, both
 * decimal marks in one file, 1,234 where nothing shows what the comma means (between semicolons it is a decimal mark),
 * pandas's index in a grid of blanks, and last rows whose cells are all empty. Without the field `header`, so is a
 * first row of 0,1,2,... or of ,0,1,... above labels that do not start at 0. */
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
