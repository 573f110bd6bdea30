#include "core/base/status.h"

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

static const struct {
    const char *name;
    int http_code;
} codes[] = {
    [STATUS_OK] = {"OK", 200},
    [STATUS_INVALID_ARGUMENT] = {"INVALID_ARGUMENT", 400},
    [STATUS_FAILED_PRECONDITION] = {"FAILED_PRECONDITION", 400},
    [STATUS_UNAUTHENTICATED] = {"UNAUTHENTICATED", 401},
    [STATUS_PERMISSION_DENIED] = {"PERMISSION_DENIED", 403},
    [STATUS_NOT_FOUND] = {"NOT_FOUND", 404},
    [STATUS_ALREADY_EXISTS] = {"ALREADY_EXISTS", 409},
    [STATUS_RESOURCE_EXHAUSTED] = {"RESOURCE_EXHAUSTED", 429},
    [STATUS_CANCELLED] = {"CANCELLED", 499},
    [STATUS_INTERNAL] = {"INTERNAL", 500},
    [STATUS_DATA_LOSS] = {"DATA_LOSS", 500},
    [STATUS_UNAVAILABLE] = {"UNAVAILABLE", 503},
    [STATUS_DEADLINE_EXCEEDED] = {"DEADLINE_EXCEEDED", 504},
};

const char *status_name(enum status_code code)
{
    return codes[code <= STATUS_DEADLINE_EXCEEDED ? code : STATUS_INTERNAL].name;
}

int status_http_code(enum status_code code)
{
    return codes[code <= STATUS_DEADLINE_EXCEEDED ? code : STATUS_INTERNAL].http_code;
}
