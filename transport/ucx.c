/* The transport over UCX's tagged messages. A message's tag is its sender's rank. */
#include "transport/transport.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucp/api/ucp.h>
#include <ucs/debug/debug.h>

#include "core/list.h"
#include "core/text.h"
#include "os/clock.h"
#include "os/thread.h"

struct link {
    struct transport *transport;
    void *address;
    ucp_ep_h endpoint;
};

struct pending {
    void *request;
    int peer;
    bool incoming;
};

struct transport {
    struct transport_options options;
    ucp_context_h context;
    ucp_worker_h worker; /* NULL with no peers. */
    ucp_address_t *address;
    int event_fd, rank, ranks, busy_polls;
    struct link *links;
    LIST(struct pending) pending;
    struct status fault;
};

void transport_prepare_process(void)
{
    static const int taken[] = {SIGHUP, SIGILL, SIGSEGV, SIGBUS, SIGFPE};
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        ucs_debug_disable_signal(taken[i]);
    setenv("UCX_ERROR_SIGNALS", "", 0);
    setenv("UCX_DEBUG_SIGNO", "0", 0);
    /* Without this, asking to hear of dead peers makes UCX give up shared memory for TCP. */
    setenv("UCX_MM_ERROR_HANDLING", "y", 0);
    /* UCX warns of the messages that a cancelled job leaves unread, and of settings for transports not in use. */
    setenv("UCX_LOG_LEVEL", "error", 0);
}

static struct status ucx_error(const char *call, ucs_status_t code)
{
    return status_error(STATUS_UNAVAILABLE, "UCX failed in %s: %s; check the UCX_* variables", call,
                        ucs_status_string(code));
}

static void note_fault(struct transport *transport, int peer, ucs_status_t code)
{
    if (!failed(transport->fault))
        transport->fault =
            status_error(STATUS_UNAVAILABLE, "the link to worker w%d failed: %s", peer, ucs_status_string(code));
}

static void on_link_error(void *argument, ucp_ep_h endpoint, ucs_status_t code)
{
    (void)endpoint;
    struct link *link = argument;
    note_fault(link->transport, (int)(link - link->transport->links), code);
}

struct status transport_create(const struct transport_options *options, struct transport **out)
{
    *out = calloc(1, sizeof **out);
    if (!*out)
        return status_no_memory();
    (*out)->options = *options;
    return status_ok();
}

static void finish_request(struct transport *transport, void *request, double deadline)
{
    if (!UCS_PTR_IS_PTR(request))
        return;
    while (ucp_request_check_status(request) == UCS_INPROGRESS && clock_seconds() < deadline)
        ucp_worker_progress(transport->worker);
    ucp_request_free(request);
}

/* A receive that nothing has matched needs cancelling; all else ends when its link is closed by force. */
static void drop_links(struct transport *transport)
{
    double deadline = clock_seconds() + 1;
    for (size_t i = 0; i < transport->pending.count; i++)
        if (transport->pending.items[i].incoming)
            ucp_request_cancel(transport->worker, transport->pending.items[i].request);
    ucp_request_param_t force = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS, .flags = UCP_EP_CLOSE_FLAG_FORCE};
    for (int peer = 0; transport->links && peer < transport->ranks; peer++) {
        if (transport->links[peer].endpoint)
            finish_request(transport, ucp_ep_close_nbx(transport->links[peer].endpoint, &force), deadline);
        free(transport->links[peer].address);
    }
    for (size_t i = 0; i < transport->pending.count; i++)
        finish_request(transport, transport->pending.items[i].request, deadline);
    if (transport->address)
        ucp_worker_release_address(transport->worker, transport->address);
    if (transport->worker)
        ucp_worker_destroy(transport->worker);
    free(transport->links);
    free(transport->pending.items);
    *transport = (struct transport){.options = transport->options, .context = transport->context};
}

void transport_destroy(struct transport *transport)
{
    drop_links(transport);
    if (transport->context)
        ucp_cleanup(transport->context);
    free(transport);
}

static struct status make_context(struct transport *transport)
{
    ucp_config_t *config;
    ucs_status_t code = ucp_config_read(NULL, NULL, &config);
    if (code != UCS_OK)
        return ucx_error("ucp_config_read", code);
    /* UCX would listen on every interface, and it does not authenticate. */
    if (transport->options.loopback_only && !getenv("UCX_NET_DEVICES"))
        code = ucp_config_modify(config, "NET_DEVICES", "lo");
    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP};
    if (code == UCS_OK)
        code = ucp_init(&params, config, &transport->context);
    ucp_config_release(config);
    return code == UCS_OK ? status_ok() : ucx_error("ucp_init", code);
}

