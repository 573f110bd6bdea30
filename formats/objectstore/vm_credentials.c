#include "formats/objectstore/vm_credentials.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/text.h"
#include "core/meaning/attributes.h"
#include "core/numerics/portable.h"
#include "formats/objectstore/http.h"
#include "formats/objectstore/renewal.h"

#define ROLES_PATH "/latest/meta-data/iam/security-credentials/"

/* The service is on the same host, so a long silence means that there is none. */
static const double answer_seconds = 5;

const char *const cloud_names[] = {"none", "google", "aws", NULL};

static enum cloud allowed;

void vm_credentials_allow(enum cloud cloud)
{
    allowed = cloud;
}

struct metadata_query {
    const char *method, *base, *path, *header, *value; /* No header is sent without a value. */
};

/* The caller frees `*text`. A refusal's own words are not shown, since they might quote a secret. */
static struct status ask(const struct metadata_query *query, char **text)
{
    struct web_request request = {.method = query->method, .seconds = answer_seconds, .is_local = true};
    size_t length = strlen(query->base);
    length -= *query->path && query->base[length - 1] == '/';
    text_append(request.url, sizeof request.url, "%s%.*s%s", strstr(query->base, "://") ? "" : "http://", (int)length,
                query->base, query->path);
    /* A PUT has to give its length. */
    request.text = strcmp(query->method, "PUT") == 0 ? "" : NULL;
    *text = NULL;
    if (query->value && !web_add_header(&request, query->header, query->value))
        return status_no_memory();
    struct web_response response;
    struct status status = web_send(&request, &response);
    *text = response.text.items;
    if (status.code == STATUS_UNAVAILABLE || status.code == STATUS_FAILED_PRECONDITION)
        return status_error(
            status.code,
            "the metadata service at %.200s gives no credentials; check that this host can reach it, or set "
            "--vm-credentials to none",
            query->base);
    if (failed(status) || (response.code == 200 && *text))
        return status;
    return status_error(STATUS_PERMISSION_DENIED,
                        "%.200s answers %ld; give this machine or pod a service account or a role, or set "
                        "--vm-credentials to none",
                        request.url, response.code);
}

static struct status no_credentials_from(const char *base)
{
    return status_error(STATUS_PERMISSION_DENIED,
                        "the answer of %.200s has no credentials; check that --vm-credentials names this cloud", base);
}

static bool take_text(const json_t *grant, const char *name, char *value, size_t size)
{
    return text_copy(value, size, JSON_TEXT(grant, name)) && *value;
}

/* Compute Engine, and GKE's Workload Identity, which answers in its place. */
static struct status ask_compute_engine(const char *base, const char *unused, struct bucket_credentials *credentials,
                                        int64_t *seconds)
{
    (void)unused;
    char *text;
    struct status status =
        ask(&(struct metadata_query){"GET", base, "/computeMetadata/v1/instance/service-accounts/default/token",
                                     "Metadata-Flavor", "Google"},
            &text);
    json_t *grant = failed(status) ? NULL : json_loads(text, 0, NULL);
    *seconds = json_integer_value(json_object_get(grant, "expires_in"));
    if (!failed(status) && !take_text(grant, "access_token", credentials->token, sizeof credentials->token))
        status = no_credentials_from(base);
    json_decref(grant);
    free(text);
    return status;
}

/* EC2 and the agent of EKS Pod Identity answer alike. */
static struct status ask_for_aws_credentials(const struct metadata_query *query, struct bucket_credentials *credentials,
                                             int64_t *seconds)
{
    char *text;
    struct status status = ask(query, &text);
    json_t *grant = failed(status) ? NULL : json_loads(text, 0, NULL);
    struct tm expiry = {0};
    if (strptime(JSON_TEXT(grant, "Expiration"), "%Y-%m-%dT%H:%M:%S", &expiry))
        *seconds = max64(timegm(&expiry) - time(NULL), 0);
    if (!failed(status) && !(take_text(grant, "AccessKeyId", credentials->id, sizeof credentials->id) &&
                             take_text(grant, "SecretAccessKey", credentials->secret, sizeof credentials->secret) &&
                             take_text(grant, "Token", credentials->token, sizeof credentials->token)))
        status = no_credentials_from(query->base);
    json_decref(grant);
    free(text);
    return status;
}

/* IMDSv2 takes three requests: for a session, for the name of the instance's role, and for that role's credentials. */
static struct status ask_ec2(const char *base, const char *unused, struct bucket_credentials *credentials,
                             int64_t *seconds)
{
    (void)unused;
    char *session, *role = NULL, path[512] = ROLES_PATH;
    struct status status =
        ask(&(struct metadata_query){"PUT", base, "/latest/api/token", "X-aws-ec2-metadata-token-ttl-seconds", "300"},
            &session);
    struct metadata_query query = {"GET", base, path, "X-aws-ec2-metadata-token", session};
    if (!failed(status))
        status = ask(&query, &role);
    if (!failed(status) && role) {
        role[strcspn(role, "\r\n")] = '\0';
        url_append(path, sizeof path, role, "+=,@");
        status = ask_for_aws_credentials(&query, credentials, seconds);
    }
    free(role);
    free(session);
    return status;
}

/* The kubelet rotates the token, so its file is read each time. */
static struct status ask_pod_agent(const char *url, const char *unused, struct bucket_credentials *credentials,
                                   int64_t *seconds)
{
    (void)unused;
    const char *variable = "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", *path = first_variable(NAMES(variable));
    const char *given = first_variable(NAMES("AWS_CONTAINER_AUTHORIZATION_TOKEN"));
    char *token = NULL;
    struct status status = path ? read_credentials_file(variable, path, &token) : status_ok();
    if (!failed(status))
        status = ask_for_aws_credentials(
            &(struct metadata_query){"GET", url, "", "Authorization", path ? token : given}, credentials, seconds);
    free(token);
    return status;
}

struct status vm_credentials_get(enum cloud cloud, struct bucket_credentials *credentials)
{
    static struct credential_cache cache = {.mutex = PTHREAD_MUTEX_INITIALIZER};
    if (cloud != allowed)
        return status_ok();
    if (cloud == CLOUD_GOOGLE) {
        const char *host = first_variable(NAMES("GCE_METADATA_HOST"));
        return credential_cache_get(&cache, ask_compute_engine, host ? host : "metadata.google.internal", NULL,
                                    credentials);
    }
    const char *agent = first_variable(NAMES("AWS_CONTAINER_CREDENTIALS_FULL_URI"));
    const char *endpoint = first_variable(NAMES("AWS_EC2_METADATA_SERVICE_ENDPOINT"));
    return agent ? credential_cache_get(&cache, ask_pod_agent, agent, NULL, credentials)
                 : credential_cache_get(&cache, ask_ec2, endpoint ? endpoint : "169.254.169.254", NULL, credentials);
}
