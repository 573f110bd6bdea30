/* What every kernel shares: the types of cells, their places, and their way to and from memory.
 *
 * gpu/codegen/source.c writes a struct that these templates call `Pass`:
 *
 *   In, Out                   the types of the cells in memory
 *   Operands                  a List of the operands' types
 *   Loaded, load(args, x, p)  the cellwise stages before the first window, on the cell x at Place p
 *   Windows                   a List of the stages that have a window (see windows.cuh)
 *
 * Loops over axes are unrolled, so that indices stay in registers. */
#ifndef HALOD_GPU_KERNELS_CELLS_CUH
#define HALOD_GPU_KERNELS_CELLS_CUH

#include "gpu/kernels/device.cuh"

template <class... Items> struct List {
    static constexpr int COUNT = 0;
};

template <class Item, class... Others> struct List<Item, Others...> {
    static constexpr int COUNT = 1 + sizeof...(Others);
    using First = Item;
    using Rest = List<Others...>;
};

/* A constant for each axis. */
template <int A0, int A1, int A2, int A3, int A4> struct ByAxis {
    static DEVICE constexpr int at(int axis)
    {
        return axis == 0 ? A0 : axis == 1 ? A1 : axis == 2 ? A2 : axis == 3 ? A3 : A4;
    }
};

/* A float32 or a float64 is held as such, and any other cell as its bits. */
template <class To, class From> DEVICE To same_bits(From from)
{
    To to = 0;
    memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
    return to;
}

template <class T> DEVICE T value(const launch &args, int slot)
{
    return same_bits<T>(args.values[slot].u64);
}

/* Counted from the launch's origin. */
struct Index {
    int64_t at[MAX_AXES];
};

DEVICE Index moved(Index index, int axis, int64_t cells)
{
    index.at[axis] += cells;
    return index;
}

/* Never compare the result with `number` or a bound. CUDA 13.0's ptxas takes that from a predicate of Hopper's VIMNMX,
 * and gets it the wrong way round. tests/gpu/test_compiled_code.py looks for such predicates. */
DEVICE int clamped(int number, int least, int most)
{
    return number < least ? least : number > most ? most : number;
}

DEVICE int64_t offset_of(const int64_t stride[MAX_AXES], const Index &index)
{
    int64_t offset = 0;
    UNROLLED
    FOR_EACH_AXIS (axis)
        offset += index.at[axis] * stride[axis];
    return offset;
}

DEVICE char *address_of(const strided &cells, const Index &index)
{
    return cells.data + offset_of(cells.stride, index);
}

/* Converts an item's number into its index among `args.items`. */
DEVICE Index item_index(const launch &args, uint32_t number)
{
    Index index;
    UNROLLED
    for (int axis = LAST_AXIS; axis >= 0; axis--) {
        const divisor &length = args.items.along[axis];
        uint32_t rest = axis == 0 ? 0 : __umulhi(2 * number, length.multiplier) >> length.shift;
        index.at[axis] = number - rest * length.value;
        number = rest;
    }
    return index;
}

/* What a cellwise stage may know of its cell, besides the value. The stage sets `unmarked` if a missing cell has no
 * marker. */
struct Place {
    Index index;
    bool may_be_on_rim;
    uint64_t operands[MOST_OPERANDS];
    int64_t unmarked;
};

/* N cells that follow each other along the last axis. */
template <class T, int N> struct Run {
    T cell[N];
};

template <class T, int N> constexpr int CELLS_IN_WORD = N * sizeof(T) < WORD_BYTES ? N : WORD_BYTES / sizeof(T);

/* These two need an address that is aligned to the run, or to a word if the run is longer. */
template <class T, int N> DEVICE Run<T, N> load_run(const char *address)
{
    constexpr int STEP = CELLS_IN_WORD<T, N>;
    Run<T, N> run;
    UNROLLED
    for (int first = 0; first < N; first += STEP) {
        auto word = load<Run<T, STEP>>(address + first * sizeof(T));
        UNROLLED
        for (int c = 0; c < STEP; c++)
            run.cell[first + c] = word.cell[c];
    }
    return run;
}

template <class T, int N> DEVICE void store_run(char *address, const Run<T, N> &run)
{
    constexpr int STEP = CELLS_IN_WORD<T, N>;
    UNROLLED
    for (int first = 0; first < N; first += STEP) {
        Run<T, STEP> word;
        UNROLLED
        for (int c = 0; c < STEP; c++)
            word.cell[c] = run.cell[first + c];
        store(address + first * sizeof(T), word);
    }
}

/* The first `count` cells of a run, with any strides; or, if it is `whole` and aligned, all in words. */
template <class T, int N> DEVICE Run<T, N> load_some(const strided &cells, const Index &index, int count, bool whole)
{
    const char *address = address_of(cells, index);
    if (whole)
        return load_run<T, N>(address);
    Run<T, N> run = {};
    UNROLLED
    for (int c = 0; c < N; c++)
        if (c < count)
            run.cell[c] = load<T>(address + c * cells.stride[LAST_AXIS]);
    return run;
}

/* A run of each operand. */
template <class Types, int N, int NUMBER = 0, bool = Types::COUNT == 0> struct OperandRuns {
    Run<typename Types::First, N> run;
    OperandRuns<typename Types::Rest, N, NUMBER + 1> others;

    DEVICE void load(const launch &args, const Index &index, int count = N, bool whole = true)
    {
        run = load_some<typename Types::First, N>(args.operands[NUMBER], index, count, whole);
        others.load(args, index, count, whole);
    }

    DEVICE void give(int c, Place &place) const
    {
        place.operands[NUMBER] = same_bits<uint64_t>(run.cell[c]);
        others.give(c, place);
    }
};

template <class Types, int N, int NUMBER> struct OperandRuns<Types, N, NUMBER, true> {
    DEVICE void load(const launch &, const Index &, int = N, bool = true)
    {
    }

    DEVICE void give(int, Place &) const
    {
    }
};

/* The place of one result, with its operands. */
template <class Pass> DEVICE Place place_at(const launch &args, const Index &index)
{
    Place place = {index, true, {}, 0};
    OperandRuns<typename Pass::Operands, 1> operands;
    operands.load(args, index);
    operands.give(0, place);
    return place;
}

/* The host asks only whether any cell was unmarked, so there is no count. */
DEVICE void report_unmarked(const launch &args, const Place &place)
{
    if (place.unmarked)
        store(&args.summary->unmarked, int64_t(1));
}

template <class Pass> DEVICE void store_result(const launch &args, const Place &place, typename Pass::Out result)
{
    store(address_of(args.out, place.index), result);
    report_unmarked(args, place);
}

#endif
