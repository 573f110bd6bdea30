#include "formats/objectstore/request.h"

#include <gnutls/crypto.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/base/text.h"
#include "formats/objectstore/credential_chain.h"
#include "formats/objectstore/vm_credentials.h"
#include "formats/objectstore/xml.h"

enum { DIGEST_BYTES = 32, HEX_DIGEST_SIZE = 2 * DIGEST_BYTES + 1 };

static void hex_of(const unsigned char digest[DIGEST_BYTES], char hex[HEX_DIGEST_SIZE])
{
    for (size_t i = 0; i < DIGEST_BYTES; i++)
        snprintf(hex + 2 * i, 3, "%02x", digest[i]);
}

/* Signature Version 4 keys each HMAC with the one before. */
static bool chain_hmacs(const char *secret, const char *const *texts, char hex[HEX_DIGEST_SIZE])
{
    unsigned char key[KEY_SIZE + 4], digest[DIGEST_BYTES] = {0};
    size_t size = (size_t)snprintf((char *)key, sizeof key, "AWS4%s", secret);
    for (; *texts; texts++, size = DIGEST_BYTES) {
        if (gnutls_hmac_fast(GNUTLS_MAC_SHA256, key, size, *texts, strlen(*texts), digest) != 0)
            return false;
        memcpy(key, digest, DIGEST_BYTES);
    }
    hex_of(digest, hex);
    return true;
}

static struct status sign(struct web_request *request, const struct bucket_credentials *credentials, const char *region,
                          const char *copy_source)
{
    const char *host = strstr(request->url, "://") + 3, *path = strchr(host, '/'), *query = strchr(path, '?');
    char moment[20], day[9], host_name[300];
    time_t now = time(NULL);
    struct tm parts;
    strftime(moment, sizeof moment, "%Y%m%dT%H%M%SZ", gmtime_r(&now, &parts));
    text_copy(day, sizeof day, moment);
    snprintf(host_name, sizeof host_name, "%.*s", (int)(path - host), host);
    /* Signature Version 4 wants the headers sorted by name. */
    const char *const headers[][2] = {{"host", host_name},
                                      {"x-amz-content-sha256", "UNSIGNED-PAYLOAD"},
                                      {"x-amz-copy-source", copy_source},
                                      {"x-amz-date", moment},
                                      {"x-amz-security-token", credentials->token}};
    char canonical[URL_SIZE + PATH_MAX + TOKEN_SIZE + 1024] = "", names[128] = "";
    text_append(canonical, sizeof canonical, "%s\n%.*s\n%s\n", request->method, (int)strcspn(path, "?"), path,
                query ? query + 1 : "");
    bool good = true;
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        if (!headers[i][1][0])
            continue;
        text_append(canonical, sizeof canonical, "%s:%s\n", headers[i][0], headers[i][1]);
        text_append(names, sizeof names, "%s%s", i ? ";" : "", headers[i][0]);
        good &= web_add_header(request, headers[i][0], headers[i][1]);
    }
    text_append(canonical, sizeof canonical, "\n%s\nUNSIGNED-PAYLOAD", names);

    unsigned char digest[DIGEST_BYTES] = {0};
    char hex[HEX_DIGEST_SIZE], scope[128] = "", statement[320] = "", authorization[KEY_SIZE + 400] = "";
    good &= gnutls_hash_fast(GNUTLS_DIG_SHA256, canonical, strlen(canonical), digest) == 0;
    hex_of(digest, hex);
    text_append(scope, sizeof scope, "%s/%s/s3/aws4_request", day, region);
    text_append(statement, sizeof statement, "AWS4-HMAC-SHA256\n%s\n%s\n%s", moment, scope, hex);
    good &= chain_hmacs(credentials->secret, NAMES(day, region, "s3", "aws4_request", statement), hex);
    text_append(authorization, sizeof authorization,
                "AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s", credentials->id, scope, names,
                hex);
    return good && web_add_header(request, "Authorization", authorization) ? status_ok() : status_no_memory();
}

