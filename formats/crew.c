#include "formats/crew.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "core/numerics/portable.h"
#include "formats/halt.h"
#include "os/machine.h"
#include "os/thread.h"

enum { LEAST_REMOTE_THREADS = 16 };

struct crew {
    pthread_mutex_t mutex;
    pthread_cond_t work_arrived, work_done;
    struct errand *first, *last;
    const struct errand *awaited;
    struct status failure;
    struct halt *halt;
    int most, started, idle, waiting;
    bool stopping;
    struct hand {
        struct crew *crew;
        pthread_t thread;
        struct coder coder;
    } hands[];
};

static atomic_int chosen_size;

void crew_set_size(int threads)
{
    chosen_size = (int)min64(max64(threads, 1), MAX_CODERS);
}

int crew_size(void)
{
    struct machine machine;
    if (chosen_size == 0)
        crew_set_size(failed(machine_inspect(&machine)) ? 1 : machine.cpus);
    return chosen_size;
}

struct status crew_new(enum crew_kind kind, struct crew **out)
{
    int most = kind == CREW_COMPUTES ? crew_size() : (int)min64(crew_size() + crew_size() / 2 + 1, MAX_CODERS);
    if (kind == CREW_AWAITS_NETWORK)
        most = (int)max64(most, LEAST_REMOTE_THREADS);
    struct crew *crew = calloc(1, sizeof *crew + (size_t)most * sizeof(struct hand));
    if (!crew)
        return status_no_memory();
    pthread_mutex_init(&crew->mutex, NULL);
    condition_init(&crew->work_arrived);
    condition_init(&crew->work_done);
    crew->most = most;
    crew->halt = halt_current();
    *out = crew;
    return status_ok();
}

int crew_threads(const struct crew *crew)
{
    return crew->most;
}

void crew_free(struct crew *crew)
{
    if (!crew)
        return;
    pthread_mutex_lock(&crew->mutex);
    crew->stopping = true;
    pthread_cond_broadcast(&crew->work_arrived);
    pthread_mutex_unlock(&crew->mutex);
    for (int i = 0; i < crew->started; i++) {
        pthread_join(crew->hands[i].thread, NULL);
        coder_free(&crew->hands[i].coder);
    }
    free(crew);
}

static void run_first(struct crew *crew, struct coder *coder)
{
    struct errand *errand = crew->first;
    crew->first = errand->next;
    crew->waiting--;
    if (!failed(crew->failure)) {
        pthread_mutex_unlock(&crew->mutex);
        struct status status = errand->run(errand, coder);
        pthread_mutex_lock(&crew->mutex);
        if (failed(status) && !failed(crew->failure))
            crew->failure = status;
    }
    errand->done = true;
    if (crew->awaited == errand)
        pthread_cond_signal(&crew->work_done);
}

static void *work(void *argument)
{
    struct hand *hand = argument;
    struct crew *crew = hand->crew;
    halt_swap(crew->halt);
    pthread_mutex_lock(&crew->mutex);
    while (!crew->stopping) {
        if (crew->first) {
            run_first(crew, &hand->coder);
        } else {
            crew->idle++;
            pthread_cond_wait(&crew->work_arrived, &crew->mutex);
            crew->idle--;
        }
    }
    pthread_mutex_unlock(&crew->mutex);
    return NULL;
}

static void hire(struct crew *crew)
{
    struct hand *hand = &crew->hands[crew->started];
    *hand = (struct hand){.crew = crew, .coder.number = crew->started};
    struct status status = thread_start(&hand->thread, "chunks", work, hand);
    if (!failed(status)) {
        crew->started++;
    } else if (crew->started == 0) {
        crew->failure = status;
        run_first(crew, NULL);
    }
}

void crew_give(struct crew *crew, struct errand *errand)
{
    errand->next = NULL;
    errand->done = false;
    pthread_mutex_lock(&crew->mutex);
    *(crew->first ? &crew->last->next : &crew->first) = errand;
    crew->last = errand;
    if (++crew->waiting > crew->idle && crew->started < crew->most)
        hire(crew);
    pthread_mutex_unlock(&crew->mutex);
    pthread_cond_signal(&crew->work_arrived);
}

bool crew_is_done(struct crew *crew, const struct errand *errand)
{
    pthread_mutex_lock(&crew->mutex);
    bool done = errand->done;
    pthread_mutex_unlock(&crew->mutex);
    return done;
}

struct status crew_await(struct crew *crew, const struct errand *errand)
{
    pthread_mutex_lock(&crew->mutex);
    crew->awaited = errand;
    while (!errand->done)
        pthread_cond_wait(&crew->work_done, &crew->mutex);
    crew->awaited = NULL;
    struct status status = crew->failure;
    pthread_mutex_unlock(&crew->mutex);
    return status;
}

struct chores {
    crew_chore *run;
    void *context;
    size_t count;
    atomic_size_t next;
};

/* One thread's turn at the chores. */
struct shift {
    struct errand errand;
    struct chores *chores;
};

static struct status work_shift(struct errand *errand, struct coder *coder)
{
    struct chores *chores = ((struct shift *)errand)->chores;
    for (size_t index; (index = chores->next++) < chores->count;) {
        struct status status = halt_check();
        if (failed(status) || failed(status = chores->run(chores->context, index, coder))) {
            chores->next = chores->count;
            return status;
        }
    }
    return status_ok();
}

struct status crew_for_each(size_t count, crew_chore *chore, void *context)
{
    return crew_for_each_as(CREW_AWAITS_NETWORK, count, chore, context);
}

struct status crew_for_each_as(enum crew_kind kind, size_t count, crew_chore *chore, void *context)
{
    struct chores chores = {chore, context, count, 0};
    struct shift shifts[MAX_CODERS];
    struct crew *crew = NULL;
    struct status status = crew_new(kind, &crew);
    int64_t threads = crew ? min64(crew->most, (int64_t)count) : 0;
    for (int64_t i = 0; i < threads; i++) {
        shifts[i] = (struct shift){.errand.run = work_shift, .chores = &chores};
        crew_give(crew, &shifts[i].errand);
    }
    for (int64_t i = 0; i < threads; i++)
        status = crew_await(crew, &shifts[i].errand);
    crew_free(crew);
    return status;
}
