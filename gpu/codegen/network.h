/* A network of minima and maxima that finds a rank in every window of a patch.
 *
 * cpu/rank/network.h builds such networks too, for windows in one line. This one halves a box of results along any
 * axis, splits its lists elsewhere, and has gates that count missing cells, so the two make different networks. */
#ifndef HALOD_GPU_CODEGEN_NETWORK_H
#define HALOD_GPU_CODEGEN_NETWORK_H

#include "core/base/list.h"
#include "gpu/codegen/interior.h"

enum gate_kind {
    GATE_CELL,        /* The input at `offset` from the patch's corner. */
    GATE_MISSING_KEY, /* The greatest key. */
    GATE_LESSER,      /* Of gates a and b. */
    GATE_GREATER,
    GATE_IS_MISSING, /* 1 if gate a is the greatest key. */
    GATE_SUM,
    GATE_CHOICE, /* Gate a if gate c is at most `limit`, and else gate b. */
};

struct gate {
    enum gate_kind kind;
    union {
        int32_t offset[MAX_AXES];
        struct {
            int32_t a, b, c, limit;
        };
    };
    int32_t used; /* Whether a result depends on it. */
};

/* Gates come after those that they read. */
struct network {
    LIST(struct gate) gates;
    int32_t results[MOST_PATCH_CELLS]; /* In C order. */
};

/* With `counts_missing`, the greatest key is a missing cell. False if memory ran out. The caller frees the gates. */
bool network_make(const struct pass *pass, const struct op *op, const struct interior_plan *plan, bool counts_missing,
                  struct network *network);

#endif
