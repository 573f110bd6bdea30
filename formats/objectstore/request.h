/* One request to a bucket: its URL, its signature, and the error that a refusal becomes. */
#ifndef HALOD_FORMATS_OBJECTSTORE_REQUEST_H
#define HALOD_FORMATS_OBJECTSTORE_REQUEST_H

#include "formats/objectstore/http.h"

/* Signs and sends a request. `query` is escaped, and sorted by name. With `only_new`, a write fails if the object
 * exists. The caller frees the response's text, even after an error. */
struct status bucket_send(struct web_request *request, const char *uri, const char *query, bool only_new,
                          struct web_response *response);

#endif
