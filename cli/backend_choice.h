/* Decides whether a single job is worth the time that a GPU takes to start. */
#ifndef HALOD_CLI_BACKEND_CHOICE_H
#define HALOD_CLI_BACKEND_CHOICE_H

#include <jansson.h>

#include "cli/settings.h"

/* Gives BACKEND_CPU if the settings leave the choice open and the CPUs would end the job sooner; else the settings'
 * own. It does not start the driver. Call it before any thread starts. */
enum backend backend_for_job(const struct settings *settings, const json_t *request);

#endif
