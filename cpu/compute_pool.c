#include "cpu/compute_pool.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "cpu/tile.h"
#include "os/thread.h"

enum {
    TILES_FOR_EACH_THREAD = 8,
    INLINE_CELLS = 1 << 15,    /* Waking a thread takes longer than this many cells do. */
    INLINE_COST = 16,          /* At up to this many operations each. */
    BUSY_INLINE_FACTOR = 64,   /* Threads that are in another pass's tiles take far longer to come. */
    LONG_TILE_WORK = 1 << 28,  /* A tile of this many operations gains nothing from being fetched early. */
    STREAMING_BYTES = 8 << 20, /* A smaller result may still be in cache when the next pass wants it. */
};

struct tiled_task {
    struct grid tiles;
    int64_t end; /* The number, in the batch, after its last tile. */
};

struct tiled_batch {
    struct batch *batch;
    struct arrangement arrangement;
    struct tiled_batch *next;
    atomic_int_fast64_t next_tile;
    int64_t last_early_tile;
    atomic_bool out_of_memory, abandoned;
    atomic_bool behind; /* It is not first in the queue, so threads leave it after the tiles that they have. */
    int threads_inside;
    bool stream, queued;
    struct tiled_task tasks[];
};

struct compute_thread {
    struct compute_pool *pool;
    pthread_t id;
    const struct pass *pass; /* Whose tiles it is in; NULL while it is idle. */
    struct workspace workspace;
};

struct compute_pool {
    pthread_mutex_t mutex;
    pthread_cond_t work_arrived;
    struct tiled_batch *queue; /* The batches that may have tiles left. */
    bool stopping;
    int wake_fd, size;
    struct workspace caller_workspace;
    struct compute_thread threads[];
};

struct claim {
    const struct task *task; /* NULL if no tile is left. */
    struct region tile;
};

/* `t` is the task that the thread's last tile was in. */
static struct claim claim_tile(struct tiled_batch *tiled, size_t *t)
{
    const struct batch *batch = tiled->batch;
    int64_t number = tiled->next_tile++;
    while (*t < batch->task_count && number >= tiled->tasks[*t].end)
        ++*t;
    if (*t == batch->task_count)
        return (struct claim){0};
    return (struct claim){&tiled->arrangement.tasks[*t],
                          grid_box(&tiled->tasks[*t].tiles, number - (*t ? tiled->tasks[*t - 1].end : 0))};
}

/* A thread claims its next tile early, to fetch it meanwhile; but not near the end, where others would stand idle.
 * False if it leaves tiles for later. */
static bool run_tiles(struct tiled_batch *tiled, struct workspace *workspace)
{
    const struct pass *pass = tiled->arrangement.pass;
    size_t t = 0;
    bool leaves = false;
    workspace->summary = (struct summary){0};
    workspace->arrangement = &tiled->arrangement;
    workspace->taps = pass->taps;
    workspace->nodes = pass->nodes;
    for (struct claim now = claim_tile(tiled, &t); now.task && !tiled->abandoned && !tiled->out_of_memory;) {
        bool early = tiled->next_tile < tiled->last_early_tile && !tiled->behind;
        struct claim next = early ? claim_tile(tiled, &t) : (struct claim){0};
        tile_expect(workspace, next.task, &next.tile);
        if (!tile_run(workspace, now.task, &now.tile, tiled->stream))
            tiled->out_of_memory = true;
        leaves = !early && tiled->behind;
        now = early || leaves ? next : claim_tile(tiled, &t);
    }
    networks_free(workspace->networks);
    workspace->networks = NULL;
    return !leaves;
}

static void mark_first(struct compute_pool *pool)
{
    for (struct tiled_batch *tiled = pool->queue; tiled; tiled = tiled->next)
        tiled->behind = tiled != pool->queue;
}

static void dequeue(struct compute_pool *pool, struct tiled_batch *tiled)
{
    struct tiled_batch **link = &pool->queue;
    while (*link != tiled)
        link = &(*link)->next;
    *link = tiled->next;
    tiled->queued = false;
    mark_first(pool);
}

/* Moves the pass's batches to the front of the queue, and gives the link after them. */
static struct tiled_batch **bring_forward(struct compute_pool *pool, const struct pass *pass)
{
    struct tiled_batch *others = NULL, **end_of_others = &others, **end = &pool->queue;
    for (struct tiled_batch *tiled = pool->queue; tiled; tiled = tiled->next) {
        struct tiled_batch ***list = tiled->batch->pass == pass ? &end : &end_of_others;
        **list = tiled;
        *list = &tiled->next;
    }
    *end_of_others = NULL;
    *end = others;
    return end;
}

static void *work(void *argument)
{
    struct compute_thread *thread = argument;
    struct compute_pool *pool = thread->pool;
    pthread_mutex_lock(&pool->mutex);
    while (!pool->stopping) {
        struct tiled_batch *tiled = pool->queue;
        thread->pass = tiled ? tiled->batch->pass : NULL;
        if (!tiled) {
            pthread_cond_wait(&pool->work_arrived, &pool->mutex);
            continue;
        }
        tiled->threads_inside++;
        pthread_mutex_unlock(&pool->mutex);
        bool exhausted = run_tiles(tiled, &thread->workspace);
        pthread_mutex_lock(&pool->mutex);
        summary_merge(&tiled->batch->summary, &thread->workspace.summary);
        if (exhausted && tiled->queued)
            dequeue(pool, tiled);
        if (--tiled->threads_inside == 0 && !tiled->queued)
            event_signal(pool->wake_fd);
    }
    pthread_mutex_unlock(&pool->mutex);
    return NULL;
}

