/* Range requests, as RFC 9110 has them in section 14. */
#ifndef HALOD_API_BYTE_RANGE_H
#define HALOD_API_BYTE_RANGE_H

#include "api/request.h"

/* The bytes with start <= offset < stop of a body that has `total`. */
struct byte_range {
    int64_t start, stop, total;
    bool partial; /* The answer is a 206, even if it has all the bytes. */
};

/* Reads Range and If-Range, for a body whose bytes `etag` fixes. False if the request has failed, or now has its
 * refusal. */
bool request_byte_range(struct request *request, const char *etag, int64_t total, struct byte_range *range);

/* Sets the code and the headers of an answer whose body is that range. */
void answer_byte_range(struct request *request, const struct byte_range *range);

#endif
