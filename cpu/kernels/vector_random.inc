/* numerics/random.h, a vector of Philox blocks at a time. */

enum { RANDOM_PAIRS = 128, PHILOX_VECTORS = VECTOR_BYTES == 32 ? 2 : 4 };

/* Each 32-bit word sits in the low half of a lane. The high halves hold garbage, which multiplying ignores. Several
 * vectors go through the rounds together, because each round waits for the one before. */
static void philox_blocks(uint64_t *even, uint64_t *odd, uint64_t seed, uint64_t first, int64_t count)
{
    const words zero = {0};
    words counter;
    for (int lane = 0; lane < DOUBLE_LANES; lane++)
        counter[lane] = first + (uint64_t)lane;
    for (int64_t done = 0; done < count; done += (int64_t)PHILOX_VECTORS * DOUBLE_LANES) {
        words word0[PHILOX_VECTORS], word1[PHILOX_VECTORS], word2[PHILOX_VECTORS], word3[PHILOX_VECTORS];
        UNROLLED
        for (int v = 0; v < PHILOX_VECTORS; v++, counter += DOUBLE_LANES) {
            word0[v] = counter;
            word1[v] = counter >> 32;
            word2[v] = word3[v] = zero;
        }
        _Pragma("GCC unroll 10") for (uint64_t round = 0; round < PHILOX_ROUNDS; round++)
        {
            UNROLLED
            for (int v = 0; v < PHILOX_VECTORS; v++) {
                words product0 = (words)MULTIPLY_LOW_HALVES(word0[v], zero + PHILOX_MULTIPLIER_0);
                words product1 = (words)MULTIPLY_LOW_HALVES(word2[v], zero + PHILOX_MULTIPLIER_1);
                word0[v] = product1 >> 32 ^ word1[v] ^ (seed + round * PHILOX_KEY_STEP_0);
                word1[v] = product1;
                word2[v] = product0 >> 32 ^ word3[v] ^ ((seed >> 32) + round * PHILOX_KEY_STEP_1);
                word3[v] = product0;
            }
        }
        UNROLLED
        for (int64_t v = 0; v < PHILOX_VECTORS; v++) {
            *(words *)(even + done + v * DOUBLE_LANES) = word1[v] << 32 | (word0[v] & 0xffffffffU);
            *(words *)(odd + done + v * DOUBLE_LANES) = word3[v] << 32 | (word2[v] & 0xffffffffU);
        }
    }
}

static void random_pairs(double *restrict out, struct random_source source, int64_t first, int64_t count)
{
    _Alignas(CACHE_LINE) uint64_t even[RANDOM_PAIRS], odd[RANDOM_PAIRS];
    philox_blocks(even, odd, source.seed, (uint64_t)first, count);
    if (source.distribution == DISTRIBUTION_NORMAL) {
        for (int64_t i = 0; i < count; i++)
            normal_cells(&source, even[i], odd[i], &out[2 * i], &out[2 * i + 1]);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        out[2 * i] = uniform_cell(&source, even[i]);
        out[2 * i + 1] = uniform_cell(&source, odd[i]);
    }
}

static void random_cells(double *out, const struct random_source *source, int64_t first, int64_t length)
{
    int64_t done = min64(first % 2, length);
    kernels_generic.random(out, source, first, done);
    while (length - done >= 2) {
        int64_t pairs = min64((length - done) / 2, RANDOM_PAIRS);
        random_pairs(out + done, *source, (first + done) / 2, pairs);
        done += 2 * pairs;
    }
    kernels_generic.random(out + done, source, first + done, length - done);
}
