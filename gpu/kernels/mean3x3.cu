/* The main job: the 3 x 3 mean, up to MEAN3X3_MOST_STEPS times in one trip over memory.
 *
 * A warp walks down a strip. Each lane loads one 16-byte word of each row, and keeps the last two rows of every step in
 * registers; the column sums on either side come from the next lanes, by shuffle. Each step spoils one more column at
 * both ends, so the outer lanes store nothing and strips overlap by that much. There is no shared memory or barrier. */
#include "core/numerics/box.h"
#include "gpu/kernels/cells.cuh"

template <class T> struct alignas(WORD_BYTES) Word {
    static constexpr int CELLS = WORD_BYTES / sizeof(T);
    T cell[CELLS];
};

template <class T> DEVICE bool is_aligned(const T *address, int64_t stride)
{
    return ((uintptr_t(address) | uintptr_t(stride)) % WORD_BYTES) == 0;
}

/* Reads a lane's word from row after row. Of its cells it loads [first, stop): the others may not exist. */
template <class T> struct WordReader {
    int first, stop;
    const char *next = nullptr;
    int64_t stride = 0;
    int rows_left = 0; /* In the view that `next` is in. */
    bool whole = false;

    /* Finds each cell by itself, and sets up the plain way for the rows below if the cells lie side by side. */
    DEVICE Word<T> find(const launch &args, span input, Index index)
    {
        Word<T> word = {};
        ROLLED
        for (int c = first; c < stop; c++) {
            Run run = locate(args, input, index.with(LAST_AXIS, index.at[LAST_AXIS] + c), ROW_AXIS);
            const char *address = run.first + (index.at[ROW_AXIS] - run.low) * run.stride;
            if (c == first && run.adjacent >= stop - first) {
                next = address - c * int(sizeof(T));
                stride = run.stride;
                rows_left = int(min64(run.high - index.at[ROW_AXIS], INT32_MAX));
                whole = stop - first == Word<T>::CELLS && is_aligned(next, stride);
                return take();
            }
            T value = load<T>(address);
            UNROLLED
            for (int i = 0; i < Word<T>::CELLS; i++)
                word.cell[i] = i == c ? value : word.cell[i];
        }
        return word;
    }

    DEVICE Word<T> take()
    {
        Word<T> word = {};
        if (whole) {
            word = load<Word<T>>(next);
        } else {
            UNROLLED
            for (int c = 0; c < Word<T>::CELLS; c++)
                if (c >= first && c < stop)
                    word.cell[c] = load<T>(next + c * int(sizeof(T)));
        }
        next += stride;
        rows_left--;
        return word;
    }
};

/* The ends of the array along one axis, counted from a lane's first cell. Far away if the axis wraps. */
struct Ends {
    int first, last;
    enum boundary boundary;
    bool rim;

    DEVICE Ends(const launch &args, int axis, int64_t origin)
        : boundary(args.stage.boundary[axis]), rim(args.stage.rim_before[axis] > 0)
    {
        constexpr int FAR = 1 << 30;
        first = boundary == BOUNDARY_WRAP ? -FAR : int(max64(-origin, -FAR));
        last = boundary == BOUNDARY_WRAP ? FAR : int(min64(args.edges.extent[axis] - 1 - origin, FAR));
    }

    /* Replaces the neighbours of cell `at` that lie beyond the array. */
    template <class T> DEVICE void extend(int at, T &before, T middle, T &after, T pad) const
    {
        bool mirrors = boundary == BOUNDARY_MIRROR && first != last;
        T beyond = boundary == BOUNDARY_CONSTANT ? pad : middle;
        before = at == first ? (mirrors ? after : beyond) : before;
        after = at == last ? (mirrors ? before : beyond) : after;
    }

    DEVICE bool on_rim(int at) const
    {
        return rim && (at == first || at == last);
    }
};

template <class T, int MOST_STEPS> struct Strip {
    static constexpr int CELLS = Word<T>::CELLS;
    const launch &args;
    Ends rows, columns;
    Word<T> above[MOST_STEPS] = {}, middle[MOST_STEPS] = {};

    /* The means of row `row`, which is `middle[step]`. */
    template <bool NEAR_EDGE> DEVICE Word<T> mean(int step, const Word<T> &below, int row)
    {
        T sums[CELLS + 2], pad = same_bits<T>(args.stage.pad.u64);
        UNROLLED
        for (int c = 0; c < CELLS; c++) {
            T up = above[step].cell[c], down = below.cell[c];
            if (NEAR_EDGE)
                rows.extend(row, up, middle[step].cell[c], down, pad);
            sums[c + 1] = (up + middle[step].cell[c]) + down;
        }
        sums[0] = __shfl_up_sync(ALL_LANES, sums[CELLS], 1);
        sums[CELLS + 1] = __shfl_down_sync(ALL_LANES, sums[1], 1);
        Word<T> means;
        UNROLLED
        for (int c = 0; c < CELLS; c++) {
            T left = sums[c], right = sums[c + 2];
            if (NEAR_EDGE)
                columns.extend(c, left, sums[c + 1], right, (pad + pad) + pad);
            means.cell[c] = BOX_SCALE(T, (left + sums[c + 1]) + right, 9);
            if (NEAR_EDGE && (rows.on_rim(row) || columns.on_rim(c)))
                means.cell[c] = same_bits<T>(args.stage.rim.u64);
        }
        above[step] = middle[step];
        middle[step] = below;
        return means;
    }

    /* Takes row `row` of the input, and gives row `row - steps` of the results. */
    template <bool NEAR_EDGE> DEVICE Word<T> advance(Word<T> word, int row)
    {
        UNROLLED
        for (int step = 0; step < MOST_STEPS; step++)
            if (step < args.steps)
                word = mean<NEAR_EDGE>(step, word, row - step - 1);
        return word;
    }
};

