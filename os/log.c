#include "os/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/base/text.h"
#include "os/clock.h"

enum { MESSAGE_SIZE = 640, ESCAPED_SIZE = 6 * MESSAGE_SIZE };

const char *const log_level_names[] = {"debug", "info", "warning", "error", NULL};
const char *const log_format_names[] = {"text", "json", NULL};

static enum log_level least_level = LOG_INFO;
static enum log_format line_format = LOG_TEXT;
static char process_name[32] = "halod";

void log_configure(enum log_level least, enum log_format format, const char *process)
{
    least_level = least;
    line_format = format;
    text_copy(process_name, sizeof process_name, process);
}

/* The length of the character at `text`, which is UTF-8, if it could end a line, drive a terminal or reorder what
 * follows; else 0. */
static int control_length(const unsigned char *text, unsigned *code)
{
    if (text[0] == 0xc2) {
        *code = text[1];
        return *code < 0xa0 ? 2 : 0;
    }
    if (text[0] == 0xe2) {
        *code = 0x2000 | (text[1] & 0x3fU) << 6 | (text[2] & 0x3fU);
        return (*code >= 0x2028 && *code <= 0x202e) || (*code >= 0x2066 && *code <= 0x2069) ? 3 : 0;
    }
    *code = text[0];
    return *code < 0x20 || *code == 0x7f;
}

static void escape(char *to, const char *text)
{
    while (*text) {
        unsigned code;
        int length = control_length((const unsigned char *)text, &code);
        if (length) {
            to += snprintf(to, 7, "\\u%04x", code & 0xffffU);
            text += length;
            continue;
        }
        if (*text == '\\' || (*text == '"' && line_format == LOG_JSON))
            *to++ = '\\';
        *to++ = *text++;
    }
    *to = '\0';
}

__attribute__((format(printf, 3, 0))) static void write_line(enum log_level level, const char *job_id,
                                                             const char *format, va_list arguments)
{
    if (level < least_level)
        return;
    char message[MESSAGE_SIZE], escaped[ESCAPED_SIZE], line[ESCAPED_SIZE + 200] = "";
    vsnprintf(message, sizeof message, format, arguments);
    text_make_utf8(message);
    escape(escaped, message);
    struct timestamp now = format_timestamp(clock_wall_micros());
    if (line_format == LOG_JSON) {
        text_append(line, sizeof line, "{\"time\": \"%s\", \"level\": \"%s\", \"process\": \"%s\", ", now.text,
                    log_level_names[level], process_name);
        if (job_id)
            text_append(line, sizeof line, "\"job\": \"%s\", ", job_id);
        text_append(line, sizeof line, "\"message\": \"%s\"}\n", escaped);
    } else {
        text_append(line, sizeof line, "%s %-7s %s: %s%s%s\n", now.text, log_level_names[level], process_name,
                    job_id ? job_id : "", job_id ? " " : "", escaped);
    }
    /* One write, so that the lines of several processes do not mix. There is nowhere to report its failure. */
    (void)!write(STDERR_FILENO, line, strlen(line));
}

void log_event(enum log_level level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(level, NULL, format, arguments);
    va_end(arguments);
}

void log_job(enum log_level level, const char *job_id, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(level, job_id, format, arguments);
    va_end(arguments);
}
