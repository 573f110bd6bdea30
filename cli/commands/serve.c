/* halod serve: runs the server, its HTTP API and its local workers until a signal stops them. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/http.h"
#include "cli/commands.h"
#include "cli/directories.h"
#include "cli/http_client.h"
#include "cli/launcher.h"
#include "core/base/text.h"
#include "os/clock.h"
#include "os/files/file.h"
#include "os/log.h"
#include "os/net/users.h"
#include "os/process/process.h"

enum { FORCED_EXIT_SECONDS = 5 };

static struct status open_listener(const struct settings *settings, int *listener)
{
    struct status status = status_ok();
    if (!host_is_loopback(settings->listen.host) && !settings->token_file && !settings->insecure)
        status = status_error(STATUS_INVALID_ARGUMENT,
                              "anyone who can reach %s could use this server; add --token-file, or --insecure",
                              endpoint_format(&settings->listen).text);
    return status_at("--listen", failed(status) ? status : socket_listen(&settings->listen, listener));
}

static struct status announce(const struct settings *settings, struct endpoint endpoint)
{
    if (strcmp(endpoint.host, "0.0.0.0") == 0 || strcmp(endpoint.host, "::") == 0)
        gethostname(endpoint.host, sizeof endpoint.host - 1);
    char url[300] = "", text[320] = "";
    text_append(url, sizeof url, "%s://%s", settings->tls_cert ? "https" : "http", endpoint_format(&endpoint).text);
    text_append(text, sizeof text, "{\"url\": \"%s\"}\n", url);
    log_event(LOG_INFO, "listening on %s", url);
    return settings->server_file ? status_at("--server-file", file_write_private(settings->server_file, text))
                                 : status_ok();
}

static struct status serve_until_signal(struct server *server)
{
    for (bool ready = false;;) {
        struct status start_error = server_start_error(server);
        if (failed(start_error))
            return start_error;
        if (!ready && (ready = !failed(server_await_ready(server, 0))))
            log_event(LOG_INFO, "ready for jobs");
        if (process_await_stop_signal(ready ? 3600 : 0.1)) {
            log_event(LOG_INFO, "stopping");
            return status_ok();
        }
    }
}

static struct status serve(const struct arguments *arguments, const char *token)
{
    const struct settings *settings = &arguments->settings;
    char data_dir[PATH_MAX], block_dir[PATH_MAX], spill_dir[PATH_MAX];
    bool durable = !settings->block_dir || strcmp(settings->block_dir, "none") != 0;
    struct server_options options = {.data_dir = data_dir,
                                     .files_root = settings->files_root,
                                     .allowed_buckets = settings->allowed_buckets,
                                     .block_dir = durable ? block_dir : NULL,
                                     .spill_dir = spill_dir,
                                     .token = token,
                                     .worker_endpoint = settings->listen};
    options.worker_endpoint.port = (int32_t)settings->worker_port;
    struct http_options http_options = {.token = token, .tls_cert = settings->tls_cert, .tls_key = settings->tls_key};
    options.checks_users = http_options.checks_users = !token && !settings->insecure;
    options.allowed_users = http_options.allowed_users = settings->allowed_users;
    struct local_workers workers;
    struct status status = status_at("--allow-users", users_check_list(settings->allowed_users));
    if (!failed(status))
        status = choose_data_dir(settings, data_dir);
    if (!failed(status))
        status = choose_directory(settings, settings->block_dir, "blocks", block_dir);
    if (!failed(status))
        status = choose_directory(settings, settings->spill_dir, "spill", spill_dir);
    if (!failed(status))
        status = local_workers_plan(arguments, &workers, &options);
    if (!failed(status) && settings->stop_with_stdin)
        status = process_stop_with_stdin();
    if (!failed(status))
        status = open_listener(settings, &http_options.listener);
    struct server *server = NULL;
    if (!failed(status))
        status = server_start(&options, &server);
    if (failed(status))
        return status;
    warn_if_catalog_is_remote(data_dir);

    struct endpoint endpoint = socket_endpoint(http_options.listener);
    struct http *http = NULL;
    status = http_start(&http_options, server, &http);
    if (!failed(status))
        status = announce(settings, endpoint);
    if (!failed(status)) {
        status = serve_until_signal(server);
        if (settings->server_file)
            unlink(settings->server_file);
    }
    /* The alarm ends the process if a disk or a client holds up the stop. All that was acknowledged is already safe. */
    alarm((unsigned)fmin(settings->stop_grace, 1e6) + FORCED_EXIT_SECONDS);
    double deadline = clock_seconds() + settings->stop_grace;
    server_interrupt(server);
    if (http)
        http_stop(http);
    server_flush(server, deadline - clock_seconds());
    server_stop(server);
    return status;
}

struct status command_serve(const struct arguments *arguments)
{
    char *token;
    struct status status = token_file_read(arguments->settings.token_file, &token);
    process_block_stop_signals();
    if (!failed(status))
        status = serve(arguments, token);
    free(token);
    return status;
}
