/* Writes the struct that gpu/kernels/patches.cuh describes. */
#include <stdlib.h>

#include "gpu/codegen/network.h"
#include "gpu/codegen/shapes.h"
#include "gpu/codegen/writer.h"

struct patch_writer {
    struct writer *writer;
    FILE *text;
    const struct op *op;
    const struct interior_plan *plan;
    struct halo halo;
    struct region results;
    LIST(bool) loaded; /* For each word of the patch and its halo. */
};

static int place_in_word(const struct patch_writer *own, const int32_t offset[MAX_AXES])
{
    return (int)floor_mod(offset[LAST_AXIS], own->plan->cells);
}

/* Gives the number of the word that has a cell. A word is loaded when it is first needed. */
static size_t need_word(struct patch_writer *own, const int32_t wanted[MAX_AXES])
{
    const struct interior_plan *plan = own->plan;
    int32_t offset[MAX_AXES];
    FOR_EACH_AXIS (axis)
        offset[axis] =
            plan->patches.whole_axes >> axis & 1
                ? (int32_t)boundary_index(op_boundary(own->op, axis), wanted[axis], plan->patches.extent[axis])
                : wanted[axis];
    int32_t column = offset[LAST_AXIS] - place_in_word(own, offset);
    int64_t number = 0;
    for (int axis = 0; axis < LAST_AXIS; axis++)
        number =
            number * (plan->patches.extent[axis] + halo_span(&own->halo, axis)) + offset[axis] + own->halo.before[axis];
    size_t word =
        (size_t)((number * (plan->patches.extent[LAST_AXIS] + 2 * plan->margin) + column + plan->margin) / plan->cells);
    while (own->loaded.count <= word && !own->writer->out_of_memory)
        own->writer->out_of_memory = !LIST_APPEND(own->loaded, false);
    if (!own->writer->out_of_memory && !own->loaded.items[word]) {
        own->loaded.items[word] = true;
        fprintf(own->text, "    auto w%zu = patch.word({{%d, %d, %d, %d, %d}});\n", word, offset[0], offset[1],
                offset[2], offset[3], column);
    }
    return word;
}

/* A statement for each result, in which # stands for its number. */
static void write_for_results(const struct patch_writer *own, const char *statement)
{
    for (int r = 0; r < region_cells(&own->results); r++) {
        for (const char *letter = statement; *letter; letter++)
            if (*letter == '#')
                fprintf(own->text, "%d", r);
            else
                fputc(*letter, own->text);
    }
}

static void write_weight(struct patch_writer *own, int t, bool in_values)
{
    const struct stage *stage = &own->op->stage;
    const char *type = type_of(stage->dtype);
    if (t > 0 && t % TAP_RUN == 0)
        write_for_results(own, "    total# = total# + r#, r# = T(-0.0);\n");
    if (in_values)
        fprintf(own->text, "    weight = value<%s>(args, %d);\n", type,
                add_value(own->writer, cell_bits(stage->dtype, op_tap(own->writer->pass, own->op, t).weight)));
    else
        fprintf(own->text, "    weight = %s(load<double>(&taps[%d].weight));\n", type, t);
}

/* Writes out the arithmetic of weighted_sum, or of minimum, for every result of the patch. */
static void write_by_taps(struct patch_writer *own)
{
    const struct stage *stage = &own->op->stage;
    bool weighted = stage->kind == STAGE_CORRELATE,
         in_values = own->writer->value_count + stage->taps.count <= MOST_VALUES;
    fputs(weighted ? "    using T = Stage0::In;\n    Number<T> weight;\n" : "    using T = Stage0::In;\n", own->text);
    write_for_results(own, weighted ? "    T total# = T(-0.0), r# = T(-0.0);\n" : "    T r# = T(~0UL);\n");
    if (weighted && !in_values)
        fprintf(own->text, "    const tap *taps = args.taps + value<int>(args, %d);\n",
                add_value(own->writer, (uint64_t)stage->taps.first));
    for (int t = 0; t < stage->taps.count; t++) {
        struct tap tap = op_tap(own->writer->pass, own->op, t);
        if (weighted)
            write_weight(own, t, in_values);
        int64_t result[MAX_AXES] = {0};
        for (int r = 0; r < region_cells(&own->results); r++, region_advance(&own->results, MAX_AXES, result)) {
            int32_t offset[MAX_AXES];
            FOR_EACH_AXIS (axis)
                offset[axis] = tap.offset[axis];
            interleave(own->plan->channels, offset);
            FOR_EACH_AXIS (axis)
                offset[axis] += (int32_t)result[axis];
            size_t word = need_word(own, offset);
            fprintf(own->text, "    r%d = %sw%zu.cell[%d], r%d);\n", r, weighted ? "fused(weight, " : "lesser(", word,
                    place_in_word(own, offset), r);
        }
    }
    fputs("    const T results[] = {", own->text);
    write_for_results(own, weighted ? "total# + r#, " : "r#, ");
    fputs("};\n    patch.finish(results);\n", own->text);
}