static struct status set_url(struct web_request *request, const char *uri, const char *region, const char *query)
{
    bool google = uri[0] == 'g';
    const char *const *variables =
        google ? NAMES("STORAGE_EMULATOR_HOST") : NAMES("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL");
    const char *endpoint = first_variable(variables), *path = strstr(uri, "://") + 3;
    int bucket_length = (int)strcspn(path, "/");
    char *url = request->url;
    url[0] = '\0';
    if (endpoint) {
        bool has_scheme = strncmp(endpoint, "http://", 7) == 0 || strncmp(endpoint, "https://", 8) == 0;
        if (!has_scheme && (!google || strstr(endpoint, "://")))
            return status_error(STATUS_FAILED_PRECONDITION, "%s is \"%.200s\"; it must start with https:// or http://",
                                google ? variables[0] : variables[1], endpoint);
        text_append(url, URL_SIZE, "%s%.1000s%s", has_scheme ? "" : "http://", endpoint,
                    endpoint[strlen(endpoint) - 1] == '/' ? "" : "/");
    } else if (google) {
        text_append(url, URL_SIZE, "https://storage.googleapis.com/");
    } else if (strcspn(path, "._") < (size_t)bucket_length) {
        /* Amazon's certificate does not cover a host name that starts with such a bucket, so the bucket goes in the
         * path. */
        text_append(url, URL_SIZE, "https://s3.%s.amazonaws.com/", region);
    } else {
        text_append(url, URL_SIZE, "https://%.*s.s3.%s.amazonaws.com/", bucket_length, path, region);
        path += bucket_length + (path[bucket_length] == '/');
    }
    url_append(url, URL_SIZE, path, "/");
    text_append(url, URL_SIZE, "%s%s", *query ? "?" : "", query);
    return status_ok();
}

/* Sets the URL, and adds the headers that authenticate the request. */
static struct status bucket_address(struct web_request *request, const char *uri, const char *query, bool only_new)
{
    bool google = uri[0] == 'g';
    const char *region = google ? "auto" : aws_region();
    struct bucket_credentials credentials;
    struct status status = set_url(request, uri, region, query);
    if (!failed(status))
        status = google ? google_credentials(&credentials) : aws_credentials(&credentials);
    if (!failed(status) && !credentials.id[0] && !credentials.token[0])
        status = vm_credentials_get(google ? CLOUD_GOOGLE : CLOUD_AWS, &credentials);
    if (failed(status))
        return status;
    /* Google refuses its own headers beside Amazon's, so a request that is signed with its HMAC keys has no
     * condition. */
    if (only_new && !(google && credentials.id[0]) &&
        !web_add_header(request, google ? "x-goog-if-generation-match" : "If-None-Match", google ? "0" : "*"))
        return status_no_memory();
    char source[PATH_MAX] = "";
    if (request->copy_source)
        url_append(source, sizeof source, strchr(request->copy_source, '/') + 1, "/");
    if (credentials.id[0])
        return sign(request, &credentials, region, source);
    if (source[0] && !web_add_header(request, google ? "x-goog-copy-source" : "x-amz-copy-source", source))
        return status_no_memory();
    char bearer[TOKEN_SIZE + 8];
    snprintf(bearer, sizeof bearer, "Bearer %s", credentials.token);
    return !credentials.token[0] || web_add_header(request, "Authorization", bearer) ? status : status_no_memory();
}

static struct status refusal(const char *uri, const struct web_request *request, const struct web_response *response)
{
    char code[64], message[128];
    xml_find(response->text.items, "Code", code, sizeof code);
    xml_find(response->text.items, "Message", message, sizeof message);
    if (strcmp(code, "NoSuchBucket") == 0)
        return status_error(STATUS_FAILED_PRECONDITION, "the bucket of \"%.200s\" does not exist", uri);
    if (response->code == 404)
        return status_error(STATUS_NOT_FOUND, "there is no object \"%.300s\"", uri);
    if (response->code == 412 && strcmp(request->method, "GET") == 0)
        return status_error(STATUS_FAILED_PRECONDITION, "\"%.300s\" changed while it was read; run the job again", uri);
    if (response->code == 412)
        return target_exists(uri);
    if (response->code == 401 || response->code == 403)
        return status_error(STATUS_PERMISSION_DENIED,
                            "the object store refuses \"%.140s\" (%s: %s); check halod's credentials, and their rights",
                            uri, code, message);
    if (response->region[0] && (response->code == 301 || response->code == 400))
        return status_error(STATUS_FAILED_PRECONDITION, "\"%.200s\" is in another region; set AWS_REGION to %s", uri,
                            response->region);
    return status_error(STATUS_FAILED_PRECONDITION, "the object store answers %ld for \"%.140s\" (%s: %s)",
                        response->code, uri, code, message);
}

struct status bucket_send(struct web_request *request, const char *uri, const char *query, bool only_new,
                          struct web_response *response)
{
    *response = (struct web_response){0};
    struct status status = bucket_address(request, uri, query, only_new);
    if (!failed(status))
        status = web_send(request, response);
    name_list_free(&request->headers);
    /* The end of an upload in parts may fail after its 200 has gone out. */
    bool refused = response->code / 100 != 2 || (response->text.items && strstr(response->text.items, "<Error>"));
    return !failed(status) && refused ? refusal(uri, request, response) : status;
}
