/* Small kernels, right and wrong, with which test_simulator.c shows what the simulated driver catches. */
#include "gpu/kernels/device.cuh"
/* Not used here, but so that the linters see the templates. */
#include "gpu/kernels/copy.cuh"
#include "gpu/kernels/segments.cuh"
#include "gpu/kernels/sinks.cuh"
#include "gpu/kernels/strips.cuh"
#include "gpu/kernels/tiles.cuh"
#include "tests/simulated/specimens.h"

DEVICE int64_t *cell_of(int64_t *cells)
{
    return cells + threadIdx.x;
}

KERNEL(add_one, 256, specimen)
{
    store(cell_of(args.out), load<int64_t>(cell_of(args.in)) + 1);
}

KERNEL(reverse_block, 256, specimen)
{
    shared<int64_t>(int(threadIdx.x)) = load<int64_t>(cell_of(args.in));
    if (threadIdx.x < args.threads_at_barrier)
        __syncthreads();
    store(cell_of(args.out), shared<int64_t>(int(blockDim.x - 1 - threadIdx.x)));
}

KERNEL(shift_warp, 256, specimen)
{
    if (threadIdx.x < args.threads_at_barrier)
        store(cell_of(args.out), from_lane(load<int64_t>(cell_of(args.in)), 1));
}
