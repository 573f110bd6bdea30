/* The order of a box sum.
 *
 * The input is extended once by its boundaries. Axes are then summed one after another, outermost first, each
 * rounding to the stage's type, and the total is scaled once by BOX_SCALE. Along one axis:
 *
 * - A window of at most BOX_DIRECT_MOST cells is added up from its lowest index: ((a + b) + c) + ...
 * - A longer one, of `size` cells from global index `first`, costs O(1) and never subtracts (van Herk's scheme).
 *   The axis is cut into segments of `size` cells at the multiples of `size`. The sum is
 *   `suffix + prefix`: the scan of the segment that holds `first`, from its last cell down to `first`, plus the scan
 *   of the next segment from its first cell up to the window's end. A scan of no cells is -0.
 *
 * A scan starts `carry` and `run` at -0, and takes each term with BOX_SCAN_STEP. Summing in runs keeps the error of
 * 8,191 terms near that of 200. */
#ifndef HALOD_CORE_NUMERICS_BOX_H
#define HALOD_CORE_NUMERICS_BOX_H

#include "core/numerics/portable.h"

enum { BOX_DIRECT_MOST = 16, BOX_RUN = 64 };

/* Takes term number `taken` (from 0) into a scan, whose value is then `carry + run`. Serves scalars and vectors. */
#define BOX_SCAN_STEP(carry, run, taken, term) \
    do {                                       \
        if ((taken) % BOX_RUN == 0) {          \
            (carry) = (carry) + (run);         \
            (run) = (term);                    \
        } else {                               \
            (run) = (run) + (term);            \
        }                                      \
    } while (0)

/* The 3 x 3 mean cannot afford a division, and needs none: (9 x) * (1 / 9) rounds to x in both precisions. That is
 * not so for every divisor (49 * (1 / 49) is below 1), so the others divide. */
#define BOX_SCALE(real, sum, divisor) ((divisor) == 9 ? (sum) * ((real)1 / 9) : (sum) / (real)(divisor))

#endif
