#include "core/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unicode/utf8.h>

#include "core/base/list.h"

static const char *skip_blanks(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

static bool is_word(const char *text, const char *word)
{
    text = skip_blanks(text);
    return strncasecmp(text, word, strlen(word)) == 0 && *skip_blanks(text + strlen(word)) == '\0';
}

bool parse_integer(const char *text, int64_t *out)
{
    char *end;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (end == text || errno || *skip_blanks(end))
        return false;
    *out = value;
    return true;
}

bool parse_number(const char *text, double *out)
{
    char *end;
    double value = strtod(text, &end);
    if (end == text || *skip_blanks(end))
        return false;
    *out = value;
    return true;
}

bool parse_boolean(const char *text, bool *out)
{
    static const char *const words[] = {"false", "true", "0", "1", "no", "yes", "off", "on"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (is_word(text, words[i])) {
            *out = i % 2;
            return true;
        }
    }
    return false;
}

struct unit {
    const char *name;
    double factor;
};

static bool parse_quantity(const char *text, const struct unit *units, size_t unit_count, double *out)
{
    char *end;
    double value = strtod(text, &end);
    for (size_t i = 0; end != text && value >= 0 && i < unit_count; i++) {
        if (is_word(end, units[i].name) && value * units[i].factor < 0x1p62) {
            *out = value * units[i].factor;
            return true;
        }
    }
    return false;
}

bool parse_size(const char *text, int64_t *out)
{
    static const struct unit units[] = {
        {"", 1},         {"B", 1},      {"kB", 1e3},    {"KiB", 0x1p10}, {"K", 0x1p10},  {"MB", 1e6},
        {"MiB", 0x1p20}, {"M", 0x1p20}, {"GB", 1e9},    {"GiB", 0x1p30}, {"G", 0x1p30},  {"TB", 1e12},
        {"TiB", 0x1p40}, {"T", 0x1p40}, {"Ki", 0x1p10}, {"Mi", 0x1p20},  {"Gi", 0x1p30}, {"Ti", 0x1p40}};
    double bytes;
    if (!parse_quantity(text, units, COUNT_OF(units), &bytes))
        return false;
    *out = llround(bytes);
    return true;
}

bool parse_duration(const char *text, double *seconds)
{
    static const struct unit units[] = {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
    return parse_quantity(text, units, COUNT_OF(units), seconds);
}

struct short_text format_size(int64_t bytes)
{
    static const char *const units[] = {"bytes", "kB", "MB", "GB", "TB", "PB", "EB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 999.5; unit++)
        value /= 1000;
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%.3g %s", value, units[unit]);
    return result;
}

struct short_text format_number(double value, bool single)
{
    struct short_text result;
    for (int digits = single ? 6 : 15; digits <= 17; digits++) {
        snprintf(result.text, sizeof result.text, "%.*g", digits, value);
        double read_back = strtod(result.text, NULL);
        if (single ? (float)read_back == (float)value : read_back == value)
            break;
    }
    return result;
}

struct long_text format_choices(const char *const *names)
{
    struct long_text result = {""};
    for (size_t i = 0; names[i]; i++)
        text_append(result.text, sizeof result.text, "%s%s", i == 0 ? "" : names[i + 1] ? ", " : " or ", names[i]);
    return result;
}

int find_name(const char *const *names, const char *name)
{
    for (int i = 0; names[i]; i++)
        if (strcmp(names[i], name) == 0)
            return i;
    return -1;
}

int compare_naturally(const char *a, const char *b)
{
    const char *left = a, *right = b;
    while (*left && *right) {
        bool numbers = isdigit((unsigned char)*left) && isdigit((unsigned char)*right);
        left += numbers ? strspn(left, "0") : 0;
        right += numbers ? strspn(right, "0") : 0;
        size_t length = numbers ? strspn(left, "0123456789") : 1, other = numbers ? strspn(right, "0123456789") : 1;
        int order = length != other ? (length < other ? -1 : 1) : memcmp(left, right, length);
        if (order)
            return order;
        left += length;
        right += length;
    }
    return *left || *right ? (unsigned char)*left - (unsigned char)*right : strcmp(a, b);
}

bool differ_only_in_numbers(const char *a, const char *b)
{
    static const char digits[] = "0123456789";
    for (size_t length; (length = strcspn(a, digits)) == strcspn(b, digits) && memcmp(a, b, length) == 0;) {
        if (!a[length] || !b[length])
            return a[length] == b[length];
        a += length + strspn(a + length, digits);
        b += length + strspn(b + length, digits);
    }
    return false;
}

bool text_copy(char *to, size_t size, const char *from)
{
    size_t length = strnlen(from, size - 1);
    memcpy(to, from, length);
    to[length] = '\0';
    return from[length] == '\0';
}

void text_append(char *to, size_t size, const char *format, ...)
{
    size_t length = strlen(to);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(to + length, size - length, format, arguments);
    va_end(arguments);
}

char *text_stream_finish(FILE *stream, char **text)
{
    bool broken = ferror(stream);
    if (fclose(stream) == 0 && !broken)
        return *text;
    free(*text);
    return NULL;
}

void text_make_utf8(char *text)
{
    for (int32_t at = 0, start = 0; text[at]; start = at) {
        UChar32 character;
        U8_NEXT(text, at, -1, character);
        if (character < 0)
            memset(text + start, '?', (size_t)(at - start));
    }
}

bool secret_matches(const char *offered, const char *secret)
{
    size_t offered_length = strlen(offered), secret_length = strlen(secret);
    volatile size_t difference = offered_length ^ secret_length;
    for (size_t i = 0; i < offered_length; i++)
        difference |= (unsigned char)(offered[i] ^ secret[i % (secret_length + 1)]);
    return difference == 0;
}

bool comma_list_has(const char *names, const char *name)
{
    for (const char *at = names; *at; at += *at == ',') {
        size_t length = strcspn(at, ",");
        if (length == strlen(name) && strncmp(at, name, length) == 0)
            return true;
        at += length;
    }
    return false;
}

void comma_list_add(char *names, size_t size, const char *name)
{
    if (!comma_list_has(names, name))
        text_append(names, size, "%s%s", *names ? "," : "", name);
}

bool name_ends_in(const char *name, const char *const *endings)
{
    for (; *endings; endings++)
        if (strlen(name) > strlen(*endings) && strcasecmp(name + strlen(name) - strlen(*endings), *endings) == 0)
            return true;
    return false;
}
