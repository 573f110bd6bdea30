/* Cleans up the drafts of commands such as `halod smooth`. A server lists its drafts in its catalog, but a killed
 * command leaves no record, so the next command in that folder deals with them. */
#ifndef HALOD_FORMATS_PUBLISH_ABANDONED_H
#define HALOD_FORMATS_PUBLISH_ABANDONED_H

#include "core/base/status.h"

/* Marks a draft as a command's, and as in use while `*fd` is open. */
struct status draft_claim(const char *draft, int *fd);

/* Removes the abandoned drafts in `folder`. A draft that is halfway through replacing its target is finished if that
 * target is `path`, holds it or lies in it; otherwise it is left alone. */
struct status drafts_settle(const char *folder, const char *path);

#endif
