/* The transport over UCX's tagged messages. A message's tag is its sender's rank. */
#include "transport/transport.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucp/api/ucp.h>
#include <ucs/config/global_opts.h>
#include <ucs/debug/debug.h>

#include "core/base/list.h"
#include "core/base/text.h"
#include "os/clock.h"
#include "os/thread.h"

struct link {
    struct ucx *ucx;
    void *address;
    ucp_ep_h endpoint;
};

struct pending {
    void *request;
    int peer;
    bool incoming;
};

struct ucx {
    struct transport base;
    struct transport_options options;
    ucp_context_h context;
    bool without_tcp;
    ucp_worker_h worker; /* NULL with no peers. */
    ucp_address_t *address;
    int event_fd, rank, ranks, busy_polls;
    struct link *links;
    LIST(struct pending) pending;
    struct status fault;
};

static const ucs_memory_type_t memory_types[] = {[MEMORY_HOST] = UCS_MEMORY_TYPE_HOST,
                                                 [MEMORY_CUDA] = UCS_MEMORY_TYPE_CUDA,
                                                 [MEMORY_CUDA_MANAGED] = UCS_MEMORY_TYPE_CUDA_MANAGED};

void ucx_prepare_process(void)
{
    /* UCX warns of the messages that a cancelled job leaves unread, of settings for transports not in use, and of each
     * signal below that it has not taken. It has read its variables by now, so this process is told directly. */
    if (!getenv("UCX_LOG_LEVEL")) {
        setenv("UCX_LOG_LEVEL", "error", 0);
        ucs_global_opts_set_value("LOG_LEVEL", "error");
    }
    static const int taken[] = {SIGHUP, SIGILL, SIGSEGV, SIGBUS, SIGFPE};
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        ucs_debug_disable_signal(taken[i]);
    setenv("UCX_ERROR_SIGNALS", "", 0);
    setenv("UCX_DEBUG_SIGNO", "0", 0);
    /* Without this, asking to hear of dead peers makes UCX give up shared memory for TCP. */
    setenv("UCX_MM_ERROR_HANDLING", "y", 0);
    /* Without this, UCX would not let one worker copy straight from another. That is safe, since an unfinished send's
     * buffer is not reused until every worker has dropped its links. */
    setenv("UCX_CMA_MEMORY_INVALIDATE", "y", 0);
    /* Without this, UCX would not stage a GPU's memory through the host's in a pipeline, where the network cannot reach
     * the GPU. */
    setenv("UCX_RNDV_PIPELINE_ERROR_HANDLING", "y", 0);
    /* Fewer system calls for a large message. A receiver's segment must hold a sender's, so they change together. */
    if (!getenv("UCX_TCP_TX_SEG_SIZE") && !getenv("UCX_TCP_RX_SEG_SIZE")) {
        setenv("UCX_TCP_TX_SEG_SIZE", "256K", 0);
        setenv("UCX_TCP_RX_SEG_SIZE", "256K", 0);
    }
    /* From 1.16, UCX skips a bridge even if it is the interface that leads to the other hosts. */
    setenv("UCX_TCP_BRIDGE_ENABLE", "y", 0);
}

static struct status ucx_error(const char *call, ucs_status_t code)
{
    return status_error(STATUS_UNAVAILABLE, "UCX failed in %s: %s; check the UCX_* variables", call,
                        ucs_status_string(code));
}

static void note_fault(struct ucx *ucx, int peer, ucs_status_t code)
{
    if (!failed(ucx->fault))
        ucx->fault = status_error(STATUS_UNAVAILABLE, "the link to the worker of rank %d failed: %s", peer,
                                  ucs_status_string(code));
}

static void on_link_error(void *argument, ucp_ep_h endpoint, ucs_status_t code)
{
    (void)endpoint;
    struct link *link = argument;
    note_fault(link->ucx, (int)(link - link->ucx->links), code);
}

static struct ucx *ucx_of(struct transport *transport)
{
    return (struct ucx *)transport;
}

static void finish_request(struct ucx *ucx, void *request, double deadline)
{
    if (!UCS_PTR_IS_PTR(request))
        return;
    while (ucp_request_check_status(request) == UCS_INPROGRESS && clock_seconds() < deadline)
        ucp_worker_progress(ucx->worker);
    ucp_request_free(request);
}

