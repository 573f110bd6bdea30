/* Finds the GPUs that the settings pick. Child processes query the driver, so that this process never loads it. */
#ifndef HALOD_CLI_GPUS_H
#define HALOD_CLI_GPUS_H

#include "cli/settings.h"
#include "gpu/gpu_device.h"
#include "os/machine.h"

/* In the order of the list. One that is listed twice is here twice. */
struct gpu_choice {
    int count;
    struct gpu_facts gpus[MAX_GPUS];
    int indices[MAX_GPUS]; /* As nvidia-smi counts them; -1 for a MIG slice that was named. */
    struct locality localities[MAX_GPUS];
};

/* FAILED_PRECONDITION, with the reason, if there is none; INVALID_ARGUMENT if --devices names one that is not there.
 * Call it before any thread starts. */
struct status gpus_choose(const struct settings *settings, struct gpu_choice *choice);

#endif
