/* The flags. Each is declared once, in settings.c, and is also a variable: --data-dir is HALOD_DATA_DIR. */
#ifndef HALOD_CLI_SETTINGS_H
#define HALOD_CLI_SETTINGS_H

#include <stdio.h>

#include "core/list.h"
#include "os/socket.h"

/* Which commands take a flag. */
enum audience { FOR_SERVE = 1, FOR_JOBS = 2, FOR_WORKERS = 4, FOR_DEVICES = 8 };

enum backend { BACKEND_AUTO, BACKEND_CUDA, BACKEND_CPU };

/* A number that is -1, or a string that is NULL, is left to halod. */
struct settings {
    struct endpoint listen;
    const char *server_file, *data_dir, *files_root, *token_file;
    bool insecure;
    int log_level, log_format;
    int64_t workers, threads, memory_limit;
    const char *isa;
    int backend, transport;
    const char *devices, *allocation_log;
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
