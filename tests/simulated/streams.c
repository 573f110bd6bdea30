/* Streams and events. Work runs as late as CUDA allows: only once the host waits for it, asks after it or is to be
 * called back, or other work that is due waits for it. One thread runs the streams that are due, a step at a time, in
 * a seeded order. So work that nobody waited for has not happened. */
#include <pthread.h>
#include <stdlib.h>

#include "core/base/list.h"
#include "os/clock.h"
#include "os/thread.h"
#include "tests/simulated/simulator.h"

enum { MOST_STREAMS = 16 };

struct work {
    struct work *next;
    enum step (*step)(void *state);
    void *state;
};

/* Its work is numbered from 1. */
static struct CUstream_st {
    struct work *first, *last;
    uint64_t enqueued, due, done;
    bool blocked;
} streams[MOST_STREAMS];

struct CUevent_st {
    CUstream stream; /* NULL until it is recorded. */
    uint64_t after;
};

static size_t stream_count;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work_due = PTHREAD_COND_INITIALIZER, work_done = PTHREAD_COND_INITIALIZER;

static void make_due(struct CUevent_st point)
{
    if (point.stream && point.stream->due < point.after) {
        point.stream->due = point.after;
        pthread_cond_signal(&work_due);
    }
}

static bool reached(struct CUevent_st point)
{
    return !point.stream || point.stream->done >= point.after;
}

static CUstream choose_stream(bool *any_blocked)
{
    size_t first = simulated_random() % stream_count;
    *any_blocked = false;
    for (size_t i = 0; i < stream_count; i++) {
        CUstream stream = &streams[(first + i) % stream_count];
        if (stream->done < stream->due && !stream->blocked)
            return stream;
        *any_blocked |= stream->blocked;
    }
    return NULL;
}

static void run_step(CUstream stream)
{
    struct work *work = stream->first;
    pthread_mutex_unlock(&mutex);
    enum step step = simulated_sticky_error ? STEP_DONE : work->step(work->state);
    pthread_mutex_lock(&mutex);
    stream->blocked = step == STEP_BLOCKED;
    if (step != STEP_DONE)
        return;
    stream->first = work->next;
    stream->done++;
    free(work->state);
    free(work);
    pthread_cond_broadcast(&work_done);
}

static void *run_streams(void *unused)
{
    pthread_mutex_lock(&mutex);
    for (unsigned turn = 1;; turn++) {
        bool any_blocked;
        CUstream stream = choose_stream(&any_blocked);
        if (stream) {
            run_step(stream);
        } else if (any_blocked) {
            pthread_mutex_unlock(&mutex);
            clock_sleep(100e-6);
            pthread_mutex_lock(&mutex);
        } else {
            pthread_cond_wait(&work_due, &mutex);
        }
        for (size_t i = 0; i < stream_count && (!stream || turn % 8 == 0); i++)
            streams[i].blocked = false;
    }
    return unused;
}

bool simulated_is_stream(CUstream stream)
{
    return (uintptr_t)stream - (uintptr_t)streams < sizeof streams;
}

void simulated_enqueue(CUstream stream, enum step (*step)(void *state), void *state)
{
    struct work *work = malloc(sizeof *work);
    *work = (struct work){NULL, step, state};
    pthread_mutex_lock(&mutex);
    *(stream->first ? &stream->last->next : &stream->first) = work;
    stream->last = work;
    stream->enqueued++;
    pthread_mutex_unlock(&mutex);
}

static struct CUevent_st end_of(CUstream stream)
{
    pthread_mutex_lock(&mutex);
    struct CUevent_st point = {stream, stream->enqueued};
    pthread_mutex_unlock(&mutex);
    return point;
}

static CUresult await(struct CUevent_st point, bool patiently)
{
    pthread_mutex_lock(&mutex);
    make_due(point);
    while (patiently && !reached(point))
        pthread_cond_wait(&work_done, &mutex);
    CUresult result = reached(point) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
    pthread_mutex_unlock(&mutex);
    return simulated_sticky_error ? simulated_sticky_error : result;
}

