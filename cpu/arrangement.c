#include "cpu/arrangement.h"

#include <stdlib.h>

#include "core/base/list.h"

enum {
    /* Rows shorter than these are rotated away. Rows without a window along them merge with the axis before, so they
     * may be shorter. */
    SHORT_ROW_BYTES = 64,
    SHORT_FILTERED_ROW_BYTES = 256,
    /* A tile takes the rotated axes whole, so with more bytes than this its rows would be short too. */
    MOST_INTERLEAVED_BYTES = 1024,
    LONGEST_FOLDED = 32,
};

enum { OWN_PASS, OWN_TAPS, OWN_NODES, OWN_TASKS, OWN_VIEWS, OWN_FOLDED };

static void rotate(void *items, size_t item_size, int by)
{
    char held[MAX_AXES * sizeof(int64_t)];
    memcpy(held, items, MAX_AXES * item_size);
    FOR_EACH_AXIS (axis)
        memcpy((char *)items + (size_t)((axis + by) % MAX_AXES) * item_size, held + (size_t)axis * item_size,
               item_size);
}

#define ROTATE(items, by) rotate(items, sizeof *(items), by)

static void rotate_region(struct region *region, int by)
{
    ROTATE(region->start, by);
    ROTATE(region->stop, by);
}

static void rotate_stage(struct stage *stage, int by)
{
    unsigned indexed = stage->code.indexed_axes << by;
    stage->code.indexed_axes = (indexed | indexed >> MAX_AXES) % (1U << MAX_AXES);
    ROTATE(stage->before, by);
    ROTATE(stage->after, by);
    ROTATE(stage->boundary, by);
    ROTATE(stage->rim_before, by);
    ROTATE(stage->rim_after, by);
    if (stage->kind == STAGE_SEPARABLE)
        ROTATE(stage->axis_taps, by);
}

static int choose_rotation(const struct pass *pass)
{
    int64_t narrowest = sizeof(double);
    unsigned axes = 0;
    for (int s = 0; s < pass->stage_count; s++) {
        axes |= stage_axes(&pass->stages[s]);
        if (stage_axes(&pass->stages[s]))
            narrowest = min64(narrowest, dtype_size(pass->stages[s].dtype));
    }
    if (!axes || pass->source.bins.active)
        return 0;
    const int64_t *extent = pass->shape.extent;
    int last = LAST_AXIS;
    int64_t inner_bytes = narrowest;
    for (int axis = ROW_AXIS; axis >= 0; axis--) {
        inner_bytes *= extent[axis + 1];
        bool gains_early = axes >> last & 1 && inner_bytes <= MOST_INTERLEAVED_BYTES;
        if (extent[last] * narrowest < (gains_early ? SHORT_FILTERED_ROW_BYTES : SHORT_ROW_BYTES) &&
            extent[axis] >= 2 * extent[last])
            last = axis;
    }
    /* Making the first axis last would put the old last axis just before it, and the kernels of a 3 x 3 box would then
     * sum those two in the wrong order. */
    return last == 0 && axes & 1 && axes >> LAST_AXIS ? 0 : LAST_AXIS - last;
}

static void *own_copy(struct arrangement *arrangement, int which, const void *items, size_t bytes)
{
    void *copy = arrangement->memory[which] = calloc(1, bytes + 1);
    return copy && bytes ? memcpy(copy, items, bytes) : copy;
}

static bool rotate_pass(struct arrangement *arrangement)
{
    int by = arrangement->rotation;
    const struct pass *given = arrangement->pass;
    struct pass *pass = own_copy(arrangement, OWN_PASS, given, sizeof *given);
    struct tap *taps = own_copy(arrangement, OWN_TAPS, given->taps, (size_t)given->tap_count * sizeof *taps);
    struct node *nodes = own_copy(arrangement, OWN_NODES, given->nodes, (size_t)given->node_count * sizeof *nodes);
    if (!pass || !taps || !nodes)
        return false;
    pass->shape.ndim = MAX_AXES;
    ROTATE(pass->shape.extent, by);
    for (int s = 0; s < pass->stage_count; s++)
        rotate_stage(&pass->stages[s], by);
    for (int t = 0; t < pass->tap_count; t++)
        ROTATE(taps[t].offset, by);
    for (int n = 0; n < pass->node_count; n++) {
        ROTATE(nodes[n].offset, by);
        if (nodes[n].kind == NODE_INDEX)
            nodes[n].which = arranged_axis(arrangement, nodes[n].which);
    }
    pass->taps = taps;
    pass->nodes = nodes;
    arrangement->pass = pass;
    return true;
}

