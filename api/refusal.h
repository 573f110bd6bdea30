/* Answers to requests that have failed. */
#ifndef HALOD_API_REFUSAL_H
#define HALOD_API_REFUSAL_H

#include "api/request.h"

/* The text of the answer to a request that has failed, for the caller to free, and its HTTP code. */
char *error_text(const struct request *request, unsigned *code);

/* Makes the request's error its answer. */
void answer_error(struct request *request);

/* Sends that answer at once, and asks the client to close. libmicrohttpd cannot answer in mid-body, and a client should
 * not have to send 50 GB to learn that a header was wrong. */
void refuse_in_mid_body(struct request *request);

#endif
