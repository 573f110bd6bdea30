/* Credentials for a bucket, and what every provider of them needs to read its settings. */
#ifndef HALOD_FORMATS_OBJECTSTORE_CREDENTIALS_H
#define HALOD_FORMATS_OBJECTSTORE_CREDENTIALS_H

#include "core/base/status.h"

enum { KEY_SIZE = 256, TOKEN_SIZE = 8192 };

/* With an id, requests are signed, and `token` is a session token. Without one, `token` is a bearer token. If all are
 * empty, requests are anonymous. */
struct bucket_credentials {
    char id[KEY_SIZE], secret[KEY_SIZE], token[TOKEN_SIZE];
};

const char *aws_region(void);

/* Errors name the variable that gave the path. The caller frees `*text`. */
struct status read_credentials_file(const char *variable, const char *path, char **text);

/* The value of the first of these environment variables that is set and not empty, or NULL. */
const char *first_variable(const char *const *names);

#endif
