/* Lists a bucket, page by page. */
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "core/base/text.h"
#include "formats/objectstore/request.h"
#include "formats/objectstore/xml.h"

enum { MOST_PAGES = 1000000 }; /* A page may be empty, so a store that never stops is cut off by their number. */

struct listing {
    const char *uri, *ending; /* The listed keys start with `uri` followed by `ending`. */
    bool folders, mixed;      /* `folders` lists only folders, and `mixed` both objects and folders. */
    size_t most;
    struct name_list *names; /* NULL if only the version is wanted. */
    uint64_t version;
    char prefix[PATH_MAX], token[2 * LONGEST_KEY];
};

static struct status take_page(struct listing *listing, const json_t *elements)
{
    size_t skipped = strlen(listing->prefix);
    uint64_t entry = 0;
    bool is_draft = false;
    for (size_t i = 0; i < json_array_size(elements); i++) {
        const char *element = "", *text = "";
        json_unpack(json_array_get(elements, i), "[ss]", &element, &text);
        if (strcmp(element, "NextContinuationToken") == 0)
            text_copy(listing->token, sizeof listing->token, text);
        if (find_name(NAMES("Key", "ETag", "Size", "LastModified"), element) >= 0)
            entry = XXH3_64bits_withSeed(text, strlen(text), entry);
        if (strcmp(element, "Contents") == 0) {
            listing->version += is_draft ? 0 : entry;
            entry = 0;
        }
        bool wanted = strcmp(element, listing->folders ? "Prefix" : "Key") == 0 ||
                      (listing->mixed && strcmp(element, "Prefix") == 0);
        if (!wanted || strncmp(text, listing->prefix, skipped) != 0)
            continue;
        char name[LONGEST_KEY + 2];
        text_copy(name, sizeof name, text + skipped);
        name[strcspn(name, listing->folders ? "/" : "")] = '\0';
        is_draft = strncmp(text + skipped, DRAFT_PREFIX, strlen(DRAFT_PREFIX)) == 0;
        if (text[skipped] && listing->names && !name_list_add(listing->names, name))
            return status_no_memory();
    }
    return status_ok();
}

static struct status list(struct listing *listing)
{
    const char *slash = strchr(listing->uri + SCHEME_LENGTH, '/');
    char bucket[256];
    snprintf(bucket, sizeof bucket, "%.*s", (int)(slash - listing->uri), listing->uri);
    snprintf(listing->prefix, sizeof listing->prefix, "%s%s", slash + 1, listing->ending);
    for (size_t pages = 1;; pages++) {
        char query[10 * LONGEST_KEY] = "";
        text_append(query, sizeof query, "%s", listing->token[0] ? "continuation-token=" : "");
        url_append(query, sizeof query, listing->token, "");
        text_append(query, sizeof query, "%s%slist-type=2&prefix=", listing->token[0] ? "&" : "",
                    listing->folders || *listing->ending != '/' ? "delimiter=%2F&" : "");
        url_append(query, sizeof query, listing->prefix, "");
        struct web_response page = {0};
        struct status status = bucket_send(&(struct web_request){.method = "GET"}, bucket, query, false, &page);
        json_t *elements = failed(status) ? NULL : xml_elements(page.text.items);
        listing->token[0] = '\0';
        if (!failed(status))
            status = elements ? take_page(listing, elements)
                              : status_error(STATUS_FAILED_PRECONDITION, "the listing of \"%.200s\" is not XML",
                                             listing->uri);
        json_decref(elements);
        free(page.text.items);
        if (failed(status) || !listing->token[0] || pages > listing->most || pages == MOST_PAGES ||
            (listing->names && listing->names->names.count >= listing->most))
            return status;
    }
}

struct status bucket_list(const char *uri, bool folders, size_t most, struct name_list *names)
{
    return list(&(struct listing){.uri = uri, .ending = "/", .folders = folders, .most = most, .names = names});
}

struct status bucket_list_endings(const char *start, size_t most, struct name_list *endings)
{
    return list(&(struct listing){.uri = start, .ending = "", .most = most, .names = endings});
}

struct status bucket_list_folder(const char *uri, size_t most, struct name_list *names)
{
    return list(&(struct listing){.uri = uri, .ending = "", .mixed = true, .most = most, .names = names});
}

struct status bucket_version(const char *uri, uint64_t *version)
{
    struct listing listing = {.uri = uri, .ending = "/", .most = SIZE_MAX};
    struct status status = list(&listing);
    *version = listing.version;
    return status;
}
