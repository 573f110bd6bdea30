/* The fast kernel for windows along the last axis and one other, away from every edge.
 *
 * A warp walks down a strip. Each lane loads a run of cells from each row, and keeps the rows of every stage's window
 * in registers, so the whole pass is one trip over memory, with no shared memory and no barrier. The cells on either
 * side of a lane's run come in one of two ways:
 *
 * - By shuffle from the next lanes. Each stage invalidates some more columns at both ends of the warp, so the outer
 * lanes store nothing, and strips overlap by that much.
 * - For a small halo, by loading it too and computing it again, so that every lane stores and warps keep to whole
 *   cache lines.
 *
 * `Strips` is a generated struct of constants: see struct strip_plan in gpu/codegen/interior.h. */
#ifndef HALOD_GPU_KERNELS_STRIPS_CUH
#define HALOD_GPU_KERNELS_STRIPS_CUH

#include "gpu/kernels/windows.cuh"

/* Before Hopper, code takes more registers, and fewer loads in flight fill the memory bus. */
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 900
constexpr int MOST_AHEAD_IN_LOOPS = 4;
#else
constexpr int MOST_AHEAD_IN_LOOPS = 8;
#endif

/* The cells of a row that a lane holds on their way into `Windows`. */
template <class Strips, class Windows>
constexpr int WIDTH_INTO = Strips::CELLS +
                           (Strips::SHUFFLES ? 0 : halo_before<Windows>(LAST_AXIS) + halo_after<Windows>(LAST_AXIS));

template <class Strips, class Windows, bool = Windows::COUNT == 0> struct Pipeline {
    using Stage = typename Windows::First;
    using In = typename Stage::In;
    static constexpr int CELLS = Strips::CELLS, HEIGHT = Stage::size(Strips::AXIS), LEFT = Stage::Before::at(LAST_AXIS);
    static constexpr int WIDTH_IN = WIDTH_INTO<Strips, Windows>, WIDTH_OUT = WIDTH_INTO<Strips, typename Windows::Rest>;
    static constexpr int WIDTH = WIDTH_OUT + Stage::size(LAST_AXIS) - 1;

    Run<In, WIDTH> rows[HEIGHT] = {};
    Pipeline<Strips, typename Windows::Rest> later;

    DEVICE void keep(const Run<In, WIDTH_IN> &row)
    {
        UNROLLED
        for (int r = 0; r + 1 < HEIGHT; r++)
            rows[r] = rows[r + 1];
        UNROLLED
        for (int c = 0; c < WIDTH; c++) {
            constexpr int FAR = 64; /* Keeps the division from rounding towards zero. */
            int column = c - LEFT + FAR * CELLS, lanes = column / CELLS - FAR;
            rows[HEIGHT - 1].cell[c] = !Strips::SHUFFLES ? row.cell[c % WIDTH_IN]
                                       : lanes == 0      ? row.cell[column % CELLS]
                                                         : from_lane(row.cell[column % CELLS], lanes);
        }
    }

    /* Takes the next row, whose first cell is at `first`, and gives the results that it completes. Those have
     * `places`. */
    DEVICE auto push(const launch &args, const Run<In, WIDTH_IN> &row, Index first, Place *places)
    {
        keep(row);
        first.at[Strips::AXIS] -= Stage::After::at(Strips::AXIS);
        first.at[LAST_AXIS] += Strips::SHUFFLES ? 0 : LEFT;
        Run<typename Stage::Out, WIDTH_OUT> made;
        UNROLLED
        for (int c = 0; c < WIDTH_OUT; c++) {
            auto at = [&](int d0, int d1, int d2, int d3, int d4) {
                return rows[Stage::Before::at(Strips::AXIS) + d0 + d1 + d2 + d3].cell[LEFT + c + d4];
            };
            Place on_the_way = {first};
            on_the_way.index.at[LAST_AXIS] += c;
            made.cell[c] = Stage::apply(args, at, Windows::COUNT == 1 ? places[c % CELLS] : on_the_way);
        }
        if constexpr (Windows::COUNT == 1)
            return made;
        else
            return later.push(args, made, first, places);
    }
};

template <class Strips, class Windows> struct Pipeline<Strips, Windows, true> {
};

/* A lane's cells of one row of the input, as they come from memory. */
template <class Pass, class Strips> struct LaneInput {
    using In = typename Pass::In;
    using Windows = typename Pass::Windows;
    static constexpr int CELLS = Strips::CELLS, SIDE = Strips::SHUFFLES ? 1 : Strips::MARGIN;
    static constexpr int LEFT = Strips::SHUFFLES ? 0 : halo_before<Windows>(LAST_AXIS);
    static constexpr int WIDTH = WIDTH_INTO<Strips, Windows>;

    Run<In, SIDE> left, right;
    Run<In, CELLS> own;

    DEVICE void load(const char *address)
    {
        own = load_run<In, CELLS>(address);
        if constexpr (LEFT > 0)
            left = load_run<In, SIDE>(address - SIDE * sizeof(In));
        if constexpr (WIDTH > LEFT + CELLS)
            right = load_run<In, SIDE>(address + CELLS * sizeof(In));
    }

    DEVICE Run<typename Pass::Loaded, WIDTH> cells(const launch &args, const Index &first) const
    {
        Run<typename Pass::Loaded, WIDTH> row;
        Place place = {first};
        UNROLLED
        for (int c = 0; c < WIDTH; c++, place.index.at[LAST_AXIS]++) {
            In cell = c < LEFT           ? left.cell[(SIDE - LEFT + c) % SIDE]
                      : c < LEFT + CELLS ? own.cell[(c + CELLS - LEFT) % CELLS]
                                         : right.cell[(c + CELLS - LEFT) % CELLS % SIDE];
            row.cell[c] = Pass::load(args, cell, place);
        }
        return row;
    }
};

