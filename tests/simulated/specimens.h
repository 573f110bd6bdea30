#ifndef HALOD_TESTS_SIMULATED_SPECIMENS_H
#define HALOD_TESTS_SIMULATED_SPECIMENS_H

#include <stdint.h>

struct specimen {
    int64_t *in, *out;
    unsigned threads_at_barrier;
};

#endif