/* A receive that nothing has matched needs cancelling; all else ends when its link is closed by force. */
static void close_links(struct transport *transport)
{
    struct ucx *ucx = ucx_of(transport);
    double deadline = clock_seconds() + 1;
    for (size_t i = 0; i < ucx->pending.count; i++)
        if (ucx->pending.items[i].incoming)
            ucp_request_cancel(ucx->worker, ucx->pending.items[i].request);
    ucp_request_param_t force = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS, .flags = UCP_EP_CLOSE_FLAG_FORCE};
    for (int peer = 0; ucx->links && peer < ucx->ranks; peer++) {
        if (ucx->links[peer].endpoint)
            finish_request(ucx, ucp_ep_close_nbx(ucx->links[peer].endpoint, &force), deadline);
        free(ucx->links[peer].address);
    }
    for (size_t i = 0; i < ucx->pending.count; i++)
        finish_request(ucx, ucx->pending.items[i].request, deadline);
    if (ucx->address)
        ucp_worker_release_address(ucx->worker, ucx->address);
    if (ucx->worker)
        ucp_worker_destroy(ucx->worker);
    free(ucx->links);
    free(ucx->pending.items);
    *ucx = (struct ucx){
        .base = ucx->base, .options = ucx->options, .context = ucx->context, .without_tcp = ucx->without_tcp};
}

static void destroy(struct transport *transport)
{
    struct ucx *ucx = ucx_of(transport);
    close_links(transport);
    if (ucx->context)
        ucp_cleanup(ucx->context);
    free(transport);
}

/* UCX would listen on every interface, and it does not authenticate. */
static struct long_text choose_devices(const struct transport_options *options)
{
    struct long_text devices = {""};
    if (!options->interface[0])
        return devices;
    text_copy(devices.text, sizeof devices.text, options->interface);
    if (strcmp(options->interface, "lo") == 0)
        return devices;
    glob_t ports = {0};
    if (*options->adapter)
        text_append(devices.text, sizeof devices.text, ",%s", options->adapter);
    else if (glob("/sys/class/infiniband/*/ports/*", 0, NULL, &ports) == 0)
        for (size_t i = 0; i < ports.gl_pathc; i++) {
            char adapter[64], port[8];
            if (sscanf(ports.gl_pathv[i], "/sys/class/infiniband/%63[^/]/ports/%7s", adapter, port) == 2)
                text_append(devices.text, sizeof devices.text, ",%s:%s", adapter, port);
        }
    globfree(&ports);
    return devices;
}

static struct status make_context(struct ucx *ucx)
{
    ucp_config_t *config;
    ucs_status_t code = ucp_config_read(NULL, NULL, &config);
    if (code != UCS_OK)
        return ucx_error("ucp_config_read", code);
    struct long_text devices = choose_devices(&ucx->options);
    if (devices.text[0] && !getenv("UCX_NET_DEVICES"))
        code = ucp_config_modify(config, "NET_DEVICES", devices.text);
    /* A list of the transports to use stands as it is. */
    const char *given = getenv("UCX_TLS");
    struct long_text forbidden = {""};
    text_append(forbidden.text, sizeof forbidden.text, "%s%stcp", given ? given : "^", given ? "," : "");
    if (code == UCS_OK && ucx->without_tcp && forbidden.text[0] == '^')
        code = ucp_config_modify(config, "TLS", forbidden.text);
    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP};
    if (code == UCS_OK)
        code = ucp_init(&params, config, &ucx->context);
    ucp_config_release(config);
    return code == UCS_OK ? status_ok() : ucx_error("ucp_init", code);
}

