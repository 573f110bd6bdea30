/* One line on stderr for each event. Whatever a message quotes, it stays on its line. */
#ifndef HALOD_OS_LOG_H
#define HALOD_OS_LOG_H

#include "core/base/status.h"

enum log_level { LOG_DEBUG, LOG_INFO, LOG_WARNING, LOG_ERROR };
enum log_format { LOG_TEXT, LOG_JSON };

extern const char *const log_level_names[];
extern const char *const log_format_names[];

/* Call it before starting threads. `process` is "server" or a worker's id. */
void log_configure(enum log_level least, enum log_format format, const char *process);

void log_event(enum log_level level, const char *format, ...) PRINTF_LIKE(2);
void log_job(enum log_level level, const char *job_id, const char *format, ...) PRINTF_LIKE(3);

#endif
