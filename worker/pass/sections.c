#include "worker/pass/sections.h"

enum {
    SECTION_BYTES = 4 << 20,
    MOST_SECTION_BYTES = 32 << 20,
    REACHES_IN_SECTION = 16, /* In a thinner section, the halo is much of the work. */
};

static int64_t box_bytes(const struct grid *grid, int64_t cell_size)
{
    FOR_EACH_AXIS (axis)
        cell_size *= grid->step[axis];
    return cell_size;
}

static struct grid plan_sections(const struct pass *pass, const struct reader *import)
{
    struct grid grid = reader_sections(import, SECTION_BYTES);
    FOR_EACH_AXIS (axis) {
        int64_t reach = pass_reach(pass, axis), extent = grid.whole.stop[axis];
        while (grid.step[axis] < min64(REACHES_IN_SECTION * reach, extent) &&
               2 * box_bytes(&grid, dtype_size(pass->source.dtype)) <= MOST_SECTION_BYTES)
            grid.step[axis] *= 2;
        if (grid.step[axis] < extent)
            grid.whole.start[axis] = -(reach % grid.step[axis]);
    }
    return grid;
}

/* Narrows the panels, which stay whole multiples of `unit`, until a band of chunks fits the writer's memory. */
static void narrow_panels(struct grid *panels, const int64_t unit[MAX_AXES], const struct writer *export)
{
    const int64_t *chunk = export->file->chunk;
    /* The first axis along which a chunk may have to wait for the next unit. */
    int first = 0;
    while (first < LAST_AXIS && (chunk[first] == 1 || panels->whole.stop[first] <= max64(chunk[first], unit[first])))
        first++;
    for (;;) {
        double band_bytes = (double)dtype_size(export->file->info.dtype);
        int widest = -1;
        FOR_EACH_AXIS (axis) {
            int64_t step = axis < first ? min64(unit[axis], panels->step[axis]) : panels->step[axis];
            int64_t chunks = axis == first ? 1 : ceil_div(step, chunk[axis]);
            band_bytes *= (double)(chunks * chunk[axis]);
            if (chunks > 1 && step > unit[axis] && (widest < 0 || step > panels->step[widest]))
                widest = axis;
        }
        if (widest < 0 || band_bytes <= 0.8 * (double)export->budget)
            return;
        panels->step[widest] = ceil_div(ceil_div(panels->step[widest], unit[widest]), 2) * unit[widest];
    }
}

struct section_walk section_walk_over(const struct region *region, const struct pass *pass, const struct reader *import,
                                      const struct writer *export)
{
    struct section_walk walk = {.pass = pass, .cache = import ? import->cache : NULL};
    struct grid sections = {.whole = shape_region(&pass->shape)};
    if (walk.cache)
        sections = plan_sections(pass, import);
    struct grid panels = sections;
    FOR_EACH_AXIS (axis)
        panels.step[axis] = max64(region_extent(&panels.whole, axis), 1);
    if (export && export->chunks)
        narrow_panels(&panels, walk.cache ? sections.step : export->file->chunk, export);
    walk.now.panel = grid_walk_over(&panels, region);
    walk.now.section = (struct grid_walk){.grid = walk.cache ? sections : panels, .ended = true};
    walk.ahead = walk.now;
    walk.ahead_expected = true;
    return walk;
}

static bool advance(struct section_position *place)
{
    while (!grid_walk_next(&place->section)) {
        if (!grid_walk_next(&place->panel))
            return false;
        struct grid sections = place->section.grid;
        place->section = grid_walk_over(&sections, &place->panel.part);
    }
    return true;
}

static void retire_section(const struct section_walk *walk)
{
    const struct region *section = &walk->now.section.part;
    int64_t keep_from[MAX_AXES];
    FOR_EACH_AXIS (axis) {
        bool last = section->stop[axis] == walk->now.panel.part.stop[axis];
        keep_from[axis] = last ? INT64_MAX : section->stop[axis] - pass_reach(walk->pass, axis);
    }
    struct pass_inputs inputs;
    pass_inputs(walk->pass, section, &inputs);
    for (int i = 0; i < inputs.count; i++)
        chunk_cache_retire(walk->cache, &inputs.regions[i], keep_from);
}

/* Has the chunks of the next sections decoded meanwhile, as far as there is room. */
static void look_ahead(struct section_walk *walk)
{
    if (--walk->lead < 0) {
        walk->ahead = walk->now;
        walk->lead = 0;
        walk->ahead_expected = false;
    }
    for (;;) {
        struct pass_inputs inputs = {0};
        if (!walk->ahead_expected)
            pass_inputs(walk->pass, &walk->ahead.section.part, &inputs);
        for (int i = 0; i < inputs.count; i++)
            if (!chunk_cache_expect(walk->cache, &inputs.regions[i]))
                return;
        walk->ahead_expected = !advance(&walk->ahead);
        if (walk->ahead_expected)
            return;
        walk->lead++;
    }
}

bool section_walk_next(struct section_walk *walk, struct region *section)
{
    if (walk->cache && !walk->now.section.ended)
        retire_section(walk);
    if (!advance(&walk->now))
        return false;
    if (walk->cache)
        look_ahead(walk);
    *section = walk->now.section.part;
    return true;
}