static struct status open_links(struct transport *transport, int rank, int ranks, struct link_address *address)
{
    struct ucx *ucx = ucx_of(transport);
    *address = (struct link_address){NULL, 0};
    ucx->rank = rank;
    if (ranks == 1)
        return status_ok();
    struct status status = ucx->context ? status_ok() : make_context(ucx);
    if (failed(status))
        return status;
    ucx->links = calloc((size_t)ranks, sizeof *ucx->links);
    if (!ucx->links)
        return status_no_memory();
    ucx->ranks = ranks;
    ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                  .thread_mode = UCS_THREAD_MODE_SINGLE};
    ucs_status_t code = ucp_worker_create(ucx->context, &params, &ucx->worker);
    if (code == UCS_OK)
        code = ucp_worker_get_efd(ucx->worker, &ucx->event_fd);
    if (code == UCS_OK)
        code = ucp_worker_get_address(ucx->worker, &ucx->address, &address->size);
    address->bytes = ucx->address;
    return code == UCS_OK ? status_ok() : ucx_error("ucp_worker_create", code);
}

static struct status connect_links(struct transport *transport, const struct link_address *addresses)
{
    struct ucx *ucx = ucx_of(transport);
    for (int peer = 0; peer < ucx->ranks; peer++) {
        ucx->links[peer] = (struct link){.ucx = ucx, .address = malloc(addresses[peer].size)};
        if (!ucx->links[peer].address)
            return status_no_memory();
        memcpy(ucx->links[peer].address, addresses[peer].bytes, addresses[peer].size);
    }
    return status_ok();
}

static ucs_status_ptr_t post(struct ucx *ucx, const struct link_message *message)
{
    /* Told where the memory is, UCX need not ask the driver for each message. */
    ucp_request_param_t plain = {.op_attr_mask = UCP_OP_ATTR_FIELD_MEMORY_TYPE,
                                 .memory_type = memory_types[message->memory_kind]};
    if (message->incoming)
        return ucp_tag_recv_nbx(ucx->worker, message->data, message->size, (ucp_tag_t)message->peer, UINT64_MAX,
                                &plain);
    struct link *link = &ucx->links[message->peer];
    /* Without the peer error mode, a dead peer hangs large sends or aborts the survivor. */
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                            UCP_EP_PARAM_FIELD_ERR_HANDLER,
                              .address = link->address,
                              .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                              .err_handler = {on_link_error, link}};
    ucs_status_t code = link->endpoint ? UCS_OK : ucp_ep_create(ucx->worker, &params, &link->endpoint);
    if (code != UCS_OK)
        return UCS_STATUS_PTR(code); // NOLINT(performance-no-int-to-ptr): UCX's convention.
    return ucp_tag_send_nbx(link->endpoint, message->data, message->size, (ucp_tag_t)ucx->rank, &plain);
}

static struct status start(struct transport *transport, const struct link_message *messages, size_t count)
{
    struct ucx *ucx = ucx_of(transport);
    if (!LIST_RESERVE(ucx->pending, count))
        return status_no_memory();
    for (size_t i = 0; i < count && !failed(ucx->fault); i++) {
        struct pending pending = {post(ucx, &messages[i]), messages[i].peer, messages[i].incoming};
        if (UCS_PTR_IS_ERR(pending.request))
            note_fault(ucx, pending.peer, UCS_PTR_STATUS(pending.request));
        else if (pending.request)
            ucx->pending.items[ucx->pending.count++] = pending;
    }
    return ucx->fault;
}

static struct status progress(struct transport *transport, bool *done)
{
    struct ucx *ucx = ucx_of(transport);
    while (ucx->worker && ucp_worker_progress(ucx->worker))
        ucx->busy_polls = 0;
    size_t kept = 0;
    for (size_t i = 0; i < ucx->pending.count; i++) {
        struct pending pending = ucx->pending.items[i];
        ucs_status_t code = ucp_request_check_status(pending.request);
        if (code == UCS_INPROGRESS) {
            ucx->pending.items[kept++] = pending;
            continue;
        }
        if (code != UCS_OK)
            note_fault(ucx, pending.peer, code);
        ucp_request_free(pending.request);
    }
    ucx->pending.count = kept;
    *done = kept == 0;
    return ucx->fault;
}

