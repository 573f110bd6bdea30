/* The compute threads. They take tiles from the first batch in the queue that has any left. */
#ifndef HALOD_CPU_TEAM_H
#define HALOD_CPU_TEAM_H

#include "core/device.h"
#include "cpu/kernels.h"

struct team;

/* The team signals `wake_fd` whenever it finishes a batch. */
struct status team_start(int threads, const struct kernels *kernels, int wake_fd, struct team **out);
void team_stop(struct team *team);

/* As in struct device_ops. */
struct status team_submit(struct team *team, struct batch *batch);
bool team_finished(struct team *team, struct batch *batch, struct status *outcome);
void team_abandon(struct team *team, const struct pass *pass);
void team_prefer(struct team *team, const struct pass *pass);

#endif
