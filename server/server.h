/* The control server, without its HTTP. It owns the arrays' names and the queue of jobs. Any thread may call these
 * functions. They give the API's JSON, which the caller releases. */
#ifndef HALOD_SERVER_SERVER_H
#define HALOD_SERVER_SERVER_H

#include <jansson.h>
#include <sys/types.h>

#include "os/net/socket.h"
#include "protocol/links.h"

/* Starts the process of local worker `slot` of `count`, which is to join at `server`. */
struct worker_launcher {
    struct status (*launch)(void *context, int slot, int count, const struct endpoint *server, const char *secret,
                            pid_t *pid);
    void *context;
    int most;
    bool shares_host; /* CPU workers divide the host by `count`, so a new count needs new processes. */
};

struct server_options {
    const char *data_dir;
    const char *files_root;             /* NULL for none. */
    const char *const *allowed_buckets; /* NULL, or ended by NULL. An entry may list several, between commas. */
    bool any_path;                      /* Jobs are the caller's own, and may name any file. */
    const char *block_dir;              /* NULL if no array is to be durable. */
    const char *spill_dir;
    const char *token; /* Workers must prove that they know it. May be NULL. */
    bool checks_users; /* In place of a token: see os/net/users.h. */
    const char *allowed_users;
    struct endpoint worker_endpoint; /* Where workers join. Without a host, only local workers can. */
    double job_retention;
    int workers;
    struct worker_launcher launcher;
    enum link_preference transport;
};

struct server;

struct status server_start(const struct server_options *options, struct server **out);

/* Refuses new work and ends all waits, so that callers' threads return. */
void server_interrupt(struct server *server);

/* After server_interrupt: writes out the durable arrays that are in memory alone, for at most `seconds`. */
void server_flush(struct server *server, double seconds);

void server_stop(struct server *server);

/* UNAVAILABLE unless the workers are ready within `seconds`. */
struct status server_await_ready(struct server *server, double seconds);

/* Why the workers could not start, if they could not. The server is then of no use. */
struct status server_start_error(struct server *server);

json_t *server_describe_cluster(struct server *server);
int server_worker_port(const struct server *server);

/* Sets the number of local workers. */
struct status server_scale(struct server *server, int64_t workers);

/* How long a caller will wait for a job to end. It stops early if the peer of `client_fd` leaves; -1 is no client. */
struct wait_limit {
    double seconds;
    int client_fd;
};

/* DEADLINE_EXCEEDED unless that many workers are ready in time. */
struct status server_await_workers(struct server *server, int64_t count, struct wait_limit limit);

/* An empty `token` asks for the first page. */
struct page {
    int64_t size;
    const char *token;
};

struct list_filter {
    const char *prefix; /* Of an array's id, or of a job's output. */
    const char *labels; /* Items must have all of these; see label_set_parse. May be NULL. */
};

/* Ended by NULL. */
extern const char *const job_state_names[];

/* Takes the request over. */
struct status server_submit(struct server *server, json_t *request, struct wait_limit limit, json_t **job);
struct status server_get_job(struct server *server, const char *id, struct wait_limit limit, json_t **job);
struct status server_cancel_job(struct server *server, const char *id, json_t **job);
struct status server_forget_job(struct server *server, const char *id);

/* Once it is, the calls that would wait return at once. */
bool server_is_stopping(struct server *server);

/* `state` is a position in job_state_names, or -1 for all. */
struct status server_list_jobs(struct server *server, int state, struct list_filter filter, struct page page,
                               json_t **list);

/* `if_match` is the header's value, or NULL. */
struct status server_get_array(struct server *server, const char *id, const char *if_match, json_t **array);
struct status server_delete_array(struct server *server, const char *id, const char *if_match);
struct status server_list_arrays(struct server *server, struct list_filter filter, struct page page, json_t **list);

/* Restarts the ttl of each matching array that has one, and counts those arrays. */
struct status server_renew_arrays(struct server *server, struct list_filter filter, int64_t *count);

/* Lists the present workers by rank, with the addresses at which they lend memory. */
struct status server_list_lenders(struct server *server, json_t **list);

/* Describes the array, and the workers that can lend its shards. `if_match` may be NULL. */
struct status server_lend_array(struct server *server, const char *id, const char *if_match, json_t **answer);

#endif
