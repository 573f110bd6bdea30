/* A text file, byte by byte or line by line. A byte order mark is left out, and UTF-16 that has one comes as ASCII. */
#ifndef HALOD_FORMATS_TEXT_STREAM_H
#define HALOD_FORMATS_TEXT_STREAM_H

#include "core/list.h"
#include "formats/byte_source.h"

enum { TEXT_END = -1, TEXT_BUFFER_BYTES = 1 << 16, MAX_LINE_BYTES = 64 << 20 };

struct text_stream {
    struct byte_source *source;
    struct status status; /* A failure ends the text. */
    int64_t offset, line_number;
    enum { TEXT_BYTES, TEXT_UTF16_LITTLE, TEXT_UTF16_BIG } encoding;
    LIST(char) line; /* Ended by a NUL, which `count` leaves out. */
    size_t at, end;
    unsigned char buffer[TEXT_BUFFER_BYTES];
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

/* A file's first bytes as the stream would give them, in `text`, which has room for them. Returns how many. */
size_t text_from_head(const void *head, size_t size, unsigned char *text);

#endif
