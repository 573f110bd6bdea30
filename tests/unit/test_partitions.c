/* Slabs, blocks and transfers, against a count of every single cell. */
#include "tests/unit/unit.h"

#include "core/array/view.h"
#include "core/plan/transfer.h"
#include "tests/unit/dice.h"

enum { MOST_CELLS = 1 << 15, MOST_RANKS = 6, SEEDS = 600 };

static struct shape pick_shape(struct dice *dice, int64_t least)
{
    static const int64_t longest[MAX_AXES + 1] = {0, 60, 20, 9, 6, 4};
    int ndim = (int)dice_between(dice, 1, MAX_AXES);
    int64_t extents[MAX_AXES];
    for (int i = 0; i < ndim; i++)
        extents[i] = dice_between(dice, least, longest[ndim]);
    return shape_make(ndim, extents);
}

static struct layout pick_layout(struct dice *dice, const struct shape *shape)
{
    struct layout layout = {.shape = *shape, .dtype = DTYPE_FLOAT64};
    layout.split_axis = (int32_t)dice_between(dice, shape_first_axis(shape), LAST_AXIS);
    layout.ranks = dice_between(dice, 1, MOST_RANKS);
    return layout;
}

static struct pass pick_pass(struct dice *dice, const struct shape *shape)
{
    struct pass pass = {.shape = *shape, .stage_count = (int32_t)dice_between(dice, 0, 3)};
    for (int axis = shape_first_axis(shape); axis < MAX_AXES; axis++) {
        /* The planner fuses a wrapping stage only with others that wrap. */
        bool wraps = dice_between(dice, 0, 3) == 0;
        for (int s = 0; s < pass.stage_count; s++) {
            enum boundary boundary = (enum boundary)dice_between(dice, 0, BOUNDARY_CONSTANT);
            pass.stages[s].boundary[axis] = wraps                       ? BOUNDARY_WRAP
                                            : boundary == BOUNDARY_WRAP ? BOUNDARY_MIRROR
                                                                        : boundary;
            pass.stages[s].before[axis] = (int32_t)dice_between(dice, 0, dice_bits(dice) % 8 ? 2 : 25);
            pass.stages[s].after[axis] = (int32_t)dice_between(dice, 0, 2);
        }
    }
    return pass;
}

static void count_cells(const struct shape *shape, const struct region *region, unsigned char *counts)
{
    int64_t index[MAX_AXES];
    memcpy(index, region->start, sizeof index);
    for (bool more = !region_empty(region); more; more = region_advance(region, MAX_AXES, index))
        counts[shape_offset(shape, index)]++;
}

/* The indices along one axis that results in [start, stop) depend on, by following every window cell by cell. */
static void mark_needed(const struct pass *pass, int axis, int64_t start, int64_t stop, bool needed[64])
{
    int64_t extent = pass->shape.extent[axis];
    for (int64_t i = 0; i < extent; i++)
        needed[i] = i >= start && i < stop;
    for (int s = pass->stage_count - 1; s >= 0; s--) {
        const struct stage *stage = &pass->stages[s];
        bool earlier[64] = {false};
        for (int64_t i = 0; i < extent; i++) {
            for (int64_t j = i - stage->before[axis]; needed[i] && j <= i + stage->after[axis]; j++) {
                int64_t inside = boundary_index(stage->boundary[axis], j, extent);
                if (inside >= 0)
                    earlier[inside] = true;
            }
        }
        memcpy(needed, earlier, sizeof earlier);
    }
}

static void assert_supplied(const struct pass *pass, const struct region *results, const unsigned char *counts)
{
    bool needed[MAX_AXES][64];
    FOR_EACH_AXIS (axis)
        mark_needed(pass, axis, results->start[axis], results->stop[axis], needed[axis]);
    struct region all = shape_region(&pass->shape);
    int64_t index[MAX_AXES] = {0};
    do {
        bool is_needed = true;
        FOR_EACH_AXIS (axis)
            is_needed &= needed[axis][index[axis]];
        assert_in_range(counts[shape_offset(&pass->shape, index)], is_needed, 1);
    } while (region_advance(&all, MAX_AXES, index));
}

TEST(slabs_hold_each_cell_once_and_differ_by_at_most_one_layer)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct dice dice = {seed << 32};
        struct shape shape = pick_shape(&dice, 0);
        struct layout layout = pick_layout(&dice, &shape);
        unsigned char counts[MOST_CELLS] = {0};
        int64_t even_share = shape.extent[layout.split_axis] / layout.ranks;
        for (int rank = 0; rank < layout.ranks; rank++) {
            struct region slab = layout_slab(&layout, rank);
            assert_in_range(region_extent(&slab, layout.split_axis), even_share, even_share + 1);
            count_cells(&shape, &slab, counts);
        }
        for (int64_t i = 0; i < shape_cells(&shape); i++)
            assert_int_equal(counts[i], 1);
    }
}

TEST(blocks_of_huge_arrays_are_bounded_and_cover_a_slab)
{
    static const int64_t extents[][3] = {{1, 80000, 80000}, {1, 1, 6400000000}, {3000, 3000, 3}, {7, 1000003, 1021}};
    for (size_t i = 0; i < COUNT_OF(extents); i++) {
        struct layout layout = {shape_make(3, extents[i]), DTYPE_FLOAT64, LAST_AXIS, 3};
        struct grid blocks = layout_blocks(&layout);
        struct region slab = layout_slab(&layout, 1);
        int64_t cells = 0;
        for (struct grid_walk walk = grid_walk_over(&blocks, &slab); grid_walk_next(&walk);) {
            assert_true(region_contains(&slab, &walk.part));
            assert_in_range(region_cells(&walk.part) * 8, 1, BLOCK_BYTES);
            cells += region_cells(&walk.part);
        }
        assert_int_equal(cells, region_cells(&slab));
    }
}

