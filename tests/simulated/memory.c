/* Device addresses lie in a range that the host cannot touch, so a read of one faults. Their bytes are in a second
 * range, stored XOR a poison, so that fresh memory is garbage at no cost. Addresses are never used twice, except
 * those that the caller has reserved to map memory into. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/base/list.h"
#include "core/numerics/portable.h"
#include "tests/simulated/simulator.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define __asan_address_is_poisoned(address) false
#endif

enum { PAGE = 2 << 20, PAGES = 1 << 18, POISON = 0xfb };

/* The first half of the pages is the device's, and the second is pinned. */
static struct page {
    char *start, *end; /* Of its allocation. */
    bool counted;
    bool reserved, mapped; /* `start` is NULL until it is also accessible. */
} pages[PAGES];

/* The host's own memory that was pinned. Slots are not used twice, so that readers need no lock. */
static struct {
    _Atomic(char *) start;
    size_t size;
} registered[4096];
static atomic_size_t registered_count;

static char *addresses, *bytes;
static size_t next_page[] = {[SPACE_DEVICE] = 1, [SPACE_PINNED] = PAGES / 2 + 1};
static int64_t used;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static char *reserve(size_t size, int protection)
{
    char *start = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        abort();
    return start;
}

__attribute__((constructor)) static void reserve_ranges(void)
{
    addresses = reserve((size_t)(PAGES + 1) * PAGE, PROT_NONE);
    addresses += -(uintptr_t)addresses % PAGE;
    bytes = reserve((size_t)PAGES / 2 * PAGE, PROT_NONE);
}

static bool is_registered(const void *address, size_t size)
{
    for (size_t i = 0; i < registered_count; i++) {
        size_t offset = (uintptr_t)address - (uintptr_t)registered[i].start;
        if (offset < registered[i].size && size <= registered[i].size - offset)
            return !__asan_address_is_poisoned(address);
    }
    return false;
}

enum memory_space simulated_space(const void *address, size_t size)
{
    size_t page = ((uintptr_t)address - (uintptr_t)addresses) / PAGE;
    if (page >= PAGES)
        return is_registered(address, size) ? SPACE_PINNED : SPACE_NONE;
    if (!pages[page].start || size > (size_t)max64(pages[page].end - (const char *)address, 0))
        return SPACE_NONE;
    for (size_t at = PAGE - (uintptr_t)address % PAGE; pages[page].reserved && at < size; at += PAGE)
        if (!pages[page + ((uintptr_t)address % PAGE + at) / PAGE].start)
            return SPACE_NONE;
    /* halod's pools tell ASan which parts of their chunks are handed out. */
    if (size > 0 &&
        (__asan_address_is_poisoned(address) || __asan_address_is_poisoned((const char *)address + size - 1)))
        return SPACE_NONE;
    return page < PAGES / 2 ? SPACE_DEVICE : SPACE_PINNED;
}

/* The caller has checked the range, and this is the simulator's innermost loop. */
__attribute__((no_sanitize("address", "undefined"))) static void copy_poisoned(char *to, const char *from, size_t size)
{
    typedef uint64_t word __attribute__((aligned(1), may_alias));
    size_t done = 0;
    for (; done + sizeof(word) <= size; done += sizeof(word))
        *(word *)(to + done) = *(const word *)(from + done) ^ POISON * 0x0101010101010101ULL;
    for (; done < size; done++)
        to[done] = (char)(from[done] ^ POISON);
}

static bool is_pinned(const void *address)
{
    return (uintptr_t)address - (uintptr_t)addresses >= (size_t)PAGES / 2 * PAGE;
}

void simulated_read(void *to, const void *address, size_t size)
{
    if (is_pinned(address))
        memcpy(to, address, size);
    else
        copy_poisoned(to, bytes + ((const char *)address - addresses), size);
}

void simulated_write(void *address, const void *from, size_t size)
{
    if (is_pinned(address))
        memcpy(address, from, size);
    else
        copy_poisoned(bytes + ((char *)address - addresses), from, size);
}

