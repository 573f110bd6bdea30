/* A pass as launches: its source, each stage with its policy for missing cells, and its reduction. */
#include "gpu/program.h"

enum {
    CELLWISE_CELLS = 16 * BLOCK_THREADS,
    REDUCTION_CELLS = 128 * BLOCK_THREADS, /* A block's closing atomics are paid once for these. */
};

static const struct plane no_plane = {0};

static struct plane add_by_rows(struct wave *wave, enum kernel kernel, const struct stage *stage, struct plane in,
                                struct plane operand, struct target target)
{
    struct plane out;
    struct call *call = wave_add_call(wave, kernel, in, target, &out);
    call_set_stage(call, stage, in);
    call_set_operand(wave, call, operand);
    call->arguments.stage.operand.which = operand.kind != PLANE_NONE;
    call_set_row_tiles(wave, call, CELLWISE_CELLS, LAST_AXIS, 0);
    return out;
}

struct plane wave_add_cellwise(struct wave *wave, const struct stage *stage, struct plane in, struct plane operand,
                               struct target target)
{
    bool combines = stage->kind == STAGE_ARITHMETIC || stage->kind == STAGE_MASK;
    return add_by_rows(wave, combines ? KERNEL_combine_cells : KERNEL_convert_cells, stage, in, operand, target);
}

static struct plane borrowed(struct plane plane)
{
    plane.borrowed = true;
    return plane;
}

/* Runs the stage on the cells' presence, or on the cells with zeros in their holes. */
static struct plane add_prepared(struct wave *wave, const struct stage *stage, enum arithmetic arithmetic,
                                 struct plane in, int level)
{
    struct stage preparing = stage_of_arithmetic(stage, arithmetic, 0), filtering = *stage;
    double pad = cell_value(stage->dtype, stage->pad.u64);
    filtering.pad.u64 = cell_bits(stage->dtype, isnan(pad) ? 0 : arithmetic == ARITHMETIC_PRESENCE ? 1 : pad);
    in = wave_add_cellwise(wave, &preparing, in, no_plane, (struct target){.level = level - 1, .dtype = stage->dtype});
    return wave_add_windowed(wave, &filtering, in, (struct target){.level = level, .dtype = stage->dtype});
}

static struct plane add_filter(struct wave *wave, const struct stage *stage, struct plane in, struct target target)
{
    if (!stage_is_linear(stage) || stage->missing == MISSING_PROPAGATE)
        return wave_add_windowed(wave, stage, in, target);
    struct plane weights = add_prepared(wave, stage, ARITHMETIC_PRESENCE, borrowed(in), target.level);
    struct plane sums = add_prepared(wave, stage, ARITHMETIC_ZEROED, in, target.level);
    struct stage rescaling = stage_of_arithmetic(stage, ARITHMETIC_RESCALE, stage->total_weight);
    return wave_add_cellwise(wave, &rescaling, sums, weights, target);
}

static struct plane add_stage(struct wave *wave, const struct stage *stage, struct plane in, struct target target)
{
    if (stage->kind < STAGE_BOX)
        return wave_add_cellwise(wave, stage, in,
                                 stage->operand.which ? (struct plane){.kind = PLANE_OPERANDS} : no_plane, target);
    if (stage->missing != MISSING_PRESERVE)
        return add_filter(wave, stage, in, target);
    struct plane filled =
        add_filter(wave, stage, borrowed(in), (struct target){.level = target.level, .dtype = target.dtype});
    struct stage masking = {
        .kind = STAGE_MASK, .input_dtype = stage->dtype, .dtype = stage->dtype, .operand.dtype = stage->dtype};
    return wave_add_cellwise(wave, &masking, filled, in, target);
}

/* The result's axis along which the inputs' cells are nearest each other. */
static int adjacent_axis(const struct remap *remap)
{
    int axis = LAST_AXIS;
    while (remap->active && remap->axis[axis] != LAST_AXIS)
        axis--;
    return axis;
}

static struct plane add_gather(struct wave *wave, const struct stage *as_is, struct target target)
{
    struct plane inputs = {.kind = PLANE_INPUTS}, out;
    int axis = adjacent_axis(&wave->pass->source.remap);
    if (axis == LAST_AXIS || wave->pass->shape.extent[axis] == 1)
        return wave_add_cellwise(wave, as_is, inputs, no_plane, target);
    struct call *call = wave_add_call(wave, KERNEL_turn_cells, inputs, target, &out);
    int64_t tile[MAX_AXES] = {1, 1, 1, 1, WARP};
    tile[axis] = WARP;
    call_set_stage(call, as_is, inputs);
    call_set_tiles(wave, call, tile);
    call->arguments.axis = axis;
    call->geometry.threads_x = WARP;
    call->geometry.threads_y = BLOCK_THREADS / WARP;
    call->geometry.shared_bytes = sizeof(uint64_t[WARP][WARP + 1]);
    return out;
}

/* Gives level `*level`: `random` makes the type that it is plainly converted to at once. */
static struct plane add_source(struct wave *wave, int *level)
{
    const struct pass *pass = wave->pass;
    struct stage as_is = {.kind = STAGE_REMAP, .input_dtype = pass->source.dtype, .dtype = pass->source.dtype};
    bool random = pass->source.kind == SOURCE_RANDOM;
    *level = random && pass->stage_count > 0 && pass->stages->kind == STAGE_CONVERT &&
             !pass->stages->conversion.to_marker.set;
    const struct stage *stage = *level ? pass->stages : &as_is;
    struct target target = {.level = *level, .dtype = stage->dtype, .is_level = true};
    if (pass->source.kind != SOURCE_CELLS)
        return add_by_rows(wave, random ? KERNEL_random_cells : KERNEL_fill_cells, stage, no_plane, no_plane, target);
    bool copied_out = pass->stage_count == 0 && wave->parts.items->task->output.data;
    return copied_out || pass->source.remap.active ? add_gather(wave, stage, target)
                                                   : (struct plane){.kind = PLANE_INPUTS};
}

static void add_reduction(struct wave *wave, struct plane results)
{
    bool stats = wave->pass->reduction == REDUCTION_STATS;
    struct call *call = wave_add_reduction(wave, stats ? KERNEL_summarize_cells : KERNEL_checksum_cells, results);
    call->arguments.stage =
        (struct stage){.dtype = pass_dtype(wave->pass), .conversion.from_marker = wave->pass->marker};
    call->geometry.shared_bytes = stats ? 2 * sizeof(struct exact_sum) : 0;
    call_set_row_tiles(wave, call, REDUCTION_CELLS, LAST_AXIS, 0);
}

void wave_lower(struct wave *wave)
{
    const struct pass *pass = wave->pass;
    int level = 0;
    struct plane cells = add_source(wave, &level);
    while (level < pass->stage_count) {
        const struct stage *stage = &pass->stages[level];
        int means = pass_mean3x3_repeats(pass, level, MEAN3X3_MOST_STEPS);
        level += means ? means : 1;
        struct target target = {.level = level, .dtype = stage->dtype, .is_level = true};
        cells = means ? wave_add_mean3x3(wave, stage, means, cells, target) : add_stage(wave, stage, cells, target);
        if (!means)
            wave_paint_rim(wave, stage, cells);
    }
    if (pass->reduction != REDUCTION_NONE)
        add_reduction(wave, cells);
}
