#include "core/map/graph.h"

#include "core/numerics/checksum.h"

static int32_t intern(struct graph *graph, struct graph_node wanted)
{
    uint64_t words[sizeof wanted.node / sizeof(uint64_t)], hash = 0;
    memcpy(words, &wanted.node, sizeof words);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        hash += checksum_term(words[i], i);
    int32_t *bucket = &graph->buckets[hash % GRAPH_BUCKETS];
    for (int32_t at = *bucket; at > 0; at = graph->nodes.items[at - 1].next)
        if (memcmp(words, (const char *)&graph->nodes.items[at - 1].node, sizeof words) == 0)
            return at - 1;
    graph->operations += node_info[wanted.node.kind].function != NULL;
    graph->too_large |= graph->operations > MOST_OPERATIONS || graph->nodes.count > (size_t)4 * MOST_OPERATIONS;
    wanted.next = *bucket;
    if (graph->too_large || (graph->out_of_memory |= !LIST_APPEND(graph->nodes, wanted)))
        return NO_NODE;
    *bucket = (int32_t)graph->nodes.count;
    return *bucket - 1;
}

struct value graph_leaf(struct graph *graph, struct node leaf)
{
    return (struct value){.node = intern(graph, (struct graph_node){.node = leaf})};
}

struct value graph_parameter(struct graph *graph, int32_t which, double number)
{
    struct graph_node node = {.node = {.kind = NODE_PARAMETER, .which = which}, .is_uniform = true, .number = number};
    return (struct value){.node = intern(graph, node)};
}

int32_t graph_node_of(struct graph *graph, struct value value)
{
    struct graph_node node = {.node = {.kind = NODE_NUMBER, .value = value.number},
                              .is_uniform = true,
                              .sign = signbit(value.number) ? -1 : 1,
                              .number = value.number};
    return value.node == NO_NODE ? intern(graph, node) : value.node;
}

static int sign_of(const struct graph *graph, const struct node *node)
{
    int a = graph->nodes.items[node->arguments[0]].sign, b = graph->nodes.items[node->arguments[1]].sign;
    switch (node->kind) {
    case NODE_ADD:
        return a == b ? a : 0;
    case NODE_SUBTRACT:
        return a == -b ? a : 0;
    case NODE_MULTIPLY:
        return node->arguments[0] == node->arguments[1] ? 1 : a * b;
    case NODE_DIVIDE: /* A zero of either sign would give an infinity of either. */
        return graph->nodes.items[node->arguments[1]].node.kind == NODE_NUMBER ? a * b : 0;
    default:
        return node->kind == NODE_ABS || node->kind == NODE_HYPOT || node->kind == NODE_EXP || node->kind == NODE_DECAY;
    }
}

static struct value add_operation(struct graph *graph, enum node_kind kind, const struct value *arguments)
{
    struct graph_node made = {.node.kind = kind, .is_uniform = true};
    double numbers[MOST_ARGUMENTS] = {0};
    bool plain = true;
    for (int i = 0; i < node_info[kind].argument_count; i++) {
        // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): callers give as many as the kind takes.
        bool is_number = arguments[i].node == NO_NODE;
        const struct graph_node *argument = is_number ? NULL : &graph->nodes.items[arguments[i].node];
        numbers[i] = argument ? argument->number : arguments[i].number;
        made.is_uniform &= !argument || argument->is_uniform;
        plain &= !argument;
    }
    made.number = made.is_uniform ? node_compute(kind, numbers) : 0;
    if (plain)
        return value_of_number(made.number);
    for (int i = 0; i < node_info[kind].argument_count; i++)
        if ((made.node.arguments[i] = graph_node_of(graph, arguments[i])) == NO_NODE)
            return value_of_number(0);
    if (kind == NODE_EXP && graph->nodes.items[made.node.arguments[0]].sign < 0)
        made.node.kind = NODE_DECAY;
    made.sign = sign_of(graph, &made.node);
    return (struct value){.node = intern(graph, made)};
}

/* (a - b)^2 is (b - a)^2. Writing the cells in one fixed order lets a GPU share the square between neighbours. */
static struct value base_of_square(struct graph *graph, struct value base)
{
    struct node node = graph->nodes.items[base.node].node;
    const struct node *a = &graph->nodes.items[node.arguments[0]].node,
                      *b = &graph->nodes.items[node.arguments[1]].node;
    int axis = 0;
    while (axis < LAST_AXIS && a->offset[axis] == b->offset[axis])
        axis++;
    if (node.kind != NODE_SUBTRACT || a->kind != NODE_CELL || b->kind != NODE_CELL ||
        a->offset[axis] >= b->offset[axis])
        return base;
    return add_operation(graph, NODE_SUBTRACT,
                         (struct value[]){{.node = node.arguments[1]}, {.node = node.arguments[0]}});
}

static struct value product(struct graph *graph, struct value a, struct value b)
{
    return add_operation(graph, NODE_MULTIPLY, (struct value[]){a, b});
}

/* Common exponents become products and roots, which are exact or nearly so. */
static struct value power(struct graph *graph, const struct value *arguments)
{
    struct value base = arguments[0];
    double exponent = arguments[1].node == NO_NODE ? arguments[1].number : NAN;
    if (exponent == 2 || exponent == 3 || exponent == 4) {
        struct value root = exponent == 3 || base.node == NO_NODE ? base : base_of_square(graph, base);
        struct value square = product(graph, root, root);
        return exponent == 2 ? square : product(graph, square, exponent == 3 ? base : square);
    }
    if (exponent == -1)
        return add_operation(graph, NODE_DIVIDE, (struct value[]){value_of_number(1), base});
    return exponent == 1 ? base : add_operation(graph, exponent == 0.5 ? NODE_SQRT : NODE_POW, arguments);
}

struct value graph_apply(struct graph *graph, enum node_kind kind, const struct value *arguments)
{
    struct value result = kind == NODE_POW ? power(graph, arguments) : add_operation(graph, kind, arguments);
    if (kind == NODE_MIN || kind == NODE_MAX || kind == NODE_WHERE)
        result.is_truth = arguments[1].is_truth && arguments[kind == NODE_WHERE ? 2 : 0].is_truth;
    else
        result.is_truth = (kind >= NODE_LESS && kind <= NODE_NOT_EQUAL) || kind == NODE_ISNAN;
    return result;
}
