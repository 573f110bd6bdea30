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
    struct pool_thread {
        struct io_pool *pool;
        pthread_t handle;
        struct coder coder;
    } threads[];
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
    struct io_pool *pool = calloc(1, sizeof *pool + (size_t)most * sizeof(struct pool_thread));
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
        pthread_join(pool->threads[i].handle, NULL);
        coder_free(&pool->threads[i].coder);
    }
    free(pool);
}

static void run_first(struct io_pool *pool, struct coder *coder)
{
    struct io_task *io_task = pool->first;
    pool->first = io_task->next;
    pool->waiting--;
    if (!failed(pool->failure)) {
        pthread_mutex_unlock(&pool->mutex);
        struct status status = io_task->run(io_task, coder);
        pthread_mutex_lock(&pool->mutex);
        if (failed(status) && !failed(pool->failure))
            pool->failure = status;
    }
    io_task->done = true;
    if (pool->awaited == io_task)
        pthread_cond_signal(&pool->work_done);
}

static void *work(void *argument)
{
    struct pool_thread *thread = argument;
    struct io_pool *pool = thread->pool;
    cancel_token_swap(pool->cancel_token);
    pthread_mutex_lock(&pool->mutex);
    while (!pool->stopping) {
        if (pool->first) {
            run_first(pool, &thread->coder);
        } else {
            pool->idle++;
            pthread_cond_wait(&pool->work_arrived, &pool->mutex);
            pool->idle--;
        }
    }
    pthread_mutex_unlock(&pool->mutex);
    return NULL;
}

static void add_thread(struct io_pool *pool)
{
    struct pool_thread *thread = &pool->threads[pool->started];
    *thread = (struct pool_thread){.pool = pool, .coder.number = pool->started};
    struct status status = thread_start(&thread->handle, "chunks", work, thread);
    if (!failed(status)) {
        pool->started++;
    } else if (pool->started == 0) {
        pool->failure = status;
        run_first(pool, NULL);
    }
}

void io_pool_submit(struct io_pool *pool, struct io_task *io_task)
{
    io_task->next = NULL;
    io_task->done = false;
    pthread_mutex_lock(&pool->mutex);
    *(pool->first ? &pool->last->next : &pool->first) = io_task;
    pool->last = io_task;
    if (++pool->waiting > pool->idle && pool->started < pool->most)
        add_thread(pool);
    pthread_mutex_unlock(&pool->mutex);
    pthread_cond_signal(&pool->work_arrived);
}

bool io_pool_is_done(struct io_pool *pool, const struct io_task *io_task)
{
    pthread_mutex_lock(&pool->mutex);
    bool done = io_task->done;
    pthread_mutex_unlock(&pool->mutex);
    return done;
}

struct status io_pool_await(struct io_pool *pool, const struct io_task *io_task)
{
    pthread_mutex_lock(&pool->mutex);
    pool->awaited = io_task;
    while (!io_task->done)
        pthread_cond_wait(&pool->work_done, &pool->mutex);
    pool->awaited = NULL;
    struct status status = pool->failure;
    pthread_mutex_unlock(&pool->mutex);
    return status;
}

struct loop {
    io_step *run;
    void *context;
    size_t count;
    atomic_size_t next;
};

/* One thread's share of a loop: it takes indices until none are left. */
struct loop_task {
    struct io_task io_task;
    struct loop *loop;
};

static struct status run_steps(struct io_task *io_task, struct coder *coder)
{
    struct loop *loop = ((struct loop_task *)io_task)->loop;
    for (size_t index; (index = loop->next++) < loop->count;) {
        struct status status = cancel_token_check();
        if (failed(status) || failed(status = loop->run(loop->context, index, coder))) {
            loop->next = loop->count;
            return status;
        }
    }
    return status_ok();
}

struct status io_pool_for_each(size_t count, io_step *step, void *context)
{
    return io_pool_for_each_as(IO_AWAITS_NETWORK, count, step, context);
}

struct status io_pool_for_each_as(enum io_pool_kind kind, size_t count, io_step *step, void *context)
{
    struct loop loop = {step, context, count, 0};
    struct loop_task loop_tasks[MAX_CODERS];
    struct io_pool *pool = NULL;
    struct status status = io_pool_new(kind, &pool);
    int64_t threads = pool ? min64(pool->most, (int64_t)count) : 0;
    for (int64_t i = 0; i < threads; i++) {
        loop_tasks[i] = (struct loop_task){.io_task.run = run_steps, .loop = &loop};
        io_pool_submit(pool, &loop_tasks[i].io_task);
    }
    for (int64_t i = 0; i < threads; i++)
        status = io_pool_await(pool, &loop_tasks[i].io_task);
    io_pool_free(pool);
    return status;
}
