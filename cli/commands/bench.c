/* halod bench. It runs one job for each size, so that rows show as they are measured, and a sweep that outgrows the
 * memory keeps its earlier rows. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/embedded.h"
#include "cli/http_client.h"
#include "cli/terminal.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "core/ops/job_spec.h"
#include "os/error.h"
#include "os/process/process.h"

static const double call_seconds = 60;

static const struct option {
    const char *field, *flag, *nccl_tests_flag, *letter;
} options[] = {
    {"min_bytes", "min-bytes", "minbytes", "-b"}, {"max_bytes", "max-bytes", "maxbytes", "-e"},
    {"factor", "factor", "stepfactor", "-f"},     {"iterations", "iterations", "iters", "-n"},
    {"warmup", "warmup", "warmup_iters", "-w"},
};

const char *const bench_short_flags[] = {"-b", "--min-bytes",  "-e", "--max-bytes", "-f", "--factor",
                                         "-n", "--iterations", "-w", "--warmup",    "-g", "--workers",
                                         NULL};

struct bench {
    struct embedded *embedded; /* NULL with a server elsewhere. */
    struct http_target target;
    struct benchmark sweep;
    int64_t workers, rows, wrong;
    double bus_bandwidths;
};

static struct status place_flag(const struct flag *flag, json_t *step)
{
    for (const struct option *option = options; option < options + COUNT_OF(options); option++) {
        if (find_name(NAMES(option->flag, option->field, option->nccl_tests_flag), flag->name) < 0)
            continue;
        int64_t number;
        json_t *value = parse_integer(flag->value, &number) ? json_integer(number) : json_from_text(flag->value);
        return json_object_set_new(step, option->field, value) == 0 ? status_ok() : status_no_memory();
    }
    return status_invalid(NULL, "--%s: this command has no such flag; --help lists those that it has", flag->name);
}

static struct status blame_flag(struct status status)
{
    const char *dot = strchr(status.field, '.');
    for (const struct option *option = options; dot && option < options + COUNT_OF(options); option++)
        if (strcmp(dot + 1, option->field) == 0)
            return status_at(option->letter, status);
    return dot ? status_at("KIND", status) : status;
}

static struct status read_sweep(const struct arguments *arguments, struct benchmark *sweep)
{
    json_t *request =
        json_pack("{s[{ss so}]}", "steps", "op", "benchmark", "kind", json_from_text(arguments->operands.items[0]));
    struct status status = request ? status_ok() : status_no_memory();
    for (size_t i = 0; i < arguments->other_flags.count && !failed(status); i++)
        status = place_flag(&arguments->other_flags.items[i], json_array_get(json_object_get(request, "steps"), 0));
    struct plan plan = {0};
    if (!failed(status))
        status = blame_flag(job_spec_plan(request, &(struct job_spec){0}, &(struct job_array){0}, NULL, &plan));
    *sweep = plan.benchmark;
    plan_free(&plan);
    json_decref(request);
    return status;
}

static struct status run_remotely(const struct http_target *target, const json_t *request, json_t **job)
{
    struct status status = http_call(target, "POST", "/v1/jobs?wait=250ms", request, call_seconds, job);
    while (!failed(status) && !json_is_true(json_object_get(*job, "done"))) {
        const char *id = json_string_value(json_object_get(*job, "id"));
        bool stop = process_await_stop_signal(0);
        char path[96] = "";
        text_append(path, sizeof path, "/v1/jobs/%.40s%s", id ? id : "", stop ? ":cancel" : "?wait=250ms");
        json_decref(*job);
        status = http_call(target, stop ? "POST" : "GET", path, NULL, call_seconds, job);
        if (stop && !failed(status))
            status = status_error(STATUS_CANCELLED, "the benchmark was cancelled");
    }
    return status;
}

/* A remote server may send any text, including control characters. */
static struct short_text printable(const json_t *value)
{
    struct short_text shown = {""};
    text_copy(shown.text, sizeof shown.text, json_is_string(value) ? json_string_value(value) : "?");
    terminal_make_safe(shown.text);
    return shown;
}

static void print_worker(const json_t *worker)
{
    printf("#  Worker %4s Pid %7" JSON_INTEGER_FORMAT " on %s device [%s] %s",
           printable(json_object_get(worker, "id")).text, json_integer_value(json_object_get(worker, "pid")),
           printable(json_object_get(worker, "host")).text, printable(json_object_get(worker, "backend")).text,
           printable(json_object_get(worker, "device")).text);
    const json_t *transports = json_object_get(worker, "transports");
    for (size_t i = 0; i < json_array_size(transports); i++)
        printf("%s%s", i ? "," : " over ", printable(json_array_get(transports, i)).text);
    putchar('\n');
}

static struct status describe_cluster(const struct bench *bench, json_t **cluster)
{
    if (!bench->embedded)
        return http_call(&bench->target, "GET", "/v1/cluster", NULL, call_seconds, cluster);
    return (*cluster = server_describe_cluster(bench->embedded->server)) ? status_ok() : status_no_memory();
}