static void write_gate(struct patch_writer *own, const struct gate *gate, size_t number)
{
    static const char *const functions[] = {[GATE_LESSER] = "lesser", [GATE_GREATER] = "greater"};
    size_t word = gate->kind == GATE_CELL ? need_word(own, gate->offset) : 0;
    if (gate->kind == GATE_CELL)
        fprintf(own->text, "    Key k%zu = w%zu.cell[%d];\n", number, word, place_in_word(own, gate->offset));
    else if (gate->kind == GATE_MISSING_KEY)
        fprintf(own->text, "    Key k%zu = Stage0::In(~0UL);\n", number);
    else if (gate->kind == GATE_IS_MISSING)
        fprintf(own->text, "    int k%zu = k%d == Stage0::In(~0UL);\n", number, gate->a);
    else if (gate->kind == GATE_SUM)
        fprintf(own->text, "    int k%zu = k%d + k%d;\n", number, gate->a, gate->b);
    else if (gate->kind == GATE_CHOICE)
        fprintf(own->text, "    Key k%zu = k%d <= %d ? k%d : k%d;\n", number, gate->c, gate->limit, gate->a, gate->b);
    else
        fprintf(own->text, "    Key k%zu = %s(k%d, k%d);\n", number, functions[gate->kind], gate->a, gate->b);
}

static void write_by_network(struct patch_writer *own)
{
    struct writer *writer = own->writer;
    struct network network;
    writer->out_of_memory |=
        !network_make(writer->pass, own->op, own->plan, own->op->stage.can_miss && !writer->ranks_floats, &network);
    /* Narrow keys would be masked again after each comparison. */
    fprintf(own->text, "    using Key = %s;\n", dtype_size(own->op->stage.dtype) < 4 ? "uint32_t" : "Stage0::In");
    for (size_t g = 0; g < network.gates.count; g++)
        if (network.gates.items[g].used)
            write_gate(own, &network.gates.items[g], g);
    fputs("    const Key results[] = {", own->text);
    for (int r = 0; r < region_cells(&own->results); r++)
        fprintf(own->text, "%sk%d", r ? ", " : "", network.results[r]);
    fputs("};\n    patch.finish(results);\n", own->text);
    free(network.gates.items);
}

void write_patches(struct writer *writer, const struct kernel_plan *kernel)
{
    const struct interior_plan *plan = &kernel->interior;
    const struct patch_plan *patches = &plan->patches;
    struct ops ops = kernel_ops(kernel);
    struct patch_writer own = {writer, writer->text, first_window(&ops), plan, .halo = halo_of(&ops, plan->channels)};
    FOR_EACH_AXIS (axis)
        own.results.stop[axis] = patches->extent[axis];
    fprintf(
        own.text,
        "struct Patches {\n    using Extent = %s;\n    static constexpr int WORD = %d, STACK_AXIS = %d, WARPS = %d;\n"
        "    static DEVICE void make(const launch &args, const Patch<Pass, Patches> &patch);\n};\n\n"
        "DEVICE void Patches::make(const launch &args, const Patch<Pass, Patches> &patch)\n{\n",
        by_axis(patches->extent).text, plan->cells, patches->stack_axis, plan->warps);
    if (patches->method == PATCH_BY_TAPS)
        write_by_taps(&own);
    else if (patches->method == PATCH_BY_NETWORK)
        write_by_network(&own);
    else
        fputs("    patch.apply_stages();\n", own.text);
    fputs("}\n\nKERNEL(patches, Patches::WARPS * WARP, launch)\n{\n    run_patches<Pass, Patches>(args);\n}\n",
          own.text);
    free(own.loaded.items);
}
