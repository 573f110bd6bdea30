/* The fast kernel for the windows that strips cannot take, away from every edge.
 *
 * A thread makes a small box of results, its patch, in registers. It loads the patch's halo too, which the caches share
 * among the threads.
 *
 * `Patches` is a generated struct of constants: see struct patch_plan in gpu/codegen/interior.h. Its make(args, patch)
 * calls `apply_stages`, or is spelt out by gpu/codegen/write_patches.c. */
#ifndef HALOD_GPU_KERNELS_PATCHES_CUH
#define HALOD_GPU_KERNELS_PATCHES_CUH

#include "gpu/kernels/windows.cuh"

/* A patch with the halo of `Windows`. Its cells are numbered in C order, and located from the patch's corner. */
template <class Patches, class Windows> struct PatchBox {
    template <int AXIS> static constexpr int BEFORE = halo_before<Windows>(AXIS);
    template <int AXIS>
    static constexpr int LENGTH = BEFORE<AXIS> + Patches::Extent::at(AXIS) + halo_after<Windows>(AXIS);
    static constexpr int WIDTH = LENGTH<4>, AREA = LENGTH<3> * WIDTH, CUBE = LENGTH<2> * AREA;
    static constexpr int COUNT = LENGTH<0> * LENGTH<1> * CUBE;

    static DEVICE Index offset(int n)
    {
        return {{n / CUBE / LENGTH<1> - BEFORE<0>, n / CUBE % LENGTH<1> - BEFORE<1>, n % CUBE / AREA - BEFORE<2>,
                 n % AREA / WIDTH - BEFORE<3>, n % WIDTH - BEFORE<4>}};
    }

    /* How much a step adds to a cell's number. */
    static DEVICE int distance(int d0, int d1, int d2, int d3, int d4)
    {
        return (d0 * LENGTH<1> + d1) * CUBE + d2 * AREA + d3 * WIDTH + d4;
    }

    static DEVICE int number(const Index &offset)
    {
        const int64_t *at = offset.at;
        return distance(int(at[0]) + BEFORE<0>, int(at[1]) + BEFORE<1>, int(at[2]) + BEFORE<2>, int(at[3]) + BEFORE<3>,
                        int(at[4]) + BEFORE<4>);
    }
};

DEVICE Index operator+(Index index, const Index &offset)
{
    UNROLLED
    FOR_EACH_AXIS (axis)
        index.at[axis] += offset.at[axis];
    return index;
}

template <class Pass, class Patches> struct Patch {
    using Results = PatchBox<Patches, List<>>;
    static constexpr int WORD = Patches::WORD;
    const launch &args;
    Index corner;

    /* The input's word at an offset, as the first window takes it. */
    OFTEN Run<typename Pass::Loaded, WORD> word(const Index &offset) const
    {
        const char *row =
            address_of(args.in, corner) + offset_of(args.in.stride, moved(offset, LAST_AXIS, -offset.at[LAST_AXIS]));
        auto inputs = load_run<typename Pass::In, WORD>(row + offset.at[LAST_AXIS] * int(sizeof(typename Pass::In)));
        Run<typename Pass::Loaded, WORD> cells;
        UNROLLED
        for (int c = 0; c < WORD; c++) {
            Place place = {moved(corner + offset, LAST_AXIS, c)};
            cells.cell[c] = Pass::load(args, inputs.cell[c], place);
        }
        return cells;
    }

    /* Stores result(number, place) for each of the patch's cells. */
    template <class Result> DEVICE void put(Result result) const
    {
        UNROLLED
        for (int first = 0; first < Results::COUNT; first += WORD) {
            Index offset = Results::offset(first);
            OperandRuns<typename Pass::Operands, WORD> operands;
            operands.load(args, corner + offset);
            Run<typename Pass::Out, WORD> results;
            UNROLLED
            for (int c = 0; c < WORD; c++) {
                Place place = {moved(corner + offset, LAST_AXIS, c)};
                operands.give(c, place);
                results.cell[c] = result(first + c, place);
                report_unmarked(args, place);
            }
            store_run(address_of(args.out, corner) + offset_of(args.out.stride, offset), results);
        }
    }

    /* Takes the results of the only window through the cellwise stages after it. */
    template <class T> DEVICE void finish(const T (&cells)[Results::COUNT]) const
    {
        using Stage = typename Pass::Windows::First;
        put([&](int number, Place &place) { return Stage::apply(args, typename Stage::In(cells[number]), place); });
    }

    template <class Windows, class T> DEVICE void apply_to(const T *cells) const
    {
        using Stage = typename Windows::First;
        using Inputs = PatchBox<Patches, Windows>;
        using Box = PatchBox<Patches, typename Windows::Rest>;
        auto result = [&](int number, Place &place) {
            int centre = Inputs::number(Box::offset(number));
            auto at = [&](int d0, int d1, int d2, int d3, int d4) {
                return cells[centre + Inputs::distance(d0, d1, d2, d3, d4)];
            };
            return Stage::apply(args, at, place);
        };
        if constexpr (Windows::COUNT == 1) {
            put(result);
        } else {
            typename Stage::Out made[Box::COUNT];
            UNROLLED
            for (int number = 0; number < Box::COUNT; number++) {
                Place place = {corner + Box::offset(number)};
                made[number] = result(number, place);
            }
            apply_to<typename Windows::Rest>(made);
        }
    }

    DEVICE void apply_stages() const
    {
        using Box = PatchBox<Patches, typename Pass::Windows>;
        constexpr int LEFT = halo_before<typename Pass::Windows>(LAST_AXIS), SPARE = (WORD - LEFT % WORD) % WORD;
        typename Pass::Loaded cells[Box::COUNT];
        UNROLLED
        for (int row = 0; row < Box::COUNT; row += Box::WIDTH) {
            UNROLLED
            for (int first = -SPARE; first < Box::WIDTH; first += WORD) {
                auto loaded = word(moved(Box::offset(row), LAST_AXIS, first));
                UNROLLED
                for (int c = 0; c < WORD; c++)
                    if (first + c >= 0 && first + c < Box::WIDTH)
                        cells[row + first + c] = loaded.cell[c];
            }
        }
        apply_to<typename Pass::Windows>(cells);
    }
};

/* The last patch along an axis moves back to end with the launch, and so makes some cells a second time. */
template <class Pass, class Patches> DEVICE void run_patches(const launch &args)
{
    constexpr bool STACKS = Patches::STACK_AXIS >= 0;
    uint32_t item = STACKS ? blockIdx.x * WARP + threadIdx.x % WARP : blockIdx.x * Patches::WARPS * WARP + threadIdx.x;
    if (item >= args.items.count)
        return;
    Index corner = item_index(args, item);
    UNROLLED
    FOR_EACH_AXIS (axis) {
        int64_t number = corner.at[axis] + args.patches.first_item[axis], extent = Patches::Extent::at(axis);
        if (axis == Patches::STACK_AXIS) {
            number = number * Patches::WARPS + threadIdx.x / WARP;
            if (number * extent >= args.extent[axis])
                return;
        }
        corner.at[axis] = extent == 1 ? number : min64(number * extent, args.extent[axis] - extent);
    }
    Patches::make(args, Patch<Pass, Patches>{args, corner});
}

#endif
