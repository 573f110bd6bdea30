#include "api/budget.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>

enum {
    MOST_CONNECTIONS = 4096,
    MOST_BODY_BYTES = 128 << 20,
    MOST_HEAVY_BYTES = 256 << 20,
    MOST_ANSWER_BYTES = 256 << 20,
    SMALL_BODY_BYTES = 32 << 10,
    SMALL_ANSWER_BYTES = 256 << 10,
    SLIGHT_WORK_BYTES = 256 << 10,
};

static atomic_llong body_bytes, answer_bytes, waiting;

static pthread_mutex_t heavy_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t heavy_ended = PTHREAD_COND_INITIALIZER;
static int64_t heavy_bytes;

unsigned budget_connections(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur / 4 * 3 >= MOST_CONNECTIONS)
        return MOST_CONNECTIONS;
    return (unsigned)(limit.rlim_cur / 4 * 3);
}

static bool take(atomic_llong *held, long long amount, long long most)
{
    if (atomic_fetch_add(held, amount) + amount <= most || amount <= 0)
        return true;
    atomic_fetch_sub(held, amount);
    return false;
}

static long long counted(size_t size)
{
    return size > SMALL_BODY_BYTES ? (long long)size : 0;
}

static struct status check_answers(void)
{
    if (atomic_load(&answer_bytes) < MOST_ANSWER_BYTES)
        return status_ok();
    return status_error(STATUS_UNAVAILABLE,
                        "other clients have yet to read %d MiB of answers, which is the limit; try again",
                        MOST_ANSWER_BYTES >> 20);
}

struct status budget_resize_body(size_t held, size_t wanted)
{
    /* A job's answer repeats its body and cannot be refused, so the body is refused while answers hold too much. */
    struct status status = counted(wanted) ? check_answers() : status_ok();
    if (failed(status) || take(&body_bytes, counted(wanted) - counted(held), MOST_BODY_BYTES))
        return status;
    return status_at("body", status_error(STATUS_UNAVAILABLE,
                                          "other clients are sending %d MiB of JSON, which is the limit; try again",
                                          MOST_BODY_BYTES >> 20));
}

struct status budget_begin_answer(size_t size, bool may_refuse)
{
    bool large = size > SMALL_ANSWER_BYTES;
    struct status status = large && may_refuse ? check_answers() : status_ok();
    if (large && !failed(status))
        atomic_fetch_add(&answer_bytes, (long long)size);
    return status;
}

void budget_end_answer(size_t size)
{
    if (size > SMALL_ANSWER_BYTES)
        atomic_fetch_sub(&answer_bytes, (long long)size);
}

struct status budget_begin_wait(void)
{
    unsigned most = budget_connections() / 8 * 7;
    if (take(&waiting, 1, most))
        return status_ok();
    return status_at("wait", status_error(STATUS_UNAVAILABLE,
                                          "%u clients are waiting, which is the limit; try again, or ask "
                                          "without wait",
                                          most));
}

void budget_end_wait(void)
{
    atomic_fetch_sub(&waiting, 1);
}

int64_t budget_waiting(void)
{
    return atomic_load(&waiting);
}

/* Disables malloc's fast bins. Freed chunks would wait there and then join the top of their arena, which malloc_trim
 * does not release. */
void heavy_work_prepare(void)
{
    mallopt(M_MXFAST, 0);
}

void heavy_work_begin(int64_t bytes)
{
    pthread_mutex_lock(&heavy_mutex);
    while (bytes > SLIGHT_WORK_BYTES && heavy_bytes > 0 && heavy_bytes + bytes > MOST_HEAVY_BYTES)
        pthread_cond_wait(&heavy_ended, &heavy_mutex);
    heavy_bytes += bytes;
    pthread_mutex_unlock(&heavy_mutex);
}

void heavy_work_end(int64_t bytes)
{
    /* Otherwise each of malloc's arenas would keep its own peak. */
    if (bytes > LIGHT_WORK_BYTES)
        malloc_trim(0);
    pthread_mutex_lock(&heavy_mutex);
    heavy_bytes -= bytes;
    pthread_cond_broadcast(&heavy_ended);
    pthread_mutex_unlock(&heavy_mutex);
}
