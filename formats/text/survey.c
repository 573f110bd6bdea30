#include "formats/text/survey.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "formats/text/cells.h"

enum { MAX_TITLE_LINES = 1000, SHOWN = 40 };

/* What one line holds, given a delimiter. */
struct census {
    int64_t cells, of_kind[CELL_KINDS];
    int64_t with_points, counting; /* Cells with a decimal point; cells that count up from 0. */
    int64_t first_text;            /* Counting from 1. */
    struct text_cell first, last, text;
};

struct survey {
    struct text_stream *stream;
    struct text_grid *grid;
    char *header; /* The last line above the grid that has text. */
    int64_t header_line;
    int64_t point_line, comma_line; /* The first that has each decimal mark. */
    bool comma_is_decimal;
    struct short_text comma_cell;
};

static struct short_text shown(const struct text_cell *cell)
{
    struct short_text text;
    snprintf(text.text, sizeof text.text, "%.*s", (int)min64((int64_t)cell->length, SHOWN), cell->text);
    return text;
}

static void note_mark(struct survey *survey, const struct text_cell *cell)
{
    if (cell->decimal_mark == '.' && !survey->point_line)
        survey->point_line = survey->stream->line_number;
    if (cell->decimal_mark == ',' && !survey->comma_line) {
        survey->comma_line = survey->stream->line_number;
        survey->comma_cell = shown(cell);
    }
    survey->comma_is_decimal |= cell->decimal_mark == ',' && !cell->maybe_grouped;
}

/* Counts a line's cells. Pass `survey` only for a row of the grid, to have its decimal marks noted. */
static struct census take_census(const char *line, char delimiter, struct survey *survey)
{
    struct census census = {0};
    struct cell_cursor cursor = {line, delimiter};
    for (struct text_cell cell; text_cell_next(&cursor, &cell); census.last = cell) {
        if (census.cells++ == 0)
            census.first = cell;
        if (census.of_kind[cell.kind]++ == 0 && cell.kind == CELL_TEXT) {
            census.text = cell;
            census.first_text = census.cells;
        }
        if (cell.kind != CELL_NUMBER)
            continue;
        census.with_points += cell.decimal_mark != '\0';
        if (survey)
            note_mark(survey, &cell);
        else
            census.counting +=
                !cell.decimal_mark && text_cell_value(&cell) == (double)(census.of_kind[CELL_NUMBER] - 1);
    }
    return census;
}

/* A spreadsheet's #N/A, #DIV/0!, #NAME? or #### starts a row, not a remark. */
static bool is_error_cell(const char *text)
{
    size_t word = strspn(text, "#ABCDEFGHIJKLMNOPQRSTUVWXYZ/0"), hashes = strspn(text, "#");
    return strncasecmp(text, "#N/A", 4) == 0 || (word > 3 && (text[word] == '!' || text[word] == '?')) ||
           (hashes > 2 && text[hashes] && strchr(",;\t|", text[hashes]));
}

static bool is_blank_or_comment(const char *line, char delimiter)
{
    const char *start = line + strspn(line, delimiter == '\t' ? " \x1a" : " \t\x1a");
    return !*start || (*start == '#' && !is_error_cell(start));
}

/* The first delimiter that leaves no text in the line; if none does, the one that finds the most numbers. */
static char best_delimiter(const char *line, struct census *best)
{
    char chosen = ' ';
    *best = (struct census){0};
    for (const char *delimiter = "\t;|, "; *delimiter; delimiter++) {
        if (*delimiter != ' ' && !strchr(line, *delimiter))
            continue;
        struct census census = take_census(line, *delimiter, NULL);
        if (!census.first_text || !best->cells || census.of_kind[CELL_NUMBER] > best->of_kind[CELL_NUMBER]) {
            *best = census;
            chosen = *delimiter;
        }
        if (!census.first_text)
            break;
    }
    return chosen;
}

static struct status not_a_number(int64_t line, const struct census *census, const char *advice)
{
    return status_error(STATUS_INVALID_ARGUMENT, "line %" PRId64 ", cell %" PRId64 ": \"%s\" is not a number; %s", line,
                        census->first_text, shown(&census->text).text, advice);
}

