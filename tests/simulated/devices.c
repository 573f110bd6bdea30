/* The devices, the primary context, errors, and faults on demand. */
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base/list.h"
#include "core/base/text.h"
#include "tests/simulated/simulator.h"
#include "tests/unit/dice.h"

#if CUDA_VERSION < 13000
#define cuDeviceGetUuid cuDeviceGetUuid_v2
#endif

enum { MOST_DEVICES = 64, SLICE = 100 };

/* GPU g is number g, and its slice s is SLICE * (s + 1) + g. */
static int visible[MOST_DEVICES], visible_count = -1;
static struct CUctx_st {
    int device, references;
} primary;
static _Thread_local CUcontext current;

_Atomic CUresult simulated_sticky_error;

int64_t simulated_setting(const char *name, int64_t fallback)
{
    char variable[64];
    snprintf(variable, sizeof variable, "HALOD_SIMULATED_%s", name);
    const char *text = getenv(variable);
    if (text && !parse_size(text, &fallback))
        abort();
    return fallback;
}

uint64_t simulated_random(void)
{
    static struct dice dice;
    if (dice.throws == 0)
        dice.throws = (uint64_t)simulated_setting("SEED", 0) << 40;
    return dice_bits(&dice);
}

CUresult simulated_complain(CUresult result, const char *format, ...)
{
    char text[300];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "simulated driver: %s\n", text);
    return result;
}

/* Removing the file is what claims the fault, so only one process gets it. */
int simulated_fault(const char *call)
{
    const char *directory = getenv("HALOD_SIMULATED_FAULTS");
    if (!directory)
        return 0;
    char path[PATH_MAX], text[32] = "";
    snprintf(path, sizeof path, "%s/%s", directory, call);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    bool has_text = fgets(text, sizeof text, file);
    fclose(file);
    return has_text && unlink(path) == 0 ? (int)strtol(text, NULL, 10) : 0;
}

CUresult simulated_enter(const char *call)
{
    if (!current || primary.references == 0)
        return simulated_complain(CUDA_ERROR_INVALID_CONTEXT, "%s was called with no current context", call);
    CUresult fault = (CUresult)simulated_fault(call);
    if (fault == CUDA_ERROR_ILLEGAL_ADDRESS || fault == CUDA_ERROR_LAUNCH_FAILED ||
        fault == CUDA_ERROR_ECC_UNCORRECTABLE)
        simulated_sticky_error = fault;
    if (!simulated_sticky_error)
        return fault;
    /* By the time that a GPU reports such an error, none of its work is still running. */
    simulated_drain();
    return simulated_sticky_error;
}

int simulated_current_device(void)
{
    return primary.device;
}

static int64_t memory_of(int device)
{
    int64_t whole = simulated_setting("MEMORY", INT64_C(4) << 30);
    return device >= SLICE ? whole / simulated_setting("MIG", 1) : whole;
}

int64_t simulated_device_memory(void)
{
    return memory_of(primary.device);
}

static struct short_text id_of(int device)
{
    struct short_text id;
    snprintf(id.text, sizeof id.text, "%s-%02x%02x0000-5151-5151-5151-515151515151", device >= SLICE ? "MIG" : "GPU",
             device % SLICE, device / SLICE);
    return id;
}

static int device_named(const char *entry, int gpus, int slices)
{
    int64_t index;
    if (parse_integer(entry, &index))
        return index >= 0 && index < gpus ? (int)index : -1;
    for (int gpu = 0; gpu < gpus; gpu++)
        for (int device = gpu; device <= SLICE * slices + gpu; device += SLICE)
            if (*entry && strncmp(id_of(device).text, entry, strlen(entry)) == 0)
                return device;
    return -1;
}

/* With MIG on, a process sees one slice and nothing else. */
CUresult cuInit(unsigned flags)
{
    CUresult fault = (CUresult)simulated_fault("cuInit");
    if (flags || fault)
        return flags ? CUDA_ERROR_INVALID_VALUE : fault;
    int gpus = (int)min64(simulated_setting("DEVICES", 1), MOST_DEVICES), slices = (int)simulated_setting("MIG", 0);
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    char copy[4096], *rest = copy;
    text_copy(copy, sizeof copy, list ? list : "");
    for (visible_count = 0; visible_count < (slices ? 1 : gpus) && gpus > 0; visible_count++) {
        const char *entry = strsep(&rest, ",");
        int device = !list ? visible_count : entry ? device_named(entry, gpus, slices) : -1;
        if (device < 0)
            break;
        visible[visible_count] = slices && device < SLICE ? device + SLICE : device;
    }
    traffic_wanted = getenv("HALOD_SIMULATED_TRAFFIC");
    return visible_count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int *version)
{
    *version = (int)simulated_setting("VERSION", CUDA_VERSION);
    return CUDA_SUCCESS;
}

