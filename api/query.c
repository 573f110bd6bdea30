/* Reads a request's query parameters. */
#include <inttypes.h>
#include <string.h>

#include "api/request.h"
#include "core/base/text.h"

enum { DEFAULT_PAGE_SIZE = 100, LARGEST_PAGE_SIZE = 1000 };

struct query_check {
    struct request *request;
    unsigned seen;
};

static enum MHD_Result check_parameter(void *argument, enum MHD_ValueKind kind, const char *name, const char *value)
{
    (void)kind;
    struct query_check *check = argument;
    const char *const *known = check->request->route->parameters;
    int found = known ? find_name(known, name) : -1;
    struct status status = status_ok();
    if (!*name && !value)
        return MHD_YES;
    if (!known)
        status = status_invalid(name, "unknown query parameter \"%.60s\"; this route takes none", name);
    else if (found < 0)
        status = status_invalid(name, "unknown query parameter \"%.60s\"; use %s", name, format_choices(known).text);
    else if (!value)
        status = status_invalid(name, "%s has no value; write %s=VALUE", name, name);
    else if (check->seen & 1U << found)
        status = status_invalid(name, "%s is given twice; give it once", name);
    else
        check->seen |= 1U << found;
    return request_check(check->request, status) ? MHD_YES : MHD_NO;
}

void query_refuse_unknown(struct request *request)
{
    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, check_parameter,
                              &(struct query_check){request, 0});
}

/* An empty value counts as absent, as a form sends it. */
const char *query_text(const struct request *request, const char *name, const char *fallback)
{
    const char *text = MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
    return text && *text && !failed(request->status) ? text : fallback;
}

static void expected(struct request *request, const char *name, const char *text, const char *what)
{
    request_check(request, status_invalid(name, "%s is \"%.60s\"; it must be %.300s", name, text, what));
}

int64_t query_integer(struct request *request, const char *name, int64_t fallback, int64_t least, int64_t most)
{
    const char *text = query_text(request, name, NULL);
    int64_t value = fallback;
    if (!text || (parse_integer(text, &value) && value >= least && value <= most))
        return value;
    char what[96] = "";
    text_append(what, sizeof what, "a whole number from %" PRId64 " to %" PRId64, least, most);
    expected(request, name, text, what);
    return fallback;
}

double query_number(struct request *request, const char *name, double fallback)
{
    const char *text = query_text(request, name, NULL);
    if (text && !parse_number(text, &fallback))
        expected(request, name, text, "a number, NaN, Infinity or -Infinity");
    return fallback;
}

bool query_boolean(struct request *request, const char *name, bool fallback)
{
    const char *text = query_text(request, name, NULL);
    if (text && !parse_boolean(text, &fallback))
        expected(request, name, text, "true or false");
    return fallback;
}

int query_choice(struct request *request, const char *name, int fallback, const char *const *names)
{
    const char *text = query_text(request, name, NULL);
    int found = text ? find_name(names, text) : fallback;
    if (text && found < 0)
        expected(request, name, text, format_choices(names).text);
    return found < 0 ? fallback : found;
}

double query_duration(struct request *request, const char *name)
{
    const char *text = query_text(request, name, NULL);
    double seconds = 0;
    if (!text || (parse_duration(text, &seconds) && seconds > 0))
        return seconds;
    expected(request, name, text, "a time above zero, such as 30s, 5m or 12h");
    return 0;
}

struct list_filter query_filter(struct request *request)
{
    return (struct list_filter){query_text(request, "prefix", ""), query_text(request, "label", NULL)};
}

struct wait_limit query_wait_limit(struct request *request)
{
    struct wait_limit limit = {0, request_socket(request)};
    const char *text = query_text(request, "wait", NULL);
    if (text && (!parse_duration(text, &limit.seconds) || limit.seconds > LONGEST_WAIT_SECONDS))
        expected(request, "wait", text, "a time of at most an hour, such as 500ms, 30s or 5m");
    if (limit.seconds > 0)
        request_will_wait(request);
    return limit;
}

struct page query_page(struct request *request)
{
    int64_t size = query_integer(request, "page_size", 0, 0, INT32_MAX);
    return (struct page){size == 0                  ? DEFAULT_PAGE_SIZE
                         : size > LARGEST_PAGE_SIZE ? LARGEST_PAGE_SIZE
                                                    : size,
                         query_text(request, "page_token", "")};
}
