#include "gpu/codegen/compiler.h"

#include <cuda.h>
#include <dlfcn.h>
#include <limits.h>
#include <nvrtc.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "core/base/list.h"
#include "core/base/text.h"
#include "core/numerics/portable.h"
#include "os/library.h"
#include "os/log.h"

/* The templates, and the headers that they include. Both lists end with NULL; the build makes them. */
extern const char *const kernel_header_names[], *const kernel_header_texts[];

#define NVRTC_FUNCTIONS(X)       \
    X(nvrtcCompileProgram)       \
    X(nvrtcCreateProgram)        \
    X(nvrtcDestroyProgram)       \
    X(nvrtcGetCUBIN)             \
    X(nvrtcGetCUBINSize)         \
    X(nvrtcGetErrorString)       \
    X(nvrtcGetNumSupportedArchs) \
    X(nvrtcGetPTX)               \
    X(nvrtcGetPTXSize)           \
    X(nvrtcGetProgramLog)        \
    X(nvrtcGetProgramLogSize)    \
    X(nvrtcGetSupportedArchs)    \
    X(nvrtcVersion)
#define NVRTC_FIELD(name) __typeof__(name) *(name);
#define NVRTC_SYMBOL(name) LIBRARY_SYMBOL(nvrtc, name),

static struct {
    NVRTC_FUNCTIONS(NVRTC_FIELD)
} nvrtc;

enum { MAJOR = CUDA_VERSION / 1000, MOST_ARCHITECTURES = 256, FIRST_WITH_OWN_CACHE = 1209 };

static int version, header_count, architectures[MOST_ARCHITECTURES];
static uint64_t identity;

/* Every operation is rounded by itself, as on the CPU. */
static const char *const common_options[] = {"--std=c++17",     "--device-as-default-execution-space",
                                             "--fmad=false",    "--ftz=false",
                                             "--prec-div=true", "--prec-sqrt=true"};

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

/* NVRTC does not report its patch level, so the size and time of its file stand in for that. */
static uint64_t identity_of(const char *library)
{
    struct stat about = {0};
    stat(library, &about);
    int64_t facts[] = {version, about.st_size, about.st_mtime};
    uint64_t hash = XXH3_64bits(facts, sizeof facts);
    for (size_t i = 0; i < COUNT_OF(common_options); i++)
        hash = hash_text(common_options[i], hash);
    for (header_count = 0; kernel_header_texts[header_count]; header_count++)
        hash = hash_text(kernel_header_texts[header_count], hash);
    return hash;
}

static struct status not_installed(const char *why)
{
    return status_error(STATUS_FAILED_PRECONDITION,
                        "GPUs need NVRTC %d, which did not load (%.160s); install NVIDIA's package cuda-nvrtc-%d-%d or "
                        "halod's .deb, or put the folder of libnvrtc.so.%d in LD_LIBRARY_PATH",
                        MAJOR, why, MAJOR, CUDA_VERSION % 1000 / 10, MAJOR);
}

struct status compiler_load(void)
{
    static const struct library_symbol symbols[] = {NVRTC_FUNCTIONS(NVRTC_SYMBOL)};
    char path[PATH_MAX] = "";
    text_append(path, sizeof path, "libnvrtc.so.%d", MAJOR);
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        return not_installed(dlerror());
    int major = 0, minor = 0, count = 0;
    Dl_info found;
    if (library_resolve(library, symbols, COUNT_OF(symbols)) || nvrtc.nvrtcVersion(&major, &minor) ||
        nvrtc.nvrtcGetNumSupportedArchs(&count) || count >= MOST_ARCHITECTURES ||
        nvrtc.nvrtcGetSupportedArchs(architectures) || !dladdr(dlsym(library, "nvrtcVersion"), &found))
        return not_installed("it lacks a function");
    version = 100 * major + minor;
    identity = identity_of(found.dli_fname);
    /* NVRTC opens this second library by its name alone, and would not find it beside itself. */
    const char *slash = strrchr(found.dli_fname, '/');
    snprintf(path, sizeof path, "%.*slibnvrtc-builtins.so.%d.%d", slash ? (int)(slash - found.dli_fname) + 1 : 0,
             found.dli_fname, major, minor);
    return dlopen(path, RTLD_NOW) ? status_ok() : not_installed(dlerror());
}

XXH128_hash_t compiler_key(const char *source, int capability)
{
    return XXH3_128bits_withSeed(source, strlen(source), identity + (uint64_t)capability);
}

/* The newest architecture that the compiler knows and the GPU runs. */
static int architecture_for(int capability)
{
    int best = 0;
    for (const int *known = architectures; *known; known++)
        best = *known <= capability && *known > best ? *known : best;
    return best;
}

static struct status describe_failure(nvrtcProgram program, nvrtcResult result)
{
    size_t size = 0;
    char *log = program && !nvrtc.nvrtcGetProgramLogSize(program, &size) ? calloc(size + 1, 1) : NULL;
    if (log && !nvrtc.nvrtcGetProgramLog(program, log))
        log_event(LOG_ERROR, "NVRTC says: %s", log);
    struct status status =
        status_error(result == NVRTC_ERROR_OUT_OF_MEMORY ? STATUS_RESOURCE_EXHAUSTED : STATUS_INTERNAL,
                     "a kernel did not compile: %s (%.300s)", nvrtc.nvrtcGetErrorString(result), log ? log : "");
    free(log);
    return status;
}

struct status compiler_run(const char *source, int capability, struct kernel_image *image)
{
    const char *options[COUNT_OF(common_options) + 2];
    char target[48];
    int count = COUNT_OF(common_options), architecture = architecture_for(capability);
    bool native = architecture == capability;
    snprintf(target, sizeof target, "--gpu-architecture=%s_%d", native ? "sm" : "compute", architecture);
    memcpy(options, common_options, sizeof common_options);
    options[count++] = target;
    if (version >= FIRST_WITH_OWN_CACHE)
        options[count++] = "--no-cache";

    nvrtcProgram program = NULL;
    *image = (struct kernel_image){0};
    nvrtcResult result =
        nvrtc.nvrtcCreateProgram(&program, source, "pass.cu", header_count, kernel_header_texts, kernel_header_names);
    if (!result)
        result = nvrtc.nvrtcCompileProgram(program, count, options);
    if (!result)
        result = (native ? nvrtc.nvrtcGetCUBINSize : nvrtc.nvrtcGetPTXSize)(program, &image->size);
    if (!result && !(image->bytes = malloc(image->size)))
        result = NVRTC_ERROR_OUT_OF_MEMORY;
    if (!result)
        result = (native ? nvrtc.nvrtcGetCUBIN : nvrtc.nvrtcGetPTX)(program, image->bytes);
    struct status status = result ? describe_failure(program, result) : status_ok();
    if (program)
        nvrtc.nvrtcDestroyProgram(&program);
    return status;
}
