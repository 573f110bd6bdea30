/* Splits one line of a text grid into cells, and parses them. */
#ifndef HALOD_FORMATS_TEXT_CELLS_H
#define HALOD_FORMATS_TEXT_CELLS_H

#include <stdbool.h>
#include <stddef.h>

enum cell_kind { CELL_EMPTY, CELL_MISSING, CELL_NUMBER, CELL_TEXT, CELL_KINDS };

struct text_cell {
    const char *text; /* Without quotes and blanks, and not ended by a NUL. */
    size_t length;
    enum cell_kind kind;
    char decimal_mark;  /* A point, a comma, or NUL for neither. */
    bool maybe_grouped; /* The mark could as well set off thousands, as in 1,234. */
};

/* Splits a line. A space as the delimiter stands for any run of spaces and tabs. */
struct cell_cursor {
    const char *at; /* NULL after the last cell. */
    char delimiter;
};

bool text_cell_next(struct cell_cursor *cursor, struct text_cell *cell);

/* Sets `kind` and what follows it, from `text` and `length`. */
void text_cell_classify(struct text_cell *cell);

/* NaN for any cell but a number. */
double text_cell_value(const struct text_cell *cell);

#endif
