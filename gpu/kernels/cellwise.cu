/* Copies, sources, and the steps that look at one cell at a time. */
#include "gpu/kernels/cells.cuh"

struct alignas(WORD_BYTES) WideWord {
    uint64_t halves[2];
};

template <class Word> DEVICE void copy_block(const word_copy &copy)
{
    unsigned stop = unsigned(min64((blockIdx.x + 1) * int64_t(COPY_BLOCK_WORDS), copy.words));
    for (unsigned word = blockIdx.x * COPY_BLOCK_WORDS + threadIdx.x; word < stop; word += BLOCK_THREADS) {
        int64_t to = 0, from = 0;
        unsigned rest = word;
        UNROLLED
        for (int axis = LAST_AXIS; axis >= 0; axis--) {
            if (rest > 0) {
                to += rest % copy.extent[axis] * copy.to_stride[axis];
                from += rest % copy.extent[axis] * copy.from_stride[axis];
                rest /= copy.extent[axis];
            }
        }
        store(copy.to + to, load_fresh<Word>(copy.from + from));
    }
}

KERNEL(copy_words, BLOCK_THREADS, copy_launch)
{
    const word_copy &copy = args.copies[blockIdx.y];
    if (copy.word_size == WORD_BYTES)
        copy_block<WideWord>(copy);
    else if (copy.word_size == 8)
        copy_block<uint64_t>(copy);
    else if (copy.word_size == 4)
        copy_block<uint32_t>(copy);
    else if (copy.word_size == 2)
        copy_block<uint16_t>(copy);
    else
        copy_block<uint8_t>(copy);
}

KERNEL(fill_cells, BLOCK_THREADS, launch)
{
    Tile tile(args);
    int size = int(dtype_size(args.source.dtype));
    if (!tile.exists)
        return;
    tile.for_each_row([&](const Index &row) {
        char *out = tile.output(row);
        for (int i = threadIdx.x; i < tile.extent[LAST_AXIS]; i += blockDim.x)
            store_bits(out + i * size, size, args.source.fill.u64);
    });
}

/* Makes `length` cells from number `first` in C order. A thread makes both cells of a Philox block. */
DEVICE void random_run(const launch &args, char *out, int64_t first, int length)
{
    int size = int(dtype_size(args.stage.dtype));
    ROLLED
    for (int i = 2 * int(threadIdx.x) - int(first & 1); i < length; i += 2 * blockDim.x) {
        double even, odd;
        random_pair(&args.source.random, uint64_t(first + i) / 2, &even, &odd);
        if (i >= 0)
            store_bits(out + i * size, size, bits_of(args.stage.dtype, even));
        if (i + 1 < length)
            store_bits(out + (i + 1) * size, size, bits_of(args.stage.dtype, odd));
    }
}

/* Gives cells of `stage.dtype`. Indices beyond the array wrap around. */
KERNEL(random_cells, BLOCK_THREADS, launch)
{
    Tile tile(args);
    if (!tile.exists)
        return;
    tile.for_each_row([&](const Index &row) {
        ROLLED
        for (int done = 0, length; done < tile.extent[LAST_AXIS]; done += length) {
            Index index = row.with(LAST_AXIS, row.at[LAST_AXIS] + done);
            int64_t first = 0, inside = 0;
            UNROLLED
            FOR_EACH_AXIS (axis) {
                inside = folded_index(BOUNDARY_WRAP, index.at[axis], args.edges.extent[axis]);
                first = first * args.edges.extent[axis] + inside;
            }
            length = int(min64(tile.extent[LAST_AXIS] - done, args.edges.extent[LAST_AXIS] - inside));
            random_run(args, tile.output(index), first, length);
        }
    });
}

/* Between equal types it only gathers. */
KERNEL(convert_cells, BLOCK_THREADS, launch)
{
    Tile tile(args);
    enum dtype from = args.stage.input_dtype, to = args.stage.dtype;
    int size = int(dtype_size(to));
    if (!tile.exists)
        return;
    tile.for_each_row([&](const Index &row) {
        char *out = tile.output(row);
        read_row(args, tile.input(), row, tile.extent[LAST_AXIS], int(dtype_size(from)), [&](int i, uint64_t bits) {
            store_bits(out + i * size, size, from == to ? bits : bits_of(to, value_of(from, bits)));
        });
    });
}
