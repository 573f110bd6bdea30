#include "cpu/kernels.h"

#include "core/base/text.h"

const struct kernels *const *kernels_supported(void)
{
#if defined(__x86_64__)
    static const struct kernels *const all[] = {&kernels_generic, &kernels_avx2, &kernels_avx512, NULL};
    static const struct kernels *const to_avx2[] = {&kernels_generic, &kernels_avx2, NULL};
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl"))
        return all;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return to_avx2;
#endif
    static const struct kernels *const always[] = {
        &kernels_generic,
#if defined(__aarch64__)
        &kernels_neon,
#endif
        NULL,
    };
    return always;
}

struct status kernels_choose(const char *name, const struct kernels **kernels)
{
    const struct kernels *const *supported = kernels_supported();
    const char *names[4] = {NULL};
    int count = 0;
    for (; supported[count]; count++)
        names[count] = supported[count]->name;
    int chosen = name && *name ? find_name(names, name) : count - 1;
    if (chosen < 0)
        return status_invalid("--isa", "this processor cannot run \"%s\"; use %s", name, format_choices(names).text);
    *kernels = supported[chosen];
    return status_ok();
}
