/* A job's steps, lowered to stages, and the cutting of those into passes. */
#ifndef HALOD_CORE_PLAN_PLAN_H
#define HALOD_CORE_PLAN_PLAN_H

#include "core/array/array_info.h"
#include "core/array/file_ref.h"
#include "core/base/list.h"
#include "core/plan/benchmark.h"
#include "core/plan/pass.h"

/* Stages that run `repeat` times in a row. */
struct loop {
    size_t first_stage, stage_count;
    int64_t repeat;
    struct shape shape; /* Of its results. */
};

/* Where each file of an import lies in the array, as formats/collection/ has it. All zero is none. */
struct manifest_bytes {
    void *bytes;
    size_t size; /* A multiple of 8. */
};

struct plan {
    struct source source;
    struct shape source_shape;
    struct array_info result;
    json_t *attributes; /* Of the result; NULL for none. */
    json_t *axes;       /* The names of the axes that a filter chose by default, and of those that it left; or NULL. */
    json_t *companions; /* The version of each other file that the import reads, by its path; or NULL. */
    LIST(struct stage) stages;
    LIST(struct loop) loops;
    LIST(struct tap) taps;
    LIST(struct node) nodes;
    enum reduction reduction;
    struct benchmark benchmark;     /* Each of its rows counts as a pass, over no cells. */
    struct file_ref import, export; /* With an empty path where there is none. */
    struct manifest_bytes manifest; /* If the import has many files. */
    /* A job that takes several variables runs a plan for each, one after the other. */
    struct plan *next;
    int split_axis;
};

void plan_free(struct plan *plan); /* Also frees the plans that follow it. */

const struct plan *plan_of_variable(const struct plan *first, int number);
int plan_count_variables(const struct plan *first);

/* How far a plan has run. All zero is its start. */
struct plan_cursor {
    size_t loop, stage;
    int64_t iteration;
    int64_t passes_done, stages_done;
};

/* Fuses the next stages into a pass and moves past them. Returns how many times in a row that pass is to run, each on
 * the results of the last: at most `most_times`, and once for the first pass and for the last. The pass's taps and
 * nodes are the plan's. */
int64_t plan_next_pass(const struct plan *plan, struct plan_cursor *cursor, int64_t most_times, struct pass *pass);

bool plan_finished(const struct plan *plan, const struct plan_cursor *cursor);

/* Whether a slice, a transposition or a merge of bins is still to come. */
bool plan_will_remap(const struct plan *plan, const struct plan_cursor *cursor);

/* From 0 to 1. */
double plan_progress(const struct plan *plan, const struct plan_cursor *cursor);

/* The most memory that the plan's temporaries, and its result if it is `stored`, take at one time. */
int64_t plan_peak_bytes(const struct plan *plan, bool stored);

/* Whether a tile with a halo this deep (window size - 1, by axis) can stay near the processor. */
bool halo_fits_tile(const int64_t halo[MAX_AXES]);

#endif
