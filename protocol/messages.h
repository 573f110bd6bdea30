/* What the server and its workers say to each other.
 *
 * Messages are the structs below, as they lie in memory: both ends are the same build, which the greeting checks.
 *
 * A worker opens one control connection. On it the server gives one command at a time, and the worker answers each
 * with a reply. ABORT, DROP and HEARTBEAT may come at any time and get no answer.
 *
 * To pause a pass, the server sends HOLD, takes the furthest POSITION, and sends that in PAUSE. Each worker goes on to
 * that round of the exchanges and replies, so no message is left on the links, and other commands may use them.
 *
 * For each upload, download or write-back, the server opens a data connection to each worker that it involves. */
#ifndef HALOD_PROTOCOL_MESSAGES_H
#define HALOD_PROTOCOL_MESSAGES_H

#include "core/array/array_info.h"
#include "core/array/file_ref.h"
#include "core/array/layout.h"
#include "core/array/selection.h"
#include "core/array/stored_copy.h"
#include "core/device.h"
#include "core/numerics/summary.h"
#include "core/plan/benchmark.h"
#include "core/plan/plan.h"
#include "os/net/socket.h"
#include "protocol/links.h"

enum message_type {
    /* The handshake on every connection. These numbers and bodies never change. */
    MESSAGE_GREETING = 1, /* struct greeting */
    MESSAGE_VERDICT,      /* struct verdict */
    MESSAGE_WELCOME,      /* struct welcome, to a worker that is about to join */
    /* Worker to server. */
    MESSAGE_JOIN,       /* struct worker_description, then struct worker_load */
    MESSAGE_HEARTBEAT,  /* struct worker_load */
    MESSAGE_RESIDENCES, /* A struct residence for each shard that is not wholly on the device, by key. */
    MESSAGE_LEAVE,      /* Empty. Asks the server to take the worker's cells, and then to hang up. */
    MESSAGE_POSITION,   /* struct exchange_round: the last that it has begun. Answers HOLD, unless a REPLY does. */
    MESSAGE_REPLY,      /* struct reply, then the worker's link address if the command was OPEN_LINKS */
    /* Commands. */
    MESSAGE_OPEN_LINKS,    /* struct open_links */
    MESSAGE_CONNECT_LINKS, /* For each rank: a uint64_t size, then its link address. */
    MESSAGE_RUN,           /* struct run_command, then the import's manifest, and the pass's taps and nodes */
    MESSAGE_RESUME,        /* The uint64_t id of a RUN that paused. A worker that has finished it just replies. */
    MESSAGE_DISCARD,       /* The same, for one that will not go on. */
    /* Server to worker, at any time. */
    MESSAGE_HOLD,  /* Empty. The last command is to begin no further round. */
    MESSAGE_PAUSE, /* struct exchange_round: the last that it is to do before it pauses */
    MESSAGE_ABORT, /* Empty. Ends the last command early, if it still runs. */
    MESSAGE_DROP,  /* A uint64_t array key. */
    /* On data connections. */
    MESSAGE_SUBJECT, /* struct data_subject: the first, and what all the others are about */
    MESSAGE_CREATE,  /* Empty; gets an OUTCOME */
    MESSAGE_OPEN,    /* Empty; gets an OUTCOME once the worker knows a stored array by its key */
    MESSAGE_WRITE,   /* A struct region, then its cells in C order; the next SYNC reports a failure */
    MESSAGE_SYNC,    /* Empty; gets an OUTCOME */
    MESSAGE_READ,    /* A struct selection; gets an OUTCOME, then the cells if that is good */
    MESSAGE_STORE,   /* Empty; gets an OUTCOME, then if that is good a byte: 1 once the whole slab is on the disk */
    MESSAGE_OUTCOME, /* struct status */
};

enum {
    SECRET_SIZE = 65,
    TRANSPORT_NAMES_SIZE = 128,
    CHUNK_BYTES = 4 << 20, /* The most cells in one READ or WRITE. */
    HEARTBEAT_SECONDS = 1,
    SILENCE_SECONDS = 10, /* Without a heartbeat for this long, a worker counts as lost. */
};