void global_access(void *address, void *value, uint64_t size, enum access_kind kind)
{
    if (((uintptr_t)address & (size - 1)) != 0)
        block_fail(CUDA_ERROR_MISALIGNED_ADDRESS, "an unaligned access");
    if (simulated_space(address, size) == SPACE_NONE)
        block_fail(CUDA_ERROR_ILLEGAL_ADDRESS, "an access outside every allocation");
    if (traffic_wanted)
        traffic_note(__builtin_return_address(0), address, size, kind);
    if (kind == ACCESS_STORE)
        simulated_write(address, value, size);
    else
        simulated_read(value, address, size);
}

static char *backing_of(char *start)
{
    return is_pinned(start) ? start : bytes + (start - addresses);
}

/* A page is left empty after each allocation. */
static CUresult allocate(const char *call, enum memory_space space, bool counted, size_t size, void *result)
{
    CUresult refusal = simulated_enter(call);
    if (refusal || size == 0)
        return refusal ? refusal : CUDA_ERROR_INVALID_VALUE;
    pthread_mutex_lock(&mutex);
    size_t first = next_page[space], count = (size + PAGE - 1) / PAGE;
    bool fits =
        first % (PAGES / 2) + count + 1 < PAGES / 2 && (!counted || used + (int64_t)size <= simulated_device_memory());
    char *start = addresses + first * PAGE;
    if (fits) {
        next_page[space] += count + 1;
        used += counted ? (int64_t)size : 0;
        mprotect(backing_of(start), count * PAGE, PROT_READ | PROT_WRITE);
        for (size_t i = 0; i < count; i++)
            pages[first + i] = (struct page){start, start + size, counted, false, false};
        memcpy(result, &start, sizeof start);
    }
    pthread_mutex_unlock(&mutex);
    return fits ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

/* As on a device, it first waits for all work. */
static CUresult release(const char *call, enum memory_space space, char *start)
{
    CUresult refusal = simulated_enter(call);
    if (refusal)
        return refusal;
    size_t first = (size_t)(start - addresses) / PAGE;
    if (simulated_space(start, 0) != space || pages[first].start != start)
        return simulated_complain(CUDA_ERROR_INVALID_VALUE, "%s was given what it did not allocate", call);
    simulated_drain();
    pthread_mutex_lock(&mutex);
    size_t size = (size_t)(pages[first].end - start), count = (size + PAGE - 1) / PAGE;
    used -= pages[first].counted ? (int64_t)size : 0;
    memset(&pages[first], 0, count * sizeof *pages);
    madvise(backing_of(start), count * PAGE, MADV_DONTNEED);
    mprotect(backing_of(start), count * PAGE, PROT_NONE);
    pthread_mutex_unlock(&mutex);
    return CUDA_SUCCESS;
}

static char *address_of(CUdeviceptr pointer)
{
    return (char *)pointer; // NOLINT(performance-no-int-to-ptr)
}

CUresult cuMemAlloc(CUdeviceptr *pointer, size_t size)
{
    return allocate("cuMemAlloc", SPACE_DEVICE, true, size, pointer);
}

CUresult cuMemGetInfo(size_t *free_bytes, size_t *total)
{
    CUresult refusal = simulated_enter("cuMemGetInfo");
    if (refusal)
        return refusal;
    pthread_mutex_lock(&mutex);
    *total = (size_t)simulated_device_memory();
    *free_bytes = *total - (size_t)used;
    pthread_mutex_unlock(&mutex);
    return CUDA_SUCCESS;
}

/* It may exceed the device's memory. halod never touches it from the host, so here the host cannot. */
CUresult cuMemAllocManaged(CUdeviceptr *pointer, size_t size, unsigned flags)
{
    return flags == CU_MEM_ATTACH_GLOBAL ? allocate("cuMemAllocManaged", SPACE_DEVICE, false, size, pointer)
                                         : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemAllocHost(void **pointer, size_t size)
{
    return allocate("cuMemAllocHost", SPACE_PINNED, false, size, pointer);
}

CUresult cuMemFree(CUdeviceptr pointer)
{
    return release("cuMemFree", SPACE_DEVICE, address_of(pointer));
}

CUresult cuMemFreeHost(void *pointer)
{
    return release("cuMemFreeHost", SPACE_PINNED, pointer);
}

CUresult cuMemHostRegister(void *pointer, size_t size, unsigned flags)
{
    CUresult refusal =
        flags == CU_MEMHOSTREGISTER_DEVICEMAP ? simulated_enter("cuMemHostRegister") : CUDA_ERROR_INVALID_VALUE;
    pthread_mutex_lock(&mutex);
    if (!refusal && registered_count == COUNT_OF(registered))
        refusal = CUDA_ERROR_OUT_OF_MEMORY;
    if (!refusal) {
        registered[registered_count].start = pointer;
        registered[registered_count].size = size;
        registered_count++;
    }
    pthread_mutex_unlock(&mutex);
    return refusal;
}

CUresult cuMemHostUnregister(void *pointer)
{
    simulated_drain();
    for (size_t i = 0; i < registered_count; i++)
        if (atomic_compare_exchange_strong(&registered[i].start, &(char *){pointer}, NULL))
            return simulated_enter("cuMemHostUnregister");
    return simulated_complain(CUDA_ERROR_INVALID_VALUE, "cuMemHostUnregister was given what it did not register");
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *kind,
                                       CUmemAllocationGranularity_flags which)
{
    (void)kind, (void)which;
    *granularity = PAGE;
    return simulated_enter("cuMemGetAllocationGranularity");
}

CUresult cuMemAddressReserve(CUdeviceptr *pointer, size_t size, size_t alignment, CUdeviceptr wish,
                             unsigned long long flags)
{
    CUresult refusal =
        size % PAGE || alignment || wish || flags ? CUDA_ERROR_INVALID_VALUE : simulated_enter("cuMemAddressReserve");
    if (refusal)
        return refusal;
    pthread_mutex_lock(&mutex);
    size_t first = next_page[SPACE_DEVICE], count = size / PAGE;
    bool fits = first + count + 1 < PAGES / 2;
    next_page[SPACE_DEVICE] += fits ? count + 1 : 0;
    for (size_t i = 0; fits && i < count; i++)
        pages[first + i] = (struct page){.end = addresses + (first + count) * PAGE, .reserved = true};
    pthread_mutex_unlock(&mutex);
    *pointer = (CUdeviceptr)(addresses + first * PAGE);
    return fits ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

/* Until it is exported, the cells stay with the address, so a page that moves comes back as poison. From then on they
 * are in a file. */
struct allocation {
    size_t size;
    bool shareable, imported;
    int fd;
    char *mapped_at;
};

static struct allocation *allocation_of(CUmemGenericAllocationHandle memory)
{
    return (struct allocation *)address_of(memory);
}

static CUmemGenericAllocationHandle handle_for(struct allocation allocation)
{
    return (uintptr_t)memcpy(malloc(sizeof allocation), &allocation, sizeof allocation);
}

static void map_file(const struct allocation *allocation)
{
    if (mmap(backing_of(allocation->mapped_at), allocation->size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
             allocation->fd, 0) == MAP_FAILED)
        abort();
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *memory, size_t size, const CUmemAllocationProp *kind,
                     unsigned long long flags)
{
    bool valid = size % PAGE == 0 && !flags && kind->type == CU_MEM_ALLOCATION_TYPE_PINNED &&
                 kind->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    CUresult refusal = valid ? simulated_enter("cuMemCreate") : CUDA_ERROR_INVALID_VALUE;
    pthread_mutex_lock(&mutex);
    if (!refusal && used + (int64_t)size > simulated_device_memory())
        refusal = CUDA_ERROR_OUT_OF_MEMORY;
    used += refusal ? 0 : (int64_t)size;
    pthread_mutex_unlock(&mutex);
    if (!refusal)
        *memory = handle_for((struct allocation){size, kind->requestedHandleTypes != 0, false, -1, NULL});
    return refusal;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle memory)
{
    struct allocation *allocation = allocation_of(memory);
    pthread_mutex_lock(&mutex);
    used -= allocation->imported ? 0 : (int64_t)allocation->size;
    pthread_mutex_unlock(&mutex);
    if (allocation->fd >= 0)
        close(allocation->fd);
    free(allocation);
    return simulated_enter("cuMemRelease");
}

CUresult cuMemExportToShareableHandle(void *fd, CUmemGenericAllocationHandle memory, CUmemAllocationHandleType type,
                                      unsigned long long flags)
{
    struct allocation *allocation = allocation_of(memory);
    CUresult refusal = type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && !flags && allocation->shareable
                           ? simulated_enter("cuMemExportToShareableHandle")
                           : CUDA_ERROR_INVALID_VALUE;
    if (refusal)
        return refusal;
    pthread_mutex_lock(&mutex);
    if (allocation->fd < 0) {
        allocation->fd = memfd_create("simulated page", MFD_CLOEXEC);
        if (write(allocation->fd, backing_of(allocation->mapped_at), allocation->size) != (ssize_t)allocation->size)
            abort();
        map_file(allocation);
    }
    pthread_mutex_unlock(&mutex);
    *(int *)fd = dup(allocation->fd);
    return CUDA_SUCCESS;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *memory, void *fd, CUmemAllocationHandleType type)
{
    CUresult refusal = type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
                           ? simulated_enter("cuMemImportFromShareableHandle")
                           : CUDA_ERROR_INVALID_VALUE;
    if (refusal)
        return refusal;
    int own = dup((int)(intptr_t)fd);
    *memory = handle_for((struct allocation){(size_t)lseek(own, 0, SEEK_END), true, true, own, NULL});
    return CUDA_SUCCESS;
}

/* Takes reserved pages from one state to another. */
static CUresult change_mapping(const char *call, CUdeviceptr pointer, size_t size, bool was_mapped, bool mapped,
                               bool accessible)
{
    char *start = address_of(pointer);
    size_t first = (size_t)(start - addresses) / PAGE, count = size / PAGE;
    CUresult refusal = simulated_enter(call);
    for (size_t i = 0; i < count && !refusal; i++)
        if (pointer % PAGE || size % PAGE || first + i >= PAGES || !pages[first + i].reserved ||
            pages[first + i].mapped != was_mapped)
            refusal = simulated_complain(CUDA_ERROR_INVALID_VALUE, "%s was given the wrong addresses", call);
    if (refusal)
        return refusal;
    for (size_t i = 0; i < count; i++) {
        pages[first + i].mapped = mapped;
        pages[first + i].start = accessible ? start : NULL;
    }
    if (mapped)
        mprotect(backing_of(start), size, PROT_READ | PROT_WRITE);
    else if (mmap(backing_of(start), size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) ==
             MAP_FAILED)
        abort();
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr pointer, size_t size, size_t offset, CUmemGenericAllocationHandle memory,
                  unsigned long long flags)
{
    struct allocation *allocation = allocation_of(memory);
    CUresult refusal = offset || flags || allocation->size != size
                           ? CUDA_ERROR_INVALID_VALUE
                           : change_mapping("cuMemMap", pointer, size, false, true, false);
    allocation->mapped_at = address_of(pointer);
    if (!refusal && allocation->fd >= 0)
        map_file(allocation);
    return refusal;
}

CUresult cuMemSetAccess(CUdeviceptr pointer, size_t size, const CUmemAccessDesc *access, size_t count)
{
    CUresult refusal = count != 1 || access->flags == CU_MEM_ACCESS_FLAGS_PROT_NONE
                           ? CUDA_ERROR_INVALID_VALUE
                           : change_mapping("cuMemSetAccess", pointer, size, true, true, true);
    if (!refusal && access->flags == CU_MEM_ACCESS_FLAGS_PROT_READ)
        mprotect(backing_of(address_of(pointer)), size, PROT_READ);
    return refusal;
}

/* It need not wait for the device, and here it does not. */
CUresult cuMemUnmap(CUdeviceptr pointer, size_t size)
{
    return change_mapping("cuMemUnmap", pointer, size, true, false, false);
}

CUresult cuMemAddressFree(CUdeviceptr pointer, size_t size)
{
    return change_mapping("cuMemAddressFree", pointer, size, false, false, false);
}

struct transfer {
    char *to;
    const char *from;
    size_t size;
};

static enum step run_transfer(void *state)
{
    const struct transfer *transfer = state;
    char buffer[4096];
    for (size_t done = 0; done < transfer->size; done += sizeof buffer) {
        size_t size = (size_t)min64(sizeof buffer, (int64_t)(transfer->size - done));
        simulated_read(buffer, transfer->from + done, size);
        simulated_write(transfer->to + done, buffer, size);
    }
    return STEP_DONE;
}

/* A real driver would take pageable memory too, but would not copy it asynchronously. */
static CUresult enqueue_transfer(const char *call, struct transfer transfer, enum memory_space to,
                                 enum memory_space from, CUstream stream)
{
    CUresult refusal = simulated_enter(call);
    if (refusal)
        return refusal;
    if (simulated_space(transfer.to, transfer.size) != to || simulated_space(transfer.from, transfer.size) != from ||
        !simulated_is_stream(stream))
        return simulated_complain(CUDA_ERROR_INVALID_VALUE, "%s was given the wrong memory or stream", call);
    simulated_enqueue(stream, run_transfer, memcpy(malloc(sizeof transfer), &transfer, sizeof transfer));
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
    return enqueue_transfer("cuMemcpyHtoDAsync", (struct transfer){address_of(to), from, size}, SPACE_DEVICE,
                            SPACE_PINNED, stream);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
    return enqueue_transfer("cuMemcpyDtoHAsync", (struct transfer){to, address_of(from), size}, SPACE_PINNED,
                            SPACE_DEVICE, stream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    return enqueue_transfer("cuMemcpyDtoDAsync", (struct transfer){address_of(to), address_of(from), size},
                            SPACE_DEVICE, SPACE_DEVICE, stream);
}

/* The Python client makes the calls below, on the default stream. They wait for all other work, and then run at once.
 */

static CUresult copy_now(const char *call, struct transfer transfer)
{
    CUresult refusal = simulated_enter(call);
    simulated_drain();
    if (!refusal && ((!is_pinned(transfer.to) && simulated_space(transfer.to, transfer.size) == SPACE_NONE) ||
                     (!is_pinned(transfer.from) && simulated_space(transfer.from, transfer.size) == SPACE_NONE)))
        return simulated_complain(CUDA_ERROR_INVALID_VALUE, "%s was given the wrong memory", call);
    if (!refusal)
        run_transfer(&transfer);
    return refusal;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    return stream ? CUDA_ERROR_INVALID_HANDLE
                  : copy_now("cuMemcpyAsync", (struct transfer){address_of(to), address_of(from), size});
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *copy, CUstream stream)
{
    bool valid = !stream && copy->srcMemoryType == CU_MEMORYTYPE_UNIFIED &&
                 copy->dstMemoryType == CU_MEMORYTYPE_UNIFIED && copy->srcPitch >= copy->WidthInBytes &&
                 copy->dstPitch >= copy->WidthInBytes && copy->srcPitch <= INT32_MAX && copy->dstPitch <= INT32_MAX;
    CUresult result = valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    for (size_t row = 0; row < copy->Height && !result; row++)
        result = copy_now("cuMemcpy2DAsync",
                          (struct transfer){address_of(copy->dstDevice + row * copy->dstPitch),
                                            address_of(copy->srcDevice + row * copy->srcPitch), copy->WidthInBytes});
    return result;
}

CUresult cuMemsetD8(CUdeviceptr pointer, unsigned char value, size_t size)
{
    char *cells = memset(malloc(size), value, size);
    CUresult result = copy_now("cuMemsetD8", (struct transfer){address_of(pointer), cells, size});
    free(cells);
    return result;
}
