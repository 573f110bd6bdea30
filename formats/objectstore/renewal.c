#include "formats/objectstore/renewal.h"

#include "formats/io/cancel_token.h"
#include "os/clock.h"
#include "os/log.h"

enum { RETRY_SECONDS = 30, EARLY_RENEWAL_SECONDS = 3 };

struct early_renewal {
    struct cancel_token cancel_token;
    double deadline;
};

static struct status check_early_renewal(struct cancel_token *cancel_token)
{
    return clock_seconds() < ((struct early_renewal *)cancel_token)->deadline
               ? status_ok()
               : status_error(STATUS_DEADLINE_EXCEEDED, "the token service does not answer");
}

struct status credential_cache_get(struct credential_cache *cache, credential_provider *renew, const char *source,
                                   const char *role, struct bucket_credentials *credentials)
{
    struct status status = status_ok();
    pthread_mutex_lock(&cache->mutex);
    time_t now = time(NULL);
    if (now >= cache->renew_at || now >= cache->good_until) {
        int64_t seconds = LIFETIME_SECONDS;
        bool good = now < cache->good_until;
        struct early_renewal early = {{check_early_renewal}, clock_seconds() + EARLY_RENEWAL_SECONDS};
        struct cancel_token *cancel_token = cancel_token_swap(good ? &early.cancel_token : cancel_token_current());
        *credentials = (struct bucket_credentials){0};
        status = renew(source, role, credentials, &seconds);
        cancel_token_swap(cancel_token);
        seconds = seconds < LIFETIME_SECONDS ? seconds : LIFETIME_SECONDS;
        if (!failed(status)) {
            cache->credentials = *credentials;
            cache->renew_at = now + seconds / 2;
            cache->good_until = now + seconds - seconds / 60;
        } else if (time(NULL) < cache->good_until) {
            log_event(LOG_WARNING, "the bucket's credentials are not renewed yet: %s", status.message);
            cache->renew_at = now + RETRY_SECONDS;
            status = status_ok();
        }
    }
    *credentials = cache->credentials;
    pthread_mutex_unlock(&cache->mutex);
    return status;
}
