#include "cpu/map/assembler.h"

/* A node takes at most a store, a load and its operation. */
enum { INSTRUCTIONS_OF_NODE = 3, NONE = -1 };

struct node_state {
    int32_t uses_left;
    int32_t temporary; /* Where the node's value is stored. */
    int32_t next_free; /* The free list: the temporary after the one with this entry's number. */
    bool is_product;   /* A leaf times a number. The one sum that uses it emits DO_ADD_PRODUCT. */
};

struct assembler {
    const struct node *nodes;
    const struct view *arrays;
    enum dtype dtype;
    struct node_state *states;
    struct instruction *next;
    int32_t accumulated; /* The node in the accumulator. */
    int32_t temporaries, first_free;
};

static bool is_leaf(const struct node *node)
{
    return node_info[node->kind].argument_count == 0;
}

static struct instruction *emit(struct assembler *assembler, int opcode, struct address address, double number)
{
    struct instruction *instruction = assembler->next++;
    *instruction = (struct instruction){.opcode = opcode, .addresses = {address}};
    cell_store(assembler->dtype, &instruction->number, 0, number);
    return instruction;
}

static struct address address_of(const struct assembler *assembler, int32_t n)
{
    const struct node *node = &assembler->nodes[n];
    if (node->kind != NODE_CELL && node->kind != NODE_INDEX)
        return (struct address){BASE_TEMPORARIES, max64(assembler->states[n].temporary, 0) * TEMPORARY_BYTES};
    struct address address = {(node->kind == NODE_CELL ? BASE_ARRAYS : BASE_INDICES) + node->which, 0};
    FOR_EACH_AXIS (axis)
        address.offset += node->offset[axis] * assembler->arrays[address.base].stride[axis];
    return address;
}

static struct address give_temporary(struct assembler *assembler, int32_t n)
{
    int32_t free = assembler->first_free;
    assembler->states[n].temporary = free == NONE ? assembler->temporaries++ : free;
    assembler->first_free = free == NONE ? NONE : assembler->states[free].next_free;
    return address_of(assembler, n);
}

static void release(struct assembler *assembler, int32_t n)
{
    struct node_state *state = &assembler->states[n];
    if (--state->uses_left > 0 || state->temporary == NONE || is_leaf(&assembler->nodes[n]))
        return;
    assembler->states[state->temporary].next_free = assembler->first_free;
    assembler->first_free = state->temporary;
}

/* Stores the accumulator, unless it is stored already or needed no more than `uses` times. */
static void save(struct assembler *assembler, int uses)
{
    int32_t n = assembler->accumulated;
    if (n != NONE && assembler->states[n].uses_left > uses && assembler->states[n].temporary == NONE)
        emit(assembler, DO_STORE, give_temporary(assembler, n), 0);
}

static void emit_with(struct assembler *assembler, enum opcode opcode, int32_t n)
{
    const struct node *node = &assembler->nodes[n];
    emit(assembler, (int)opcode + (node_is_number(node) ? WITH_NUMBER : 0), address_of(assembler, n), node->value);
}

/* Brings a node to the accumulator, for an instruction that takes it `uses` times and replaces it. */
static void accumulate(struct assembler *assembler, int32_t n, int uses)
{
    save(assembler, assembler->accumulated == n ? uses : 0);
    if (assembler->accumulated != n)
        emit_with(assembler, DO_LOAD, n);
}

static void add_product(struct assembler *assembler, int32_t sum, int32_t product, double sign)
{
    const int32_t *factors = assembler->nodes[product].arguments;
    int number = node_is_number(&assembler->nodes[factors[1]]);
    accumulate(assembler, sum, 1);
    emit(assembler, DO_ADD_PRODUCT, address_of(assembler, factors[!number]),
         sign * assembler->nodes[factors[number]].value);
}

