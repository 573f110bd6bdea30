#include "formats/io/io_pool.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "core/numerics/portable.h"
#include "formats/io/cancel_token.h"
#include "os/machine.h"
#include "os/thread.h"

enum { LEAST_REMOTE_THREADS = 16 };

struct io_pool {
    pthread_mutex_t mutex;
    pthread_cond_t work_arrived, work_done;
    struct io_task *first, *last;
    const struct io_task *awaited;
    struct status failure;
    struct cancel_token *cancel_token;
    int most, started, idle, waiting;
    bool stopping;
    struct hand {
        struct io_pool *pool;
        pthread_t thread;
        struct coder coder;
    } hands[];
};

static atomic_int chosen_size;

void io_pool_set_size(int threads)
{
    chosen_size = (int)min64(max64(threads, 1), MAX_CODERS);
}

int io_pool_size(void)
{
    struct machine machine;
    if (chosen_size == 0)
        io_pool_set_size(failed(machine_inspect(&machine)) ? 1 : machine.cpus);
    return chosen_size;
}

struct status io_pool_new(enum io_pool_kind kind, struct io_pool **out)
{
    int most = kind == IO_COMPUTES ? io_pool_size() : (int)min64(io_pool_size() + io_pool_size() / 2 + 1, MAX_CODERS);
    if (kind == IO_AWAITS_NETWORK)
        most = (int)max64(most, LEAST_REMOTE_THREADS);
    struct io_pool *pool = calloc(1, sizeof *pool + (size_t)most * sizeof(struct hand));
    if (!pool)
        return status_no_memory();
    pthread_mutex_init(&pool->mutex, NULL);
    condition_init(&pool->work_arrived);
    condition_init(&pool->work_done);
    pool->most = most;
    pool->cancel_token = cancel_token_current();
    *out = pool;
    return status_ok();
}

int io_pool_threads(const struct io_pool *pool)
{
    return pool->most;
}

void io_pool_free(struct io_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->mutex);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->work_arrived);
    pthread_mutex_unlock(&pool->mutex);
    for (int i = 0; i < pool->started; i++) {
        pthread_join(pool->hands[i].thread, NULL);
        coder_free(&pool->hands[i].coder);
    }
    free(pool);
}

static void run_first(struct io_pool *pool, struct coder *coder)
{
    struct io_task *task = pool->first;
    pool->first = task->next;
    pool->waiting--;
    if (!failed(pool->failure)) {
        pthread_mutex_unlock(&pool->mutex);
        struct status status = task->run(task, coder);
        pthread_mutex_lock(&pool->mutex);
        if (failed(status) && !failed(pool->failure))
            pool->failure = status;
    }
    task->done = true;
    if (pool->awaited == task)
        pthread_cond_signal(&pool->work_done);
}

static void *work(void *argument)
{
    struct hand *hand = argument;
    struct io_pool *pool = hand->pool;
    cancel_token_swap(pool->cancel_token);
    pthread_mutex_lock(&pool->mutex);
    while (!pool->stopping) {
        if (pool->first) {
            run_first(pool, &hand->coder);
        } else {
            pool->idle++;
            pthread_cond_wait(&pool->work_arrived, &pool->mutex);
            pool->idle--;
        }
    }
    pthread_mutex_unlock(&pool->mutex);
    return NULL;
}

static void hire(struct io_pool *pool)
{
    struct hand *hand = &pool->hands[pool->started];
    *hand = (struct hand){.pool = pool, .coder.number = pool->started};
    struct status status = thread_start(&hand->thread, "chunks", work, hand);
    if (!failed(status)) {
        pool->started++;
    } else if (pool->started == 0) {
        pool->failure = status;
        run_first(pool, NULL);
    }
}

void io_pool_submit(struct io_pool *pool, struct io_task *task)
{
    task->next = NULL;
    task->done = false;
    pthread_mutex_lock(&pool->mutex);
    *(pool->first ? &pool->last->next : &pool->first) = task;
    pool->last = task;
    if (++pool->waiting > pool->idle && pool->started < pool->most)
        hire(pool);
    pthread_mutex_unlock(&pool->mutex);
    pthread_cond_signal(&pool->work_arrived);
}

bool io_pool_is_done(struct io_pool *pool, const struct io_task *task)
{
    pthread_mutex_lock(&pool->mutex);
    bool done = task->done;
    pthread_mutex_unlock(&pool->mutex);
    return done;
}

struct status io_pool_await(struct io_pool *pool, const struct io_task *task)
{
    pthread_mutex_lock(&pool->mutex);
    pool->awaited = task;
    while (!task->done)
        pthread_cond_wait(&pool->work_done, &pool->mutex);
    pool->awaited = NULL;
    struct status status = pool->failure;
    pthread_mutex_unlock(&pool->mutex);
    return status;
}

struct chores {
    io_step *run;
    void *context;
    size_t count;
    atomic_size_t next;
};

/* One thread's turn at the chores. */
struct shift {
    struct io_task task;
    struct chores *chores;
};

static struct status work_shift(struct io_task *task, struct coder *coder)
{
    struct chores *chores = ((struct shift *)task)->chores;
    for (size_t index; (index = chores->next++) < chores->count;) {
        struct status status = cancel_token_check();
        if (failed(status) || failed(status = chores->run(chores->context, index, coder))) {
            chores->next = chores->count;
            return status;
        }
    }
    return status_ok();
}

struct status io_pool_for_each(size_t count, io_step *chore, void *context)
{
    return io_pool_for_each_as(IO_AWAITS_NETWORK, count, chore, context);
}

struct status io_pool_for_each_as(enum io_pool_kind kind, size_t count, io_step *chore, void *context)
{
    struct chores chores = {chore, context, count, 0};
    struct shift shifts[MAX_CODERS];
    struct io_pool *pool = NULL;
    struct status status = io_pool_new(kind, &pool);
    int64_t threads = pool ? min64(pool->most, (int64_t)count) : 0;
    for (int64_t i = 0; i < threads; i++) {
        shifts[i] = (struct shift){.task.run = work_shift, .chores = &chores};
        io_pool_submit(pool, &shifts[i].task);
    }
    for (int64_t i = 0; i < threads; i++)
        status = io_pool_await(pool, &shifts[i].task);
    io_pool_free(pool);
    return status;
}
