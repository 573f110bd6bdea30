#include "server/state.h"

#include "os/clock.h"
#include "os/files/directory.h"
#include "os/spin.h"

struct status server_check_open(const struct server *server)
{
    return server->cluster.stopping
               ? status_error(STATUS_UNAVAILABLE, "the server is stopping; try again once it is back")
               : status_ok();
}

struct status server_check_block_room(const struct server *server, const struct array *array)
{
    /* A small array is not worth a call to a file system that may be far away. */
    int64_t bytes = array_bytes(array);
    int64_t room = array->durable && bytes > BLOCK_BYTES ? directory_free_bytes(server->block_dir) : bytes;
    if (bytes <= room + server->arrays.placements.unwanted_bytes)
        return status_ok();
    return status_error(STATUS_RESOURCE_EXHAUSTED,
                        "array \"%s\" needs %s and the block directory has %s free; delete arrays, choose a larger "
                        "--block-dir, or set durable to false",
                        array->id, format_size(bytes).text, format_size(room).text);
}

void server_reshard_soon(struct server *server)
{
    server->reshard_at = clock_seconds();
    spin_broadcast(&server->cluster.wakeup);
}
