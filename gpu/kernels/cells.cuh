/* How a block finds its tile, and a thread its cells, wherever they lie: in blocks, halos, scratch or beyond the array.
 * Loops over axes are unrolled and pick by comparison, so that indices stay in registers. */
#ifndef HALOD_GPU_KERNELS_CELLS_CUH
#define HALOD_GPU_KERNELS_CELLS_CUH

#include "gpu/kernels/device.cuh"

constexpr unsigned ALL_LANES = 0xffffffffU;

#define TEMPLATE_KERNEL(name, threads, ...) \
    KERNEL(name, threads, launch)           \
    {                                       \
        __VA_ARGS__(args);                  \
    }

template <class To, class From> DEVICE To same_bits(From from)
{
    To to = 0;
    memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
    return to;
}

struct Index {
    int64_t at[MAX_AXES];

    DEVICE int64_t along(int axis) const
    {
        int64_t value = 0;
        UNROLLED
        FOR_EACH_AXIS (a)
            value = a == axis ? at[a] : value;
        return value;
    }

    DEVICE Index with(int axis, int64_t value) const
    {
        Index changed;
        UNROLLED
        FOR_EACH_AXIS (a)
            changed.at[a] = a == axis ? value : at[a];
        return changed;
    }
};

/* The address that a cell has in a view of the launch's table. */
DEVICE char *address_in(const view *cells, const Index &index)
{
    char *address = load<char *>(&cells->data);
    UNROLLED
    FOR_EACH_AXIS (axis)
        address += (index.at[axis] - load<int64_t>(&cells->region.start[axis])) * load<int64_t>(&cells->stride[axis]);
    return address;
}

/* The part of a piece that this block makes. Pieces differ in size, so some blocks have none. */
struct Tile {
    const piece *whole;
    Index start;
    int extent[MAX_AXES];
    bool exists;

    DEVICE explicit Tile(const launch &args) : whole(args.pieces + blockIdx.y)
    {
        unsigned number = blockIdx.x;
        UNROLLED
        for (int axis = LAST_AXIS; axis >= 0; axis--) {
            int64_t first = load<int64_t>(&whole->out.region.start[axis]);
            unsigned length = unsigned(load<int64_t>(&whole->out.region.stop[axis]) - first), step = args.tile[axis];
            unsigned count = (length + step - 1) / step, offset = number % count * step;
            start.at[axis] = first + offset;
            extent[axis] = int(length - offset < step ? length - offset : step);
            number /= count;
        }
        exists = number == 0;
    }

    DEVICE span input() const
    {
        return load<span>(&whole->in);
    }

    DEVICE span operand() const
    {
        return load<span>(&whole->operand);
    }

    DEVICE char *output(const Index &index) const
    {
        return address_in(&whole->out, index);
    }

    DEVICE int64_t output_stride(int axis) const
    {
        return load<int64_t>(&whole->out.stride[axis]);
    }

    /* Leaves one layer along `axis`, and returns how many there were. */
    DEVICE int collapse(int axis)
    {
        int length = 0;
        UNROLLED
        FOR_EACH_AXIS (a) {
            length = a == axis ? extent[a] : length;
            extent[a] = a == axis ? 1 : extent[a];
        }
        return length;
    }

    DEVICE int rows() const
    {
        return extent[0] * extent[1] * extent[2] * extent[ROW_AXIS];
    }

    DEVICE Index row(unsigned number) const
    {
        Index index = start;
        UNROLLED
        for (int axis = ROW_AXIS; axis >= 0; axis--) {
            if (number > 0) {
                index.at[axis] += number % extent[axis];
                number /= extent[axis];
            }
        }
        return index;
    }

    /* threadIdx.y runs over the rows, which leaves threadIdx.x for their adjacent cells. */
    template <class Visit> DEVICE void for_each_row(Visit visit) const
    {
        ROLLED
        for (int number = threadIdx.y; number < rows(); number += blockDim.y)
            visit(row(number));
    }
};

/* The cells [low, high) along one axis, which lie evenly in memory. With a NULL `first` they are all the pad. */
struct Run {
    const char *first;
    int64_t stride, low, high;
    int adjacent; /* How many cells, at least, follow each other along the last axis from each. */
};

RARE int64_t folded_index(enum boundary boundary, int64_t index, int64_t extent)
{
    return boundary_index(boundary, index, extent);
}