/* Writes the cells [0, count) of a lane's word to row after row. */
template <class T> struct WordWriter {
    char *next;
    int64_t stride;
    int count;

    DEVICE void put(const Word<T> &word)
    {
        if (count == Word<T>::CELLS && is_aligned(next, 0)) {
            store(next, word);
        } else {
            UNROLLED
            for (int c = 0; c < Word<T>::CELLS; c++)
                if (c < count)
                    store(next + c * int(sizeof(T)), word.cell[c]);
        }
        next += stride;
    }
};

template <class T, int MOST_STEPS> DEVICE void mean3x3(const launch &args)
{
    /* With one step it is the loads in flight that count; with many, the registers. */
    constexpr int CELLS = Word<T>::CELLS, ROWS_IN_FLIGHT = MOST_STEPS == 1 ? 4 : 2;
    Tile tile(args);
    int steps = args.steps, halo_lanes = mean3x3_halo_lanes(steps, sizeof(T)), width = (WARP - 2 * halo_lanes) * CELLS;
    int strip_start = int(threadIdx.y) * width, height = tile.extent[ROW_AXIS];
    if (!tile.exists || strip_start >= tile.extent[LAST_AXIS])
        return;
    width = int(min64(width, tile.extent[LAST_AXIS] - strip_start));
    int column = (int(threadIdx.x) - halo_lanes) * CELLS;
    Index origin = tile.start.with(LAST_AXIS, tile.start.at[LAST_AXIS] + strip_start + column);
    Ends rows(args, ROW_AXIS, origin.at[ROW_AXIS]), columns(args, LAST_AXIS, origin.at[LAST_AXIS]);
    /* The same for the whole warp. */
    bool near_edge = rows.first > -steps || rows.last < height + steps - 1 || columns.first + column > -steps ||
                     columns.last + column < width + steps - 1;
    Strip<T, MOST_STEPS> strip = {args, rows, columns};

    /* A word that is needed in part is loaded whole where the piece has it, which keeps the warp's loads as one. */
    int64_t piece_start = load<int64_t>(&tile.whole->out.region.start[LAST_AXIS]) - origin.at[LAST_AXIS];
    int64_t piece_stop = load<int64_t>(&tile.whole->out.region.stop[LAST_AXIS]) - origin.at[LAST_AXIS];
    WordReader<T> reader = {int(max64(max64(piece_start - steps, columns.first), 0)),
                            int(min64(min64(piece_stop + steps, columns.last + 1), CELLS))};
    if (column >= width + steps)
        reader.stop = 0;
    WordWriter<T> writer = {nullptr, tile.output_stride(ROW_AXIS), column < 0 ? 0 : int(min64(width - column, CELLS))};
    writer.next = tile.output(origin);
    span input = tile.input();

    int top = int(max64(-steps, rows.first)), bottom = int(min64(height + steps, rows.last + 1));
    auto use = [&](const Word<T> &word, int row) {
        Word<T> means = near_edge ? strip.template advance<true>(word, row) : strip.template advance<false>(word, row);
        if (row >= steps)
            writer.put(means);
    };
    ROLLED
    for (int row = top; row < height + steps;) {
        bool idle = reader.first >= reader.stop;
        if (row + ROWS_IN_FLIGHT <= bottom && __all_sync(ALL_LANES, idle || reader.rows_left >= ROWS_IN_FLIGHT)) {
            Word<T> words[ROWS_IN_FLIGHT];
            UNROLLED
            for (Word<T> &word : words)
                word = reader.take();
            UNROLLED
            for (const Word<T> &word : words)
                use(word, row++);
            continue;
        }
        Word<T> word = {};
        if (row < bottom && !idle)
            word = reader.rows_left > 0 ? reader.take()
                                        : reader.find(args, input, origin.with(ROW_AXIS, origin.at[ROW_AXIS] + row));
        use(word, row++);
    }
}

TEMPLATE_KERNEL(mean3x3_once_f32, MEAN3X3_THREADS, mean3x3<float, 1>)
TEMPLATE_KERNEL(mean3x3_once_f64, MEAN3X3_THREADS, mean3x3<double, 1>)
TEMPLATE_KERNEL(mean3x3_few_f32, MEAN3X3_THREADS, mean3x3<float, MEAN3X3_FEW_STEPS>)
TEMPLATE_KERNEL(mean3x3_few_f64, MEAN3X3_THREADS, mean3x3<double, MEAN3X3_FEW_STEPS>)
TEMPLATE_KERNEL(mean3x3_many_f32, MEAN3X3_THREADS, mean3x3<float, MEAN3X3_MOST_STEPS>)
TEMPLATE_KERNEL(mean3x3_many_f64, MEAN3X3_THREADS, mean3x3<double, MEAN3X3_MOST_STEPS>)
