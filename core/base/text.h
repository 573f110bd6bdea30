/* Numbers as people write and read them, and safe handling of short strings. */
#ifndef HALOD_CORE_BASE_TEXT_H
#define HALOD_CORE_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "core/base/status.h"

/* Each parser takes the whole string, with any blanks around it, and leaves `*out` alone if it is not valid. */

bool parse_integer(const char *text, int64_t *out);

/* Accepts NaN and Infinity too. */
bool parse_number(const char *text, double *out);

bool parse_boolean(const char *text, bool *out);

/* Accepts such as 24GB, 2 GB, 1.5GiB, 512m or 1e9. MB is 10^6; MiB and a bare M are 2^20. */
bool parse_size(const char *text, int64_t *out);

/* Accepts such as 500ms, 30s, 5m, 2h, or a number of seconds. */
bool parse_duration(const char *text, double *seconds);

/* A string that is returned by value, so that it can be an argument of printf. */
struct short_text {
    char text[160];
};

struct short_text format_size(int64_t bytes);

/* The fewest digits that read back as the same finite number, in single precision if `single`. */
struct short_text format_number(double value, bool single);

/* A list of names, ended by NULL. */
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

struct long_text {
    char text[320];
};

/* Writes "a, b or c", from names ended by NULL. */
struct long_text format_choices(const char *const *names);

/* The position of `name` among names ended by NULL, or -1. */
int find_name(const char *const *names, const char *name);

/* Whether `name` is among names that are separated by commas. */
bool comma_list_has(const char *names, const char *name);

/* Adds `name` to names that are separated by commas, unless it is there. */
void comma_list_add(char *names, size_t size, const char *name);

/* As strcmp, but runs of digits count as numbers, so that z2 comes before z10. */
int compare_naturally(const char *a, const char *b);

bool differ_only_in_numbers(const char *a, const char *b);

/* Copies as much as fits, and says whether all did. */
bool text_copy(char *to, size_t size, const char *from);

/* Appends as much as fits. */
void text_append(char *to, size_t size, const char *format, ...) PRINTF_LIKE(3);

/* Closes a stream that open_memstream made for `*text`, and gives the text. NULL if any of it was lost. */
char *text_stream_finish(FILE *stream, char **text);

/* Replaces each byte that is not part of valid UTF-8 with a question mark. */
void text_make_utf8(char *text);

/* Compares in a time that does not depend on where the strings differ. */
bool secret_matches(const char *offered, const char *secret);

/* Ignores case. `endings` is ended by NULL. */
bool name_ends_in(const char *name, const char *const *endings);

#endif
