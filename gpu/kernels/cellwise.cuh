/* The kernels for passes, or parts of them, that have no window. */
#ifndef HALOD_GPU_KERNELS_CELLWISE_CUH
#define HALOD_GPU_KERNELS_CELLWISE_CUH

#include "gpu/kernels/stages.cuh"

/* The sources. Each gives the first `count` cells of the run at `index`, whose place in C order is `number`. A run that
 * is `whole` can be moved in words. */

struct FromMemory {
    template <class T, int N>
    static DEVICE Run<T, N> get(const launch &args, const Index &index, int64_t, int count, bool whole)
    {
        return load_some<T, N>(args.in, index, count, whole);
    }
};

/* The value is in the first slot. */
struct FromFill {
    template <class T, int N> static DEVICE Run<T, N> get(const launch &args, const Index &, int64_t, int, bool)
    {
        Run<T, N> run;
        UNROLLED
        for (T &cell : run.cell)
            cell = value<T>(args, 0);
        return run;
    }
};

/* A run is one Philox block, unless it starts on an odd cell. */
struct FromRandom {
    template <class T, int N> static DEVICE Run<T, 2> get(const launch &args, const Index &, int64_t number, int, bool)
    {
        Run<T, 2> run = {};
        ROLLED
        for (int block = 0; block <= (number & 1); block++) {
            double even, odd;
            random_pair(&args.random, uint64_t(number) / 2 + block, &even, &odd);
            run = block ? Run<T, 2>{{run.cell[1], even}} : Run<T, 2>{{even, odd}};
        }
        return run;
    }
};

/* A thread's results. Each run's row has `count` cells left, which may be none or many, and its first has the place
 * `number` in C order. */
template <class T, int CELLS, int RUNS> struct Results {
    Run<T, CELLS> runs[RUNS];
    int count[RUNS];
    int64_t number[RUNS];
};

struct NoSink {
    DEVICE explicit NoSink(const launch &)
    {
    }

    template <class Taken> DEVICE void take(const Taken &)
    {
    }

    DEVICE void finish()
    {
    }
};

template <int CELLS, int RUNS> DEVICE Index first_of_item(const launch &args, uint32_t item)
{
    Index first = item_index(args, item);
    uint32_t number = uint32_t(first.at[LAST_AXIS]), lane = number & (args.cellwise.spacing - 1);
    uint32_t column = ((number - lane) * RUNS + lane) * CELLS;
    first.at[LAST_AXIS] = column;
    return first;
}

/* An item is RUNS runs of CELLS cells in one row. A thread loads them all before it uses any, since only many loads in
 * flight fill the memory bus. Between a thread's runs lie the runs of the next lanes. */