/* Reads up to the first line of numbers alone, which gives the delimiter and the number of cells in a row. */
static struct status find_numbers(struct survey *survey)
{
    struct text_stream *stream = survey->stream;
    struct text_grid *grid = survey->grid;
    struct status none = status_error(STATUS_INVALID_ARGUMENT, "the file is text, but has no line of numbers");
    int64_t most_numbers = 0;
    for (int titles = 0; titles < MAX_TITLE_LINES && text_stream_next_line(stream);) {
        struct census census;
        if (is_blank_or_comment(stream->line.items, ' '))
            continue;
        char delimiter = best_delimiter(stream->line.items, &census);
        if (!census.first_text) {
            grid->delimiter = delimiter;
            grid->columns = census.cells;
            if (census.of_kind[CELL_NUMBER] > 0)
                return status_ok();
            continue;
        }
        if (census.of_kind[CELL_NUMBER] > most_numbers)
            none = not_a_number(stream->line_number, &census,
                                "a grid holds only numbers, so take out labels, dates and units");
        most_numbers = max64(most_numbers, census.of_kind[CELL_NUMBER]);
        titles++;
        grid->columns = 0;
        survey->header_line = stream->line_number;
        free(survey->header);
        survey->header = strdup(stream->line.items);
        if (!survey->header)
            return status_no_memory();
    }
    /* Rows of only missing cells make a grid too, unless they follow rows that mix labels and numbers. */
    return failed(stream->status) ? stream->status : grid->columns && !most_numbers ? status_ok() : none;
}

bool text_grid_next_row(const struct text_grid *grid, struct text_stream *stream)
{
    while (text_stream_next_line(stream))
        if (stream->line_number >= grid->first_line && !is_blank_or_comment(stream->line.items, grid->delimiter))
            return true;
    return false;
}

static bool all_empty(const struct census *census)
{
    return census->of_kind[CELL_EMPTY] == census->cells;
}

static const char title_advice[] = "mend it, or if the line is a title or a header, start it with #";

/* Refuses a title that looks like a row with a remark or a typo in it, which would otherwise be skipped silently. */
static struct status check_titles(const struct survey *survey)
{
    struct text_stream *stream = survey->stream;
    int64_t columns = survey->grid->columns;
    text_stream_rewind(stream, stream->source);
    while (stream->line_number < survey->header_line && text_stream_next_line(stream)) {
        struct census title = take_census(stream->line.items, survey->grid->delimiter, NULL);
        if (title.first_text && title.first.kind == CELL_NUMBER &&
            (title.cells == columns || title.of_kind[CELL_NUMBER] >= columns))
            return not_a_number(stream->line_number, &title, title_advice);
    }
    return stream->status;
}

/* Decides whether the rows have labels, when the header has no name for the first column. The stream is at the first
 * row. */
static struct status judge_labels(struct survey *survey)
{
    const char *row = survey->stream->line.items;
    /* R's write.table quotes the numbers of the rows, and pandas leaves blanks above them. */
    survey->grid->labelled = strncmp(row, "\"1\"", 3) == 0 && !strchr(row + 3, '"');
    if (survey->header[0] != ' ' || strncmp(row, "0 ", 2) != 0)
        return status_ok();
    return status_error(STATUS_INVALID_ARGUMENT,
                        "line %" PRId64 " has no name for the first column, so that may number the rows; if it does, "
                        "save the file without it, and if not, start the line with #",
                        survey->header_line);
}

/* Decides what the line above the numbers says of them. */
static struct status judge_header(struct survey *survey, struct census *header)
{
    struct text_grid *grid = survey->grid;
    *header = take_census(survey->header ? survey->header : "", grid->delimiter, NULL);
    grid->first_line = survey->header_line + 1;
    bool fits = header->first_text && header->cells == grid->columns;
    if (header->of_kind[CELL_NUMBER] > 0 && fits && header->of_kind[CELL_NUMBER] >= header->of_kind[CELL_TEXT])
        return not_a_number(survey->header_line, header, title_advice);
    /* pandas and R leave the corner above their row labels empty. */
    grid->labelled = fits && header->first.kind == CELL_EMPTY && header->of_kind[CELL_EMPTY] == 1;
    /* A spreadsheet pads a title, and the empty rows below it, to the width of the grid. */
    bool padded_title =
        fits && header->cells > 1 && header->of_kind[CELL_EMPTY] == header->cells - 1 && !grid->labelled;
    text_stream_rewind(survey->stream, survey->stream->source);
    while (text_grid_next_row(grid, survey->stream)) {
        struct census row = take_census(survey->stream->line.items, grid->delimiter, NULL);
        if (!all_empty(&row) || (row.cells == grid->columns && !padded_title))
            break;
        grid->first_line = survey->stream->line_number + 1;
    }
    bool one_name_short = survey->header && header->first_text && header->cells == grid->columns - 1;
    if (!fits || padded_title)
        *header = (struct census){0};
    return one_name_short ? judge_labels(survey) : status_ok();
}

