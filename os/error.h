#ifndef HALOD_OS_ERROR_H
#define HALOD_OS_ERROR_H

#include "core/base/status.h"

/* The message, then what the system says of `error`, under the nearest status code. */
struct status status_from_errno(int error, const char *format, ...) PRINTF_LIKE(2);

#endif