/* blockIdx.x picks the strips, blockIdx.y their rows, and blockIdx.z the layer along the other axes. */
template <class Pass, class Strips> DEVICE void run_strips(const launch &args)
{
    using Windows = typename Pass::Windows;
    constexpr int AXIS = Strips::AXIS, CELLS = Strips::CELLS, UNROLL = Strips::UNROLL;
    constexpr int AHEAD = Strips::LOOPS && Strips::AHEAD > MOST_AHEAD_IN_LOOPS ? MOST_AHEAD_IN_LOOPS : Strips::AHEAD;
    constexpr int SPARE_LANES = Strips::SHUFFLES ? Strips::MARGIN / CELLS : 0,
                  USEFUL = (WARP - 2 * SPARE_LANES) * CELLS;
    /* The first rows only fill the first stage's window, and the next LAG those of the others. */
    constexpr int FILLING = Windows::First::size(AXIS) - 1;
    constexpr int LAG = halo_before<Windows>(AXIS) + halo_after<Windows>(AXIS) - FILLING;

    int lane = threadIdx.x % WARP, width = int(args.extent[LAST_AXIS]);
    int left = int(blockIdx.x * Strips::WARPS + threadIdx.x / WARP) * USEFUL - args.strips.skew;
    int x = left + (lane - SPARE_LANES) * CELLS, top = blockIdx.y * args.strips.height;
    bool stores = lane >= SPARE_LANES && lane < WARP - SPARE_LANES && x >= 0 && x < width;
    if (Strips::SHUFFLES ? left >= width : !stores)
        return;
    int height = int(args.extent[AXIS]) - top < args.strips.height ? int(args.extent[AXIS]) - top : args.strips.height;
    Index corner = {};
    corner.at[AXIS] = top;
    corner.at[LAST_AXIS] = clamped(x, -SPARE_LANES * CELLS, width + (SPARE_LANES - 1) * CELLS);
    const char *in = address_of(args.in, corner) - halo_before<Windows>(AXIS) * args.in.stride[AXIS];
    corner.at[LAST_AXIS] = clamped(x, 0, width - CELLS);
    char *out = address_of(args.out, corner);
    Index layer = {};
    if (gridDim.z > 1) {
        layer = item_index(args, blockIdx.z);
        in += offset_of(args.in.stride, layer);
        out += offset_of(args.out.stride, layer);
    }

    /* Loads run ahead of their use, since only many loads in flight fill the memory bus. Past the end of the strip
     * they repeat its last row. */
    LaneInput<Pass, Strips> inputs[AHEAD];
    auto fetch = [&](int slot, int row) {
        unsigned last = height + LAG - 1;
        inputs[slot].load(in + (FILLING + (unsigned(row) < last ? row : last)) * args.in.stride[AXIS]);
    };
    /* As many rows of operands would not fit in the registers. */
    constexpr int OPERANDS_AHEAD = Strips::LOOPS && AHEAD > 4 ? 4 : AHEAD;
    OperandRuns<typename Pass::Operands, CELLS> operands[OPERANDS_AHEAD];
    /* A result that is not stored has the place of one that is, so it reads no operand out of bounds. */
    auto first_result = [&](int row) {
        Index index = layer;
        index.at[AXIS] = top + clamped(row - LAG, 0, height - 1);
        index.at[LAST_AXIS] = corner.at[LAST_AXIS];
        return index;
    };
    auto first_input = [&](int row) {
        Index index = layer;
        index.at[AXIS] = top - halo_before<Windows>(AXIS) + FILLING + row;
        index.at[LAST_AXIS] = x - LaneInput<Pass, Strips>::LEFT;
        return index;
    };
    auto fetch_operands = [&](int slot, int row) { operands[slot].load(args, first_result(row)); };
    Pipeline<Strips, Windows> pipeline;
    LaneInput<Pass, Strips> filling[FILLING + 1];
    UNROLLED
    for (int row = 0; row < FILLING; row++)
        filling[row].load(in + row * args.in.stride[AXIS]);
    UNROLLED
    for (int row = 0; row < AHEAD; row++)
        fetch(row, row);
    UNROLLED
    for (int row = 0; row < OPERANDS_AHEAD; row++)
        fetch_operands(row, row);
    UNROLLED
    for (int row = 0; row < FILLING; row++)
        pipeline.keep(filling[row].cells(args, first_input(row - FILLING)));

    ROLLED
    for (int first = 0; first < (Strips::LOOPS ? height + LAG : 1); first += UNROLL) {
        UNROLLED
        for (int k = 0; k < UNROLL; k++) {
            int y = first + k - LAG;
            auto row = inputs[k % AHEAD].cells(args, first_input(first + k));
            Place places[CELLS] = {};
            UNROLLED
            for (int c = 0; c < CELLS; c++) {
                places[c].index = first_result(first + k);
                places[c].index.at[LAST_AXIS] += c;
                operands[k % OPERANDS_AHEAD].give(c, places[c]);
            }
            if (Strips::LOOPS || k + AHEAD < UNROLL) {
                fetch(k % AHEAD, first + k + AHEAD);
                fetch_operands(k % OPERANDS_AHEAD, first + k + OPERANDS_AHEAD);
            }
            auto results = pipeline.push(args, row, first_input(first + k), places);
            if (stores && unsigned(y) < unsigned(height)) {
                store_run(out + unsigned(y) * args.out.stride[AXIS], results);
                UNROLLED
                for (const Place &place : places)
                    report_unmarked(args, place);
            }
        }
    }
}

#endif
