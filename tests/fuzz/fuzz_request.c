/* A request's path, query and headers. The input is lines: the method, the path, then NAME=VALUE for each parameter and
 * NAME:VALUE for each header. The two functions below stand in for libmicrohttpd's, which does the splitting. */
#include "api/access.h"
#include "api/refusal.h"
#include "core/base/text.h"
#include "tests/fuzz/fuzzing.h"

static struct pair {
    enum MHD_ValueKind kind;
    const char *name, *value;
} pairs[16];
static int pair_count;

const char *MHD_lookup_connection_value(struct MHD_Connection *connection, enum MHD_ValueKind kind, const char *key)
{
    (void)connection;
    for (int i = 0; i < pair_count; i++)
        if (pairs[i].kind == kind && strcmp(pairs[i].name, key) == 0)
            return pairs[i].value;
    return NULL;
}

int MHD_get_connection_values(struct MHD_Connection *connection, enum MHD_ValueKind kind, MHD_KeyValueIterator iterator,
                              void *iterator_cls)
{
    (void)connection;
    for (int i = 0; i < pair_count; i++)
        if (pairs[i].kind == kind && iterator(iterator_cls, kind, pairs[i].name, pairs[i].value) == MHD_NO)
            break;
    return pair_count;
}

static void split_pairs(char *lines)
{
    for (pair_count = 0; lines && pair_count < (int)COUNT_OF(pairs); pair_count++) {
        char *value = strsep(&lines, "\n");
        enum MHD_ValueKind kind = value[strcspn(value, ":=")] == ':' ? MHD_HEADER_KIND : MHD_GET_ARGUMENT_KIND;
        const char *name = strsep(&value, ":=");
        pairs[pair_count] = (struct pair){kind, name, value};
    }
}

static void read_query(struct request *request)
{
    query_refuse_unknown(request);
    struct page page = query_page(request);
    int64_t halo = query_integer(request, "halo", 0, 0, 8191);
    assert(page.size >= 1 && page.size <= 1000 && halo >= 0 && halo <= 8191);
    assert(query_choice(request, "format", 0, NAMES("npy", "raw")) <= 1);
    query_boolean(request, "overwrite", false);
    query_number(request, "cval", 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = input_as_text(data, size), *rest = text;
    const char *method = strsep(&rest, "\n"), *path = strsep(&rest, "\n");
    split_pairs(rest);
    struct request request = {0};
    request_route(&request, method, path ? path : "");
    assert(failed(request.status) == !request.route && !strchr(request.id, '/'));
    if (!failed(access_check(&(struct access){.token = "sesame", .loopback = true}, &request)))
        assert((request.route && request.route->open) || memmem(data, size, "sesame", 6));
    if (request.route)
        read_query(&request);
    if (failed(request.status)) {
        unsigned code;
        char *answer = error_text(&request, &code);
        assert(answer && code >= 400 && code < 500);
        free(answer);
    }
    free(text);
    return 0;
}