static CUresult check_device(CUdevice device)
{
    if (visible_count <= 0)
        return CUDA_ERROR_NOT_INITIALIZED;
    return device >= 0 && device < visible_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetCount(int *count)
{
    *count = visible_count;
    return check_device(0);
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = ordinal;
    return check_device(ordinal);
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
    if (!check_device(device))
        snprintf(name, (size_t)size, "simulated GPU%s", visible[device] >= SLICE ? " MIG 1g" : "");
    return check_device(device);
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device)
{
    if (!check_device(device)) {
        memset(uuid, 0x51, sizeof *uuid);
        memcpy(uuid, (char[]){(char)(visible[device] % SLICE), (char)(visible[device] / SLICE), 0, 0}, 4);
    }
    return check_device(device);
}

CUresult cuDeviceGetPCIBusId(char *id, int size, CUdevice device)
{
    if (!check_device(device))
        snprintf(id, (size_t)size, "0000:%02X:00.0", 0x1a + 0x10 * (visible[device] % SLICE % 14));
    return check_device(device);
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device)
{
    if (!check_device(device))
        *bytes = (size_t)memory_of(visible[device]);
    return check_device(device);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    int capability = (int)simulated_setting("CAPABILITY", 80);
    *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR            ? capability / 10
             : attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR          ? capability % 10
             : attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT              ? 2
             : attribute == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN ? simulated_shared_bytes()
             : attribute == CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED
                 ? (int)simulated_setting("MAPS_MEMORY", 1)
             : attribute == CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED ? 1
             : attribute == CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM
                 ? (int)simulated_setting("PINS_MEMORY", 1)
                 : -1;
    return *value < 0 ? CUDA_ERROR_INVALID_VALUE : check_device(device);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    CUresult result =
        check_device(device) ? check_device(device) : (CUresult)simulated_fault("cuDevicePrimaryCtxRetain");
    if (result)
        return result;
    if (primary.references > 0 && primary.device != visible[device])
        return simulated_complain(CUDA_ERROR_NOT_SUPPORTED, "a process may have a context on one device only");
    primary.device = visible[device];
    primary.references++;
    *context = &primary;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    if (check_device(device) || primary.references == 0)
        return CUDA_ERROR_INVALID_CONTEXT;
    primary.references--;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    if (context && context != &primary)
        return CUDA_ERROR_INVALID_CONTEXT;
    current = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    *context = current;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    for (*device = 0; current && visible[*device] != primary.device;)
        ++*device;
    return current ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxSynchronize(void)
{
    simulated_drain();
    return simulated_enter("cuCtxSynchronize");
}

#define NAMED(result)   \
    {                   \
        result, #result \
    }

CUresult cuGetErrorName(CUresult result, const char **name)
{
    static const struct {
        CUresult result;
        const char *name;
    } names[] = {NAMED(CUDA_ERROR_INVALID_VALUE),      NAMED(CUDA_ERROR_OUT_OF_MEMORY),
                 NAMED(CUDA_ERROR_NO_DEVICE),          NAMED(CUDA_ERROR_INVALID_CONTEXT),
                 NAMED(CUDA_ERROR_ILLEGAL_ADDRESS),    NAMED(CUDA_ERROR_LAUNCH_FAILED),
                 NAMED(CUDA_ERROR_MISALIGNED_ADDRESS), NAMED(CUDA_ERROR_ECC_UNCORRECTABLE),
                 NAMED(CUDA_ERROR_INVALID_IMAGE),      NAMED(CUDA_ERROR_DEVICE_UNAVAILABLE)};
    *name = NULL;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        *name = names[i].result == result ? names[i].name : *name;
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult result, const char **text)
{
    (void)result;
    *text = "simulated";
    return CUDA_SUCCESS;
}
