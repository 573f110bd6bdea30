/* Prometheus' text format. No label holds a user's text. */
#ifndef HALOD_SERVER_METRICS_H
#define HALOD_SERVER_METRICS_H

#include <stdio.h>

#include "server/server.h"
#include "server/totals.h"

/* Starts the family halod_NAME. */
void metrics_declare(FILE *out, const char *name, const char *type, const char *help);

/* A family with one sample. */
void metrics_write_one(FILE *out, const char *name, const char *type, const char *help, int64_t value);

/* `labels` is empty, or such as `route="/healthz"`. */
void metrics_write_histogram(FILE *out, const char *name, const char *labels, const struct histogram *histogram);

/* Writes the metrics of the queue, the ended jobs, the arrays and the workers. */
void server_write_metrics(struct server *server, FILE *out);

#endif
