/* halod worker: keeps one process for each device of this host joined to a server. A process exits when its connection
 * ends and a new one joins, so no state survives from an earlier connection. */
#include <stdlib.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/directories.h"
#include "cli/http_client.h"
#include "cli/launcher.h"
#include "os/clock.h"
#include "os/files/file.h"
#include "os/log.h"
#include "os/process/process.h"
#include "protocol/channel.h"
#include "store/spill_dir.h"

enum { EXIT_REFUSED = 2 };

static const double poll_seconds = 0.05, search_pause = 0.3, restart_pause = 1;

struct child {
    pid_t pid;
    double start_after;
};

struct host {
    const struct settings *settings;
    struct server_options options;
    struct local_workers workers;
    struct spill_dir joined_dir; /* Where each child says that it has joined. */
    char secret[SECRET_SIZE], spill_dir[PATH_MAX];
    struct child *children;
    double search_after;
    struct status last_search;
    bool ready;
};

static struct status find_server(const struct settings *settings, struct endpoint *endpoint)
{
    char *from_file = NULL;
    struct status status = settings->server ? status_ok() : server_file_read(settings->server_file, &from_file);
    /* Any error in the server file counts as temporary: the server may not have written it yet, and this host cannot
     * fix it. */
    status.code = failed(status) ? STATUS_UNAVAILABLE : STATUS_OK;
    if (!failed(status))
        status = http_find_worker_endpoint(settings->server ? settings->server : from_file, endpoint);
    free(from_file);
    return status;
}

static bool joined_path(const struct host *host, int slot, char path[PATH_MAX])
{
    char name[16];
    snprintf(name, sizeof name, "%d", slot);
    return !failed(path_join(host->joined_dir.path, name, path));
}

static bool has_joined(const struct host *host, int slot)
{
    char path[PATH_MAX];
    return host->children[slot].pid && joined_path(host, slot, path) && access(path, F_OK) == 0;
}

/* Counts the children that still run. Fails if the server has refused one for good. */
static struct status reap_children(struct host *host, int *running)
{
    struct status status = status_ok();
    *running = 0;
    for (int slot = 0; slot < host->options.workers; slot++) {
        struct child *child = &host->children[slot];
        struct process_end end;
        char path[PATH_MAX];
        if (child->pid && process_ended(child->pid, &end)) {
            log_event(end.exit_status == 0 ? LOG_INFO : LOG_WARNING, "worker %d %s", slot, end.how);
            if (end.exit_status == EXIT_REFUSED)
                status = status_invalid(NULL, "a worker cannot join; its error is above");
            child->pid = 0;
            if (joined_path(host, slot, path))
                unlink(path);
        }
        *running += child->pid != 0;
    }
    return status;
}

static struct status start_missing(struct host *host)
{
    struct endpoint server = {0};
    for (int slot = 0; slot < host->options.workers && clock_seconds() >= host->search_after; slot++) {
        struct child *child = &host->children[slot];
        if (child->pid || clock_seconds() < child->start_after)
            continue;
        struct status status = server.port ? status_ok() : find_server(host->settings, &server);
        if (failed(status) && status.code != STATUS_UNAVAILABLE)
            return status_at("--server", status);
        const struct worker_launcher *launcher = &host->options.launcher;
        if (!failed(status))
            status =
                launcher->launch(launcher->context, slot, host->options.workers, &server, host->secret, &child->pid);
        if (failed(status) && !failed(host->last_search))
            log_event(LOG_INFO, "waiting for the server: %s", status.message);
        host->last_search = status;
        if (failed(status))
            host->search_after = clock_seconds() + search_pause;
        else
            child->start_after = clock_seconds() + restart_pause;
    }
    return status_ok();
}

static struct status show_readiness(struct host *host, bool ready)
{
    const char *path = host->settings->ready_file;
    bool changes = ready != host->ready;
    host->ready = ready;
    if (changes && ready)
        log_event(LOG_INFO, "joined, with %d workers", host->options.workers);
    if (changes && path && !ready)
        unlink(path);
    return changes && path && ready ? status_at("--ready-file", file_write_private(path, "")) : status_ok();
}

static struct status keep_joined(struct host *host)
{
    struct status status = status_ok();
    while (!failed(status) && !process_await_stop_signal(host->ready ? 5 * poll_seconds : poll_seconds)) {
        int running, joined = 0;
        status = reap_children(host, &running);
        for (int slot = 0; slot < host->options.workers; slot++)
            joined += has_joined(host, slot);
        if (!failed(status))
            status = show_readiness(host, joined == host->options.workers);
        if (!failed(status))
            status = start_missing(host);
    }
    return status;
}

/* The server hangs up on each worker once its cells are elsewhere. A second signal ends the wait. */
static void drain(struct host *host)
{
    double deadline = clock_seconds() + host->settings->stop_grace;
    show_readiness(host, false);
    log_event(LOG_INFO, "draining");
    /* A worker that is still starting asks to leave as soon as it has joined. */
    for (int slot = 0; slot < host->options.workers; slot++)
        if (host->children[slot].pid)
            process_request_drain(host->children[slot].pid);
    for (int running = 1; running > 0 && clock_seconds() < deadline && !process_await_stop_signal(poll_seconds);)
        reap_children(host, &running);
    for (int slot = 0; slot < host->options.workers; slot++) {
        if (host->children[slot].pid) {
            log_event(LOG_WARNING, "worker %d is stopped before it was drained; raise --stop-grace", slot);
            process_finish(host->children[slot].pid, 0);
        }
    }
}

static struct status run_host(const struct arguments *arguments, struct host *host)
{
    const struct settings *settings = host->settings;
    char *spill_dir = host->spill_dir;
    host->options.spill_dir = spill_dir;
    struct status status = choose_directory(settings, settings->spill_dir, "spill", spill_dir);
    if (!failed(status))
        status = local_workers_plan(arguments, &host->workers, &host->options);
    if (!failed(status) && settings->stop_with_stdin)
        status = process_stop_with_stdin();
    if (!failed(status))
        status = spill_dir_open(spill_dir, &host->joined_dir);
    if (failed(status))
        return status;
    host->workers.joined_dir = host->joined_dir.path;
    host->children = calloc((size_t)host->options.workers, sizeof *host->children);
    status = host->children ? keep_joined(host) : status_no_memory();
    if (host->children)
        drain(host);
    free(host->children);
    spill_dir_close(&host->joined_dir);
    return status;
}

struct status command_worker(const struct arguments *arguments)
{
    const struct settings *settings = &arguments->settings;
    if (!settings->server && !settings->server_file)
        return status_invalid("--server", "give the server's URL, as in --server http://head:8787, or --server-file");
    if (settings->workers == 0)
        return status_invalid("--workers", "the value is 0, which leaves nothing to join; give 1 or more");
    log_configure(settings->log_level, settings->log_format, "host");
    process_block_stop_signals();
    process_block_drain_signal();
    if (settings->ready_file)
        unlink(settings->ready_file);
    struct host host = {.settings = settings};
    char *token;
    struct status status = token_file_read(settings->token_file, &token);
    if (!failed(status))
        channel_secret(token, host.secret);
    free(token);
    return failed(status) ? status : run_host(arguments, &host);
}
