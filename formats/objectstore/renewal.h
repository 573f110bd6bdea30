/* Caches credentials that expire, and renews them in time. */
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

/* Fetches new credentials, and sets `*seconds` to their lifetime if that is not LIFETIME_SECONDS. */
typedef struct status credential_provider(const char *source, const char *role, struct bucket_credentials *credentials,
                                          int64_t *seconds);

/* Credentials are renewed halfway through their life. While the old ones are valid, a renewal gets only a few seconds,
 * and its failure is only logged. */
struct status credential_cache_get(struct credential_cache *cache, credential_provider *renew, const char *source,
                                   const char *role, struct bucket_credentials *credentials);

#endif
