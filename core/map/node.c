#include "core/map/node.h"

#include "core/numerics/functions.h"

#define FACTS(kind, function, arguments, cost) [kind] = {#function, arguments, cost},
const struct node_info node_info[NODE_KINDS] = {NODE_FUNCTIONS(FACTS)};

double node_compute(enum node_kind kind, const double arguments[MOST_ARGUMENTS])
{
#define ARGUMENTS_1 arguments[0]
#define ARGUMENTS_2 ARGUMENTS_1, arguments[1]
#define ARGUMENTS_3 ARGUMENTS_2, arguments[2]
#define CASE(name, function, count, cost) \
    case name:                            \
        return function##_f64(ARGUMENTS_##count);
    switch (kind) {
        NODE_FUNCTIONS(CASE)
    default:
        return NAN;
    }
}
