/* Preloaded, this makes a UCX without CUDA support look like one that has it: it says so when asked, and carries
 * simulated device memory through buffers of its own. It reads that memory at once, as UCX knows nothing of streams. */
#include <dlfcn.h>
#include <stdlib.h>
#include <ucp/api/ucp.h>

#include "core/base/list.h"
#include "tests/simulated/simulator.h"

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

struct bounce {
    void *request, *buffer, *receiver; /* `receiver` is NULL for a send. */
    size_t size;
};

static LIST(struct bounce) bounces;

ucs_status_t ucp_context_query(ucp_context_h context, ucp_context_attr_t *attributes)
{
    ucs_status_t code = REAL(ucp_context_query)(context, attributes);
    /* A real UCX finds CUDA only if a context is current. */
    if (attributes->field_mask & UCP_ATTR_FIELD_MEMORY_TYPES && !simulated_enter("ucp_context_query"))
        attributes->memory_types |= UCS_BIT(UCS_MEMORY_TYPE_CUDA);
    return code;
}

static bool is_on_device(const void *memory, size_t size, const ucp_request_param_t *parameters)
{
    bool said =
        parameters->op_attr_mask & UCP_OP_ATTR_FIELD_MEMORY_TYPE && parameters->memory_type == UCS_MEMORY_TYPE_CUDA;
    if (said && (simulated_enter("UCX") || simulated_space(memory, size) != SPACE_DEVICE)) {
        simulated_complain(CUDA_SUCCESS, "UCX was told of device memory that is none, or has no context");
        abort();
    }
    return said;
}

static void end_bounce(struct bounce bounce, bool succeeded)
{
    if (bounce.receiver && succeeded)
        simulated_write(bounce.receiver, bounce.buffer, bounce.size);
    free(bounce.buffer);
}

static ucs_status_ptr_t follow(struct bounce bounce)
{
    if (!UCS_PTR_IS_PTR(bounce.request))
        end_bounce(bounce, !bounce.request);
    else if (!LIST_APPEND(bounces, bounce))
        abort();
    return bounce.request;
}

ucs_status_ptr_t ucp_tag_send_nbx(ucp_ep_h endpoint, const void *memory, size_t size, ucp_tag_t tag,
                                  const ucp_request_param_t *parameters)
{
    if (!is_on_device(memory, size, parameters))
        return REAL(ucp_tag_send_nbx)(endpoint, memory, size, tag, parameters);
    struct bounce bounce = {.buffer = malloc(size)};
    simulated_read(bounce.buffer, memory, size);
    bounce.request = REAL(ucp_tag_send_nbx)(endpoint, bounce.buffer, size, tag, &(ucp_request_param_t){0});
    return follow(bounce);
}

ucs_status_ptr_t ucp_tag_recv_nbx(ucp_worker_h worker, void *memory, size_t size, ucp_tag_t tag, ucp_tag_t mask,
                                  const ucp_request_param_t *parameters)
{
    if (!is_on_device(memory, size, parameters))
        return REAL(ucp_tag_recv_nbx)(worker, memory, size, tag, mask, parameters);
    struct bounce bounce = {.buffer = malloc(size), .receiver = memory, .size = size};
    bounce.request = REAL(ucp_tag_recv_nbx)(worker, bounce.buffer, size, tag, mask, &(ucp_request_param_t){0});
    return follow(bounce);
}

void ucp_request_free(void *request)
{
    for (size_t i = 0; i < bounces.count; i++) {
        if (bounces.items[i].request == request) {
            end_bounce(bounces.items[i], ucp_request_check_status(request) == UCS_OK);
            LIST_REMOVE(bounces, i);
            break;
        }
    }
    REAL(ucp_request_free)(request);
}
