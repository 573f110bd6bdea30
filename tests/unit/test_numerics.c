#include "tests/unit/unit.h"

#include "core/base/list.h"
#include "core/numerics/boundary.h"
#include "core/numerics/random.h"
#include "core/numerics/summary.h"
#include "tests/unit/dice.h"

TEST(boundaries_extend_as_numpy_pad_does)
{
    /* The indices -5 to 7 of an axis of three cells. */
    static const char *const expected[] = {[BOUNDARY_REFLECT] = "bccbaabccbaab",
                                           [BOUNDARY_MIRROR] = "babcbabcbabcb",
                                           [BOUNDARY_NEAREST] = "aaaaaabcccccc",
                                           [BOUNDARY_WRAP] = "bcabcabcabcab",
                                           [BOUNDARY_CONSTANT] = "-----abc-----"};
    for (enum boundary boundary = 0; boundary < COUNT_OF(expected); boundary++) {
        for (int64_t index = -5; index <= 7; index++) {
            assert_int_equal("-abc"[boundary_index(boundary, index, 3) + 1], expected[boundary][index + 5]);
            assert_int_equal(boundary_index(boundary, index, 1), boundary == BOUNDARY_CONSTANT && index ? -1 : 0);
        }
    }
}

TEST(philox_gives_its_published_block_for_a_zero_key_and_counter)
{
    uint64_t even, odd;
    philox_block(0, 0, &even, &odd);
    assert_int_equal(even, 0xe169c58d6627e8d5);
    assert_int_equal(odd, 0x9b00dbd8bc57ac4c);
}

TEST(our_series_agree_with_the_maths_library)
{
    struct dice dice = {0};
    for (int i = 0; i < 100000; i++) {
        double unit = unit_interval(dice_bits(&dice)), value = ldexp(1 - unit, -(i % 52)), sine, cosine;
        assert_true(fabs(series_log(value) - log(value)) <= 4 * 0x1p-52 * fabs(log(value)));
        double angle = (unit - 0.5) * M_PI_2;
        series_sine_cosine(angle, &sine, &cosine);
        assert_true(fabs(sine - sin(angle)) <= 0x1p-52 && fabs(cosine - cos(angle)) <= 0x1p-52);
    }
}

TEST(every_half_survives_a_round_trip_and_ties_go_to_even)
{
    for (unsigned half = 0; half < 0x7c00; half++) {
        double value = half_to_double((uint16_t)half),
               next = half < 0x7bff ? half_to_double((uint16_t)(half + 1)) : 65536;
        assert_int_equal(half_from_double(-value), half | 0x8000);
        assert_int_equal(half_from_double((value + next) / 2), half + half % 2);
        assert_int_equal(half_from_double(nextafter((value + next) / 2, 0)), half);
    }
}

static struct statistics statistics_of(const double *values, int64_t count)
{
    struct summary summary = {0};
    summary_add_cells(&summary, DTYPE_FLOAT64, values, count);
    return summary_statistics(&summary, DTYPE_FLOAT64);
}

TEST(statistics_lose_nothing_to_cancellation)
{
    assert_true(statistics_of((double[]){1e300, 3, -1e300, 0x1p-1074, NAN}, 5).sum == 3);
    assert_true(statistics_of((double[]){1e300, -0x1p-1074, -1e300}, 3).sum == -0x1p-1074);
    assert_true(statistics_of((double[]){1e15 - 1, 1e15 + 1}, 2).stddev == 1);
    assert_true(statistics_of((double[]){1e308, 1e308}, 2).mean == 1e308);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(boundaries_extend_as_numpy_pad_does),
        cmocka_unit_test(philox_gives_its_published_block_for_a_zero_key_and_counter),
        cmocka_unit_test(our_series_agree_with_the_maths_library),
        cmocka_unit_test(every_half_survives_a_round_trip_and_ties_go_to_even),
        cmocka_unit_test(statistics_lose_nothing_to_cancellation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
