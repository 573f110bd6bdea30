/* Writes an op that has a window, as a stage of gpu/kernels/windows.cuh. */
#include "gpu/codegen/writer.h"

static void write_taps(struct writer *writer, const struct op *op)
{
    const struct stage *stage = &op->stage;
    int count = op_tap_count(op);
    if (!op_is_listed(op)) {
        fprintf(writer->text, "TabledTaps<In, %d, At>{args.taps + value<int>(args, %d), at}", count,
                add_value(writer, (uint64_t)stage->taps.first));
        return;
    }
    fprintf(writer->text, "ListedTaps<In, %d>{args, %d, {", count, writer->value_count);
    for (int t = 0; t < count; t++) {
        struct tap tap = op_tap(writer->pass, op, t);
        fputs(t ? ", " : "", writer->text);
        write_at(writer, (int32_t[]){tap.offset[0], tap.offset[1], tap.offset[2], tap.offset[3], tap.offset[4]});
        if (stage->kind == STAGE_CORRELATE)
            add_value(writer, cell_bits(stage->dtype, tap.weight));
    }
    fputs("}}", writer->text);
}

static void write_filter(struct writer *writer, const struct op *op)
{
    const struct stage *stage = &op->stage;
    const struct gpu_filter *filter = &gpu_filters[stage->kind];
    /* Every weight along the axis has rounded to zero. */
    if (op_tap_count(op) == 0) {
        fputs("In(-0.0)", writer->text);
        return;
    }
    fprintf(writer->text, "%s(", filter->function);
    write_taps(writer, op);
    if (filter->takes_can_miss)
        fprintf(writer->text, ", %d", stage->can_miss);
    if (filter->takes_skips)
        fprintf(writer->text, ", %d", stage->missing != MISSING_PROPAGATE);
    fputs(stage->kind == STAGE_RANK ? ", ranking(args)" : "", writer->text);
    fputs(")", writer->text);
}

static void write_ranking(struct writer *writer, const struct stage *stage)
{
    bool skips = stage->missing != MISSING_PROPAGATE;
    fprintf(writer->text,
            "    static DEVICE Ranking ranking(const launch &args)\n    {\n"
            "        return {%d, %d, %d, value<double>(args, %d)};\n    }\n",
            stage->can_miss, skips, skips ? 0 : rank_of(stage->percentile, stage->taps.count),
            add_value(writer, double_bits(stage->percentile)));
}

static void write_table(struct writer *writer, const struct stage *stage)
{
    const struct tap *taps = &writer->pass->taps[stage->taps.first];
    int axis = __builtin_ctz(stage_axes(stage));
    fprintf(writer->text,
            "    static constexpr int TAPS = %d, RISING = %d;\n"
            "    static DEVICE const tap *taps(const launch &args)\n    {\n"
            "        return args.taps + value<int>(args, %d);\n    }\n",
            (int)stage->taps.count, taps[0].offset[axis] < taps[1].offset[axis],
            add_value(writer, (uint64_t)stage->taps.first));
}

static void write_scaled_filter(struct writer *writer, const struct op *op, bool template_filters)
{
    bool scales = stage_is_linear(&op->stage) && op->stage.divisor != 1;
    fprintf(writer->text, "        [[maybe_unused]] In x0 = %s", scales ? "scaled(" : "");
    if (template_filters)
        fputs("at", writer->text);
    else
        write_filter(writer, op);
    if (scales)
        fprintf(writer->text, ", %a)", op->stage.divisor);
    fputs(";\n", writer->text);
}

void write_window(struct writer *writer, const struct op *op, const struct op *stop, int number, bool template_filters)
{
    const struct stage *stage = &op->stage;
    struct halo halo = halo_of(&(struct ops){op, NULL, 1, 1}, writer->channels);
    int32_t boundaries[MAX_AXES];
    bool padded = false;
    FOR_EACH_AXIS (axis)
        padded |= (boundaries[axis] = (int32_t)op_boundary(op, axis)) == BOUNDARY_CONSTANT;
    fprintf(writer->text, "struct Stage%d : Window<%s, %s, %s, %s, %s, %d> {\n", number, result_type(writer, op),
            result_type(writer, &stop[-1]), by_axis(halo.before).text, by_axis(halo.after).text,
            by_axis(boundaries).text, padded ? add_value(writer, stage->pad.u64) : -1);
    if (stage->kind == STAGE_RANK)
        write_ranking(writer, stage);
    if (writer->is_wide)
        write_table(writer, stage);
    if (op_is_scanned(op))
        fprintf(writer->text, "    using Scan = %s<In>;\n", gpu_filters[stage->kind].scan);
    fputs("    template <class At> static DEVICE Out apply(const launch &args, const At &at, Place &place)\n    {\n",
          writer->text);
    if (stage->kind == STAGE_MAP)
        write_map(writer, op, 0);
    else
        write_scaled_filter(writer, op, template_filters);
    write_cellwise_ops(writer, op + 1, stop);
}
