/* One HTTP request, repeated with back-off while the failure may pass. */
#ifndef HALOD_FORMATS_OBJECTSTORE_HTTP_H
#define HALOD_FORMATS_OBJECTSTORE_HTTP_H

#include "formats/objectstore/bucket.h"

enum { URL_SIZE = 4 * PATH_MAX };

struct web_request {
    const char *method;
    char url[URL_SIZE];
    struct name_list headers; /* Each is "name: value". web_send frees them. */
    /* The body is text, or part of a file, or nothing. */
    const char *text;
    const struct file *file;
    int64_t file_offset, file_bytes;
    /* The body of a good answer goes here if this is set, and what there is no room for is cut off. */
    void *into;
    size_t room;
    bool commits;            /* Its answer tells whether an export stands, so once it has gone out no cancel ends it. */
    bool slow;               /* The store may work on it for minutes, and say nothing. */
    bool is_local;           /* It goes to this machine's metadata service, and so through no proxy. */
    const char *copy_source; /* The URI of the object that a PUT without a body copies, or NULL. */
    double seconds;          /* For all tries together, if that is to be less than usual. */
};

struct web_response {
    long code;
    size_t received; /* In `into`. */
    bool cut_off;
    bool in_doubt;   /* Some try went out whole, and got no answer that says whether it took effect. */
    LIST(char) text; /* Any other body, ended by a NUL. The caller frees it. */
    char etag[ETAG_SIZE], content_range[80], region[64];
};

/* Fails only if no answer came, or none but "try again", or on a cancel. Redirections are not followed. */
struct status web_send(struct web_request *request, struct web_response *response);

bool web_add_header(struct web_request *request, const char *name, const char *value);

/* Appends `text` with all but letters, digits, "-._~" and the characters in `kept` as %XX. */
void url_append(char *url, size_t size, const char *text, const char *kept);

#endif
