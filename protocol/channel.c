#include "protocol/channel.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/text.h"

enum { LARGEST_MESSAGE = 64 << 20 };

struct status channel_send(int fd, enum message_type type, const void *body, size_t body_size, const void *tail,
                           size_t tail_size)
{
    struct message_header header = {type, (uint32_t)(body_size + tail_size)};
    struct status status = socket_send(fd, &header, sizeof header, body, body_size);
    return failed(status) ? status : socket_send(fd, tail, tail_size, NULL, 0);
}

struct status channel_unexpected(const struct message_header *header)
{
    return status_error(STATUS_INTERNAL, "a message of type %u and %u bytes was out of place", header->type,
                        header->size);
}

struct status channel_receive_header(int fd, struct message_header *header)
{
    struct status status = socket_receive(fd, header, sizeof *header);
    return !failed(status) && header->size > LARGEST_MESSAGE ? channel_unexpected(header) : status;
}

struct status channel_receive_part(int fd, struct message_header *header, void *part, size_t size)
{
    if (size > header->size)
        return channel_unexpected(header);
    header->size -= (uint32_t)size;
    return socket_receive(fd, part, size);
}

struct status channel_receive_rest(int fd, struct message_header *header, void **rest, size_t *size)
{
    *size = header->size;
    *rest = malloc(*size + 1);
    struct status status = *rest ? channel_receive_part(fd, header, *rest, *size) : status_no_memory();
    if (failed(status)) {
        free(*rest);
        *rest = NULL;
    }
    return status;
}

struct status channel_expect(int fd, enum message_type type, struct message_header *header, void *body, size_t size)
{
    struct status status = channel_receive_header(fd, header);
    if (failed(status))
        return status;
    return header->type == type ? channel_receive_part(fd, header, body, size) : channel_unexpected(header);
}

static struct greeting own_greeting(const char *secret)
{
    struct greeting greeting = {"", ""};
    /* The sizes tell apart most builds between two releases. */
    snprintf(greeting.version, sizeof greeting.version, "%s (%zu, %zu)", HALOD_VERSION, sizeof(struct run_command),
             sizeof(struct reply));
    text_copy(greeting.secret, sizeof greeting.secret, secret);
    return greeting;
}

struct status channel_open(const struct endpoint *endpoint, const char *secret, int *fd)
{
    struct status status = socket_connect(endpoint, SILENCE_SECONDS, fd);
    if (failed(status))
        return status;
    struct greeting greeting = own_greeting(secret);
    status = channel_send(*fd, MESSAGE_GREETING, &greeting, sizeof greeting, NULL, 0);
    if (failed(status)) {
        close(*fd);
        *fd = -1;
    }
    return status;
}

struct status channel_admit(int fd, const char *secret)
{
    struct message_header header;
    struct greeting theirs = {"", ""}, ours = own_greeting(secret);
    socket_set_timeout(fd, SILENCE_SECONDS);
    struct status status = channel_expect(fd, MESSAGE_GREETING, &header, &theirs, sizeof theirs);
    if (failed(status))
        return status;
    theirs.version[sizeof theirs.version - 1] = theirs.secret[sizeof theirs.secret - 1] = '\0';
    if (!secret_matches(theirs.secret, secret))
        return status_error(STATUS_UNAUTHENTICATED, "it does not know the cluster's secret");
    if (strcmp(theirs.version, ours.version) != 0)
        return status_error(STATUS_FAILED_PRECONDITION, "it runs halod %s and this is %s; use one version everywhere",
                            theirs.version, ours.version);
    return status;
}
