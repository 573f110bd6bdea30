/* The yardstick: the fastest way that we know to copy or read bytes on given cores. Which way that is depends on the
 * machine, so the benchmark tries them all. Built for the machine that it runs on, and called from Python. */
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20, MOST_THREADS = 1024 };

struct part {
    pthread_t thread;
    char *to; /* NULL to read only. */
    const char *from;
    size_t size;
    int cpu, streams;
    uint64_t seen; /* What was read is kept, so that the compiler cannot leave the loads out. */
};

typedef uint64_t line __attribute__((vector_size(CACHE_LINE)));

static inline void stream_line(char *to, const char *from)
{
#if defined(__AVX512F__)
    _mm512_stream_si512((__m512i *)to, _mm512_load_si512(from));
#elif defined(__AVX__)
    for (int i = 0; i < 2; i++)
        _mm256_stream_si256((__m256i *)to + i, _mm256_load_si256((const __m256i *)from + i));
#elif defined(__x86_64__)
    for (int i = 0; i < 4; i++)
        _mm_stream_si128((__m128i *)to + i, _mm_load_si128((const __m128i *)from + i));
#else
    memcpy(to, from, CACHE_LINE);
#endif
}

static uint64_t read_streams(const char *from, size_t size, size_t streams, size_t length)
{
    line seen = {0};
    for (size_t at = 0; at < length; at += CACHE_LINE)
        for (size_t stream = 0; stream < streams; stream++)
            seen |= *(const line *)(from + stream * length + at);
    uint64_t all = 0;
    for (size_t at = streams * length; at < size; at++)
        all |= (unsigned char)from[at];
    for (size_t i = 0; i < sizeof seen / sizeof all; i++)
        all |= seen[i];
    return all;
}

/* Several streams keep more loads in flight. They are an odd number of lines apart, so they use different cache sets.
 */
static void *copy_part(void *argument)
{
    struct part *part = argument;
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(part->cpu, &cpus);
    pthread_setaffinity_np(pthread_self(), sizeof cpus, &cpus);
    char *to = part->to;
    const char *from = part->from;
    size_t streams = (size_t)part->streams, lines = streams ? part->size / CACHE_LINE / streams : 0;
    size_t length = (lines > 2 ? (lines - 2) | 1 : 0) * CACHE_LINE;
    if (!to) {
        part->seen = read_streams(from, part->size, streams, length);
        return NULL;
    }
    for (size_t at = 0; at < length; at += CACHE_LINE)
        for (size_t stream = 0; stream < streams; stream++)
            stream_line(to + stream * length + at, from + stream * length + at);
    memcpy(to + streams * length, from + streams * length, part->size - streams * length);
    __sync_synchronize();
    return NULL;
}

/* Touched memory on huge pages, for free. */
void *copy_allocate(size_t size, int byte)
{
    size = (size + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
    void *memory = aligned_alloc(HUGE_PAGE, size);
    if (!memory)
        return NULL;
    madvise(memory, size, MADV_HUGEPAGE);
    return memset(memory, byte, size);
}

/* One thread for each CPU that the caller may use. With `streams` 0, each calls memcpy. With `to` NULL, they only read.
 * Returns 0 if all went well. */
int copy_bytes(char *to, const char *from, size_t size, int streams)
{
    static struct part parts[MOST_THREADS];
    cpu_set_t usable;
    if (sched_getaffinity(0, sizeof usable, &usable) != 0)
        return -1;
    int threads = CPU_COUNT(&usable), started = 0;
    size_t share = size / (size_t)threads / CACHE_LINE * CACHE_LINE;
    for (int cpu = 0; started < threads; cpu++) {
        if (!CPU_ISSET(cpu, &usable))
            continue;
        size_t start = share * (size_t)started;
        struct part *part = &parts[started];
        *part = (struct part){.from = from + start, .cpu = cpu, .streams = streams};
        part->to = to ? to + start : NULL;
        part->size = started + 1 == threads ? size - start : share;
        if (pthread_create(&part->thread, NULL, copy_part, part) != 0)
            break;
        started++;
    }
    for (int i = 0; i < started; i++)
        pthread_join(parts[i].thread, NULL);
    return started == threads ? 0 : -1;
}
