/* The one error type. It is plain data, so it travels unchanged from a worker to an HTTP answer. */
#ifndef HALOD_CORE_BASE_STATUS_H
#define HALOD_CORE_BASE_STATUS_H

#include <stdbool.h>
#include <stdint.h>

enum status_code {
    STATUS_OK,
    STATUS_INVALID_ARGUMENT,
    STATUS_FAILED_PRECONDITION,
    STATUS_UNAUTHENTICATED,
    STATUS_PERMISSION_DENIED,
    STATUS_NOT_FOUND,
    STATUS_ALREADY_EXISTS,
    STATUS_RESOURCE_EXHAUSTED,
    STATUS_CANCELLED,
    STATUS_INTERNAL,
    STATUS_DATA_LOSS,
    STATUS_UNAVAILABLE,
    STATUS_DEADLINE_EXCEEDED,
};

struct status {
    enum status_code code;
    char field[92]; /* The part of the request at fault, or empty. */
    char message[408];
    uint64_t damaged_key; /* The array's key, with DATA_LOSS from a worker; else 0. */
};

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

struct status status_error(enum status_code code, const char *format, ...) PRINTF_LIKE(2);
struct status status_invalid(const char *field, const char *format, ...) PRINTF_LIKE(2);
struct status status_no_memory(void);

/* The same status, blamed on `field`. */
struct status status_at(const char *field, struct status status);

const char *status_name(enum status_code code);
int status_http_code(enum status_code code);

static inline struct status status_ok(void)
{
    struct status ok = {STATUS_OK, "", "", 0};
    return ok;
}

static inline bool failed(struct status status)
{
    return status.code != STATUS_OK;
}

#endif
