/* What the lists of jobs and of arrays share. */
#ifndef HALOD_SERVER_REQUESTS_PAGE_H
#define HALOD_SERVER_REQUESTS_PAGE_H

#include <jansson.h>
#include <string.h>

#include "core/base/status.h"

/* A page ends with the item that takes its text past MOST_PAGE_BYTES. The text's size is estimated from the memory that
 * the item holds, at HELD_FOR_EACH_BYTE. */
enum { MOST_PAGE_BYTES = 2 << 20, HELD_FOR_EACH_BYTE = 32 };

static inline struct status bad_token(const char *token)
{
    return status_invalid("page_token", "\"%.100s\" is not a page token; pass the last answer's next_page_token",
                          token);
}

/* The token for the next page is the id of the last item on this one. */
static inline struct status make_page(const char *name, json_t *items, bool more, json_t **page)
{
    const char *last = json_string_value(json_object_get(json_array_get(items, json_array_size(items) - 1), "id"));
    *page = json_pack("{so ss}", name, items, "next_page_token", more ? last : "");
    return *page ? status_ok() : status_no_memory();
}

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

#endif