template <class Pass, class Source, class Sink, bool STORES, int CELLS, int RUNS>
DEVICE void run_cellwise(const launch &args)
{
    using Out = typename Pass::Out;
    Sink sink(args);
    ROLLED
    for (uint32_t item = blockIdx.x * BLOCK_THREADS + threadIdx.x; item < args.items.count;
         item += gridDim.x * BLOCK_THREADS) {
        Index first = first_of_item<CELLS, RUNS>(args, item), index[RUNS];
        Results<Out, CELLS, RUNS> results;
        UNROLLED
        for (int r = 0; r < RUNS; r++) {
            uint32_t column = uint32_t(first.at[LAST_AXIS]) + r * args.cellwise.spacing * CELLS;
            index[r] = first;
            index[r].at[LAST_AXIS] = column;
            results.count[r] = int(args.extent[LAST_AXIS]) - int(column);
            results.number[r] = args.cellwise.first_number + offset_of(args.cellwise.number_stride, index[r]);
        }
        Run<typename Pass::In, CELLS> inputs[RUNS];
        OperandRuns<typename Pass::Operands, CELLS> operands[RUNS];
        auto fetch = [&](bool in_words) {
            UNROLLED
            for (int r = 0; r < RUNS; r++) {
                inputs[r] = Source::template get<typename Pass::In, CELLS>(args, index[r], results.number[r],
                                                                           results.count[r], in_words);
                operands[r].load(args, index[r], results.count[r], in_words);
            }
        };
        /* One branch serves all runs. With a branch for each, each load would wait for the one before. */
        bool whole = args.cellwise.aligned && results.count[RUNS - 1] >= CELLS;
        if (whole)
            fetch(true);
        else
            fetch(false);
        UNROLLED
        for (int r = 0; r < RUNS; r++) {
            char *out = STORES ? address_of(args.out, index[r]) : nullptr;
            UNROLLED
            for (int c = 0; c < CELLS; c++) {
                Place place = {moved(index[r], LAST_AXIS, c), true, {}, 0};
                operands[r].give(c, place);
                results.runs[r].cell[c] = Pass::load(args, inputs[r].cell[c], place);
                if (c < results.count[r])
                    report_unmarked(args, place);
            }
            if (STORES && whole) {
                store_run(out, results.runs[r]);
            } else if (STORES) {
                UNROLLED
                for (int c = 0; c < CELLS; c++)
                    if (c < results.count[r])
                        store(out + c * sizeof(Out), results.runs[r].cell[c]);
            }
        }
        sink.take(results);
    }
    sink.finish();
}

/* For an input whose cells are adjacent along AXIS. An item is a square along that axis and the last. It is transposed
 * in shared memory, so that loads and stores are both coalesced. */
template <class Pass, int AXIS> DEVICE void run_transpose(const launch &args)
{
    using In = typename Pass::In;
    constexpr int SIDE = TRANSPOSE_SIDE, STEP = BLOCK_THREADS / SIDE, ROUNDS = SIDE / STEP;
    constexpr bool OPERANDS_AHEAD = Pass::Operands::COUNT <= 2; /* More would not fit in the registers. */
    Index corner = item_index(args, blockIdx.x);
    corner.at[AXIS] *= SIDE;
    corner.at[LAST_AXIS] *= SIDE;
    int height = int(args.extent[AXIS] - corner.at[AXIS]), width = int(args.extent[LAST_AXIS] - corner.at[LAST_AXIS]);
    int across = threadIdx.x % SIDE, first = threadIdx.x / SIDE;
    Index from = moved(moved(corner, AXIS, across), LAST_AXIS, first);
    Index to = moved(moved(corner, LAST_AXIS, across), AXIS, first);
    auto is_result = [&](int round) { return across < width && first + round * STEP < height; };
    In cells[ROUNDS] = {};
    OperandRuns<typename Pass::Operands, 1> operands[ROUNDS] = {};
    UNROLLED
    for (int round = 0; round < ROUNDS; round++) {
        if (across < height && first + round * STEP < width)
            cells[round] = load<In>(address_of(args.in, from) + int64_t(round) * STEP * args.in.stride[LAST_AXIS]);
        if (OPERANDS_AHEAD && is_result(round))
            operands[round].load(args, moved(to, AXIS, int64_t(round) * STEP));
    }
    UNROLLED
    for (int round = 0; round < ROUNDS; round++)
        shared<In>(across * (SIDE + 1) + first + round * STEP) = cells[round];
    __syncthreads();
    UNROLLED
    for (int round = 0; round < ROUNDS; round++) {
        if (!is_result(round))
            continue;
        Place place = {moved(to, AXIS, int64_t(round) * STEP), true, {}, 0};
        if (!OPERANDS_AHEAD)
            operands[round].load(args, place.index);
        operands[round].give(0, place);
        auto result = Pass::load(args, shared<In>((first + round * STEP) * (SIDE + 1) + across), place);
        store(address_of(args.out, to) + int64_t(round) * STEP * args.out.stride[AXIS], result);
        report_unmarked(args, place);
    }
}

#endif
