#include "os/net/acceptor.h"

#include <stdlib.h>
#include <unistd.h>

#include "os/net/socket.h"
#include "os/thread.h"

/* A listener or a connection, with what serves it. */
struct served_socket {
    int fd;
    const char *name;
    void (*serve)(void *context, int fd);
    void *context;
};

static struct status start_with_copy(const char *name, void *(*run)(void *), struct served_socket served)
{
    struct served_socket *copy = malloc(sizeof *copy);
    if (!copy)
        return status_no_memory();
    *copy = served;
    struct status status = thread_start(NULL, name, run, copy);
    if (failed(status))
        free(copy);
    return status;
}

static void *serve_connection(void *argument)
{
    struct served_socket *connection = argument;
    connection->serve(connection->context, connection->fd);
    close(connection->fd);
    free(connection);
    return NULL;
}

static void *accept_connections(void *argument)
{
    struct served_socket *listener = argument, connection = *listener;
    while (!failed(socket_accept(listener->fd, &connection.fd)))
        if (failed(start_with_copy(connection.name, serve_connection, connection)))
            close(connection.fd);
    free(listener);
    return NULL;
}

struct status acceptor_start(int listener, const char *name, void (*serve)(void *context, int fd), void *context)
{
    return start_with_copy("accept", accept_connections, (struct served_socket){listener, name, serve, context});
}
