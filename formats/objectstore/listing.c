/* Lists a bucket, page by page. */
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "core/text.h"
#include "formats/objectstore/access.h"

enum { MOST_PAGES = 1000000 }; /* A page may be empty, so a store that never stops is cut off by their number. */

struct listing {
    const char *uri;
    bool folders;
    char prefix[PATH_MAX], token[2 * LONGEST_KEY];
    int pages;
    struct web_answer page;
    struct status status;
};

/* False at the end, or after an error. */
static bool next_page(struct listing *listing)
{
    free(listing->page.text.items);
    listing->page = (struct web_answer){0};
    if (failed(listing->status) || (listing->pages++ > 0 && !listing->token[0]) || listing->pages > MOST_PAGES)
        return false;
    const char *slash = strchr(listing->uri + SCHEME_LENGTH, '/');
    char bucket[256], query[10 * LONGEST_KEY] = "";
    snprintf(bucket, sizeof bucket, "%.*s", (int)(slash - listing->uri), listing->uri);
    snprintf(listing->prefix, sizeof listing->prefix, "%s/", slash + 1);
    text_append(query, sizeof query, "%s", listing->token[0] ? "continuation-token=" : "");
    url_append(query, sizeof query, listing->token, "");
    text_append(query, sizeof query, "%s%slist-type=2&prefix=", listing->token[0] ? "&" : "",
                listing->folders ? "delimiter=%2F&" : "");
    url_append(query, sizeof query, listing->prefix, "");
    listing->status = bucket_ask(&(struct web_request){.method = "GET"}, bucket, query, false, &listing->page);
    xml_take(&(const char *){listing->page.text.items}, "NextContinuationToken", listing->token, sizeof listing->token);
    return true;
}

/* What follows the prefix in the page's next key, or NULL. */
static char *next_name(const struct listing *listing, const char **xml, char key[LONGEST_KEY + 2])
{
    size_t skipped = strlen(listing->prefix);
    while (!failed(listing->status) && xml_take(xml, listing->folders ? "Prefix" : "Key", key, LONGEST_KEY + 2))
        if (strncmp(key, listing->prefix, skipped) == 0 && key[skipped])
            return key + skipped;
    return NULL;
}

struct status bucket_list(const char *uri, bool folders, size_t most, struct name_list *list)
{
    struct listing listing = {.uri = uri, .folders = folders};
    while (next_page(&listing)) {
        char key[LONGEST_KEY + 2], *name;
        for (const char *xml = listing.page.text.items; (name = next_name(&listing, &xml, key));) {
            if (folders)
                name[strcspn(name, "/")] = '\0';
            if (!name_list_add(list, name))
                listing.status = status_no_memory();
        }
        if (list->names.count >= most || (size_t)listing.pages > most)
            listing.token[0] = '\0';
    }
    return listing.status;
}

struct status bucket_version(const char *uri, uint64_t *version)
{
    struct listing listing = {.uri = uri};
    *version = 0;
    while (next_page(&listing)) {
        char key[LONGEST_KEY + 2], *name;
        for (const char *xml = listing.page.text.items; (name = next_name(&listing, &xml, key));) {
            /* The rest of the entry has the object's ETag, size and time. */
            const char *end = strstr(xml, "</Contents>");
            if (strncmp(name, DRAFT_PREFIX, strlen(DRAFT_PREFIX)) != 0)
                *version += XXH3_64bits_withSeed(xml, end ? (size_t)(end - xml) : 0, XXH3_64bits(name, strlen(name)));
        }
    }
    return listing.status;
}
