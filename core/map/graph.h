/* Builds a map's nodes. Equal subexpressions become one node, and arithmetic on numbers alone is done here, in float64
 * as Python does it. */
#ifndef HALOD_CORE_MAP_GRAPH_H
#define HALOD_CORE_MAP_GRAPH_H

#include "core/base/list.h"
#include "core/map/node.h"

enum { MOST_OPERATIONS = 20000, NO_NODE = -1 };

/* A node, or a plain number, which gets a node only when it is combined with one. */
struct value {
    int32_t node;
    bool is_truth; /* It is 0, 1 or missing. */
    double number;
};

struct graph_node {
    struct node node;
    bool is_uniform; /* It is the same for every cell, and `number` is its value. */
    int sign;        /* 1 if it is never negative, -1 if it is never positive, else 0. */
    double number;
    int32_t next; /* The next node in the same bucket, counted from 1. */
};

enum { GRAPH_BUCKETS = 1024 };

/* All zero is an empty graph. Once `too_large` or `out_of_memory` is set, results mean nothing. The caller frees
 * `nodes.items`. */
struct graph {
    LIST(struct graph_node) nodes;
    int32_t buckets[GRAPH_BUCKETS], operations;
    bool too_large, out_of_memory;
};

static inline struct value value_of_number(double number)
{
    return (struct value){NO_NODE, false, number};
}

/* Adds a NODE_CELL or a NODE_INDEX. */
struct value graph_leaf(struct graph *graph, struct node leaf);

/* `which` distinguishes this parameter from the others. */
struct value graph_parameter(struct graph *graph, int32_t which, double number);

struct value graph_apply(struct graph *graph, enum node_kind kind, const struct value *arguments);

static inline struct value graph_pair(struct graph *graph, enum node_kind kind, struct value a, struct value b)
{
    return graph_apply(graph, kind, (struct value[MOST_ARGUMENTS]){a, b});
}

/* Returns the value's node, and first makes one for a plain number. */
int32_t graph_node_of(struct graph *graph, struct value value);

#endif
