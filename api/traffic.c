#include "api/traffic.h"

#include <inttypes.h>
#include <pthread.h>

#include "api/budget.h"
#include "core/base/text.h"
#include "os/log.h"
#include "server/metrics.h"

enum { MOST_ROUTES = 64, CODES = 600 };

/* Requests are counted by their route's pattern, so that no client can add a series. */
static struct tally {
    const struct route *route; /* NULL for requests that match none. */
    struct histogram seconds;
} tallies[MOST_ROUTES];
static size_t tally_count;
static int64_t answers[CODES];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void log_request(const struct request *request, double seconds)
{
    const struct route *route = request->route;
    log_event(request->status.code == STATUS_INTERNAL || request->status.code == STATUS_DATA_LOSS ? LOG_WARNING
                                                                                                  : LOG_DEBUG,
              "%s %s%s%s: %u in %.3g s%s%s", route ? route->method : "unknown", route ? route->path : "route",
              route && *request->id ? " for " : "", route ? request->id : "", request->code, seconds,
              failed(request->status) ? ": " : "", request->status.message);
}

void traffic_count(const struct request *request, double seconds)
{
    log_request(request, seconds);
    pthread_mutex_lock(&mutex);
    answers[request->code % CODES]++;
    size_t at = 0;
    while (at < tally_count && tallies[at].route != request->route)
        at++;
    if (at == tally_count && at < MOST_ROUTES)
        tallies[tally_count++].route = request->route;
    if (at < tally_count && !request->waits)
        histogram_add(&tallies[at].seconds, seconds);
    pthread_mutex_unlock(&mutex);
}

void traffic_write_metrics(FILE *out)
{
    metrics_write_one(out, "waiting_clients", "gauge", "Requests that are waiting on a job.", budget_waiting());
    pthread_mutex_lock(&mutex);
    metrics_declare(out, "http_requests_total", "counter", "Requests that were answered.");
    for (int code = 0; code < CODES; code++)
        if (answers[code])
            fprintf(out, "halod_http_requests_total{code=\"%d\"} %" PRId64 "\n", code, answers[code]);
    metrics_declare(out, "http_request_seconds", "histogram",
                    "From a request's headers to the start of its answer, without those that asked to wait.");
    for (const struct tally *tally = tallies; tally < tallies + tally_count; tally++) {
        char labels[160] = "";
        text_append(labels, sizeof labels, "method=\"%s\",route=\"%s\"", tally->route ? tally->route->method : "other",
                    tally->route ? tally->route->path : "other");
        metrics_write_histogram(out, "http_request_seconds", labels, &tally->seconds);
    }
    pthread_mutex_unlock(&mutex);
}
