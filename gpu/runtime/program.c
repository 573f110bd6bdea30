#include "gpu/runtime/program.h"

#include <stdlib.h>

#include "gpu/codegen/shapes.h"

static size_t table_bytes(const struct program *program)
{
    return (size_t)program->plan.pass->tap_count * sizeof(struct tap);
}

static struct status upload_taps(struct gpu *gpu, struct program *program)
{
    struct status status = memory_pool_take(&gpu->own, table_bytes(program), (void **)&program->taps);
    struct region bytes = {.stop = {1, 1, 1, 1, (int64_t)table_bytes(program)}};
    struct copy copy = {view_dense(program->taps, &bytes, 1), view_dense((void *)program->plan.pass->taps, &bytes, 1)};
    return failed(status) ? status : gpu_copy(&gpu->device, COPY_TO_DEVICE, &copy, 1);
}

static struct status request_module(struct gpu *gpu, const struct program *program, const struct kernel_plan *plan,
                                    bool interior, struct compiled *compiled)
{
    const struct pass *pass = program->plan.pass;
    struct launch *arguments = &compiled->arguments;
    arguments->taps = program->taps;
    arguments->random = pass->source.random;
    memcpy(arguments->array_extent, pass->shape.extent, sizeof arguments->array_extent);
    return module_request(gpu, kernel_source(pass, plan, interior, arguments->values), &compiled->module);
}

static struct status request_kernel(struct gpu *gpu, struct program *program, const struct kernel_plan *plan,
                                    struct kernel *kernel)
{
    struct status status = status_ok();
    for (size_t i = 0; i < plan->ops.count && !failed(status); i++) {
        const struct op *op = &plan->ops.items[i];
        program->needs_summary |= op_counts_unmarked(op);
        if (op_has_window(op) && op->stage.taps.count > 0 && !op_is_listed(op) && !program->taps &&
            plan->shape != SHAPE_RANKS)
            status = upload_taps(gpu, program);
    }
    kernel->plan = plan;
    if (!failed(status) && plan->interior.kind != INTERIOR_NONE)
        status = request_module(gpu, program, plan, true, &kernel->interior);
    return failed(status) ? status : request_module(gpu, program, plan, false, &kernel->general);
}

struct status gpu_prepare(struct device *device, const struct pass *pass, bool stores, struct program **out)
{
    struct pass_plan plan;
    struct status status = pass_plan_make(pass, stores, gpu_of(device)->shared_bytes, &plan);
    struct program *program = calloc(1, sizeof *program + plan.kernels.count * sizeof(struct kernel));
    if (!program) {
        pass_plan_free(&plan);
        return status_no_memory();
    }
    *out = program;
    program->plan = plan;
    program->needs_summary = pass->reduction != REDUCTION_NONE;
    if (!failed(status))
        status = gpu_attach(device);
    for (size_t k = 0; k < plan.kernels.count && !failed(status); k++)
        status = request_kernel(gpu_of(device), program, &plan.kernels.items[k], &program->kernels[k]);
    return status;
}

bool gpu_prepared(struct device *device, struct program *program, struct status *outcome)
{
    *outcome = status_ok();
    for (size_t k = 0; k < program->plan.kernels.count; k++) {
        struct module *modules[] = {program->kernels[k].general.module, program->kernels[k].interior.module};
        for (size_t i = 0; i < COUNT_OF(modules) && modules[i] && !failed(*outcome); i++)
            if (!module_ready(gpu_of(device), modules[i], outcome))
                return false;
    }
    return true;
}

void gpu_forget(struct device *device, struct program *program)
{
    for (size_t k = 0; k < program->plan.kernels.count; k++) {
        module_release(program->kernels[k].general.module);
        module_release(program->kernels[k].interior.module);
    }
    if (program->taps)
        memory_pool_give_back(&gpu_of(device)->own, program->taps, table_bytes(program));
    pass_plan_free(&program->plan);
    free(program);
}
