#include "gpu/runtime/modules.h"

#include <stdlib.h>

#include "os/clock.h"
#include "os/log.h"
#include "os/thread.h"

enum { MOST_MODULES = 256 };

struct module {
    struct gpu *gpu;
    XXH128_hash_t key;
    struct kernel_source source;
    atomic_int references;

    pthread_t compiler;
    bool has_compiler;    /* That thread has yet to be joined. */
    atomic_bool compiled; /* Until then, the next two are that thread's. */
    struct kernel_image image;
    struct status status;

    CUmodule handle;
    CUfunction function;
};

static void *compile(void *argument)
{
    struct module *module = argument;
    struct gpu *gpu = module->gpu;
    while (sem_wait(&gpu->compilers) != 0)
        continue;
    double started = clock_seconds();
    /* Its job may have been cancelled while it waited. */
    if (module->references > 0) {
        module->status = compiler_run(module->source.text, gpu->facts.capability, &module->image);
        log_event(LOG_DEBUG, "compiled a kernel (%s) in %.2f s", module->source.name, clock_seconds() - started);
    }
    sem_post(&gpu->compilers);
    if (module->image.bytes && !failed(module->status))
        kernel_cache_put(&gpu->kernel_cache, module->key, &module->image);
    module->compiled = true;
    event_signal(gpu->device.wake_fd);
    return NULL;
}

static void join_compiler(struct module *module)
{
    if (module->has_compiler)
        pthread_join(module->compiler, NULL);
    module->has_compiler = false;
}

static void destroy(struct module *module)
{
    join_compiler(module);
    if (module->handle)
        driver.cuModuleUnload(module->handle);
    free(module->source.text);
    free(module->image.bytes);
    free(module);
}

/* The list is in the order of last use. */
static void make_room(struct gpu *gpu)
{
    for (size_t at = 0; at < gpu->modules.count && gpu->modules.count >= MOST_MODULES;) {
        struct module *module = gpu->modules.items[at];
        if (module->references > 0 || (module->has_compiler && !module->compiled)) {
            at++;
            continue;
        }
        LIST_REMOVE(gpu->modules, at);
        destroy(module);
    }
}

static struct module *take_listed(struct gpu *gpu, XXH128_hash_t key)
{
    for (size_t at = gpu->modules.count; at-- > 0;) {
        struct module *module = gpu->modules.items[at];
        if (XXH128_isEqual(module->key, key)) {
            LIST_REMOVE(gpu->modules, at);
            return module;
        }
    }
    return NULL;
}

static struct status find_image(struct module *module)
{
    if (module->function || module->has_compiler || module->image.bytes ||
        kernel_cache_get(&module->gpu->kernel_cache, module->key, &module->image))
        return status_ok();
    module->compiled = false;
    struct status status = thread_start(&module->compiler, "compile", compile, module);
    module->has_compiler = !failed(status);
    return status;
}

struct status module_request(struct gpu *gpu, struct kernel_source source, struct module **out)
{
    if (!source.text || !LIST_RESERVE(gpu->modules, 1)) {
        free(source.text);
        return status_no_memory();
    }
    XXH128_hash_t key = compiler_key(source.text, gpu->facts.capability);
    struct module *module = take_listed(gpu, key);
    if (!module) {
        make_room(gpu);
        if ((module = calloc(1, sizeof *module))) {
            *module = (struct module){.gpu = gpu, .key = key, .source = source};
            source.text = NULL;
        }
    }
    free(source.text);
    if (!module)
        return status_no_memory();
    gpu->modules.items[gpu->modules.count++] = *out = module;
    module->references++;
    return find_image(module);
}

/* Looking the function up loads it now. Later it would wait for the device, on which NCCL may be waiting for a peer. */
static struct status load(struct gpu *gpu, struct module *module)
{
    CUmodule handle = module->handle;
    CUfunction function = NULL;
    struct status status = handle ? status_ok() : GPU_CALL(gpu, cuModuleLoadData, &handle, module->image.bytes);
    if (failed(status))
        return status;
    module->handle = handle;
    status = GPU_CALL(gpu, cuModuleGetFunction, &function, handle, module->source.name);
    if (!failed(status))
        status = GPU_CALL(gpu, cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                          gpu->shared_bytes);
    module->function = failed(status) ? NULL : function;
    return status;
}

bool module_ready(struct gpu *gpu, struct module *module, struct status *outcome)
{
    *outcome = status_ok();
    if (module->function)
        return true;
    if (module->has_compiler && !module->compiled)
        return false;
    join_compiler(module);
    /* A failure is reported once, so that the next job tries again. */
    *outcome = module->status;
    module->status = status_ok();
    if (!failed(*outcome) && !module->image.bytes)
        *outcome = find_image(module);
    if (module->has_compiler)
        return false;
    if (!failed(*outcome))
        *outcome = load(gpu, module);
    free(module->image.bytes);
    module->image = (struct kernel_image){0};
    return true;
}

void module_release(struct module *module)
{
    if (module)
        module->references--;
}

struct status module_launch(struct gpu *gpu, const struct module *module, CUstream stream, struct geometry geometry,
                            void *arguments, size_t size)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): cuda.h's markers.
    void *buffer[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                      CU_LAUNCH_PARAM_END};
    CUresult result =
        driver.cuLaunchKernel(module->function, geometry.blocks[0], geometry.blocks[1], geometry.blocks[2],
                              geometry.threads, 1, 1, geometry.shared_bytes, stream, NULL, buffer);
    char call[64] = "";
    if (result)
        snprintf(call, sizeof call, "cuLaunchKernel of %s", module->source.name);
    return gpu_check(gpu, call, result);
}

void modules_close(struct gpu *gpu)
{
    for (size_t at = 0; at < gpu->modules.count; at++)
        destroy(gpu->modules.items[at]);
    free(gpu->modules.items);
}
