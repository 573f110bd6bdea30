/* The cells that all windows of a box of results share, its core, are sorted once. Those too low or too high to be any
 * window's result are dropped. Each half of the box then merges in what its own core adds, down to single results.
 * Equal gates are made once, so neighbours also share the sorting of rows and columns. The scheme is from Sugy, "A fast
 * parallel median filtering algorithm using hierarchical tiling" (2025). */
#include "gpu/codegen/network.h"

#include <stdlib.h>
#include <xxhash.h>

enum { NO_GATE = -1, MOST_PROBES = 16 };

struct offset {
    int32_t at[MAX_AXES];
};

struct builder {
    struct network *network;
    const struct patch_plan *patches;
    const struct stage *stage;
    bool counts_missing, out_of_memory;
    int tap_count, lowest, highest; /* The last two are the ranks that a result may have. */
    struct offset taps[MOST_NETWORK_TAPS];
    int32_t *table; /* One more than a gate's number, by its hash. */
    size_t table_size;
    struct region inner; /* The bounds of the first core on the way down. */
};

/* Gates in ascending order of their keys, with one that counts the missing ones among all the cells that went in. */
struct sorted {
    int count;
    int32_t missing, gates[MOST_NETWORK_TAPS];
};

static int32_t add_gate(struct builder *builder, struct gate gate)
{
    struct network *network = builder->network;
    size_t slot = XXH3_64bits(&gate, sizeof gate);
    int32_t *entry = NULL;
    for (int probe = 0; probe < MOST_PROBES && *(entry = &builder->table[slot++ % builder->table_size]); probe++)
        if (network->gates.items[*entry - 1].kind == gate.kind &&
            memcmp(network->gates.items[*entry - 1].offset, gate.offset, sizeof gate.offset) == 0)
            return *entry - 1;
    if (!LIST_APPEND(network->gates, gate)) {
        builder->out_of_memory = true;
        return 0;
    }
    return (*entry = (int32_t)network->gates.count) - 1;
}

static int32_t add_pair(struct builder *builder, enum gate_kind kind, int32_t a, int32_t b)
{
    return add_gate(builder, (struct gate){kind, .offset = {(int32_t)min64(a, b), (int32_t)max64(a, b)}});
}

/* Batcher's odd-even merge, of every `step`th gate of two lists. */
// NOLINTNEXTLINE(misc-no-recursion): each call halves the lists.
static void merge_gates(struct builder *builder, const int32_t *a, int a_count, const int32_t *b, int b_count,
                        ptrdiff_t step, int32_t *merged)
{
    if (a_count == 0 || b_count == 0) {
        for (int i = 0; i < a_count + b_count; i++)
            merged[i] = (a_count ? a : b)[i * step];
        return;
    }
    if (a_count == 1 && b_count == 1) {
        merged[0] = add_pair(builder, GATE_LESSER, *a, *b);
        merged[1] = add_pair(builder, GATE_GREATER, *a, *b);
        return;
    }
    int32_t evens[MOST_NETWORK_TAPS] = {0}, odds[MOST_NETWORK_TAPS] = {0};
    int even_count = (a_count + 1) / 2 + (b_count + 1) / 2, odd_count = a_count / 2 + b_count / 2;
    merge_gates(builder, a, (a_count + 1) / 2, b, (b_count + 1) / 2, 2 * step, evens);
    merge_gates(builder, a + (a_count > 1 ? step : 0), a_count / 2, b + (b_count > 1 ? step : 0), b_count / 2, 2 * step,
                odds);
    *merged++ = evens[0];
    for (int i = 0; i < odd_count || i + 1 < even_count; i++) {
        if (i < odd_count && i + 1 < even_count) {
            *merged++ = add_pair(builder, GATE_LESSER, odds[i], evens[i + 1]);
            *merged++ = add_pair(builder, GATE_GREATER, odds[i], evens[i + 1]);
        } else {
            *merged++ = i < odd_count ? odds[i] : evens[i + 1];
        }
    }
}

static struct sorted merge(struct builder *builder, const struct sorted *a, const struct sorted *b)
{
    struct sorted merged = {a->count + b->count, (int32_t)max64(a->missing, b->missing), {0}};
    if (a->missing != NO_GATE && b->missing != NO_GATE)
        merged.missing = add_pair(builder, GATE_SUM, a->missing, b->missing);
    merge_gates(builder, a->gates, a->count, b->gates, b->count, 1, merged.gates);
    return merged;
}