TEST(chunks_go_through_an_array_in_c_order)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct dice dice = {seed << 32};
        struct shape shape = pick_shape(&dice, 1);
        struct region all = shape_region(&shape);
        int64_t most = dice_between(&dice, 1, 200), next = 0;
        struct grid chunks = grid_of_chunks(&all, most);
        for (int64_t n = 0; n < grid_count(&chunks); n++) {
            struct region chunk = grid_box(&chunks, n);
            assert_in_range(region_cells(&chunk), 1, most);
            int64_t index[MAX_AXES];
            memcpy(index, chunk.start, sizeof index);
            do
                assert_int_equal(shape_offset(&shape, index), next++);
            while (region_advance(&chunk, MAX_AXES, index));
        }
        assert_int_equal(next, shape_cells(&shape));
    }
}

static const struct transfer *next_with(const struct transfer_list *list, size_t *at, int peer, bool incoming)
{
    while (*at < list->transfers.count) {
        const struct transfer *transfer = &list->transfers.items[(*at)++];
        if (transfer->peer == peer && transfer->incoming == incoming)
            return transfer;
    }
    return NULL;
}

static void assert_sends_match_receives(const struct transfer_list *lists, const struct layout *input, int from, int to)
{
    struct region owned = layout_slab(input, from);
    size_t sender_at = 0, receiver_at = 0;
    for (;;) {
        const struct transfer *sent = next_with(&lists[from], &sender_at, to, false);
        const struct transfer *received = next_with(&lists[to], &receiver_at, from, true);
        assert_int_equal(!sent, !received);
        if (!sent || !received)
            return;
        assert_memory_equal(&sent->region, &received->region, sizeof sent->region);
        assert_int_equal(sent->round, received->round);
        assert_int_equal(sent->group, received->group);
        assert_true(region_contains(&owned, &sent->region));
    }
}

static void plan_all(const struct pass *pass, const struct layout *input, const struct layout *results,
                     struct transfer_list lists[MOST_RANKS])
{
    for (int rank = 0; rank < MOST_RANKS; rank++)
        assert_false(failed(plan_transfers(pass, input, results, rank,
                                           (int64_t)1 << (26 + pass->shape.extent[LAST_AXIS] % 6), &lists[rank])));
    for (int from = 0; from < MOST_RANKS; from++)
        for (int to = 0; to < MOST_RANKS; to++)
            assert_sends_match_receives(lists, input, from, to);
}

TEST(transfers_bring_each_needed_cell_once_and_the_interior_needs_none)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct dice dice = {seed << 32};
        struct shape shape = pick_shape(&dice, 1);
        struct pass pass = pick_pass(&dice, &shape);
        struct layout input = pick_layout(&dice, &shape), results = seed % 2 ? input : pick_layout(&dice, &shape);
        struct transfer_list lists[MOST_RANKS];
        plan_all(&pass, &input, &results, lists);
        for (int rank = 0; rank < MOST_RANKS; rank++) {
            unsigned char counts[MOST_CELLS] = {0};
            struct region owned = layout_slab(&input, rank), slab = layout_slab(&results, rank);
            struct region interior = plan_interior(&pass, &input, &results, rank);
            count_cells(&shape, &owned, counts);
            assert_supplied(&pass, &interior, counts);
            for (size_t i = 0; i < lists[rank].transfers.count; i++)
                if (lists[rank].transfers.items[i].incoming)
                    count_cells(&shape, &lists[rank].transfers.items[i].region, counts);
            assert_supplied(&pass, &slab, counts);
            transfer_list_free(&lists[rank]);
        }
    }
}

TEST(the_reference_job_sends_one_row_each_way_and_leaves_two_rows_for_last)
{
    struct pass pass = {.shape = shape_make(2, (int64_t[]){80000, 80000}), .stage_count = 1};
    pass.stages[0] = (struct stage){.before = {0, 0, 0, 1, 1}, .after = {0, 0, 0, 1, 1}};
    struct layout layout = {pass.shape, DTYPE_FLOAT64, ROW_AXIS, 4};
    struct transfer_list lists[MOST_RANKS];
    plan_all(&pass, &layout, &layout, lists);
    int64_t cells = 0;
    for (size_t i = 0; i < lists[1].transfers.count; i++)
        cells += region_cells(&lists[1].transfers.items[i].region);
    assert_int_equal(cells, 4 * 80000);
    struct region interior = plan_interior(&pass, &layout, &layout, 1);
    assert_int_equal(region_cells(&interior), INT64_C(19998) * 80000);
    for (int rank = 0; rank < MOST_RANKS; rank++)
        transfer_list_free(&lists[rank]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slabs_hold_each_cell_once_and_differ_by_at_most_one_layer),
        cmocka_unit_test(blocks_of_huge_arrays_are_bounded_and_cover_a_slab),
        cmocka_unit_test(chunks_go_through_an_array_in_c_order),
        cmocka_unit_test(transfers_bring_each_needed_cell_once_and_the_interior_needs_none),
        cmocka_unit_test(the_reference_job_sends_one_row_each_way_and_leaves_two_rows_for_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