struct status transport_open(struct transport *transport, int rank, int ranks, struct link_address *address)
{
    drop_links(transport);
    *address = (struct link_address){NULL, 0};
    transport->rank = rank;
    if (ranks == 1)
        return status_ok();
    struct status status = transport->context ? status_ok() : make_context(transport);
    if (failed(status))
        return status;
    transport->links = calloc((size_t)ranks, sizeof *transport->links);
    if (!transport->links)
        return status_no_memory();
    transport->ranks = ranks;
    ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                  .thread_mode = UCS_THREAD_MODE_SINGLE};
    ucs_status_t code = ucp_worker_create(transport->context, &params, &transport->worker);
    if (code == UCS_OK)
        code = ucp_worker_get_efd(transport->worker, &transport->event_fd);
    if (code == UCS_OK)
        code = ucp_worker_get_address(transport->worker, &transport->address, &address->size);
    address->bytes = transport->address;
    return code == UCS_OK ? status_ok() : ucx_error("ucp_worker_create", code);
}

struct status transport_connect(struct transport *transport, const struct link_address *addresses)
{
    for (int peer = 0; peer < transport->ranks; peer++) {
        transport->links[peer] = (struct link){.transport = transport, .address = malloc(addresses[peer].size)};
        if (!transport->links[peer].address)
            return status_no_memory();
        memcpy(transport->links[peer].address, addresses[peer].bytes, addresses[peer].size);
    }
    return status_ok();
}

static ucs_status_ptr_t post(struct transport *transport, const struct parcel *parcel)
{
    ucp_request_param_t plain = {0};
    if (parcel->incoming)
        return ucp_tag_recv_nbx(transport->worker, parcel->data, parcel->size, (ucp_tag_t)parcel->peer, UINT64_MAX,
                                &plain);
    struct link *link = &transport->links[parcel->peer];
    /* Without the peer error mode, a dead peer hangs large sends or aborts the survivor. */
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                            UCP_EP_PARAM_FIELD_ERR_HANDLER,
                              .address = link->address,
                              .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                              .err_handler = {on_link_error, link}};
    ucs_status_t code = link->endpoint ? UCS_OK : ucp_ep_create(transport->worker, &params, &link->endpoint);
    if (code != UCS_OK)
        return UCS_STATUS_PTR(code); // NOLINT(performance-no-int-to-ptr): UCX's convention.
    return ucp_tag_send_nbx(link->endpoint, parcel->data, parcel->size, (ucp_tag_t)transport->rank, &plain);
}

struct status transport_start(struct transport *transport, const struct parcel *parcels, size_t count)
{
    if (!LIST_RESERVE(transport->pending, count))
        return status_no_memory();
    for (size_t i = 0; i < count && !failed(transport->fault); i++) {
        struct pending pending = {post(transport, &parcels[i]), parcels[i].peer, parcels[i].incoming};
        if (UCS_PTR_IS_ERR(pending.request))
            note_fault(transport, pending.peer, UCS_PTR_STATUS(pending.request));
        else if (pending.request)
            transport->pending.items[transport->pending.count++] = pending;
    }
    return transport->fault;
}

struct status transport_progress(struct transport *transport, bool *done)
{
    while (transport->worker && ucp_worker_progress(transport->worker))
        transport->busy_polls = 0;
    size_t kept = 0;
    for (size_t i = 0; i < transport->pending.count; i++) {
        struct pending pending = transport->pending.items[i];
        ucs_status_t code = ucp_request_check_status(pending.request);
        if (code == UCS_INPROGRESS) {
            transport->pending.items[kept++] = pending;
            continue;
        }
        if (code != UCS_OK)
            note_fault(transport, pending.peer, code);
        ucp_request_free(pending.request);
    }
    transport->pending.count = kept;
    *done = kept == 0;
    return transport->fault;
}

void transport_wait(struct transport *transport, const int *fds, int count)
{
    enum { FREE_POLLS = 3 };
    int watched[4] = {-1};
    memcpy(watched + 1, fds, (size_t)count * sizeof *fds);
    /* Not every transport signals that a full queue has room again, so a wait with parcels in flight is short. */
    double seconds = transport->pending.count && !failed(transport->fault) ? 0.002 : 1;
    if (transport->worker && ucp_worker_arm(transport->worker) == UCS_OK) {
        watched[0] = transport->event_fd;
    } else if (transport->worker) {
        /* UCX refuses to sleep while a send waits on a full queue, and spinning would slow the peer that drains it. */
        int idle_polls = ++transport->busy_polls - FREE_POLLS;
        seconds = idle_polls <= 0 ? 0 : idle_polls < 100 ? 20e-6 * idle_polls : 0.002;
    }
    wait_readable(watched, count + 1, seconds);
}

static void add_name(char *names, size_t size, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = names; (at = strstr(at, name)); at++)
        if ((at == names || at[-1] == ',') && (at[length] == ',' || at[length] == '\0'))
            return;
    text_append(names, size, "%s%s", *names ? "," : "", name);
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
            add_name(names, size, name);
    }
    free(text);
}

void transport_describe(struct transport *transport, char *names, size_t size)
{
    names[0] = '\0';
    for (int peer = 0; peer < transport->ranks; peer++)
        if (transport->links[peer].endpoint)
            describe_link(transport->links[peer].endpoint, names, size);
}
