#include "formats/text/stream.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unicode/ustring.h>

#include "core/base/text.h"
#include "core/numerics/portable.h"
#include "formats/io/cancel_token.h"

size_t text_from_head(const void *head, size_t size, char *text, size_t room)
{
    int32_t mark = 0;
    UErrorCode code = U_ZERO_ERROR;
    UConverter *converter = unicode_converter(head, size, &mark);
    int32_t length = ucnv_toAlgorithmic(UCNV_UTF8, converter, text, (int32_t)room, (const char *)head + mark,
                                        (int32_t)size - mark, &code);
    ucnv_close(converter);
    return U_SUCCESS(code) ? (size_t)length : 0;
}

void text_stream_rewind(struct text_stream *stream, struct byte_source *source)
{
    stream->source = source;
    stream->offset = stream->line_number = 0;
    stream->at = stream->end = 0;
}

void text_stream_close(struct text_stream *stream)
{
    ucnv_close(stream->converter);
    free(stream->line.items);
}

bool text_stream_refill(struct text_stream *stream)
{
    char bytes[TEXT_STEP_BYTES];
    int32_t size = (int32_t)min64(sizeof bytes, stream->source->size - stream->offset), mark = 0;
    if (size > 0 && !failed(stream->status) && !failed(stream->status = cancel_token_check()))
        stream->status = byte_source_read(stream->source, bytes, (size_t)size, stream->offset);
    if (size == 0 || failed(stream->status))
        return false;
    if (stream->offset == 0) {
        ucnv_close(stream->converter);
        stream->converter = unicode_converter(bytes, (size_t)size, &mark);
    }
    stream->offset += size;
    UChar units[TEXT_STEP_BYTES + 4], *units_end = units;
    UErrorCode code = U_ZERO_ERROR;
    int32_t length = 0;
    ucnv_toUnicode(stream->converter, &units_end, units + COUNT_OF(units), &(const char *){bytes + mark}, bytes + size,
                   NULL, (UBool)(stream->offset == stream->source->size), &code);
    u_strToUTF8WithSub((char *)stream->buffer, sizeof stream->buffer, &length, units, (int32_t)(units_end - units), '?',
                       NULL, &code);
    if (U_FAILURE(code))
        stream->status = status_no_memory();
    stream->at = 0;
    stream->end = U_FAILURE(code) ? 0 : (size_t)length;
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
