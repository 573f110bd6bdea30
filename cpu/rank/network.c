#include "cpu/rank/network.h"

#include <stdlib.h>

#include "core/array/view.h"
#include "core/base/list.h"

/* Values are numbered. The first are the cells of the box around all the windows, layer by layer along the axis. Each
 * pair then makes two more: the lesser and the greater of `a` and `b`. */
struct pair {
    int32_t a, b;
    int32_t previous; /* The last pair before it that has the same `a`, or -1. */
};

struct builder {
    const struct network_spec *spec;
    struct view box; /* Its offsets number the cells. */
    int32_t cells, layer_cells;
    bool *in_first_window;
    LIST(struct pair) pairs;
    LIST(int32_t) last_pairs; /* For each value, the last pair that has it as `a`, or -1. */
    int32_t *results, *stack; /* Lists of values are pushed on the stack as calls go deeper. */
    bool out_of_memory;
};

/* Values in ascending order. `below` cells have been dropped before them, and `unseen` are not yet merged in. */
struct candidates {
    int32_t *values;
    int32_t count, below, unseen;
};

/* A comparison that was made before is not made again, which is how windows share their sorted layers. */
static void compare(struct builder *builder, int32_t a, int32_t b, int32_t out[2])
{
    int32_t p = builder->last_pairs.items[a];
    while (p >= 0 && builder->pairs.items[p].b != b)
        p = builder->pairs.items[p].previous;
    if (p < 0 && !(LIST_RESERVE(builder->pairs, 1) && LIST_RESERVE(builder->last_pairs, 2))) {
        builder->out_of_memory = true;
        out[0] = out[1] = a;
        return;
    }
    if (p < 0) {
        p = (int32_t)builder->pairs.count++;
        builder->pairs.items[p] = (struct pair){a, b, builder->last_pairs.items[a]};
        builder->last_pairs.items[a] = p;
        for (int side = 0; side < 2; side++)
            builder->last_pairs.items[builder->last_pairs.count++] = -1;
    }
    out[0] = builder->cells + 2 * p;
    out[1] = out[0] + 1;
}

/* Batcher's odd-even merge of two lists whose values are `step` apart. It uses the stack after `out`'s values. */
// NOLINTNEXTLINE(misc-no-recursion): each call halves the lists.
static void merge(struct builder *builder, const int32_t *a, int32_t a_count, const int32_t *b, int32_t b_count,
                  int64_t step, int32_t *out)
{
    int32_t count = a_count + b_count;
    if (a_count == 0 || b_count == 0) {
        for (int32_t i = 0; i < count; i++)
            out[i] = (a_count ? a : b)[i * step];
        return;
    }
    if (count == 2) {
        compare(builder, *a, *b, out);
        return;
    }
    int32_t even_count = (a_count + 1) / 2 + (b_count + 1) / 2, odd_count = count - even_count;
    int32_t *even = out + count, *odd = even + even_count;
    merge(builder, a, (a_count + 1) / 2, b, (b_count + 1) / 2, 2 * step, even);
    merge(builder, a + step, a_count / 2, b + step, b_count / 2, 2 * step, odd);
    out[0] = even[0];
    for (int32_t i = 0; i < odd_count && i + 1 < even_count; i++)
        compare(builder, odd[i], even[i + 1], &out[2 * i + 1]);
    if (count % 2 == 0)
        out[count - 1] = odd_count == even_count ? odd[odd_count - 1] : even[even_count - 1];
}

/* Chooses where to split a list for sorting. All windows split at the same layers, so they share comparisons. Counting
 * layers from 1 aligns the splits with the first layer that a power of two of windows share. */
static int32_t first_part(const struct builder *builder, const int32_t *cells, int32_t count)
{
    int32_t first = cells[0] / builder->layer_cells + 1, last = cells[count - 1] / builder->layer_cells + 1, part = 0;
    if (first == last)
        return count / 2;
    int bit = 31 - __builtin_clz((unsigned)(first ^ last));
    while (cells[part] / builder->layer_cells + 1 < last >> bit << bit)
        part++;
    return part;
}

