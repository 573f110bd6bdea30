/* A benchmark's result, row by row. */
#include "server/jobs/benchmark.h"

/* A row's time is that of the slowest worker, since a job would wait for that one. */
static json_t *describe_row(const struct cluster *cluster, const struct benchmark_row *order)
{
    struct benchmark_outcome all = {.seconds = 1e-9};
    for (int rank = 0; rank < cluster->membership->size; rank++) {
        const struct benchmark_outcome *own = &cluster->membership->members[rank]->reply.benchmark;
        all.seconds = fmax(all.seconds, own->seconds);
        all.wrong += own->wrong;
    }
    double bandwidth = (double)order->bytes / all.seconds;
    return json_pack("{sI sI sf sf sf sI}", "bytes", (json_int_t)order->bytes, "iterations",
                     (json_int_t)order->iterations, "seconds", all.seconds, "algorithm_bandwidth", bandwidth,
                     "bus_bandwidth", bandwidth * benchmark_bus_factor(order->kind, cluster->membership->size), "wrong",
                     (json_int_t)all.wrong);
}

struct status benchmark_add_row(const struct cluster *cluster, struct job *job, const struct benchmark_row *order)
{
    if (job->cursor.passes_done == 1) {
        json_decref(job->result);
        job->result = json_pack("{si s[]}", "workers", cluster->membership->size, "rows");
    } else if (json_integer_value(json_object_get(job->result, "workers")) != cluster->membership->size) {
        /* Rows from clusters of two sizes do not belong in one table. */
        job->cursor = (struct plan_cursor){0};
        job->prepared = false;
        return status_ok();
    }
    bool added = json_array_append_new(json_object_get(job->result, "rows"), describe_row(cluster, order)) == 0;
    return added ? status_ok() : status_no_memory();
}
