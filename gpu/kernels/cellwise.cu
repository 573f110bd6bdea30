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
            store_bits(out + i * size, size, cell_bits(args.stage.dtype, even));
        if (i + 1 < length)
            store_bits(out + (i + 1) * size, size, cell_bits(args.stage.dtype, odd));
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

template <class T> DEVICE uint64_t arithmetic(const stage &stage, uint64_t bits, double operand)
{
    T a = same_bits<T>(bits), value = T(stage.value), b = stage.operand.which ? T(operand) : value;
    return same_bits<uint64_t>(T(ARITHMETIC_RESULT(T, stage.arithmetic, a, b, value)));
}

DEVICE uint64_t combine(const stage &stage, uint64_t bits, uint64_t operand)
{
    if (stage.kind == STAGE_MASK) {
        bool missing = dtype_is_float(stage.dtype) ? isnan(cell_value(stage.dtype, operand))
                                                   : operand == dtype_all_ones(stage.dtype);
        return missing ? operand : bits;
    }
    double value = marked_value(stage.operand.dtype, stage.operand.marker, operand);
    return stage.dtype == DTYPE_FLOAT32 ? arithmetic<float>(stage, bits, value)
                                        : arithmetic<double>(stage, bits, value);
}

/* STAGE_ARITHMETIC and STAGE_MASK. */
KERNEL(combine_cells, BLOCK_THREADS, launch)
{
    Tile tile(args);
    int size = int(dtype_size(args.stage.dtype));
    if (!tile.exists)
        return;
    tile.for_each_row([&](const Index &row) {
        char *out = tile.output(row);
        Line<uint64_t> cells = {args, tile.input(), row, LAST_AXIS, size};
        auto take = [&](int i, uint64_t bits) {
            bool paired = args.stage.operand.which;
            store_bits(out + i * size, size, combine(args.stage, paired ? cells(row.at[LAST_AXIS] + i) : bits, bits));
        };
        /* The operand comes from memory, and the cells mostly from the launch before, so it is the one read ahead. */
        read_row(args, args.stage.operand.which ? tile.operand() : tile.input(), row, tile.extent[LAST_AXIS],
                 int(dtype_size(args.stage.operand.which ? args.stage.operand.dtype : args.stage.dtype)), take);
    });
}

/* Conversions and keys. For any other stage it only gathers the cells, with their halo. */
KERNEL(convert_cells, BLOCK_THREADS, launch)
{
    Tile tile(args);
    const stage &stage = args.stage;
    int size = int(dtype_size(stage.dtype));
    int64_t unmarked = 0;
    if (!tile.exists)
        return;
    tile.for_each_row([&](const Index &row) {
        char *out = tile.output(row);
        read_row(args, tile.input(), row, tile.extent[LAST_AXIS], int(dtype_size(stage.input_dtype)),
                 [&](int i, uint64_t bits) {
                     if (stage.kind == STAGE_CONVERT)
                         bits = convert_cell(&stage.conversion, bits, &unmarked);
                     else if (stage.kind == STAGE_TO_KEYS || stage.kind == STAGE_FROM_KEYS)
                         bits = rekey(&stage.keying, stage.kind == STAGE_TO_KEYS, size, bits);
                     store_bits(out + i * size, size, bits);
                 });
    });
    if (unmarked)
        atomic_add(&args.summary->unmarked, uint64_t(unmarked));
}

/* Gathers from views whose cells are adjacent along `args.axis`. A tile is a square of WARP cells a side along that
 * axis and the last, and is turned in shared memory, so that loads and stores are both coalesced. */
KERNEL(turn_cells, BLOCK_THREADS, launch)
{
    Tile tile(args);
    if (!tile.exists)
        return;
    auto *square = shared_memory<uint64_t[WARP + 1]>();
    int size = int(dtype_size(args.stage.dtype)), height = tile.collapse(args.axis), width = tile.extent[LAST_AXIS];
    int lane = threadIdx.x;
    Line<uint64_t> line = {args, tile.input(), tile.start.with(args.axis, tile.start.along(args.axis) + lane),
                           LAST_AXIS, size};
    for (int x = threadIdx.y; x < width && lane < height; x += blockDim.y)
        square[x][lane] = line(tile.start.at[LAST_AXIS] + x);
    __syncthreads();
    char *out = tile.output(tile.start) + lane * size;
    for (int y = threadIdx.y; y < height && lane < width; y += blockDim.y)
        store_bits(out + y * tile.output_stride(args.axis), size, square[lane][y]);
}
