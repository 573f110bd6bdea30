#include "formats/text/stream.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/numerics/portable.h"
#include "core/text.h"
#include "formats/halt.h"

static int encoding_of(const unsigned char *bytes, size_t size, size_t *mark)
{
    *mark = size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    if (size < 2 || (memcmp(bytes, "\xff\xfe", 2) != 0 && memcmp(bytes, "\xfe\xff", 2) != 0))
        return TEXT_BYTES;
    *mark = 2;
    return bytes[0] == 0xff ? TEXT_UTF16_LITTLE : TEXT_UTF16_BIG;
}

/* Outside ASCII, only a minus sign and a space that does not break can be part of a grid's cells. */
static size_t narrow(unsigned char *text, const unsigned char *bytes, size_t size, int encoding)
{
    if (encoding == TEXT_BYTES) {
        memmove(text, bytes, size);
        return size;
    }
    bool big = encoding == TEXT_UTF16_BIG;
    for (size_t i = 0; i < size / 2; i++) {
        int code = bytes[2 * i + big] | bytes[2 * i + !big] << 8;
        text[i] = (unsigned char)(code < 0x80 ? code : code == 0x2212 ? '-' : code == 0xa0 ? ' ' : '?');
    }
    return size / 2;
}

size_t text_from_head(const void *head, size_t size, unsigned char *text)
{
    size_t mark;
    int encoding = encoding_of(head, size, &mark);
    return narrow(text, (const unsigned char *)head + mark, size - mark, encoding);
}

void text_stream_rewind(struct text_stream *stream, struct byte_source *source)
{
    stream->source = source;
    stream->offset = stream->line_number = 0;
    stream->at = stream->end = 0;
}

void text_stream_close(struct text_stream *stream)
{
    free(stream->line.items);
}

bool text_stream_refill(struct text_stream *stream)
{
    size_t size = (size_t)min64(TEXT_BUFFER_BYTES, stream->source->size - stream->offset), mark = 0;
    if (size > 0 && !failed(stream->status) && !failed(stream->status = halt_check()))
        stream->status = byte_source_read(stream->source, stream->buffer, size, stream->offset);
    if (size == 0 || failed(stream->status))
        return false;
    if (stream->offset == 0)
        stream->encoding = encoding_of(stream->buffer, size, &mark);
    stream->offset += (int64_t)size;
    stream->at = 0;
    stream->end = narrow(stream->buffer, stream->buffer + mark, size - mark, (int)stream->encoding);
    return stream->end > 0;
}

static bool append(struct text_stream *stream, const unsigned char *bytes, size_t size)
{
    if (stream->line.count + size > MAX_LINE_BYTES)
        stream->status = status_error(STATUS_INVALID_ARGUMENT, "line %" PRId64 " is longer than the limit of %s",
                                      stream->line_number, format_size(MAX_LINE_BYTES).text);
    else if (memchr(bytes, '\0', size))
        stream->status = status_error(STATUS_INVALID_ARGUMENT,
                                      "line %" PRId64 " has a zero byte, so the file is corrupt or is not text",
                                      stream->line_number);
    else if (!LIST_RESERVE(stream->line, size + 1))
        stream->status = status_no_memory();
    if (failed(stream->status))
        return false;
    memcpy(stream->line.items + stream->line.count, bytes, size);
    stream->line.items[stream->line.count += size] = '\0';
    return true;
}

bool text_stream_next_line(struct text_stream *stream)
{
    if (text_stream_peek(stream) == TEXT_END)
        return false;
    stream->line.count = 0;
    stream->line_number++;
    do {
        const unsigned char *start = stream->buffer + stream->at, *stop = start, *end = stream->buffer + stream->end;
        while (stop < end && *stop != '\n' && *stop != '\r')
            stop++;
        if (!append(stream, start, (size_t)(stop - start)))
            return false;
        stream->at += (size_t)(stop - start);
    } while (stream->at == stream->end && text_stream_refill(stream));
    if (text_stream_peek(stream) == '\r')
        stream->at++;
    if (text_stream_peek(stream) == '\n')
        stream->at++;
    return !failed(stream->status);
}