enum { NONCE_SIZE = 32, PROOF_SIZE = 32 };

struct greeting {
    char version[64];
    char nonce[NONCE_SIZE];
    unsigned char proof[PROOF_SIZE]; /* From the side that connects, which speaks second. */
};

struct verdict {
    uint8_t admitted;
    unsigned char proof[PROOF_SIZE];
};

struct welcome {
    int64_t serial;
    bool any_address;                /* The server listens on every interface. */
    char block_dir[PATH_MAX];        /* As the server sees it; empty for none. */
    char catalog_id[COPY_NAME_SIZE]; /* Its folder there. */
    char data_secret[SECRET_SIZE];   /* For the worker's own port; empty if the token's serves. */
};

/* How processes on a worker's host borrow its memory. Only callers of the API learn the two secrets. */
struct lender_address {
    char socket[40];
    char key[33], proof[33]; /* The borrower shows the first, and the worker answers with the second. */
    bool has_windows;
};

struct worker_description {
    int32_t slot, pid;
    bool remote; /* halod worker started it. */
    struct endpoint data_endpoint;
    struct lender_address lender;
    char host[72], backend[8], device[128], cpus[256], adapter[64];
    enum memory_kind memory_kind;
    int64_t memory_limit, host_limit; /* The second is 0 unless the device is a GPU. */
    uint64_t spill_volume;            /* The same for the workers of a host that share one. */
    struct link_abilities abilities;
};

struct worker_load {
    int64_t memory_used, host_used, spill_used, spill_free;
    double progress;        /* Of the command that is running, from 0 to 1. */
    double stalled_seconds; /* How long it has only waited for other workers. */
};

struct residence {
    uint64_t key;
    bool on_disk; /* Else in the host's memory. */
};

/* Drops all links to other workers, and gets ready for new ones. */
struct open_links {
    int32_t ranks;
    enum link_way way;
    bool all_local;       /* The server started them all, so they share a host and a user. */
    int64_t least_memory; /* The lowest limit among them. */
    int64_t serials[];    /* By rank. */
};

/* An array as its workers know it. Keys are never reused, and 0 is no array. */
struct shard_ref {
    uint64_t key;
    struct layout layout;
    struct stored_copy copy; /* If it has one: where the cells are to be written, or, once `stored`, may be read. */
    bool stored;
};

/* Every worker goes through the rounds of a command in this order, and skips those in which it has no part. All zero
 * comes before the first. */
struct exchange_round {
    int64_t repeat, array; /* Which repeat of the pass, from 0, and which of its arrays, from 1. */
    int64_t round, group;  /* As in struct transfer. */
};

static inline bool round_is_after(const struct exchange_round *a, const struct exchange_round *b)
{
    return a->repeat != b->repeat ? a->repeat > b->repeat
           : a->array != b->array ? a->array > b->array
           : a->round != b->round ? a->round > b->round
                                  : a->group > b->group;
}

struct run_command {
    uint64_t id;
    struct pass pass;
    int64_t times; /* Each time after the first works on the results of the one before. */
    struct shard_ref input, operands[MOST_OPERANDS],
        output;                     /* `output` has the layout of the results even without a key. */
    struct file_ref import, export; /* `export` is a draft that the server has created. */
    struct manifest_bytes manifest;
    struct benchmark_row benchmark; /* With it, the rest is not used. */
};

struct run_metrics {
    double compute_seconds, halo_seconds, io_seconds;
    int64_t halo_bytes, spilled_bytes;
};

struct reply {
    struct status status;
    bool paused;                 /* The metrics and the summary are then of the part that it has done. */
    double progress;             /* Of a pass that has paused. */
    struct exchange_round begun; /* As in POSITION. */
    struct worker_load load;
    struct run_metrics metrics;
    struct summary summary;
    struct benchmark_outcome benchmark;
    char transports[TRANSPORT_NAMES_SIZE]; /* After CONNECT_LINKS; separated by commas. */
};

struct data_subject {
    struct shard_ref array;
    int64_t rank;
    bool cold;       /* What is written goes straight to the disk. */
    uint64_t buffer; /* Unless it is 0, CREATE takes the cells from a client's buffer. */
};

#endif
