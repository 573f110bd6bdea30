/* Copies of views with any strides, several in one launch: blockIdx.y picks the copy. */
#ifndef HALOD_GPU_KERNELS_COPY_CUH
#define HALOD_GPU_KERNELS_COPY_CUH

#include "gpu/kernels/cells.cuh"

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
        copy_block<Run<uint64_t, 2>>(copy);
    else if (copy.word_size == 8)
        copy_block<uint64_t>(copy);
    else if (copy.word_size == 4)
        copy_block<uint32_t>(copy);
    else if (copy.word_size == 2)
        copy_block<uint16_t>(copy);
    else
        copy_block<uint8_t>(copy);
}

#endif
