/* The flags. Each is declared once, in settings.c, and is also a variable: --data-dir is HALOD_DATA_DIR. */
#ifndef HALOD_CLI_SETTINGS_H
#define HALOD_CLI_SETTINGS_H

#include <stdio.h>

#include "core/base/list.h"
#include "os/net/socket.h"

/* Which commands take a flag. FOR_JOIN is halod worker, and FOR_WORKERS the processes that it and the server start. */
enum audience { FOR_SERVE = 1, FOR_JOBS = 2, FOR_WORKERS = 4, FOR_DEVICES = 8, FOR_JOIN = 16, FOR_BENCH = 32 };

enum backend { BACKEND_AUTO, BACKEND_CUDA, BACKEND_CPU };

enum { MOST_BUCKETS = 64 };

/* The value of a switch that also has the form --no-NAME. */
enum preference { LEFT_OPEN, WANTED, UNWANTED };

/* A number that is -1, or a string that is NULL, is left to halod. */
struct settings {
    struct endpoint listen;
    const char *server_file, *data_dir, *files_root, *token_file, *allowed_users;
    const char *server, *ready_file, *block_dir, *spill_dir, *tls_cert, *tls_key;
    const char *allowed_buckets[MOST_BUCKETS + 1]; /* Ended by NULL. An entry may list several, between commas. */
    int vm_credentials;
    int64_t worker_port;
    double stop_grace, job_retention;
    bool insecure, stop_with_stdin;
    const char *interface, *ucx_net_devices;
    enum preference tcp, nvlink, infiniband, rdmacm;
    int log_level, log_format;
    int64_t workers, threads, memory_limit;
    const char *isa;
    int backend, transport;
    const char *devices, *allocation_log, *kernel_cache;
    int64_t device_memory_limit, pool_size;
    bool managed_memory, json;
};

/* A flag that is not a setting. `name` has no dashes in front, and `value` is NULL for a switch. */
struct flag {
    char name[48];
    const char *value;
};

struct arguments {
    struct settings settings;
    LIST(const char *) operands;
    LIST(struct flag) other_flags;
    LIST(char *) variables; /* The settings that flags gave, as NAME=value, for child processes. */
    bool help;
};

/* Reads the variables, and then the flags, which win. Other flags are refused unless `other_switches` lists those of
 * them that take no value. Free `arguments` even after an error. */
struct status arguments_read(char **argv, enum audience audience, const char *const *other_switches,
                             struct arguments *arguments);
void arguments_free(struct arguments *arguments);

void settings_print_help(FILE *out, enum audience audience);

#endif
