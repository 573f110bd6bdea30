/* Sends one HTTP request, and retries transient failures with back-off. */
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
    /* If `into` is set, the body of a successful response goes there, and is cut off after `room` bytes. */
    void *into;
    size_t room;
    bool commits;            /* The response decides an export, so a cancel cannot end the request once it is sent. */
    bool slow;               /* The server may work on the request for minutes in silence. */
    bool is_local;           /* The request is for this machine's metadata service, so it uses no proxy. */
    const char *copy_source; /* The URI of the object that a PUT without a body copies, or NULL. */
    double seconds;          /* If not 0, a shorter time limit than usual, for all tries together. */
};

struct web_response {
    long code;
    size_t received; /* Bytes written to the request's `into`. */
    bool cut_off;
    bool in_doubt;   /* Some try was sent whole, and no response said whether it took effect. */
    LIST(char) text; /* Any other body, ended by a NUL. The caller frees it. */
    char etag[OBJECT_ETAG_SIZE], content_range[80], region[64];
};

/* Fails only on a cancel, or if no response came other than "try again". It follows no redirection. */
struct status web_send(struct web_request *request, struct web_response *response);

bool web_add_header(struct web_request *request, const char *name, const char *value);

/* Appends `text` with all but letters, digits, "-._~" and the characters in `kept` as %XX. */
void url_append(char *url, size_t size, const char *text, const char *kept);

#endif
