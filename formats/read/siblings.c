#include "formats/read/siblings.h"

#include <string.h>

#include "core/base/text.h"
#include "formats/objectstore/bucket.h"
#include "formats/vfs/listing.h"

enum { MOST_SIBLINGS = 1000 };

json_t *siblings_of(const char *path, struct open_cache *cache)
{
    char folder[PATH_MAX], start[PATH_MAX];
    const char *name = path_split(path, folder), *dot = strrchr(name, '.');
    int stem = (int)(dot ? (size_t)(dot - name) : strlen(name));
    snprintf(folder, sizeof folder, "%.*s", (int)(name - path), path);
    snprintf(start, sizeof start, "%.*s", (int)(name - path) + stem, path);
    struct name_list endings = {0};
    bool listed = cache                 ? open_cache_list(cache, folder, start + (name - path), &endings)
                  : is_bucket_uri(path) ? !failed(bucket_list_endings(start, MOST_SIBLINGS, &endings))
                                        : !failed(directory_list_endings(folder, start + (name - path), &endings));
    bool cut_short = !cache && is_bucket_uri(path) && endings.names.count >= MOST_SIBLINGS;
    json_t *names = listed && !cut_short ? json_pack("[s]", name) : NULL;
    for (size_t i = 0; i < endings.names.count; i++)
        if (strchr("._", *endings.names.items[i]))
            json_array_append_new(names, json_sprintf("%.*s%s", stem, name, endings.names.items[i]));
    name_list_free(&endings);
    return names;
}

bool siblings_include(const json_t *siblings, const char *const *endings)
{
    for (size_t i = 0; i < json_array_size(siblings); i++)
        if (name_ends_in(json_string_value(json_array_get(siblings, i)), endings))
            return true;
    return false;
}