static struct status print_heading(const struct bench *bench)
{
    const struct benchmark *sweep = &bench->sweep;
    json_t *cluster = NULL;
    struct status status = describe_cluster(bench, &cluster);
    if (failed(status))
        return status;
    printf("# halod " HALOD_VERSION " %s nWorkers %" PRId64 " minBytes %" PRId64 " maxBytes %" PRId64 " step: %" PRId64
           "(factor) validation: 1\n#\n# Using devices\n",
           benchmark_kind_names[sweep->kind], bench->workers, sweep->min_bytes, benchmark_row_at(sweep, 0).last_bytes,
           sweep->factor);
    const json_t *workers = json_object_get(cluster, "workers");
    for (size_t i = 0; i < json_array_size(workers); i++)
        print_worker(json_array_get(workers, i));
    if (bench->workers == 1 && sweep->kind != BENCHMARK_COPY)
        puts("#\n# One worker has no link to measure, so these are copies in its memory. Add workers, as with -g 2.");
    printf("#\n#%13s %8s %12s %9s %9s %8s\n", "size", "iters", "time", "algbw", "busbw", "#wrong");
    printf("#%13s %8s %12s %9s %9s\n", "(B)", "", "(us)", "(GB/s)", "(GB/s)");
    json_decref(cluster);
    return status;
}

static struct status print_row(struct bench *bench, json_t *result)
{
    json_int_t workers, bytes, iterations, wrong;
    double seconds, algorithm, bus;
    if (json_unpack(result, "{sI s[{sI sI sF sF sF sI}]}", "workers", &workers, "rows", "bytes", &bytes, "iterations",
                    &iterations, "seconds", &seconds, "algorithm_bandwidth", &algorithm, "bus_bandwidth", &bus, "wrong",
                    &wrong) != 0)
        return status_error(STATUS_INTERNAL, "the job's result has no row; use the server's version of halod");
    if (workers != bench->workers) {
        bench->workers = workers;
        struct status status = print_heading(bench);
        if (failed(status))
            return status;
    }
    printf("%14lld %8lld %12.2f %9.2f %9.2f %8lld\n", bytes, iterations, seconds * 1e6, algorithm / 1e9, bus / 1e9,
           wrong);
    bench->rows++;
    bench->wrong += wrong;
    bench->bus_bandwidths += bus / 1e9;
    return fflush(stdout) == 0 ? status_ok() : status_from_errno(errno, "cannot print the table");
}

static struct status run_row(struct bench *bench, const struct benchmark_row *row)
{
    json_t *job = NULL, *request = json_pack("{s[{ss ss sI sI sI sI}]}", "steps", "op", "benchmark", "kind",
                                             benchmark_kind_names[row->kind], "min_bytes", (json_int_t)row->bytes,
                                             "max_bytes", (json_int_t)row->bytes, "iterations",
                                             (json_int_t)row->iterations, "warmup", (json_int_t)row->warmup);
    struct status status = !request          ? status_no_memory()
                           : bench->embedded ? embedded_run(bench->embedded, request, &job)
                                             : run_remotely(&bench->target, request, &job);
    const json_t *error = json_object_get(job, "error");
    if (!failed(status))
        status = json_is_object(error) ? status_from_json(error) : print_row(bench, json_object_get(job, "result"));
    json_decref(request);
    json_decref(job);
    return blame_flag(status);
}

static struct status run_sweep(struct bench *bench)
{
    for (int64_t at = 0; at < bench->sweep.rows; at++) {
        struct benchmark_row row = benchmark_row_at(&bench->sweep, at);
        struct status status = process_await_stop_signal(0)
                                   ? status_error(STATUS_CANCELLED, "the benchmark was cancelled")
                                   : run_row(bench, &row);
        if (status.code == STATUS_RESOURCE_EXHAUSTED && strcmp(status.field, "-e") == 0 && at > 0) {
            printf("# Stopped before %" PRId64 " bytes, for which the workers have too little memory\n", row.bytes);
            break;
        }
        if (failed(status))
            return status;
    }
    printf("# Out of bounds values : %" PRId64 " %s\n# Avg bus bandwidth    : %g\n#\n", bench->wrong,
           bench->wrong ? "FAILED" : "OK", bench->bus_bandwidths / (double)bench->rows);
    if (bench->wrong == 0)
        return status_ok();
    return status_error(STATUS_DATA_LOSS,
                        "%" PRId64
                        " values arrived wrong; check the memory and the network, and try another --transport",
                        bench->wrong);
}

static struct status run_on_server(const struct settings *settings, struct bench *bench)
{
    char *token;
    json_t *ready = NULL;
    struct status status = token_file_read(settings->token_file, &token);
    bench->target = (struct http_target){settings->server, token};
    /* Without workers the job would wait in the queue while the user sees nothing, so readiness is checked first. */
    if (!failed(status))
        status = status_at("--server", http_call(&bench->target, "GET", "/readyz", NULL, call_seconds, &ready));
    process_block_stop_signals();
    if (!failed(status))
        status = run_sweep(bench);
    json_decref(ready);
    free(token);
    return status.code == STATUS_UNAUTHENTICATED ? status_at("--token-file", status) : status;
}

struct status command_bench(const struct arguments *arguments)
{
    struct embedded embedded;
    struct bench bench = {0};
    struct status status = read_sweep(arguments, &bench.sweep);
    if (failed(status))
        return status;
    if (arguments->settings.server)
        return run_on_server(&arguments->settings, &bench);
    status = embedded_start(arguments, &embedded);
    if (failed(status))
        return status;
    bench.embedded = &embedded;
    status = run_sweep(&bench);
    embedded_stop(&embedded);
    return status;
}