void simulated_drain(void)
{
    for (size_t i = 0; i < MOST_STREAMS; i++)
        await(end_of(&streams[i]), true);
}

/* The default stream would wait for all the others, so it is refused. */
static CUresult enter_with(const char *call, CUstream stream)
{
    CUresult refusal = simulated_enter(call);
    if (!refusal && !simulated_is_stream(stream))
        return simulated_complain(CUDA_ERROR_INVALID_HANDLE, "%s was given the default stream, or none", call);
    return refusal;
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
    *least = 0;
    *greatest = -5;
    return simulated_enter("cuCtxGetStreamPriorityRange");
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority)
{
    CUresult result = simulated_enter("cuStreamCreateWithPriority");
    pthread_mutex_lock(&mutex);
    if (!result && (flags != CU_STREAM_NON_BLOCKING || priority > 0 || stream_count == MOST_STREAMS))
        result = CUDA_ERROR_INVALID_VALUE;
    if (!result)
        *stream = &streams[stream_count++];
    if (!result && stream_count == 1 && failed(thread_start(NULL, "device", run_streams, NULL)))
        abort();
    pthread_mutex_unlock(&mutex);
    return result;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    CUresult refusal = enter_with("cuStreamSynchronize", stream);
    return refusal || simulated_setting("SKIP_WAITS", 0) ? refusal : await(end_of(stream), true);
}

CUresult cuStreamQuery(CUstream stream)
{
    CUresult refusal = enter_with("cuStreamQuery", stream);
    return refusal ? refusal : await(end_of(stream), false);
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    (void)flags;
    CUresult refusal = simulated_enter("cuEventCreate");
    if (!refusal)
        *event = calloc(1, sizeof **event);
    return refusal;
}

CUresult cuEventDestroy(CUevent event)
{
    free(event);
    return simulated_enter("cuEventDestroy");
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    CUresult refusal = enter_with("cuEventRecord", stream);
    if (!refusal)
        *event = end_of(stream);
    return refusal;
}

/* A caller that polls would take the processor from the device's thread, so it is held up for a moment. */
CUresult cuEventQuery(CUevent event)
{
    CUresult refusal = simulated_enter("cuEventQuery");
    pthread_mutex_lock(&mutex);
    make_due(*event);
    struct timespec until = clock_timespec((double)clock_wall_micros() / 1e6 + 1e-3);
    if (!refusal && !reached(*event))
        pthread_cond_timedwait(&work_done, &mutex, &until);
    pthread_mutex_unlock(&mutex);
    return refusal ? refusal : await(*event, false);
}

CUresult cuEventSynchronize(CUevent event)
{
    CUresult refusal = simulated_enter("cuEventSynchronize");
    return refusal || simulated_setting("SKIP_WAITS", 0) ? refusal : await(*event, true);
}

static enum step wait_for_event(void *point)
{
    return await(*(CUevent)point, false) == CUDA_ERROR_NOT_READY ? STEP_BLOCKED : STEP_DONE;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    CUresult refusal = flags ? CUDA_ERROR_INVALID_VALUE : enter_with("cuStreamWaitEvent", stream);
    if (refusal)
        return refusal;
    CUevent point = malloc(sizeof *point);
    *point = *event;
    simulated_enqueue(stream, wait_for_event, point);
    return CUDA_SUCCESS;
}

struct callback {
    CUhostFn function;
    void *argument;
};

/* This thread has no context, so a driver call from the function fails, as CUDA demands. */
static enum step call_back(void *state)
{
    const struct callback *callback = state;
    callback->function(callback->argument);
    return STEP_DONE;
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *argument)
{
    CUresult refusal = enter_with("cuLaunchHostFunc", stream);
    if (refusal)
        return refusal;
    struct callback *callback = malloc(sizeof *callback);
    *callback = (struct callback){function, argument};
    simulated_enqueue(stream, call_back, callback);
    await(end_of(stream), false);
    return CUDA_SUCCESS;
}