/* Replaces a list of cells by values in ascending order. */
// NOLINTNEXTLINE(misc-no-recursion): each call halves the layers or the list.
static void sort(struct builder *builder, int32_t *list, int32_t count, int32_t *stack)
{
    if (count < 2)
        return;
    int32_t part = first_part(builder, list, count);
    sort(builder, list, part, stack);
    sort(builder, list + part, count - part, stack);
    merge(builder, list, part, list + part, count - part, 1, stack);
    memcpy(list, stack, (size_t)count * sizeof *list);
}

static bool is_shared(const struct builder *builder, int32_t cell, int first, int windows)
{
    for (int window = first; window < first + windows; window++)
        if (cell < window * builder->layer_cells || !builder->in_first_window[cell - window * builder->layer_cells])
            return false;
    return true;
}

/* `known` has the sorted cells that these windows share with the other half of their parent group. */
// NOLINTNEXTLINE(misc-no-recursion): each call halves the windows.
static void select_ranks(struct builder *builder, int first, int windows, struct candidates known, int32_t *stack)
{
    const struct network_spec *spec = builder->spec;
    int32_t added = 0;
    for (int32_t cell = 0; cell < builder->cells; cell++)
        if (is_shared(builder, cell, first, windows) &&
            (windows == spec->windows || !is_shared(builder, cell, first & ~windows, 2 * windows)))
            stack[added++] = cell;
    struct candidates merged = {stack + added, known.count + added, known.below, known.unseen - added};
    sort(builder, stack, added, merged.values);
    merge(builder, known.values, known.count, stack, added, 1, merged.values);

    int32_t too_low = (int32_t)max64(spec->lowest - merged.below - merged.unseen, 0);
    merged.count = (int32_t)min64(merged.count, spec->highest + 1 - merged.below) - too_low;
    merged.values += too_low;
    merged.below += too_low;
    if (windows == 1) {
        memcpy(&builder->results[(int64_t)first * merged.count], merged.values, (size_t)merged.count * sizeof(int32_t));
        return;
    }
    select_ranks(builder, first, windows / 2, merged, merged.values + merged.count);
    select_ranks(builder, first + windows / 2, windows / 2, merged, merged.values + merged.count);
}

/* A value's place among the slots, which it holds until it has been read for the last time. */
struct lifetime {
    int32_t reads, slot;
};

/* Counts how often each value is read. Pairs that no result depends on do not count. */
static void count_reads(const struct builder *builder, int32_t result_count, struct lifetime *values)
{
    for (int32_t i = 0; i < result_count; i++)
        values[builder->results[i]].reads++;
    for (int64_t p = (int64_t)builder->pairs.count - 1; p >= 0; p--) {
        const struct lifetime *made = &values[builder->cells + 2 * p];
        bool needed = made[0].reads || made[1].reads;
        values[builder->pairs.items[p].a].reads += needed;
        values[builder->pairs.items[p].b].reads += needed;
    }
}

static void list_inputs(const struct builder *builder, struct lifetime *values, struct network *network)
{
    int64_t index[MAX_AXES];
    memcpy(index, builder->box.region.start, sizeof index);
    do {
        struct lifetime *cell = &values[view_offset(&builder->box, index)];
        if (!cell->reads)
            continue;
        cell->slot = network->input_count++;
        FOR_EACH_AXIS (axis)
            network->inputs[cell->slot].offset[axis] = (int16_t)index[axis];
    } while (region_advance(&builder->box.region, MAX_AXES, index));
}

static void list_comparators(const struct builder *builder, struct lifetime *values, int32_t *free_slots,
                             struct network *network)
{
    int32_t free_count = 0, unread = network->input_count;
    network->slot_count = unread + 1;
    for (size_t p = 0; p < builder->pairs.count; p++) {
        struct lifetime *read[] = {&values[builder->pairs.items[p].a], &values[builder->pairs.items[p].b]};
        struct lifetime *made = &values[(size_t)builder->cells + 2 * p];
        if (!made[0].reads && !made[1].reads)
            continue;
        for (int side = 0; side < 2; side++)
            if (--read[side]->reads == 0)
                free_slots[free_count++] = read[side]->slot;
        for (int side = 0; side < 2; side++)
            made[side].slot = !made[side].reads ? unread
                              : free_count      ? free_slots[--free_count]
                                                : network->slot_count++;
        network->comparators[network->comparator_count++] = (struct comparator){
            (uint16_t)read[0]->slot, (uint16_t)read[1]->slot, (uint16_t)made[0].slot, (uint16_t)made[1].slot};
    }
}

