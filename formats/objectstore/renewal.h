/* Keeps credentials that expire, and renews them in time. */
#ifndef HALOD_FORMATS_OBJECTSTORE_RENEWAL_H
#define HALOD_FORMATS_OBJECTSTORE_RENEWAL_H

#include <pthread.h>
#include <time.h>

#include "formats/objectstore/credentials.h"

enum { LIFETIME_SECONDS = 3600 };

struct credential_cache {
    pthread_mutex_t mutex;
    struct bucket_credentials credentials;
    time_t renew_at, good_until;
};

/* Gives new keys, and the seconds for which they are good if that is not LIFETIME_SECONDS. */
typedef struct status credential_provider(const char *source, const char *role, struct bucket_credentials *credentials,
                                          int64_t *seconds);

/* Keys are renewed halfway through their life. While they are good, a renewal that fails holds nobody up for long. */
struct status credential_cache_get(struct credential_cache *cache, credential_provider *renew, const char *source,
                                   const char *role, struct bucket_credentials *credentials);

#endif
