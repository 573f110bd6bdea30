#include "worker/joining.h"

#include <sys/stat.h>
#include <unistd.h>

#include "core/base/text.h"
#include "formats/io/io_pool.h"
#include "formats/io/scratch.h"
#include "os/files/directory.h"
#include "os/files/file.h"
#include "protocol/channel.h"
#include "worker/data_connections.h"
#include "worker/links.h"

/* The server has made its folder there, so finding that shows that the volume is shared. */
static struct status find_block_dir(const struct worker_options *options, const struct welcome *welcome,
                                    char path[PATH_MAX])
{
    const char *parent = options->block_dir ? options->block_dir : welcome->block_dir;
    if (!welcome->block_dir[0] || (!failed(path_join(parent, welcome->catalog_id, path)) && access(path, W_OK) == 0))
        return status_ok();
    return status_invalid("--block-dir",
                          "\"%.200s\" is not the server's block directory, or cannot be written; mount that here and "
                          "name it, or start the server with --block-dir none",
                          parent);
}

static struct worker_description describe(const struct worker *worker, const struct worker_options *options)
{
    const struct device *device = worker->device;
    struct stat spill = {0};
    stat(worker->memory.spill_dir.path, &spill);
    struct worker_description description = {.slot = options->slot,
                                             .pid = getpid(),
                                             .remote = options->remote,
                                             .lender = worker->lender.address,
                                             .memory_kind = device->memory_kind,
                                             .memory_limit = device->memory_limit,
                                             .host_limit = worker->memory.tiers[TIER_HOST].limit,
                                             .spill_volume = spill.st_dev};
    text_copy(description.abilities.device_id, sizeof description.abilities.device_id, options->device_id);
    text_copy(description.adapter, sizeof description.adapter, options->adapter);
    gethostname(description.host, sizeof description.host - 1);
    text_copy(description.backend, sizeof description.backend, device->backend);
    text_copy(description.device, sizeof description.device, device->name);
    text_copy(description.cpus, sizeof description.cpus, options->cpus);
    return description;
}

static struct status introduce(struct worker *worker, const struct worker_options *options,
                               const struct welcome *welcome, int fd)
{
    /* The server reaches this worker at the address by which this worker reached the server. */
    struct endpoint local = socket_endpoint(fd);
    int listener;
    local.port = 0;
    struct status status = socket_listen(&local, &listener);
    if (!failed(status))
        status = data_connections_serve(worker, listener);
    if (!failed(status))
        status = lender_start(&worker->lender, &worker->memory, &worker->shards);
    struct worker_description description = describe(worker, options);
    struct transport_options links = {
        .device = worker->device, .adapter = options->adapter, .wants_tcp = options->wants_tcp};
    if (options->interface)
        text_copy(links.interface, sizeof links.interface, options->interface);
    else if (!welcome->any_address || !host_is_loopback(local.host))
        socket_interface_of(local.host, links.interface, sizeof links.interface);
    if (!failed(status))
        status = links_create(worker, &links, &description.abilities);
    if (failed(status))
        return status;
    description.data_endpoint = socket_endpoint(listener);
    worker->spill_free = directory_free_bytes(worker->memory.spill_dir.path);
    struct worker_load load = worker_measure_load(worker);
    return channel_send(fd, MESSAGE_JOIN, &description, sizeof description, &load, sizeof load);
}

struct status worker_join(struct worker *worker, const struct worker_options *options, int *fd)
{
    struct message_header header;
    struct welcome welcome = {0};
    struct status status = channel_open(&options->server, options->secret, SILENCE_SECONDS, fd);
    if (status.code == STATUS_UNAUTHENTICATED || status.code == STATUS_FAILED_PRECONDITION)
        status.code = STATUS_INVALID_ARGUMENT;
    if (!failed(status))
        status = channel_expect(*fd, MESSAGE_WELCOME, &header, &welcome, sizeof welcome);
    if (!failed(status))
        status = find_block_dir(options, &welcome, worker->block_dir);
    if (!failed(status))
        status =
            memory_open(&worker->memory, worker->device, options->host_limit, options->spill_dir, worker->block_dir);
    if (failed(status))
        return status;
    scratch_set_directory(worker->memory.spill_dir.path);
    if (options->threads > 0)
        io_pool_set_size(options->threads);
    text_copy(worker->secret, sizeof worker->secret, welcome.data_secret[0] ? welcome.data_secret : options->secret);
    worker->serial = welcome.serial;
    socket_set_timeout(*fd, 0);
    socket_watch_peer(*fd, SILENCE_SECONDS + 5);
    return introduce(worker, options, &welcome, *fd);
}
