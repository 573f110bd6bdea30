#include "gpu/runtime/compiled_pass.h"

#include <stdlib.h>

#include "gpu/codegen/shapes.h"

static size_t table_bytes(const struct compiled_pass *compiled)
{
    return (size_t)compiled->plan.pass->tap_count * sizeof(struct tap);
}

static struct status upload_taps(struct gpu *gpu, struct compiled_pass *compiled)
{
    struct status status = memory_pool_take(&gpu->own, table_bytes(compiled), (void **)&compiled->taps);
    struct region bytes = {.stop = {1, 1, 1, 1, (int64_t)table_bytes(compiled)}};
    struct copy copy = {view_dense(compiled->taps, &bytes, 1),
                        view_dense((void *)compiled->plan.pass->taps, &bytes, 1)};
    return failed(status) ? status : gpu_copy(&gpu->device, COPY_TO_DEVICE, &copy, 1);
}

static struct status request_module(struct gpu *gpu, const struct compiled_pass *compiled,
                                    const struct kernel_plan *plan, bool interior, struct variant *variant)
{
    const struct pass *pass = compiled->plan.pass;
    struct launch *arguments = &variant->arguments;
    arguments->taps = compiled->taps;
    arguments->random = pass->source.random;
    memcpy(arguments->array_extent, pass->shape.extent, sizeof arguments->array_extent);
    return module_request(gpu, kernel_source(pass, plan, interior, arguments->values), &variant->module);
}

static struct status request_kernel(struct gpu *gpu, struct compiled_pass *compiled, const struct kernel_plan *plan,
                                    struct kernel *kernel)
{
    struct status status = status_ok();
    for (size_t i = 0; i < plan->ops.count && !failed(status); i++) {
        const struct op *op = &plan->ops.items[i];
        compiled->needs_summary |= op_counts_unmarked(op);
        if (op_has_window(op) && op->stage.taps.count > 0 && !op_is_listed(op) && !compiled->taps &&
            plan->shape != SHAPE_RANKS)
            status = upload_taps(gpu, compiled);
    }
    kernel->plan = plan;
    if (!failed(status) && plan->interior.kind != INTERIOR_NONE)
        status = request_module(gpu, compiled, plan, true, &kernel->interior);
    return failed(status) ? status : request_module(gpu, compiled, plan, false, &kernel->general);
}

struct status gpu_prepare(struct device *device, const struct pass *pass, bool stores, struct compiled_pass **out)
{
    struct pass_plan plan;
    struct status status = pass_plan_make(pass, stores, gpu_of(device)->shared_bytes, &plan);
    struct compiled_pass *compiled = calloc(1, sizeof *compiled + plan.kernels.count * sizeof(struct kernel));
    if (!compiled) {
        pass_plan_free(&plan);
        return status_no_memory();
    }
    *out = compiled;
    compiled->plan = plan;
    compiled->needs_summary = pass->reduction != REDUCTION_NONE;
    if (!failed(status))
        status = gpu_attach(device);
    for (size_t k = 0; k < plan.kernels.count && !failed(status); k++)
        status = request_kernel(gpu_of(device), compiled, &plan.kernels.items[k], &compiled->kernels[k]);
    return status;
}

bool gpu_prepared(struct device *device, struct compiled_pass *compiled, struct status *outcome)
{
    *outcome = status_ok();
    for (size_t k = 0; k < compiled->plan.kernels.count; k++) {
        struct module *modules[] = {compiled->kernels[k].general.module, compiled->kernels[k].interior.module};
        for (size_t i = 0; i < COUNT_OF(modules) && modules[i] && !failed(*outcome); i++)
            if (!module_ready(gpu_of(device), modules[i], outcome))
                return false;
    }
    return true;
}

void gpu_forget(struct device *device, struct compiled_pass *compiled)
{
    for (size_t k = 0; k < compiled->plan.kernels.count; k++) {
        module_release(compiled->kernels[k].general.module);
        module_release(compiled->kernels[k].interior.module);
    }
    if (compiled->taps)
        memory_pool_give_back(&gpu_of(device)->own, compiled->taps, table_bytes(compiled));
    pass_plan_free(&compiled->plan);
    free(compiled);
}
