/* One RUN command. It compiles the pass, finds its arrays, opens its files, and sweeps the slab as many times as the
 * command says. It may pause on the way, and go on after other commands. For the command thread alone. */
#ifndef HALOD_WORKER_PASS_RUN_H
#define HALOD_WORKER_PASS_RUN_H

#include "formats/io/cancel_token.h"
#include "worker/pass/file_cells.h"
#include "worker/state.h"

struct sweep;

struct run {
    /* The files' threads check this even while the run is paused. It comes first, so that it can be cast to the run. */
    struct cancel_token cancel_token;
    struct worker *worker;
    struct run_command *command;
    struct compiled_pass *compiled; /* NULL on the CPU. */

    /* Cells come from a resident array, from a file, or from the pass itself. */
    const struct layout *input_layout;
    struct shard *input, *operands[MOST_OPERANDS];
    struct reader *import;
    /* Results go to either or both of these, and to the pass's reduction. */
    struct shard *output;
    struct writer *export;
    bool opened; /* The arrays and files above have been looked for. */

    int64_t repeat;          /* Which of the command's `times` this is, from 0. */
    struct sweep *sweep;     /* NULL before the first repeat, and between two. */
    struct reply unreported; /* Metrics and results since the last reply, with any failure during a pause. */
    atomic_bool has_turn, discarded;
    struct run *next; /* Among the worker's paused runs. */
};

/* Runs the command until it ends or pauses. It takes over `command`, which has come from malloc. */
struct status run_start(struct worker *worker, struct run_command *command, struct reply *reply);
struct status run_resume(struct worker *worker, uint64_t id, struct reply *reply);

/* Forgets a paused run, or with id 0 all of them. */
void run_discard(struct worker *worker, uint64_t id);

/* Waits until no paused run has work on the device, or pins any of its memory. */
struct status runs_leave_device(struct worker *worker);

#endif