/* pandas numbers the columns of a frame that has no names. The stream is at the first row. */
static struct status judge_numbered_header(struct survey *survey)
{
    struct text_grid *grid = survey->grid;
    struct text_stream *stream = survey->stream;
    int64_t line = stream->line_number;
    struct census first = take_census(stream->line.items, grid->delimiter, NULL);
    bool corner = first.first.kind == CELL_EMPTY;
    if (first.counting < 1 || first.counting != first.cells - corner || !text_grid_next_row(grid, stream))
        return status_ok();
    struct census second = take_census(stream->line.items, grid->delimiter, NULL);
    if (corner && strcmp(shown(&second.first).text, "0") == 0) {
        grid->labelled = true;
        grid->first_line = line + 1;
    } else if (first.counting >= 2) {
        return status_invalid("header",
                              "line %" PRId64
                              " counts 0, 1 and so on, as the header that pandas writes does; set header "
                              "to true if it numbers the columns, or to false if it is a row of cells",
                              line);
    }
    return status_ok();
}

/* Skips a header of numbers, such as years. If its first cell is empty, the rows have labels. The stream is at the
 * header. */
static void skip_header(struct survey *survey)
{
    struct census first = take_census(survey->stream->line.items, survey->grid->delimiter, NULL);
    survey->grid->labelled = first.cells > 1 && first.first.kind == CELL_EMPTY;
    survey->grid->first_line = survey->stream->line_number + 1;
}

static struct status check_marks(const struct survey *survey)
{
    if (survey->comma_line && survey->point_line)
        return status_error(STATUS_INVALID_ARGUMENT,
                            "line %" PRId64 " has a comma in the number \"%s\", and line %" PRId64 " has a point; use "
                            "one decimal mark, and nothing between thousands",
                            survey->comma_line, survey->comma_cell.text, survey->point_line);
    /* Spreadsheets use semicolons just where the comma is the decimal mark. */
    if (survey->comma_line && !survey->comma_is_decimal && survey->grid->delimiter != ';')
        return status_error(STATUS_INVALID_ARGUMENT,
                            "line %" PRId64 ": the comma in \"%s\" may mark decimals or thousands; write decimals with "
                            "a point, and nothing between thousands",
                            survey->comma_line, survey->comma_cell.text);
    return status_ok();
}

static struct status count_rows(struct survey *survey, const struct census *header)
{
    struct text_grid *grid = survey->grid;
    struct text_stream *stream = survey->stream;
    int64_t empty_from = 0;
    bool ends_empty = grid->columns > 1 && (!header->cells || header->last.kind == CELL_EMPTY);
    text_stream_rewind(stream, stream->source);
    for (; text_grid_next_row(grid, stream); grid->rows++) {
        struct census row = take_census(stream->line.items, grid->delimiter, survey);
        if (row.first_text)
            return not_a_number(stream->line_number, &row,
                                "leave a missing cell empty or write NaN, and start a remark with #");
        if (row.cells != grid->columns)
            return status_error(STATUS_INVALID_ARGUMENT,
                                "line %" PRId64 " has %" PRId64 " cells, and the first line of numbers has %" PRId64
                                "; give every row as many, with NaN for those that are missing",
                                stream->line_number, row.cells, grid->columns);
        ends_empty &= row.last.kind == CELL_EMPTY;
        empty_from = !all_empty(&row) ? 0 : empty_from ? empty_from : stream->line_number;
    }
    if (empty_from && !failed(stream->status))
        return status_error(STATUS_INVALID_ARGUMENT,
                            "from line %" PRId64 " on, every cell is empty, which may be a spreadsheet's unused rows "
                            "or missing cells; delete those lines, or write NaN in them",
                            empty_from);
    /* Some programs end every cell with the delimiter. */
    grid->columns -= grid->labelled + (ends_empty && grid->columns > 1 + grid->labelled);
    return failed(stream->status) ? stream->status : check_marks(survey);
}

struct status text_survey(struct text_stream *stream, struct text_grid *grid, int has_header, struct array_file *file)
{
    struct survey survey = {.stream = stream, .grid = grid};
    struct census header;
    struct status status = find_numbers(&survey);
    if (!failed(status))
        status = check_titles(&survey);
    if (!failed(status))
        status = judge_header(&survey, &header);
    if (!failed(status) && header.cells && has_header == HEADER_ABSENT)
        status = not_a_number(survey.header_line, &header, "if the line names the columns, leave out header");
    if (!failed(status) && !header.cells && has_header == HEADER_PRESENT)
        skip_header(&survey);
    if (!failed(status) && !header.cells && has_header == HEADER_UNSET)
        status = judge_numbered_header(&survey);
    if (!failed(status))
        status = count_rows(&survey, &header);
    free(survey.header);
    if (failed(status))
        return status;
    if (grid->rows == 0)
        return status_error(STATUS_INVALID_ARGUMENT, "the file is text, but has no line of numbers");
    /* As numpy.loadtxt has it, one row or one column is one axis. */
    file->info.dtype = DTYPE_FLOAT64;
    file->info.shape = grid->rows > 1 && grid->columns > 1 ? shape_make(2, (int64_t[]){grid->rows, grid->columns})
                                                           : shape_make(1, (int64_t[]){grid->rows * grid->columns});
    return status;
}