static struct region bounds_of(const struct offset *cells, int count)
{
    struct region bounds = {0};
    for (int i = 0; i < count; i++) {
        FOR_EACH_AXIS (axis) {
            bounds.start[axis] = i ? min64(bounds.start[axis], cells[i].at[axis]) : cells[i].at[axis];
            bounds.stop[axis] = i ? max64(bounds.stop[axis], cells[i].at[axis] + 1) : cells[i].at[axis] + 1;
        }
    }
    return bounds;
}

/* Moves the cells from `start` to `stop` along an axis to the front, and gives their number. */
static int partition(struct offset *cells, int count, int axis, int64_t start, int64_t stop)
{
    int front = 0;
    for (int i = 0; i < count; i++) {
        struct offset cell = cells[i];
        if (cell.at[axis] >= start && cell.at[axis] < stop) {
            cells[i] = cells[front];
            cells[front++] = cell;
        }
    }
    return front;
}

/* Splits a set of cells for sorting, at places where other sets split too, so that they share gates: first into lines,
 * and those at the ends of the first core. */
static int split_cells(const struct builder *builder, struct offset *cells, int count)
{
    struct region bounds = bounds_of(cells, count);
    int axis = -1, spanned = 0;
    FOR_EACH_AXIS (other) {
        if (region_extent(&bounds, other) > 1 &&
            (spanned++ == 0 || region_extent(&bounds, other) <= region_extent(&bounds, axis)))
            axis = other;
    }
    int inner = spanned > 1 ? 0 : partition(cells, count, axis, builder->inner.start[axis], builder->inner.stop[axis]);
    if (inner > 0 && inner < count)
        return inner;
    return partition(cells, count, axis, bounds.start[axis], bounds.start[axis] + region_extent(&bounds, axis) / 2);
}

// NOLINTNEXTLINE(misc-no-recursion): each call takes a part of the cells.
static struct sorted sort_cells(struct builder *builder, struct offset *cells, int count)
{
    struct sorted sorted = {count, NO_GATE, {0}};
    if (count > 1) {
        int front = split_cells(builder, cells, count);
        struct sorted a = sort_cells(builder, cells, front), b = sort_cells(builder, cells + front, count - front);
        return merge(builder, &a, &b);
    }
    if (count == 1) {
        struct gate cell = {.kind = GATE_CELL};
        memcpy(cell.offset, cells->at, sizeof cell.offset);
        sorted.gates[0] = add_gate(builder, cell);
        sorted.missing =
            builder->counts_missing ? add_pair(builder, GATE_IS_MISSING, sorted.gates[0], sorted.gates[0]) : NO_GATE;
    }
    return sorted;
}

static int compare_offsets(const void *a, const void *b)
{
    const struct offset *first = a, *second = b;
    FOR_EACH_AXIS (axis)
        if (first->at[axis] != second->at[axis])
            return first->at[axis] - second->at[axis];
    return 0;
}

static bool in_core(const struct builder *builder, const struct region *results, const struct offset *cell)
{
    int64_t result[MAX_AXES];
    memcpy(result, results->start, sizeof result);
    do {
        struct offset tap;
        FOR_EACH_AXIS (axis)
            tap.at[axis] = cell->at[axis] - (int32_t)result[axis];
        if (!bsearch(&tap, builder->taps, (size_t)builder->tap_count, sizeof tap, compare_offsets))
            return false;
    } while (region_advance(results, MAX_AXES, result));
    return true;
}

/* The sorted core of a box of results. Its halves start from this. */
struct core {
    struct region results;
    int count, dropped; /* The core's cells, and how many of the smallest are no longer in `kept`. */
    struct sorted kept;
};

/* Missing cells sort last, and each lowers the wanted rank. */
static int32_t add_result(struct builder *builder, const struct sorted *kept)
{
    int32_t result = kept->gates[0];
    if (builder->counts_missing && builder->stage->missing == MISSING_PROPAGATE) {
        int32_t missing = add_gate(builder, (struct gate){.kind = GATE_MISSING_KEY});
        return add_gate(builder, (struct gate){GATE_CHOICE, .offset = {result, missing, kept->missing, 0}});
    }
    for (int rank = 1, present = 1; rank < kept->count; rank++) {
        while (rank_of(builder->stage->percentile, present) < rank)
            present++;
        result = add_gate(builder, (struct gate){GATE_CHOICE, .offset = {kept->gates[rank], result, kept->missing,
                                                                         builder->tap_count - present}});
    }
    return result;
}

