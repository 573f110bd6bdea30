/* A map's code once it is checked: a list of nodes without loops, each computed once, from nodes before it. The last is
 * the result. Back ends see only this, and never the caller's text. */
#ifndef HALOD_CORE_MAP_NODE_H
#define HALOD_CORE_MAP_NODE_H

#include "core/array/region.h"

/* X(kind, its function in core/numerics/functions.h, its number of arguments, roughly its instructions) */
#define NODE_FUNCTIONS(X)                     \
    X(NODE_ADD, add, 2, 1)                    \
    X(NODE_SUBTRACT, subtract, 2, 1)          \
    X(NODE_MULTIPLY, multiply, 2, 1)          \
    X(NODE_DIVIDE, divide, 2, 8)              \
    X(NODE_FLOOR_DIVIDE, floor_divide, 2, 60) \
    X(NODE_REMAINDER, remainder, 2, 50)       \
    X(NODE_POW, pow, 2, 100)                  \
    X(NODE_MIN, min, 2, 3)                    \
    X(NODE_MAX, max, 2, 3)                    \
    X(NODE_LESS, less, 2, 3)                  \
    X(NODE_LESS_EQUAL, less_equal, 2, 3)      \
    X(NODE_EQUAL, equal, 2, 3)                \
    X(NODE_NOT_EQUAL, not_equal, 2, 3)        \
    X(NODE_ATAN2, atan2, 2, 40)               \
    X(NODE_HYPOT, hypot, 2, 20)               \
    X(NODE_WHERE, where, 3, 4)                \
    X(NODE_ABS, abs, 1, 1)                    \
    X(NODE_SIGN, sign, 1, 4)                  \
    X(NODE_SQRT, sqrt, 1, 8)                  \
    X(NODE_FLOOR, floor, 1, 2)                \
    X(NODE_CEIL, ceil, 1, 2)                  \
    X(NODE_ROUND, round, 1, 2)                \
    X(NODE_ISNAN, isnan, 1, 1)                \
    X(NODE_EXP, exp, 1, 18)                   \
    X(NODE_DECAY, decay, 1, 12)               \
    X(NODE_LOG, log, 1, 35)                   \
    X(NODE_LOG10, log10, 1, 35)               \
    X(NODE_SIN, sin, 1, 35)                   \
    X(NODE_COS, cos, 1, 35)                   \
    X(NODE_TAN, tan, 1, 45)                   \
    X(NODE_ASIN, asin, 1, 50)                 \
    X(NODE_ACOS, acos, 1, 50)                 \
    X(NODE_ATAN, atan, 1, 25)                 \
    X(NODE_TANH, tanh, 1, 40)

#define NODE_KIND(kind, function, arguments, cost) kind,
enum node_kind {
    NODE_CELL,      /* At `offset` in array `which`: 0 is the stage's input, and the rest are its operands. */
    NODE_INDEX,     /* The cell's index along the axis `which`. */
    NODE_NUMBER,    /* The constant `value`. */
    NODE_PARAMETER, /* A `value` that a GPU can change without a compile. `which` numbers them. */
    NODE_FUNCTIONS(NODE_KIND) NODE_KINDS
};
#undef NODE_KIND

enum { MOST_ARGUMENTS = 3, MOST_PARAMETERS = 128 };

/* A node has no padding, so nodes can be compared by their bytes. */
struct node {
    int32_t kind, which;
    int32_t offset[MAX_AXES];
    int32_t arguments[MOST_ARGUMENTS]; /* Positions in the list. */
    double value;
};

struct node_info {
    const char *function; /* NULL for a leaf. */
    int argument_count, cost;
};

extern const struct node_info node_info[NODE_KINDS];

static inline bool node_is_number(const struct node *node)
{
    return node->kind == NODE_NUMBER || node->kind == NODE_PARAMETER;
}

static inline bool node_has_offset(const struct node *node)
{
    FOR_EACH_AXIS (axis)
        if (node->offset[axis])
            return true;
    return false;
}

/* Computes a node's function of plain numbers, in float64. */
double node_compute(enum node_kind kind, const double arguments[MOST_ARGUMENTS]);

#endif
