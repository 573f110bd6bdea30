/* Arrays as nested JSON lists. jansson would hold a whole document in memory, so this reads one value at a time. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "formats/text/cells.h"
#include "formats/text/stream.h"
#include "formats/text/writer.h"

/* Ordered so that an array takes the type of the highest kind among its values. */
enum value_kind { VALUE_BOOLEAN, VALUE_INTEGER, VALUE_LARGE_INTEGER, VALUE_REAL };

struct token {
    int mark; /* A bracket, a comma, TEXT_END, or 0 for a value. */
    enum value_kind kind;
    struct text_cell cell;
    uint64_t integer;
    char text[128];
};

struct lists_file {
    struct array_file base;
    struct text_stream stream;
};

struct lists_survey {
    int depth, ndim; /* `ndim` is 0 until the first value or empty list shows it. */
    int64_t count[MAX_AXES], extent[MAX_AXES];
    bool measured[MAX_AXES], any_value, any_negative;
    enum value_kind kind;
};

static bool is_blank(int c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

static bool recognises_lists(const void *head, size_t size)
{
    char bytes[3 * FORMAT_HEAD_BYTES + 1];
    bytes[text_from_head(head, (size_t)min64((int64_t)size, FORMAT_HEAD_BYTES), bytes, sizeof bytes - 1)] = '\0';
    const char *text = bytes + strspn(bytes, " \t\r\n"), *next = text + strspn(text, "[{ \t\r\n");
    if (*text == '{')
        return *next == '"';
    /* A grid's title may be in brackets. */
    for (const char *const *word = NAMES("true", "false", "null", "NaN", "Infinity"); *text == '[' && *word; word++)
        if (strncmp(next, *word, strlen(*word)) == 0)
            return true;
    return *text == '[' && strchr("]\"-+.0123456789", *next);
}

static struct status malformed(const struct text_stream *stream, const char *what)
{
    return failed(stream->status) ? stream->status
                                  : status_error(STATUS_INVALID_ARGUMENT, "line %" PRId64 " of the JSON: %s",
                                                 stream->line_number + 1, what);
}

static bool classify(struct token *token, size_t length)
{
    bool quoted = length >= 2 && token->text[0] == '"' && token->text[length - 1] == '"';
    char *text = token->text + quoted, *end;
    length -= quoted ? 2 : 0;
    token->cell = (struct text_cell){.text = text, .length = length};
    token->integer = strcmp(text, "true") == 0;
    token->kind = VALUE_BOOLEAN;
    if (token->integer || strcmp(text, "false") == 0)
        return true;
    text_cell_classify(&token->cell);
    token->kind = VALUE_REAL;
    if (token->cell.kind == CELL_NUMBER && !token->cell.decimal_mark) {
        errno = 0;
        token->integer = *text == '-' ? (uint64_t)strtoll(text, &end, 10) : strtoull(text, &end, 10);
        if (!errno && end == text + length)
            token->kind = *text != '-' && token->integer > INT64_MAX ? VALUE_LARGE_INTEGER : VALUE_INTEGER;
    }
    return token->cell.kind == CELL_NUMBER || token->cell.kind == CELL_MISSING;
}

/* False if the token is a value that is not a number. */
static bool next_token(struct text_stream *stream, struct token *token)
{
    int c;
    for (; is_blank(c = text_stream_peek(stream)); stream->at++)
        stream->line_number += c == '\n';
    token->mark = c == '[' || c == ']' || c == ',' || c == TEXT_END ? c : 0;
    if (token->mark) {
        stream->at += c != TEXT_END;
        return true;
    }
    size_t length = 0;
    for (; c != TEXT_END && c != '[' && c != ']' && c != ',' && !is_blank(c) && length + 1 < sizeof token->text;
         stream->at++, c = text_stream_peek(stream))
        token->text[length++] = (char)(c ? c : '?');
    token->text[length] = '\0';
    return length + 1 < sizeof token->text && classify(token, length);
}

/* These three return what is wrong, or NULL. */

static const char *open_list(struct lists_survey *survey)
{
    if (survey->ndim && survey->depth == survey->ndim)
        return "a list stands where the lists before it have numbers";
    if (survey->depth == MAX_AXES)
        return "the lists are nested more than 5 deep, and an array has at most 5 axes";
    if (survey->depth > 0)
        survey->count[survey->depth - 1]++;
    survey->count[survey->depth++] = 0;
    return NULL;
}

static const char *close_list(struct lists_survey *survey, struct short_text *message)
{
    survey->ndim = survey->ndim ? survey->ndim : survey->depth;
    int axis = --survey->depth;
    if (survey->measured[axis] && survey->count[axis] != survey->extent[axis]) {
        snprintf(message->text, sizeof message->text,
                 "a list has %" PRId64 " items, and those before it have %" PRId64
                 "; make them equally long, with null for missing cells",
                 survey->count[axis], survey->extent[axis]);
        return message->text;
    }
    survey->extent[axis] = survey->count[axis];
    survey->measured[axis] = true;
    return NULL;
}

static const char *add_value(struct lists_survey *survey, const struct token *token)
{
    survey->ndim = survey->ndim ? survey->ndim : survey->depth;
    survey->count[survey->depth - 1]++;
    survey->kind = token->kind > survey->kind ? token->kind : survey->kind;
    survey->any_value = true;
    survey->any_negative |= token->cell.text[0] == '-';
    return survey->depth == survey->ndim ? NULL : "a number stands where the lists before it have lists";
}

static struct status survey_lists(struct text_stream *stream, struct array_info *info)
{
    struct lists_survey survey = {0};
    struct token token;
    struct short_text message;
    if (!next_token(stream, &token) || token.mark != '[')
        return malformed(stream,
                         "an array must be nested lists of numbers, such as [[1, 2], [3, 4]], and not an object");
    const char *fault = open_list(&survey);
    for (int before = '['; !fault && survey.depth > 0; before = token.mark) {
        bool item_due = before == '[' || before == ',';
        if (!next_token(stream, &token)) {
            snprintf(message.text, sizeof message.text, "%.40s is not a number; write null for a missing cell",
                     token.text);
            fault = message.text;
        } else if (token.mark == TEXT_END) {
            fault = "the file ends inside a list, so it is cut short";
        } else if (token.mark == ',' || token.mark == ']') {
            fault = before == ',' || (before == '[' && token.mark == ',') ? "a comma has no item beside it"
                    : token.mark == ']'                                   ? close_list(&survey, &message)
                                                                          : NULL;
        } else {
            fault = !item_due           ? "a comma is missing"
                    : token.mark == '[' ? open_list(&survey)
                                        : add_value(&survey, &token);
        }
    }
    if (!fault && (!next_token(stream, &token) || token.mark != TEXT_END))
        fault = "there is more after the last bracket; put all rows in one list";
    if (fault || failed(stream->status))
        return malformed(stream, fault);
    /* The types that numpy.array gives. */
    static const enum dtype types[] = {DTYPE_BOOL, DTYPE_INT64, DTYPE_UINT64, DTYPE_FLOAT64};
    bool real = !survey.any_value || (survey.kind == VALUE_LARGE_INTEGER && survey.any_negative);
    info->dtype = real ? DTYPE_FLOAT64 : types[survey.kind];
    info->shape = shape_make(survey.ndim, survey.extent);
    return status_ok();
}

static void close_lists(struct array_file *file)
{
    text_stream_close(&((struct lists_file *)file)->stream);
    free(file);
}

static struct status open_lists(struct byte_source *source, const struct read_options *options, struct array_file **out)
{
    (void)options;
    struct lists_file *file = calloc(1, sizeof *file);
    if (!file)
        return status_no_memory();
    text_stream_rewind(&file->stream, source);
    struct status status = survey_lists(&file->stream, &file->base.info);
    text_stream_rewind(&file->stream, source);
    file->base.sequential = true;
    if (failed(status))
        close_lists(&file->base);
    else
        *out = &file->base;
    return status;
}

static struct status read_lists(struct array_file *file, const struct view *into)
{
    struct text_stream *stream = &((struct lists_file *)file)->stream;
    struct token token;
    struct row_walk walk;
    row_walk_begin(&walk, into, into, &into->region);
    do {
        for (int64_t i = 0; i < walk.length; i += !token.mark) {
            if (!next_token(stream, &token) || token.mark == TEXT_END)
                return malformed(stream, "the file changed while halod read it");
            if (!token.mark && file->info.dtype == DTYPE_FLOAT64)
                ((double *)walk.to)[i] =
                    token.kind == VALUE_BOOLEAN ? (double)token.integer : text_cell_value(&token.cell);
            else if (!token.mark)
                cell_bits_put(walk.to, into->cell_size, i, token.integer);
        }
    } while (row_walk_next(&walk));
    return status_ok();
}

static struct status check_lists(const struct file_plan *plan)
{
    if (shape_cells(&plan->info.shape) == 0 && plan->info.shape.ndim > 1)
        return status_invalid("format", "JSON lists cannot keep the shape %s, which has no cells; use npy",
                              shape_text(&plan->info.shape).text);
    return status_ok();
}

static struct status write_lists(const char *path, const struct file_plan *plan, const struct cell_source *cells)
{
    return text_write_file(path, &plan->info, false, cells);
}

const struct format json_format = {
    .name = "json",
    .extensions = NAMES("json"),
    .recognises = recognises_lists,
    .open = open_lists,
    .close = close_lists,
    .read = read_lists,
    .check = check_lists,
    .write_whole = write_lists,
};
