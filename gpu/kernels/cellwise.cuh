/* The kernels for passes, or parts of them, that have no window. */
#ifndef HALOD_GPU_KERNELS_CELLWISE_CUH
#define HALOD_GPU_KERNELS_CELLWISE_CUH

#include "gpu/kernels/stages.cuh"

/* The sources. Each gives the first `count` cells of the run at `index`, whose place in C order is `number`. */

struct FromMemory {
    template <class T, int N> static DEVICE Run<T, N> get(const launch &args, const Index &index, int64_t, int count)
    {
        return load_some<T, N>(args.in, index, count, count == N && args.cellwise.aligned);
    }
};

/* The value is in the first slot. */
struct FromFill {
    template <class T, int N> static DEVICE Run<T, N> get(const launch &args, const Index &, int64_t, int)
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
    template <class T, int N> static DEVICE Run<T, 2> get(const launch &args, const Index &, int64_t number, int)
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

struct NoSink {
    DEVICE explicit NoSink(const launch &)
    {
    }

    DEVICE void take(uint64_t, int64_t)
    {
    }

    DEVICE void finish()
    {
    }
};

/* An item is a run of CELLS cells. A thread loads RUNS of them before it uses any, since it is loads in flight that
 * fill the memory bus. */
template <class Pass, class Source, class Sink, bool STORES, int CELLS, int RUNS>
DEVICE void run_cellwise(const launch &args)
{
    using Out = typename Pass::Out;
    Sink sink(args);
    ROLLED
    for (uint32_t first = blockIdx.x * BLOCK_THREADS * RUNS + threadIdx.x; first < args.items.count;
         first += gridDim.x * BLOCK_THREADS * RUNS) {
        Index index[RUNS];
        int count[RUNS];
        int64_t number[RUNS];
        Run<typename Pass::In, CELLS> inputs[RUNS];
        OperandRuns<typename Pass::Operands, CELLS> operands[RUNS];
        UNROLLED
        for (int r = 0; r < RUNS; r++) {
            uint32_t item = first + r * BLOCK_THREADS;
            index[r] = item_index(args, item);
            index[r].at[LAST_AXIS] *= CELLS;
            count[r] = item < args.items.count ? int(min64(args.extent[LAST_AXIS] - index[r].at[LAST_AXIS], CELLS)) : 0;
            number[r] = args.cellwise.first_number + offset_of(args.cellwise.number_stride, index[r]);
            inputs[r] = Source::template get<typename Pass::In, CELLS>(args, index[r], number[r], count[r]);
            operands[r].load(args, index[r], count[r], count[r] == CELLS && args.cellwise.aligned);
        }
        UNROLLED
        for (int r = 0; r < RUNS; r++) {
            Run<Out, CELLS> results;
            char *out = STORES ? address_of(args.out, index[r]) : nullptr;
            bool whole = count[r] == CELLS && args.cellwise.aligned;
            UNROLLED
            for (int c = 0; c < CELLS; c++) {
                Place place = {index[r], true, {}, 0};
                place.index.at[LAST_AXIS] += c;
                operands[r].give(c, place);
                results.cell[c] = Pass::load(args, inputs[r].cell[c], place);
                if (c >= count[r])
                    continue;
                report_unmarked(args, place);
                sink.take(same_bits<uint64_t>(results.cell[c]), number[r] + c);
                if (STORES && !whole)
                    store(out + c * sizeof(Out), results.cell[c]);
            }
            if (STORES && whole)
                store_run(out, results);
        }
    }
    sink.finish();
}

/* For an input whose cells are adjacent along AXIS. An item is a square of WARP cells a side along that axis and the
 * last. It is transposed in shared memory, so that loads and stores are both coalesced. */
template <class Pass, int AXIS> DEVICE void run_transpose(const launch &args)
{
    using In = typename Pass::In;
    constexpr int WARPS = BLOCK_THREADS / WARP;
    Index corner = item_index(args, blockIdx.x);
    corner.at[AXIS] *= WARP;
    corner.at[LAST_AXIS] *= WARP;
    auto for_each_cell = [&](bool lanes_go_down, auto visit) {
        UNROLLED
        for (int turn = 0; turn < WARP / WARPS; turn++) {
            int lane = threadIdx.x % WARP, line = threadIdx.x / WARP + turn * WARPS;
            int y = lanes_go_down ? lane : line, x = lanes_go_down ? line : lane;
            Index index = corner;
            index.at[AXIS] += y;
            index.at[LAST_AXIS] += x;
            if (index.at[AXIS] < args.extent[AXIS] && index.at[LAST_AXIS] < args.extent[LAST_AXIS])
                visit(index, shared<In>(y * (WARP + 1) + x));
        }
    };
    for_each_cell(true, [&](const Index &index, In &cell) { cell = load<In>(address_of(args.in, index)); });
    __syncthreads();
    for_each_cell(false, [&](const Index &index, const In &cell) {
        Place place = place_at<Pass>(args, index);
        auto result = Pass::load(args, cell, place);
        store_result<Pass>(args, place, result);
    });
}

#endif
