/* The drafts of commands such as halod smooth. A server's catalog lists its own, but a command that is killed leaves
 * nothing else, so the next command that comes by sees to them. */
#ifndef HALOD_FORMATS_PUBLISH_ABANDONED_H
#define HALOD_FORMATS_PUBLISH_ABANDONED_H

#include "core/base/status.h"

/* Marks a draft as a command's, and as in use while `*fd` is open. */
struct status draft_claim(const char *draft, int *fd);

/* Removes the abandoned drafts in `folder`. One that is halfway through replacing something is left, unless that is
 * `path`, holds it or lies in it: then it is finished. */
struct status drafts_settle(const char *folder, const char *path);

#endif