struct status compute_pool_start(int size, const struct kernels *kernels, int wake_fd, struct compute_pool **out)
{
    struct compute_pool *pool = calloc(1, sizeof *pool + (size_t)size * sizeof(struct compute_thread));
    if (!pool)
        return status_no_memory();
    pthread_mutex_init(&pool->mutex, NULL);
    condition_init(&pool->work_arrived);
    pool->wake_fd = wake_fd;
    pool->caller_workspace.kernels = kernels;
    for (; pool->size < size; pool->size++) {
        struct compute_thread *thread = &pool->threads[pool->size];
        thread->pool = pool;
        thread->workspace.kernels = kernels;
        struct status status = thread_start(&thread->id, "compute", work, thread);
        if (failed(status)) {
            compute_pool_stop(pool);
            return status;
        }
    }
    *out = pool;
    return status_ok();
}

void compute_pool_stop(struct compute_pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->work_arrived);
    pthread_mutex_unlock(&pool->mutex);
    for (int i = 0; i < pool->size; i++) {
        pthread_join(pool->threads[i].id, NULL);
        workspace_free(&pool->threads[i].workspace);
    }
    workspace_free(&pool->caller_workspace);
    free(pool);
}

static void free_tiled(struct tiled_batch *tiled)
{
    arrangement_free(&tiled->arrangement);
    free(tiled);
}

static bool is_busy_with_other(struct compute_pool *pool, const struct pass *pass)
{
    pthread_mutex_lock(&pool->mutex);
    bool busy = false;
    for (int i = 0; i < pool->size; i++)
        busy |= pool->threads[i].pass && pool->threads[i].pass != pass;
    pthread_mutex_unlock(&pool->mutex);
    return busy;
}

struct status compute_pool_submit(struct compute_pool *pool, struct batch *batch)
{
    struct tiled_batch *tiled = calloc(1, sizeof *tiled + batch->task_count * sizeof(struct tiled_task));
    if (!tiled)
        return status_no_memory();
    if (!arrange(batch, &tiled->arrangement)) {
        free_tiled(tiled);
        return status_no_memory();
    }
    const struct pass *pass = batch->pass;
    int64_t tiles = 0, cells_read = 0;
    for (size_t t = 0; t < batch->task_count; t++) {
        struct pass_trace trace;
        pass_trace(pass, &batch->tasks[t].region, &trace);
        cells_read += region_cells(&trace.held[0]);
    }
    for (size_t t = 0; t < batch->task_count; t++) {
        tiled->tasks[t].tiles = tiles_of_task(&tiled->arrangement, &tiled->arrangement.tasks[t],
                                              cells_read / pool->size / TILES_FOR_EACH_THREAD);
        tiled->tasks[t].end = tiles += grid_count(&tiled->tasks[t].tiles);
    }
    tiled->batch = batch;
    bool long_tiles = cells_read / max64(tiles, 1) > LONG_TILE_WORK / tile_cost(pass);
    tiled->last_early_tile = long_tiles ? 0 : tiles - 2 * (int64_t)pool->size;
    tiled->stream = shape_cells(&pass->shape) * dtype_size(pass_dtype(pass)) > STREAMING_BYTES;
    batch->device_state = tiled;
    int64_t effort = cells_read * ceil_div(pass_cost(pass), INLINE_COST);
    if (effort <= INLINE_CELLS || (effort / BUSY_INLINE_FACTOR <= INLINE_CELLS && is_busy_with_other(pool, pass))) {
        run_tiles(tiled, &pool->caller_workspace);
        summary_merge(&batch->summary, &pool->caller_workspace.summary);
        return status_ok();
    }
    pthread_mutex_lock(&pool->mutex);
    struct tiled_batch **end = bring_forward(pool, pass);
    tiled->next = *end;
    *end = tiled;
    tiled->queued = true;
    mark_first(pool);
    pthread_mutex_unlock(&pool->mutex);
    pthread_cond_broadcast(&pool->work_arrived);
    return status_ok();
}

bool compute_pool_finished(struct compute_pool *pool, struct batch *batch, struct status *outcome)
{
    struct tiled_batch *tiled = batch->device_state;
    pthread_mutex_lock(&pool->mutex);
    bool finished = !tiled->queued && tiled->threads_inside == 0;
    pthread_mutex_unlock(&pool->mutex);
    if (!finished)
        return false;
    *outcome = tiled->out_of_memory ? status_no_memory() : status_ok();
    free_tiled(tiled);
    batch->device_state = NULL;
    return true;
}

void compute_pool_abandon(struct compute_pool *pool, const struct pass *pass)
{
    pthread_mutex_lock(&pool->mutex);
    for (struct tiled_batch *tiled = pool->queue, *next; tiled; tiled = next) {
        next = tiled->next;
        if (tiled->batch->pass != pass)
            continue;
        tiled->abandoned = true;
        dequeue(pool, tiled);
    }
    pthread_mutex_unlock(&pool->mutex);
}

void compute_pool_prefer(struct compute_pool *pool, const struct pass *pass)
{
    pthread_mutex_lock(&pool->mutex);
    bring_forward(pool, pass);
    mark_first(pool);
    pthread_mutex_unlock(&pool->mutex);
}