static void arithmetic(struct assembler *assembler, const struct node *node)
{
    static const enum opcode opcodes[][2] = {[NODE_ADD] = {DO_ADD, DO_ADD},
                                             [NODE_SUBTRACT] = {DO_SUBTRACT, DO_SUBTRACT_FROM},
                                             [NODE_MULTIPLY] = {DO_MULTIPLY, DO_MULTIPLY},
                                             [NODE_DIVIDE] = {DO_DIVIDE, DO_DIVIDE_INTO}};
    int32_t a = node->arguments[0], b = node->arguments[1];
    bool swaps = a != b && assembler->accumulated == b;
    if (assembler->states[b].is_product) {
        add_product(assembler, a, b, node->kind == NODE_ADD ? 1 : -1);
    } else if (a == b && node->kind == NODE_MULTIPLY) {
        accumulate(assembler, a, 2);
        emit(assembler, DO_SQUARE, (struct address){0}, 0);
    } else {
        accumulate(assembler, swaps ? b : a, 1);
        emit_with(assembler, opcodes[node->kind][swaps], swaps ? a : b);
    }
}

static void call(struct assembler *assembler, int32_t n)
{
    const struct node *node = &assembler->nodes[n];
    save(assembler, 0);
    struct instruction *instruction = emit(assembler, DO_CALL, give_temporary(assembler, n), 0);
    instruction->function = node->kind;
    for (int i = 0; i < node_info[node->kind].argument_count; i++)
        instruction->addresses[1 + i] = address_of(assembler, node->arguments[i]);
}

static bool is_weighted_leaf(const struct assembler *assembler, int32_t n)
{
    const struct node *node = &assembler->nodes[n], *a = &assembler->nodes[node->arguments[0]],
                      *b = &assembler->nodes[node->arguments[1]];
    return node->kind == NODE_MULTIPLY && assembler->states[n].uses_left == 1 && is_leaf(a) && is_leaf(b) &&
           node_is_number(a) != node_is_number(b);
}

/* Counts uses, and gives a temporary of its own to each number that a call takes. */
static void count_uses(struct assembler *assembler, int32_t count)
{
    for (int32_t n = 0; n < count; n++) {
        const struct node *node = &assembler->nodes[n];
        assembler->states[n] = (struct node_state){.temporary = NONE};
        for (int i = 0; i < node_info[node->kind].argument_count; i++) {
            int32_t argument = node->arguments[i];
            assembler->states[argument].uses_left++;
            if (node->kind > NODE_DIVIDE && node_is_number(&assembler->nodes[argument]) &&
                assembler->states[argument].temporary == NONE)
                give_temporary(assembler, argument);
        }
    }
    for (const struct node *node = assembler->nodes; node < assembler->nodes + count; node++)
        if (node->kind == NODE_ADD || node->kind == NODE_SUBTRACT)
            assembler->states[node->arguments[1]].is_product = is_weighted_leaf(assembler, node->arguments[1]);
}

bool assemble(struct workspace *workspace, const struct stage *stage, const struct view arrays[BASES],
              struct map_row *row)
{
    int32_t count = stage->code.count;
    struct assembler assembler = {workspace->nodes + stage->code.first, arrays, stage->dtype, .accumulated = NONE,
                                  .first_free = NONE};
    assembler.states = workspace_bytes(workspace, SCRATCH_C, count * (int64_t)sizeof(struct node_state));
    row->instructions = assembler.next =
        workspace_bytes(workspace, SCRATCH_TAPS, count * (int64_t)sizeof(struct instruction[INSTRUCTIONS_OF_NODE]));
    if (!assembler.states || !assembler.next)
        return false;
    count_uses(&assembler, count);
    for (int32_t n = 0; n < count; n++) {
        const struct node *node = &assembler.nodes[n];
        if (is_leaf(node) || assembler.states[n].is_product)
            continue;
        if (node->kind <= NODE_DIVIDE)
            arithmetic(&assembler, node);
        else
            call(&assembler, n);
        for (int i = 0; i < node_info[node->kind].argument_count; i++)
            release(&assembler, node->arguments[i]);
        assembler.accumulated = n;
    }
    accumulate(&assembler, count - 1, 0);
    emit(&assembler, DO_END, (struct address){0}, 0);
    char *temporaries = workspace_bytes(workspace, SCRATCH_D, (assembler.temporaries + 1) * (int64_t)TEMPORARY_BYTES);
    for (int32_t n = 0; temporaries && n < count; n++)
        if (node_is_number(&assembler.nodes[n]) && assembler.states[n].temporary != NONE)
            for (int64_t i = 0; i < TEMPORARY_BYTES / dtype_size(stage->dtype); i++)
                cell_store(stage->dtype, temporaries + address_of(&assembler, n).offset, i, assembler.nodes[n].value);
    row->bases[BASE_TEMPORARIES] = temporaries;
    return temporaries;
}
