/* The NCCL transport of a build without nccl.h. */
#include "transport/transport.h"

struct status nccl_transport_create(const struct transport_options *options, struct transport **out)
{
    (void)options, (void)out;
    return status_error(STATUS_FAILED_PRECONDITION, "this halod was built without nccl.h");
}