static bool assign_slots(const struct builder *builder, int32_t result_count, struct network *network)
{
    struct lifetime *values = calloc(builder->last_pairs.count, sizeof *values);
    int32_t *free_slots = calloc(builder->last_pairs.count, sizeof *free_slots);
    network->inputs = calloc((size_t)builder->cells, sizeof *network->inputs);
    network->comparators = calloc(builder->pairs.count + 1, sizeof *network->comparators);
    network->results = calloc((size_t)result_count, sizeof *network->results);
    bool allocated = values && free_slots && network->inputs && network->comparators && network->results;
    if (allocated) {
        count_reads(builder, result_count, values);
        list_inputs(builder, values, network);
        list_comparators(builder, values, free_slots, network);
        for (int32_t i = 0; i < result_count; i++)
            network->results[i] = (uint16_t)values[builder->results[i]].slot;
    }
    free(values);
    free(free_slots);
    return allocated;
}

static struct view box_of(const struct network_spec *spec)
{
    struct region results = {.stop = {1, 1, 1, 1, 1}};
    results.stop[spec->axis] = spec->windows;
    struct view box = {.region = stage_windows(spec->stage, &results), .cell_size = 1};
    box = view_swap_axes(&box, 0, spec->axis);
    box = view_dense(NULL, &box.region, 1);
    return view_swap_axes(&box, 0, spec->axis);
}

static bool build(const struct network_spec *spec, const struct tap *taps, struct network *network)
{
    /* In windows' worth of values: at most two at each of five levels, and three for the merges within a merge. */
    enum { STACK_WINDOWS = 16, STACK_SPARE = 64 };
    int32_t count = spec->stage->taps.count, result_count = spec->windows * (spec->highest - spec->lowest + 1);
    struct builder builder = {.spec = spec, .box = box_of(spec)};
    builder.cells = (int32_t)region_cells(&builder.box.region);
    builder.layer_cells = (int32_t)builder.box.stride[spec->axis];
    builder.in_first_window = calloc((size_t)builder.cells, sizeof(bool));
    builder.results = calloc((size_t)result_count, sizeof(int32_t));
    builder.stack = calloc((size_t)count * STACK_WINDOWS + STACK_SPARE, sizeof(int32_t));
    bool built = builder.in_first_window && builder.results && builder.stack &&
                 LIST_RESERVE(builder.last_pairs, (size_t)builder.cells);
    if (built) {
        while (builder.last_pairs.count < (size_t)builder.cells)
            builder.last_pairs.items[builder.last_pairs.count++] = -1;
        for (int32_t t = 0; t < count; t++) {
            int64_t index[MAX_AXES];
            FOR_EACH_AXIS (axis)
                index[axis] = taps[t].offset[axis];
            builder.in_first_window[view_offset(&builder.box, index)] = true;
        }
        select_ranks(&builder, 0, spec->windows, (struct candidates){builder.stack, .unseen = count}, builder.stack);
        built = !builder.out_of_memory && assign_slots(&builder, result_count, network);
    }
    free(builder.in_first_window);
    free(builder.results);
    free(builder.stack);
    free(builder.pairs.items);
    free(builder.last_pairs.items);
    return built;
}

struct network *network_new(const struct network_spec *spec, const struct tap *taps)
{
    struct network *network = calloc(1, sizeof *network);
    if (!network || !build(spec, taps, network)) {
        networks_free(network);
        return NULL;
    }
    network->spec = *spec;
    return network;
}

void networks_free(struct network *first)
{
    for (struct network *next; first; first = next) {
        next = first->next;
        free(first->inputs);
        free(first->comparators);
        free(first->results);
        free(first);
    }
}
