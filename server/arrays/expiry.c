#include "server/arrays/expiry.h"

#include "os/clock.h"
#include "os/log.h"

/* The wall clock may jump, so it is only for showing. */
void array_renew(struct array *array)
{
    if (array->ttl == 0)
        return;
    array->expires = clock_seconds() + array->ttl;
    array->expire_time = clock_wall_micros() + (int64_t)(array->ttl * 1e6);
}

/* The name has one reference, and recipes have theirs. Any other is a job's or a reader's. */
static bool is_in_use(const struct array *array)
{
    return array->references > 1 + array->pinning_references;
}

void arrays_expire(struct array_table *table)
{
    double now = clock_seconds();
    for (size_t at = table->named.count; at-- > 0;) {
        struct array *array = table->named.items[at];
        if (array->ttl == 0 || now < array->expires || is_in_use(array))
            continue;
        log_event(LOG_INFO, "array \"%s\" has expired, after %g s without use", array->id, array->ttl);
        /* A failure is left for the next time. */
        if (failed(array_delete(table, array)))
            return;
    }
}
