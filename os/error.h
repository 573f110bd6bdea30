#ifndef HALOD_OS_ERROR_H
#define HALOD_OS_ERROR_H

#include "core/base/status.h"

/* Makes a status of the message and strerror's text for `error`, with the nearest status code. */
struct status status_from_errno(int error, const char *format, ...) PRINTF_LIKE(2);

#endif
