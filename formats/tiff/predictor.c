#include "formats/tiff/predictor.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "core/numerics/missing.h"

/* The PORTABLE functions are inlined with a constant size, so that their loops become vectors. */

PORTABLE void subtract(void *restrict coded, const void *restrict cells, int64_t count, int64_t size, int64_t samples)
{
    memcpy(coded, cells, (size_t)(samples * size));
    for (int64_t i = samples; i < count; i++)
        cell_bits_put(coded, size, i, cell_bits_at(cells, size, i) - cell_bits_at(cells, size, i - samples));
}

/* Makes running sums over as many bytes as fill whole vectors, and returns their number. */
static int64_t accumulate_vectors(uint8_t *bytes, int64_t count)
{
    int64_t done = 0;
#ifdef __SSE2__
    for (__m128i carry = _mm_setzero_si128(); done + 16 <= count; done += 16) {
        __m128i sums = _mm_loadu_si128((const __m128i *)(bytes + done));
        sums = _mm_add_epi8(sums, _mm_slli_si128(sums, 1)); // NOLINT(portability-simd-intrinsics)
        sums = _mm_add_epi8(sums, _mm_slli_si128(sums, 2)); // NOLINT(portability-simd-intrinsics)
        sums = _mm_add_epi8(sums, _mm_slli_si128(sums, 4)); // NOLINT(portability-simd-intrinsics)
        sums = _mm_add_epi8(sums, _mm_slli_si128(sums, 8)); // NOLINT(portability-simd-intrinsics)
        __m128i last = _mm_shuffle_epi32(_mm_shufflehi_epi16(_mm_unpackhi_epi8(sums, sums), 0xff), 0xff);
        _mm_storeu_si128((__m128i *)(bytes + done), _mm_add_epi8(sums, carry)); // NOLINT(portability-simd-intrinsics)
        carry = _mm_add_epi8(carry, last);                                      // NOLINT(portability-simd-intrinsics)
    }
#else
    (void)bytes, (void)count;
#endif
    return done;
}

PORTABLE void accumulate(void *cells, int64_t count, int64_t size, int64_t samples)
{
    if (samples > 1) {
        for (int64_t i = samples; i < count; i++)
            cell_bits_put(cells, size, i, cell_bits_at(cells, size, i) + cell_bits_at(cells, size, i - samples));
        return;
    }
    int64_t done = size == 1 ? accumulate_vectors(cells, count) : 0;
    uint64_t sum = done ? cell_bits_at(cells, size, done - 1) : 0;
    for (int64_t i = done; i < count; i++)
        cell_bits_put(cells, size, i, sum += cell_bits_at(cells, size, i));
}

PORTABLE void sort_bytes(uint8_t *restrict sorted, const uint8_t *restrict cells, int64_t count, int64_t size)
{
    for (int64_t i = 0; i < count; i++)
        for (int64_t byte = 0; byte < size; byte++)
            sorted[(size - 1 - byte) * count + i] = cells[i * size + byte];
}

PORTABLE void gather_bytes(uint8_t *restrict cells, const uint8_t *restrict sorted, int64_t count, int64_t size)
{
    for (int64_t i = 0; i < count; i++)
        for (int64_t byte = 0; byte < size; byte++)
            cells[i * size + byte] = sorted[(size - 1 - byte) * count + i];
}

void tiff_predict_integers(void *restrict coded, const void *restrict cells, int64_t count, int64_t cell_size,
                           int64_t samples)
{
    if (cell_size == 1)
        subtract(coded, cells, count, 1, samples);
    else if (cell_size == 2)
        subtract(coded, cells, count, 2, samples);
    else if (cell_size == 4)
        subtract(coded, cells, count, 4, samples);
    else
        subtract(coded, cells, count, 8, samples);
}

void tiff_restore_integers(void *cells, int64_t count, int64_t cell_size, int64_t samples)
{
    if (cell_size == 1)
        accumulate(cells, count, 1, samples);
    else if (cell_size == 2)
        accumulate(cells, count, 2, samples);
    else if (cell_size == 4)
        accumulate(cells, count, 4, samples);
    else
        accumulate(cells, count, 8, samples);
}

void tiff_predict_floats(void *restrict coded, void *restrict cells, int64_t count, int64_t cell_size, int64_t samples)
{
    if (cell_size == 2)
        sort_bytes(coded, cells, count, 2);
    else if (cell_size == 4)
        sort_bytes(coded, cells, count, 4);
    else
        sort_bytes(coded, cells, count, 8);
    memcpy(cells, coded, (size_t)(count * cell_size));
    tiff_predict_integers(coded, cells, count * cell_size, 1, samples);
}

void tiff_restore_floats(void *restrict cells, void *restrict coded, int64_t count, int64_t cell_size, int64_t samples)
{
    tiff_restore_integers(coded, count * cell_size, 1, samples);
    if (cell_size == 2)
        gather_bytes(cells, coded, count, 2);
    else if (cell_size == 4)
        gather_bytes(cells, coded, count, 4);
    else
        gather_bytes(cells, coded, count, 8);
}
