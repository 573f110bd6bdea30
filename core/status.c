#include "core/status.h"

#include <stdarg.h>
#include <stdio.h>

struct status status_error(enum status_code code, const char *format, ...)
{
    struct status status = {.code = code};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(status.message, sizeof status.message, format, arguments);
    va_end(arguments);
    return status;
}

struct status status_invalid(const char *field, const char *format, ...)
{
    struct status status = {.code = STATUS_INVALID_ARGUMENT};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(status.message, sizeof status.message, format, arguments);
    va_end(arguments);
    return status_at(field, status);
}

struct status status_no_memory(void)
{
    return status_error(STATUS_RESOURCE_EXHAUSTED, "the host is out of memory; delete arrays or lower --memory-limit");
}

struct status status_at(const char *field, struct status status)
{
    if (failed(status) && field)
        snprintf(status.field, sizeof status.field, "%s", field);
    return status;
}

const char *status_name(enum status_code code)
{
    static const char *const names[] = {
        [STATUS_OK] = "OK",
        [STATUS_INVALID_ARGUMENT] = "INVALID_ARGUMENT",
        [STATUS_FAILED_PRECONDITION] = "FAILED_PRECONDITION",
        [STATUS_UNAUTHENTICATED] = "UNAUTHENTICATED",
        [STATUS_PERMISSION_DENIED] = "PERMISSION_DENIED",
        [STATUS_NOT_FOUND] = "NOT_FOUND",
        [STATUS_ALREADY_EXISTS] = "ALREADY_EXISTS",
        [STATUS_RESOURCE_EXHAUSTED] = "RESOURCE_EXHAUSTED",
        [STATUS_CANCELLED] = "CANCELLED",
        [STATUS_INTERNAL] = "INTERNAL",
        [STATUS_DATA_LOSS] = "DATA_LOSS",
        [STATUS_UNAVAILABLE] = "UNAVAILABLE",
        [STATUS_DEADLINE_EXCEEDED] = "DEADLINE_EXCEEDED",
    };
    return code <= STATUS_DEADLINE_EXCEEDED ? names[code] : "INTERNAL";
}
