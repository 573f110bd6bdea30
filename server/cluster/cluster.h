/* The server's workers: who they are, and the one command that they all run. Everything here but cluster_start and
 * cluster_stop needs the server's mutex. */
#ifndef HALOD_SERVER_CLUSTER_CLUSTER_H
#define HALOD_SERVER_CLUSTER_CLUSTER_H

#include <pthread.h>

#include "core/base/list.h"
#include "protocol/messages.h"
#include "server/server.h"

/* A worker process that has joined. It outlives its connection for as long as a membership has it. */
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
    LIST(int) data_fds; /* Which its loss hangs up, so that nobody waits on them. */
    /* Its part in the current command. */
    bool working;
    bool holds;        /* It has said how far it has come, and waits to hear where to pause. */
    double replied_at; /* Its own thread alone uses this. */
    struct reply reply;
    void *reply_tail;
    size_t reply_tail_size;
};

/* Workers by rank. It never changes: a join or a loss makes a new one, and the arrays follow. */
struct membership {
    int references, size;
    struct member *members[];
};

/* A process that the server keeps running on its own host. */
struct local {
    int slot, count;
    pid_t pid; /* 0 once it has been collected. */
    enum { LOCAL_ABSENT, LOCAL_STARTING, LOCAL_JOINED } state;
    struct member *member; /* While it is joined. */
    bool retired;
    int failures; /* To start, in a row. */
    double start_after, started;
};

struct cluster {
    pthread_mutex_t *mutex;
    pthread_cond_t news;       /* A reply, a change of members, or work for the runner. */
    pthread_cond_t keeper_due; /* A local worker has to be started or collected, or the server stops. */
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
    LIST(struct local) locals;
    struct membership *membership; /* Who runs the commands. It may be empty. */
    pthread_t acceptor, keeper;
    bool stopping, closing, linked, was_ready;
    bool changed; /* The membership is out of date, or not yet linked. */
    double changed_at;
    struct status fault;      /* Why the server's own workers could not start. */
    struct status link_error; /* Why the workers could not reach each other, the last time that they tried. */
    int64_t epoch;            /* Moves on whenever a worker comes or goes. */
    double started_at;        /* Of the last command. */
    double busy_at;           /* When a worker last did more at the command than wait. */
    double aborted_at;        /* 0 unless the current command was aborted. */
    struct status abort_reason;
    enum { COMMAND_RUNS, COMMAND_HOLDS, COMMAND_PAUSES } pausing;
    struct exchange_round furthest; /* That any worker is known to have begun. */
    int64_t last_serial, workers_lost;
};

/* Takes in workers, starts the local ones, and replaces any of those that is lost. `welcome` says where blocks are.
 * Call cluster_stop even after an error. */
struct status cluster_start(struct cluster *cluster, pthread_mutex_t *mutex, const struct server_options *options,
                            const struct welcome *welcome, int64_t epoch);
void cluster_stop(struct cluster *cluster);

void cluster_note_change(struct cluster *cluster);

static inline bool cluster_ready(const struct cluster *cluster)
{
    return !cluster->changed && cluster->membership->size > 0;
}

/* UNAVAILABLE once `seconds` are up, and at once if no worker is on its way. */
struct status cluster_await_ready(struct cluster *cluster, double seconds);

/* Has the arrays leave a member. */
void member_drain(struct cluster *cluster, struct member *member);
void member_release(struct member *member);

/* Local workers. */

struct status locals_scale(struct cluster *cluster, int count);
void *locals_keep(void *cluster);
void locals_finish(struct cluster *cluster);

/* False if the server has started no such process. */
bool locals_admit(struct cluster *cluster, struct member *member);
void locals_lose(struct cluster *cluster, const struct member *member);

/* Whether one is still to come that is worth waiting for. */
bool locals_expected(const struct cluster *cluster);

/* Memberships. */

/* The order of ranks. */
bool member_comes_before(const void *member, const void *other);

/* Of the members that are not draining. NULL if out of memory. */
struct membership *membership_of_members(const struct cluster *cluster);
struct membership *membership_share(struct membership *membership);

/* Takes NULL too. */
void membership_release(struct membership *membership);

/* Commands, for the runner alone. One worker's failure or loss aborts the command on all. */

void command_start(struct cluster *cluster, enum message_type type, const void *body, size_t size, const void *tail,
                   size_t tail_size);
void command_abort(struct cluster *cluster);

/* Asks the workers to pause the pass. They may finish it all the same. */
void command_pause(struct cluster *cluster);

/* For a worker's own thread, on its POSITION or its reply. */
void command_note_position(struct cluster *cluster, struct member *member, const struct exchange_round *begun);

/* After the replies: whether any worker has kept a part of the pass for later. */
bool command_paused(const struct cluster *cluster);

/* False if a worker is still at it after `seconds`, or when other news wakes the caller. */
bool command_wait(struct cluster *cluster, double seconds);

/* The failure that caused the others, if any. UNAVAILABLE means that another try may succeed. */
struct status command_outcome(struct cluster *cluster);

double command_progress(const struct cluster *cluster);

/* Brings the membership up to date and has its workers connect to each other, which they must do after any change and
 * any failed command. Gives the seconds to wait if it is too early for that, else 0. */
double cluster_link(struct cluster *cluster);

#endif
