#include "formats/text/cells.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/base/text.h"

enum { LONGEST_NUMBER = 400 };

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_one_of(const char *text, const char *end, const char *const *words)
{
    for (; *words; words++)
        if (strlen(*words) == (size_t)(end - text) && strncasecmp(text, *words, (size_t)(end - text)) == 0)
            return true;
    return false;
}

/* Also accepts the Unicode minus sign that word processors put in. */
static const char *skip_sign(const char *at, const char *end, bool *negative)
{
    bool typeset = end - at >= 3 && memcmp(at, "\xe2\x88\x92", 3) == 0;
    *negative = typeset || (at < end && *at == '-');
    return at + (typeset ? 3 : at < end && (*at == '-' || *at == '+'));
}

static const char *skip_digits(const char *at, const char *end)
{
    while (at < end && is_digit(*at))
        at++;
    return at;
}

void text_cell_classify(struct text_cell *cell)
{
    bool negative;
    const char *end = cell->text + cell->length, *start = skip_sign(cell->text, end, &negative);
    const char *mark = skip_digits(start, end), *at = mark;
    cell->decimal_mark = '\0';
    if (at < end && (*at == '.' || *at == ',')) {
        cell->decimal_mark = *at;
        at = skip_digits(at + 1, end);
    }
    bool digits = at - start > (at > mark);
    cell->maybe_grouped = at == end && at - mark == 4 && mark > start && mark - start <= 3 && *start != '0';
    /* Fortran writes its exponents with D. */
    if (digits && at < end && (*at == 'e' || *at == 'E' || *at == 'd' || *at == 'D')) {
        const char *exponent = at + 1 + (at + 1 < end && (at[1] == '-' || at[1] == '+'));
        at = skip_digits(exponent, end);
        digits = at > exponent;
    }
    if ((digits && at == end && cell->length <= LONGEST_NUMBER) || is_one_of(start, end, NAMES("inf", "infinity")))
        cell->kind = CELL_NUMBER;
    else if (is_one_of(start, end, NAMES("nan", "na", "n/a", "#n/a", "<na>", "null", "none")))
        cell->kind = CELL_MISSING;
    else
        cell->kind = cell->length ? CELL_TEXT : CELL_EMPTY;
}

/* Trims spaces, tabs, no-break spaces, and the Ctrl-Z that ends DOS's files. */
static void trim(const char **start, const char **end)
{
    for (size_t before = SIZE_MAX; before != (size_t)(*end - *start) && *start < *end;) {
        before = (size_t)(*end - *start);
        if (**start == ' ' || **start == '\t')
            ++*start;
        else if ((*end)[-1] == ' ' || (*end)[-1] == '\t' || (*end)[-1] == '\x1a')
            --*end;
        else if (before >= 2 && memcmp(*start, "\xc2\xa0", 2) == 0)
            *start += 2;
        else if (before >= 2 && memcmp(*end - 2, "\xc2\xa0", 2) == 0)
            *end -= 2;
    }
}

bool text_cell_next(struct cell_cursor *cursor, struct text_cell *cell)
{
    const char *start = cursor->at;
    char delimiter = cursor->delimiter, other = (char)(delimiter == ' ' ? '\t' : delimiter);
    while (start && (*start == ' ' || (delimiter == ' ' && *start == '\t')))
        start++;
    if (!start || (delimiter == ' ' && !*start))
        return false;
    const char *end = start;
    for (const char *closing; *end == '"' && (closing = strchr(end + 1, '"'));)
        end = closing + 1;
    while (*end && *end != delimiter && *end != other)
        end++;
    cursor->at = *end ? end + 1 : NULL;
    trim(&start, &end);
    if (end - start >= 2 && *start == '"' && end[-1] == '"') {
        start++, end--;
        trim(&start, &end);
    }
    cell->text = start;
    cell->length = (size_t)(end - start);
    text_cell_classify(cell);
    return true;
}

/* Up to 15 digits and their power of ten are exact in doubles, so one division rounds as strtod does. */
static bool quick_value(const char *at, const char *end, double *value)
{
    if (end - at > 15)
        return false;
    int64_t digits = 0, divisor = 1;
    for (bool fraction = false; at < end; at++) {
        if (is_digit(*at)) {
            digits = digits * 10 + (*at - '0');
            divisor *= fraction ? 10 : 1;
        } else if (*at == '.' || *at == ',') {
            fraction = true;
        } else {
            return false;
        }
    }
    *value = (double)digits / (double)divisor;
    return true;
}

double text_cell_value(const struct text_cell *cell)
{
    if (cell->kind != CELL_NUMBER)
        return NAN;
    bool negative;
    const char *end = cell->text + cell->length, *start = skip_sign(cell->text, end, &negative);
    double value;
    if (!quick_value(start, end, &value)) {
        char plain[LONGEST_NUMBER + 1], *to = plain;
        for (const char *at = start; at < end; at++)
            *to++ = (char)(*at == ',' ? '.' : *at == 'd' || *at == 'D' ? 'e' : *at);
        *to = '\0';
        value = strtod(plain, NULL);
    }
    return negative ? -value : value;
}