static void wait_for_work(struct transport *transport, const int *fds, int count)
{
    struct ucx *ucx = ucx_of(transport);
    enum { FREE_POLLS = 3 };
    int watched[4] = {-1};
    memcpy(watched + 1, fds, (size_t)count * sizeof *fds);
    /* Not every transport signals that a full queue has room again, so a wait with messages in flight is short. */
    double seconds = ucx->pending.count && !failed(ucx->fault) ? 0.002 : 1;
    if (ucx->worker && ucp_worker_arm(ucx->worker) == UCS_OK) {
        watched[0] = ucx->event_fd;
    } else if (ucx->worker) {
        /* UCX refuses to sleep while a send waits on a full queue, and spinning would slow the peer that drains it. */
        int idle_polls = ++ucx->busy_polls - FREE_POLLS;
        seconds = idle_polls <= 0 ? 0 : idle_polls < 100 ? 20e-6 * idle_polls : 0.002;
    }
    wait_readable(watched, count + 1, seconds);
}

/* UCX 1.13 tells which transports it chose only in prose, with one line for each lane:
 *     #   lane[0]:  2:sysv/memory.0 md[2]  -> md[2]/sysv/sysdev[255] am am_bw#0 */
static void describe_link(ucp_ep_h endpoint, char *names, size_t size)
{
    char *text = NULL;
    size_t text_size;
    FILE *stream = open_memstream(&text, &text_size);
    if (!stream)
        return;
    ucp_ep_print_info(endpoint, stream);
    fclose(stream);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        char name[32];
        const char *lane = strstr(line, "lane[");
        bool carries_data = strstr(line, " am") || strstr(line, " rma_bw") || strstr(line, " tag_offload");
        if (lane && carries_data && sscanf(lane, "%*[^:]: %*[0-9]:%31[^/]", name) == 1)
            comma_list_add(names, size, name);
    }
    free(text);
}

static void describe(struct transport *transport, char *names, size_t size)
{
    struct ucx *ucx = ucx_of(transport);
    names[0] = '\0';
    for (int peer = 0; peer < ucx->ranks; peer++)
        if (ucx->links[peer].endpoint)
            describe_link(ucx->links[peer].endpoint, names, size);
}

struct status ucx_transport_create(const struct transport_options *options, struct transport **out)
{
    static const struct transport_ops ops = {open_links,    connect_links, start,       NULL,   progress,
                                             wait_for_work, describe,      close_links, destroy};
    struct ucx *ucx = calloc(1, sizeof *ucx);
    if (!ucx)
        return status_no_memory();
    *ucx = (struct ucx){.base = {&ops}, .options = *options, .without_tcp = !options->wants_tcp};
    *out = &ucx->base;
    return status_ok();
}

void ucx_expect_peers(struct transport *transport, bool all_local)
{
    struct ucx *ucx = ucx_of(transport);
    bool without_tcp = all_local && !ucx->options.wants_tcp;
    if (ucx->context && without_tcp != ucx->without_tcp) {
        ucp_cleanup(ucx->context);
        ucx->context = NULL;
    }
    ucx->without_tcp = without_tcp;
}

bool ucx_takes_device_memory(struct transport *transport)
{
    struct ucx *ucx = ucx_of(transport);
    enum memory_kind kind = ucx->options.device->memory_kind;
    if (kind == MEMORY_HOST)
        return true;
    /* If UCX cannot start, NCCL may still serve; if not, opening the links reports why. */
    ucp_context_attr_t attributes = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    return (ucx->context || !failed(make_context(ucx))) && ucp_context_query(ucx->context, &attributes) == UCS_OK &&
           attributes.memory_types & UCS_BIT(memory_types[kind]);
}

/* Each resource has a line such as:
 *     #      resource 1  :  md 1  dev 1  flags -- tcp/lo */
struct status ucx_list_transports(char *names, size_t size)
{
    struct ucx ucx = {.options.adapter = ""};
    struct status status = make_context(&ucx);
    if (failed(status))
        return status;
    char *text = NULL;
    size_t text_size;
    FILE *stream = open_memstream(&text, &text_size);
    if (stream) {
        ucp_context_print_info(ucx.context, stream);
        text = text_stream_finish(stream, &text);
    }
    ucp_cleanup(ucx.context);
    names[0] = '\0';
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        char name[32];
        const char *flags = strstr(line, " resource ") ? strstr(line, "flags") : NULL;
        if (flags && sscanf(flags, "flags %*s %31[^/]", name) == 1)
            comma_list_add(names, size, name);
    }
    free(text);
    return status;
}
