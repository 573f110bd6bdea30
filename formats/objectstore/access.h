/* Where a bucket is served, and the credentials for it: from the variables and files that the clouds' own tools use. */
#ifndef HALOD_FORMATS_OBJECTSTORE_ACCESS_H
#define HALOD_FORMATS_OBJECTSTORE_ACCESS_H

#include "formats/objectstore/http.h"

/* Sets the URL, and adds the headers that prove who asks. `query` is escaped, and sorted by name. With `only_new`, a
 * write is to fail if the object exists. */
struct status bucket_address(struct web_request *request, const char *uri, const char *query, bool only_new);

/* Addresses and sends a request, and turns a refusal into an error. The caller frees the answer's text, also then. */
struct status bucket_ask(struct web_request *request, const char *uri, const char *query, bool only_new,
                         struct web_answer *answer);

#endif
