/* The server's workers, and the one command at a time that they all run. All functions but cluster_start and
 * cluster_stop need the server's mutex. */
#ifndef HALOD_SERVER_CLUSTER_CLUSTER_H
#define HALOD_SERVER_CLUSTER_CLUSTER_H

#include <pthread.h>

#include "core/base/list.h"
#include "protocol/messages.h"
#include "server/server.h"

/* A worker process that has joined. The struct outlives the connection for as long as a membership refers to it. */
struct member {
    int64_t serial;
    char id[32];
    int references, fd;
    bool ready;    /* It has been linked to the others. */
    bool draining; /* It is dismissed once it holds no cells. */
    bool lost;
    struct worker_description description;
    struct worker_load load;
    struct residence *residences;
    size_t residence_count;
    char transports[TRANSPORT_NAMES_SIZE];
    LIST(int) data_fds; /* Shut down if the worker is lost, so that no thread waits on them. */
    /* Its part in the current command. */
    bool working;
    bool sent_position; /* For a pause: it has said which round it has begun. */
    double replied_at;  /* Only its control thread uses this. */
    struct reply reply;
    void *reply_tail;
    size_t reply_tail_size;
};

/* The workers by rank. A membership never changes: a join or a loss makes a new one, and the arrays move to that. */
struct membership {
    int references, size;
    struct member *members[];
};

/* A process that the server keeps running on its own host. */
struct local_process {
    int slot, count;
    pid_t pid; /* 0 once the process has been reaped. */
    enum { LOCAL_ABSENT, LOCAL_STARTING, LOCAL_JOINED } state;
    struct member *member; /* While it is joined. */
    bool retired;
    int failures; /* Failed starts in a row. */
    double start_after, started;
};

struct cluster {
    pthread_mutex_t *mutex;
    pthread_cond_t wakeup;         /* Signalled on a reply, a change of members, or work for the runner. */
    pthread_cond_t supervisor_due; /* A local worker has to be started or reaped, or the server stops. */
    struct worker_launcher launcher;
    enum link_preference preference;
    enum link_way way;
    char secret[SECRET_SIZE], data_secret[SECRET_SIZE]; /* For joining, and for the workers' own ports. */
    bool checks_users;
    const char *allowed_users;
    struct welcome welcome;
    struct endpoint endpoint;
    int listener, connections;
    LIST(struct member *) members; /* Those that are connected, in the order of ranks. */
    LIST(struct local_process) local_processes;
    struct membership *membership; /* The workers that run commands. It may be empty. */
    pthread_t acceptor, supervisor;
    bool stopping, closing, linked, was_ready;
    bool changed; /* The membership is out of date, or not yet linked. */
    double changed_at;
    struct status start_error; /* Why the server's own workers could not start. */
    struct status link_error;  /* Why the workers could not reach each other, the last time that they tried. */
    int64_t epoch;             /* Increases whenever a worker comes or goes. */
    double started_at;         /* Of the last command. */
    double busy_at;            /* When a worker was last seen at work on the command, and not stalled. */
    double aborted_at;         /* 0 unless the current command was aborted. */
    struct status abort_reason;
    enum { COMMAND_RUNS, COMMAND_HOLDS, COMMAND_PAUSES } pausing;
    struct exchange_round furthest; /* The latest round that any worker is known to have begun. */
    int64_t last_serial, workers_lost;
};

/* Starts to accept workers, starts the local ones, and replaces any of those that is lost. `welcome` tells each worker
 * where the block directory is. Call cluster_stop even after an error. */
struct status cluster_start(struct cluster *cluster, pthread_mutex_t *mutex, const struct server_options *options,
                            const struct welcome *welcome, int64_t epoch);
void cluster_stop(struct cluster *cluster);

static inline bool cluster_ready(const struct cluster *cluster)
{
    return !cluster->changed && cluster->membership->size > 0;
}

/* How long an upload, a download or a loan waits for the workers. */
enum { WORKER_WAIT_SECONDS = 30 };

/* UNAVAILABLE once `seconds` are up, and at once if no worker has joined or is starting. */
struct status cluster_await_ready(struct cluster *cluster, double seconds);

/* control_connections.c */

/* The thread that accepts workers. Its argument is the cluster. */
void *cluster_accept_workers(void *argument);

/* supervisor.c */

/* Sets the number of local workers. */
struct status supervisor_scale(struct cluster *cluster, int count);

/* The thread that starts them and reaps them. Its argument is the cluster. */
void *supervisor_run(void *argument);

/* After that thread has ended: gives the processes a moment to exit, and kills those that have not. */
void supervisor_finish(struct cluster *cluster);

/* Matches a worker that has joined to its process. False if the server has started no such process. */
bool supervisor_admit(struct cluster *cluster, struct member *member);
void supervisor_note_loss(struct cluster *cluster, const struct member *member);

/* Whether a local worker has yet to join, and has not failed to start too often. */
bool supervisor_expects_worker(const struct cluster *cluster);

/* membership.c */

bool member_ranks_before(const void *member, const void *other);

/* Leaves the member out of the next membership, so that its arrays move to other workers. */
void member_drain(struct cluster *cluster, struct member *member);
void member_release(struct member *member);

/* Marks the membership as out of date, and wakes the runner to make a new one. */
void cluster_note_change(struct cluster *cluster);

/* Lists the connected members that are not draining. NULL if out of memory. */
struct membership *membership_new(const struct cluster *cluster);
struct membership *membership_share(struct membership *membership);

/* Takes NULL too. */
void membership_release(struct membership *membership);

/* command.c. Only the runner gives commands. One worker's failure or loss aborts the command on all. */

void command_start(struct cluster *cluster, enum message_type type, const void *body, size_t size, const void *tail,
                   size_t tail_size);
void command_abort(struct cluster *cluster);

/* Asks the workers to pause the pass. They may finish it all the same. */
void command_pause(struct cluster *cluster);

/* A worker's control thread calls this with the round that the worker has sent in a POSITION or a reply. */
void command_note_position(struct cluster *cluster, struct member *member, const struct exchange_round *begun);

/* After the replies: whether any worker has paused the pass, rather than finished it. */
bool command_paused(const struct cluster *cluster);

/* True once all workers have replied. It returns after `seconds`, or sooner if `wakeup` is signalled. */
bool command_wait(struct cluster *cluster, double seconds);

/* The failure that caused the others, if any. UNAVAILABLE means that another try may succeed. */
struct status command_outcome(struct cluster *cluster);

double command_progress(const struct cluster *cluster);

/* worker_links.c */

/* Brings the membership up to date and has its workers connect to each other, which they must do after any change and
 * any failed command. Gives the seconds to wait if it is too early for that, else 0. */
double cluster_link(struct cluster *cluster);

#endif