/* Merges in the cells that the core of `results` adds. A core that is a small part of the window would drop nothing, so
 * it is left to the halves. */
static void grow_core(struct builder *builder, const struct region *results, struct core *core)
{
    struct offset added[MOST_NETWORK_TAPS];
    int count = 0;
    for (int t = 0; t < builder->tap_count; t++) {
        FOR_EACH_AXIS (axis)
            added[count].at[axis] = builder->taps[t].at[axis] + (int32_t)results->start[axis];
        count += in_core(builder, results, &added[count]) &&
                 !(core->count && in_core(builder, &core->results, &added[count]));
    }
    if (4 * (core->count + count) < builder->tap_count)
        return;
    if (core->count == 0)
        builder->inner = bounds_of(added, count);
    struct sorted more = sort_cells(builder, added, count), all = merge(builder, &core->kept, &more);
    core->results = *results;
    core->count += count;
    int first = (int)max64(builder->lowest - (builder->tap_count - core->count) - core->dropped, 0);
    core->kept.count = (int)min64(builder->highest - core->dropped + 1, all.count) - first;
    core->kept.missing = all.missing;
    core->dropped += first;
    memcpy(core->kept.gates, all.gates + first, (size_t)core->kept.count * sizeof *all.gates);
}

// NOLINTNEXTLINE(misc-no-recursion): each call halves the results.
static void solve(struct builder *builder, const struct region *results, struct core core)
{
    grow_core(builder, results, &core);
    int longest = 0, number = 0;
    FOR_EACH_AXIS (axis) {
        longest = region_extent(results, axis) > region_extent(results, longest) ? axis : longest;
        number = number * builder->patches->extent[axis] + (int)results->start[axis];
    }
    if (region_cells(results) == 1) {
        builder->network->results[number] = add_result(builder, &core.kept);
        return;
    }
    int64_t start = results->start[longest], stop = results->stop[longest], middle = (start + stop) / 2;
    struct region low = region_with(results, longest, start, middle),
                  high = region_with(results, longest, middle, stop);
    solve(builder, &low, core);
    solve(builder, &high, core);
}

static void mark_used(struct network *network, int64_t results)
{
    struct gate *gates = network->gates.items;
    for (int r = 0; r < results; r++)
        gates[network->results[r]].used = true;
    for (struct gate *gate = gates + network->gates.count; gate-- > gates;) {
        if (gate->used && gate->kind > GATE_MISSING_KEY)
            gates[gate->a].used = gates[gate->b].used = gates[gate->kind == GATE_CHOICE ? gate->c : gate->a].used =
                true;
    }
}

bool network_make(const struct pass *pass, const struct op *op, const struct interior_plan *plan, bool counts_missing,
                  struct network *network)
{
    *network = (struct network){0};
    struct builder builder = {network, &plan->patches, &op->stage, counts_missing, .tap_count = op_tap_count(op)};
    struct region results = {0};
    FOR_EACH_AXIS (axis)
        results.stop[axis] = plan->patches.extent[axis];
    for (int t = 0; t < builder.tap_count; t++) {
        struct tap tap = op_tap(pass, op, t);
        FOR_EACH_AXIS (axis)
            builder.taps[t].at[axis] = tap.offset[axis];
        interleave(plan->channels, builder.taps[t].at);
    }
    qsort(builder.taps, (size_t)builder.tap_count, sizeof *builder.taps, compare_offsets);
    builder.highest = rank_of(op->stage.percentile, builder.tap_count);
    builder.lowest = counts_missing && op->stage.missing != MISSING_PROPAGATE ? 0 : builder.highest;
    builder.table_size = (size_t)(32 * region_cells(&results) * builder.tap_count);
    if (!(builder.table = calloc(builder.table_size, sizeof *builder.table)))
        return false;
    solve(&builder, &results, (struct core){.kept.missing = NO_GATE});
    free(builder.table);
    if (!builder.out_of_memory)
        mark_used(network, region_cells(&results));
    return !builder.out_of_memory;
}