DEVICE bool holds(const view *cells, const Index &index)
{
    UNROLLED
    for (int axis = LAST_AXIS; axis >= 0; axis--)
        if (index.at[axis] < load<int64_t>(&cells->region.start[axis]) ||
            index.at[axis] >= load<int64_t>(&cells->region.stop[axis]))
            return false;
    return true;
}

/* The run along `axis` that has the cell at `index`. */
DEVICE Run locate(const launch &args, span input, const Index &index, int axis)
{
    Index held = index;
    bool padded = false;
    UNROLLED
    FOR_EACH_AXIS (a) {
        bool as_is = args.edges.boundary[a] == BOUNDARY_WRAP && input.unwrapped;
        if (!as_is && (index.at[a] < 0 || index.at[a] >= args.edges.extent[a])) {
            held.at[a] = folded_index(args.edges.boundary[a], index.at[a], args.edges.extent[a]);
            padded |= held.at[a] < 0;
        }
    }
    int64_t asked = index.along(axis), shift = asked - held.along(axis);
    bool inside = asked >= 0 && asked < args.edges.extent[axis];
    if (padded)
        return {nullptr, 0, inside ? 0 : asked, inside ? args.edges.extent[axis] : asked + 1, 0};
    const view *cells = args.views + input.first;
    ROLLED
    for (unsigned left = input.count; left > 1 && !holds(cells, held); left--)
        cells++;
    Run run = {address_in(cells, held), load<int64_t>(&cells->stride[axis]), asked, asked + 1,
               int(min64(load<int64_t>(&cells->region.stop[LAST_AXIS]) - held.at[LAST_AXIS], WORD_BYTES))};
    if (inside || args.edges.boundary[axis] == BOUNDARY_WRAP) {
        run.low = load<int64_t>(&cells->region.start[axis]) + shift;
        run.high = load<int64_t>(&cells->region.stop[axis]) + shift;
        run.first -= (asked - run.low) * run.stride;
    }
    return run;
}

/* A cell of any type, as its bits. */
DEVICE uint64_t load_bits(const char *address, int size)
{
    return size == 8   ? load<uint64_t>(address)
           : size == 4 ? load<uint32_t>(address)
           : size == 2 ? load<uint16_t>(address)
                       : load<uint8_t>(address);
}

DEVICE void store_bits(char *address, int size, uint64_t bits)
{
    if (size == 8)
        store(address, bits);
    else if (size == 4)
        store(address, uint32_t(bits));
    else if (size == 2)
        store(address, uint16_t(bits));
    else
        store(address, uint8_t(bits));
}

/* A thread's line of cells along one axis. It remembers the last run, so most reads are one comparison and a load. */
template <class T> struct Line {
    const launch &args;
    span input;
    Index index;
    int axis, size = sizeof(T);
    Run run = {};

    DEVICE T operator()(int64_t at)
    {
        if (at < run.low || at >= run.high)
            run = locate(args, input, index.with(axis, at), axis);
        return same_bits<T>(run.first ? load_bits(run.first + (at - run.low) * run.stride, size) : args.edges.pad.u64);
    }
};

/* Gives `take` the number and the bits of each of `length` cells from `first` that fall to this thread. Several loads
 * are issued before any is used, since it is loads in flight that fill the memory bus. */
template <class Take>
DEVICE void read_row(const launch &args, span input, const Index &first, int length, int size, Take take)
{
    constexpr int IN_FLIGHT = 4;
    int step = blockDim.x;
    ROLLED
    for (int i = threadIdx.x; i < length;) {
        int64_t origin = first.at[LAST_AXIS];
        Run run = locate(args, input, first.with(LAST_AXIS, origin + i), LAST_AXIS);
        int stop = int(min64(run.high - origin, length));
        ROLLED
        while (i < stop) {
            uint64_t bits[IN_FLIGHT];
            UNROLLED
            for (int k = 0; k < IN_FLIGHT; k++)
                bits[k] = run.first && i + k * step < stop
                              ? load_bits(run.first + (origin - run.low + i + k * step) * run.stride, size)
                              : args.edges.pad.u64;
            ROLLED
            for (int k = 0; k < IN_FLIGHT && i < stop; k++, i += step)
                take(i, k == 0 ? bits[0] : k == 1 ? bits[1] : k == 2 ? bits[2] : bits[3]);
        }
    }
}

#endif
