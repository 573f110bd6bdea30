/* The instruction set of the interpreter that runs a map on the CPU. Its accumulator is several vector registers wide,
 * so that the cost of dispatching an instruction is shared among that many cells, and most results never leave the
 * registers. */
#ifndef HALOD_CPU_MAP_INTERPRETER_H
#define HALOD_CPU_MAP_INTERPRETER_H

#include "core/map/node.h"
#include "cpu/prefetcher.h"

enum { ACCUMULATOR_VECTORS = 8, TEMPORARY_BYTES = ACCUMULATOR_VECTORS * CACHE_LINE };

/* What an address counts from: the temporaries, or the cells' place in the input, in an operand or in an index. */
enum { BASE_TEMPORARIES, BASE_ARRAYS, BASE_INDICES = BASE_ARRAYS + 1 + MOST_OPERANDS, BASES = BASE_INDICES + MAX_AXES };

struct address {
    int64_t base, offset; /* The offset is in bytes. */
};

/* Each sets the accumulator a, from the cells m at the first address or from the number n. */
enum opcode {
    DO_LOAD,                          /* m */
    DO_ADD,                           /* a + m */
    DO_SUBTRACT,                      /* a - m */
    DO_SUBTRACT_FROM,                 /* m - a */
    DO_MULTIPLY,                      /* a * m */
    DO_DIVIDE,                        /* a / m */
    DO_DIVIDE_INTO,                   /* m / a */
    WITH_NUMBER,                      /* Added to any of those, for n in place of m. */
    DO_ADD_PRODUCT = 2 * WITH_NUMBER, /* a + m * n, rounded twice */
    DO_SQUARE,
    DO_STORE, /* Leaves a as it is, and stores it at the first address. */
    DO_CALL,  /* `function` of the addresses after the first, which gets the results too. */
    DO_END,   /* a is the result. */
};

struct instruction {
    int32_t opcode;
    enum node_kind function;
    union {
        float f32;
        double f64;
    } number;
    struct address addresses[1 + MOST_ARGUMENTS];
};

struct map_row {
    const struct instruction *instructions;
    char *bases[BASES], *out;
    int64_t length, work; /* `work` is reported to the prefetcher for each vector of results. */
    struct prefetcher *prefetcher;
    bool stream;
};

#endif
