/* Reads a map's code, a subset of Python, into a graph. docs/map.md has the language. */
#ifndef HALOD_CORE_MAP_PARSER_H
#define HALOD_CORE_MAP_PARSER_H

#include "core/base/status.h"
#include "core/map/graph.h"

enum { MOST_OFFSET = 4095 };

/* An array or a parameter that the step gives the code, by name. */
struct code_input {
    const char *name;
    int array; /* A NODE_CELL's `which`, or -1 for a parameter. */
    bool is_truth;
    double number;
};

struct code_context {
    const struct code_input *names;
    size_t name_count;
    const int *axes; /* The internal axis of each offset. */
    int axis_count, ndim;
};

/* Says why an array or a parameter cannot have this name, or returns NULL if it can. */
const char *code_name_error(const char *name);

struct status code_parse(const char *code, const struct code_context *setting, struct graph *graph,
                         struct value *result);

#endif
