/* Keeps credentials that expire, and renews them in time. */
#ifndef HALOD_FORMATS_OBJECTSTORE_RENEWAL_H
#define HALOD_FORMATS_OBJECTSTORE_RENEWAL_H

#include <pthread.h>
#include <time.h>

#include "formats/objectstore/credentials.h"

enum { LIFETIME_SECONDS = 3600 };

struct kept_keys {
    pthread_mutex_t mutex;
    struct bucket_keys keys;
    time_t renew_at, good_until;
};

/* Gives new keys, and the seconds for which they are good if that is not LIFETIME_SECONDS. */
typedef struct status trade(const char *source, const char *role, struct bucket_keys *keys, int64_t *seconds);

/* Keys are renewed halfway through their life. While they are good, a renewal that fails holds nobody up for long. */
struct status keep_or_renew(struct kept_keys *kept, trade *renew, const char *source, const char *role,
                            struct bucket_keys *keys);

#endif
