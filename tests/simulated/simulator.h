/* What the parts of the simulated driver share, and what it lends to the stand-ins for NVRTC, NCCL and UCX.
 * README.md, in this folder, says what it enforces, and lists its settings. */
#ifndef HALOD_TESTS_SIMULATED_SIMULATOR_H
#define HALOD_TESTS_SIMULATED_SIMULATOR_H

#include <cuda.h>
#include <stdatomic.h>

#include "core/base/status.h"
#include "tests/simulated/threads.h"

/* devices.c */

int64_t simulated_setting(const char *name, int64_t fallback);

/* The most that a block may have, by the capability. */
int simulated_shared_bytes(void);

/* What a call has to return before it does anything: a missing context, a sticky error, or a fault on demand. */
CUresult simulated_enter(const char *call);

/* A fault on demand alone. */
int simulated_fault(const char *call);

/* Reports a mistake of the caller's on stderr, and returns `result`. */
CUresult simulated_complain(CUresult result, const char *format, ...) PRINTF_LIKE(2);

extern _Atomic CUresult simulated_sticky_error;

/* The number of the device that has the context, which is 100 or more for a MIG slice. */
int simulated_current_device(void);
int64_t simulated_device_memory(void);

/* Seeded. For the device's thread alone. */
uint64_t simulated_random(void);

/* memory.c */

enum memory_space { SPACE_NONE, SPACE_DEVICE, SPACE_PINNED };

/* Where all of a range lies. */
enum memory_space simulated_space(const void *address, size_t size);

/* Between host memory and a range in either space. */
void simulated_read(void *to, const void *address, size_t size);
void simulated_write(void *address, const void *from, size_t size);

/* streams.c */

enum step { STEP_DONE, STEP_MORE, STEP_BLOCKED };

/* The device's thread calls `step` until it is done, or the context has failed. `state` is then freed. */
void simulated_enqueue(CUstream stream, enum step (*step)(void *state), void *state);
bool simulated_is_stream(CUstream stream);
void simulated_drain(void);

/* launches.c */

enum { SIMULATED_IMAGE_MAGIC = 0x51515151 };

/* A library of that size follows. With none, the kernels are the program's own. */
struct simulated_image {
    uint64_t magic, size;
};

/* threads.c */

struct block {
    void (*run)(const void *arguments);
    const void *arguments;
    const char *name;
    struct triple index, size, grid;
    size_t shared_bytes;
};

CUresult block_run(const struct block *block);

/* Ends the running block. */
_Noreturn void block_fail(CUresult result, const char *what);

/* traffic.c: what warps ask of global memory. It is counted only if HALOD_SIMULATED_TRAFFIC names a file. */

extern bool traffic_wanted;
void traffic_note(const void *site, const void *address, size_t size, enum access_kind kind);
void traffic_end_block(void);
void traffic_end_launch(const char *name);

#endif
