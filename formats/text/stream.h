/* Reads a text file byte by byte or line by line. The text is converted to UTF-8, with a substitute for each invalid
 * byte. */
#ifndef HALOD_FORMATS_TEXT_STREAM_H
#define HALOD_FORMATS_TEXT_STREAM_H

#include "core/base/list.h"
#include "core/base/unicode.h"
#include "formats/vfs/byte_source.h"

enum { TEXT_END = -1, TEXT_STEP_BYTES = 1 << 15, MAX_LINE_BYTES = 64 << 20 };

struct text_stream {
    struct byte_source *source;
    struct status status; /* A failure ends the text. */
    int64_t offset, line_number;
    UConverter *converter;
    LIST(char) line; /* Ended by a NUL, which `count` leaves out. */
    size_t at, end;
    unsigned char buffer[3 * (TEXT_STEP_BYTES + 5)];
};

/* Goes to the start. The first time, `*stream` is all zero. */
void text_stream_rewind(struct text_stream *stream, struct byte_source *source);
void text_stream_close(struct text_stream *stream);

/* False at the end. */
bool text_stream_refill(struct text_stream *stream);

static inline int text_stream_peek(struct text_stream *stream)
{
    return stream->at < stream->end || text_stream_refill(stream) ? stream->buffer[stream->at] : TEXT_END;
}

/* Reads up to a LF, a CRLF or a CR, and counts the line. False at the end. */
bool text_stream_next_line(struct text_stream *stream);

/* Converts a file's first bytes as the stream would, which takes up to three times the room. Returns the length. */
size_t text_from_head(const void *head, size_t size, char *text, size_t room);

#endif
