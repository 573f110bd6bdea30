/* What halod reads from people and from its host, and how it keeps memory. */
#include "tests/unit/unit.h"

#include "core/base/range_pool.h"
#include "core/base/text.h"
#include "os/files/directory.h"
#include "os/files/file.h"
#include "os/machine.h"
#include "tests/unit/dice.h"

TEST(sizes_read_as_people_write_them)
{
    static const struct {
        const char *text;
        int64_t bytes;
    } cases[] = {{"24GB", 24000000000},
                 {"2 GB", 2000000000},
                 {"1.5GiB", 1610612736},
                 {"512m", 512 << 20},
                 {"1e9", 1000000000},
                 {"3MB", 3000000},
                 {" 16Gi ", 16LL << 30},
                 {"", -1},
                 {"GB", -1},
                 {"-1GB", -1},
                 {"1,5GB", -1},
                 {"nan", -1},
                 {"1e30", -1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t bytes = -1;
        assert_int_equal(parse_size(cases[i].text, &bytes), cases[i].bytes >= 0);
        assert_int_equal(bytes, cases[i].bytes);
    }
}

TEST(durations_take_a_unit_or_seconds)
{
    double seconds = 0;
    assert_true(parse_duration("500ms", &seconds) && seconds == 0.5);
    assert_true(parse_duration("5m", &seconds) && seconds == 300);
    assert_true(parse_duration("2.5", &seconds) && seconds == 2.5);
    assert_false(parse_duration("soon", &seconds) || parse_duration("-1s", &seconds) ||
                 parse_duration("inf", &seconds));
}

static void write_file(const char *root, const char *name, const char *text)
{
    char path[PATH_MAX];
    assert_false(failed(path_join(root, name, path)) || failed(file_write_private(path, text)));
}

TEST(the_tightest_control_group_on_the_way_up_wins)
{
    char root[PATH_MAX], leaf[PATH_MAX];
    assert_false(failed(directory_make_temporary(root)) || failed(path_join(root, "pod/app", leaf)) ||
                 failed(directory_make(leaf)));
    write_file(root, "pod/cpu.max", "250000 100000\n");
    write_file(root, "pod/memory.max", "max\n");
    write_file(root, "pod/app/cpu.max", "max 100000\n");
    write_file(root, "pod/app/memory.max", "4096000\n");
    double cpus = 64;
    int64_t memory = INT64_C(1) << 40;
    cgroup_limits(root, "/pod/app", &cpus, &memory);
    path_remove(root);
    assert_true(cpus == 2.5);
    assert_int_equal(memory, 4096000);
}

TEST(a_range_pool_never_hands_out_a_byte_twice_and_merges_what_comes_back)
{
    enum { SLOTS = 40, SIZE = 64 << 10 };
    static _Alignas(RANGE_POOL_ALIGNMENT) unsigned char memory[SIZE];
    struct range_pool pool = {0};
    struct address_range taken[SLOTS] = {0};
    struct dice dice = {0};
    assert_true(range_pool_add_chunk(&pool, memory, SIZE));
    for (int step = 0; step < 5000 + SLOTS; step++) {
        int slot = step < 5000 ? (int)dice_between(&dice, 0, SLOTS - 1) : step - 5000;
        struct address_range *range = &taken[slot];
        if (range->start) {
            for (size_t i = 0; i < range->size; i++)
                assert_true(range->start[i] == slot);
            range_pool_give_back(&pool, range->start, range->size);
            range->start = NULL;
        } else if (step < 5000) {
            range->size = (size_t)dice_between(&dice, 1, 5000);
            range->start = range_pool_take(&pool, range->size);
            if (range->start)
                memset(range->start, slot, range->size);
        }
    }
    assert_ptr_equal(range_pool_take(&pool, SIZE), memory);
    range_pool_destroy(&pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_read_as_people_write_them),
        cmocka_unit_test(durations_take_a_unit_or_seconds),
        cmocka_unit_test(the_tightest_control_group_on_the_way_up_wins),
        cmocka_unit_test(a_range_pool_never_hands_out_a_byte_twice_and_merges_what_comes_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