static struct view view_rotated(const struct view *view, int by)
{
    struct view rotated = *view;
    rotate_region(&rotated.region, by);
    ROTATE(rotated.stride, by);
    return rotated;
}

/* Takes the room for the rotated views from `*spare`. */
static const struct view *rotate_views(const struct view *views, size_t count, int by, struct view **spare)
{
    struct view *rotated = *spare;
    *spare += count;
    for (size_t i = 0; i < count; i++)
        rotated[i] = view_rotated(&views[i], by);
    return rotated;
}

static bool is_interleaved(const struct view *view)
{
    return view->data && view->stride[LAST_AXIS] != view->cell_size;
}

static bool rotate_tasks(struct arrangement *arrangement, size_t count)
{
    int by = arrangement->rotation, operands = pass_operand_count(arrangement->pass, arrangement->pass->stage_count);
    struct task *tasks = own_copy(arrangement, OWN_TASKS, arrangement->tasks, count * sizeof *tasks);
    size_t view_count = 1;
    for (size_t t = 0; tasks && t < count; t++) {
        view_count += tasks[t].input_count;
        for (int i = 0; i < operands; i++)
            view_count += tasks[t].operands[i].count;
    }
    struct view *spare = arrangement->memory[OWN_VIEWS] = malloc(view_count * sizeof *spare);
    if (!tasks || !spare)
        return false;
    for (struct task *task = tasks; task < tasks + count; task++) {
        rotate_region(&task->region, by);
        task->output = view_rotated(&task->output, by);
        task->inputs = rotate_views(task->inputs, task->input_count, by, &spare);
        for (int i = 0; i < operands; i++)
            task->operands[i].views = rotate_views(task->operands[i].views, task->operands[i].count, by, &spare);
        arrangement->interleaved |= is_interleaved(&task->output);
        for (size_t i = 0; i < task->input_count; i++)
            arrangement->interleaved |= is_interleaved(&task->inputs[i]);
    }
    arrangement->tasks = tasks;
    return true;
}

static bool runs_axis_by_axis(const struct stage *stage)
{
    return stage_is_separable(stage) && !stage_is_box3x3(stage);
}

static bool can_fold(const struct arrangement *arrangement, size_t task_count, int axis)
{
    const struct pass *pass = arrangement->pass;
    int64_t extent = pass->shape.extent[axis];
    bool can = extent <= min64(4 * pass_reach(pass, axis), LONGEST_FOLDED);
    for (int s = 0; s < pass->stage_count && can; s++)
        can = stage_size(&pass->stages[s], axis) == 1 || runs_axis_by_axis(&pass->stages[s]);
    for (size_t t = 0; t < task_count && can; t++)
        can = region_extent(&arrangement->tasks[t].region, axis) == extent;
    return can;
}

static bool fold(struct arrangement *arrangement, size_t task_count)
{
    for (int axis = 0; axis < LAST_AXIS; axis++)
        arrangement->folded_axes |= (unsigned)can_fold(arrangement, task_count, axis) << axis;
    arrangement->folded = arrangement->pass;
    if (!arrangement->folded_axes)
        return true;
    struct pass *folded = own_copy(arrangement, OWN_FOLDED, arrangement->pass, sizeof *folded);
    for (int s = 0; folded && s < folded->stage_count; s++) {
        struct stage *stage = &folded->stages[s];
        for (unsigned axes = arrangement->folded_axes & stage_axes(stage); axes; axes &= axes - 1) {
            int axis = __builtin_ctz(axes);
            stage->before[axis] = 0;
            stage->after[axis] = stage->boundary[axis] == BOUNDARY_CONSTANT;
        }
    }
    arrangement->folded = folded;
    return folded;
}

bool arrange(const struct batch *batch, struct arrangement *arrangement)
{
    *arrangement = (struct arrangement){
        .batch = batch, .pass = batch->pass, .tasks = batch->tasks, .rotation = choose_rotation(batch->pass)};
    if (arrangement->rotation && !(rotate_pass(arrangement) && rotate_tasks(arrangement, batch->task_count)))
        return false;
    return fold(arrangement, batch->task_count);
}

void arrangement_free(struct arrangement *arrangement)
{
    for (size_t i = 0; i < COUNT_OF(arrangement->memory); i++)
        free(arrangement->memory[i]);
}

struct view unarranged_view(const struct arrangement *arrangement, const struct view *view)
{
    return view_rotated(view, MAX_AXES - arrangement->rotation);
}
