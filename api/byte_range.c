#include "api/byte_range.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "core/base/json.h"
#include "core/base/text.h"

#define UNIT "bytes="
#define LIST_SEPARATORS ", \t"

/* Gives -1 if there are no digits. A number that is too large becomes the largest, which is past any end too. */
static int64_t take_position(const char **at)
{
    if (!isdigit((unsigned char)**at))
        return -1;
    char *end;
    int64_t position = strtoll(*at, &end, 10);
    *at = end;
    return position;
}

/* Takes FIRST-LAST, FIRST- or -COUNT. The range is empty if the body has none of those bytes. */
static bool take_range(const char **at, struct byte_range *range)
{
    int64_t first = take_position(at);
    if (**at != '-')
        return false;
    ++*at;
    int64_t last = take_position(at);
    range->start = first < 0 ? range->total - min64(max64(last, 0), range->total) : min64(first, range->total);
    range->stop = first < 0 || last < 0 || last >= range->total ? range->total : last + 1;
    return (last < 0 ? first >= 0 : first <= last) && (!**at || strchr(LIST_SEPARATORS, **at));
}

/* Only a strong etag can match If-Range. A date cannot, since no answer has a Last-Modified. */
static bool is_unchanged(const char *if_range, const char *etag)
{
    if (!if_range)
        return true;
    struct short_text quoted = {""};
    text_append(quoted.text, sizeof quoted.text, "\"%s\"", etag);
    size_t length = strlen(quoted.text);
    return strncmp(if_range, quoted.text, length) == 0 && !if_range[length + strspn(if_range + length, " \t")];
}

static void refuse_range(struct request *request, const char *header, int64_t total)
{
    json_t *error = json_from_status(status_invalid(
        "Range", "Range is \"%.60s\", and the download has %" PRId64 " bytes; ask for some of those", header, total));
    json_object_set_new(error, "code", json_integer(MHD_HTTP_RANGE_NOT_SATISFIABLE));
    answer_json(request, MHD_HTTP_RANGE_NOT_SATISFIABLE, json_pack("{so}", "error", error));
    struct short_text length = {""};
    text_append(length.text, sizeof length.text, "bytes */%" PRId64, total);
    answer_header(request, MHD_HTTP_HEADER_CONTENT_RANGE, length.text);
}

bool request_byte_range(struct request *request, const char *etag, int64_t total, struct byte_range *range)
{
    *range = (struct byte_range){.stop = total, .total = total};
    /* Ranges are defined for GET alone. */
    const char *header = request->is_head ? NULL : request_header(request, MHD_HTTP_HEADER_RANGE);
    /* Content-Range cannot describe a part of an empty body. */
    if (failed(request->status) || !header || strncasecmp(header, UNIT, strlen(UNIT)) != 0 || total == 0 ||
        !is_unchanged(request_header(request, MHD_HTTP_HEADER_IF_RANGE), etag))
        return !failed(request->status);
    struct byte_range asked = {.total = total, .partial = true}, found = asked;
    int satisfiable = 0;
    const char *at = header + strlen(UNIT);
    at += strspn(at, LIST_SEPARATORS);
    do {
        if (!take_range(&at, &asked))
            return request_check(
                request, status_invalid("Range", "Range is \"%.60s\"; write it as bytes=0-99, bytes=100- or bytes=-100",
                                        header));
        if (asked.start < asked.stop && satisfiable++ == 0)
            found = asked;
    } while (*(at += strspn(at, LIST_SEPARATORS)));
    /* Several ranges get the whole body, as the RFC allows. */
    if (satisfiable == 1)
        *range = found;
    if (satisfiable == 0)
        refuse_range(request, header, total);
    return satisfiable > 0;
}

void answer_byte_range(struct request *request, const struct byte_range *range)
{
    answer_header(request, MHD_HTTP_HEADER_ACCEPT_RANGES, "bytes");
    if (!range->partial)
        return;
    struct short_text part = {""};
    text_append(part.text, sizeof part.text, "bytes %" PRId64 "-%" PRId64 "/%" PRId64, range->start, range->stop - 1,
                range->total);
    answer_header(request, MHD_HTTP_HEADER_CONTENT_RANGE, part.text);
    request->code = MHD_HTTP_PARTIAL_CONTENT;
}
