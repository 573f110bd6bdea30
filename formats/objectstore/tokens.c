#include "formats/objectstore/tokens.h"

#include <gnutls/abstract.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/base/text.h"
#include "formats/objectstore/http.h"
#include "formats/objectstore/renewal.h"
#include "formats/objectstore/xml.h"

enum { FORM_SIZE = 4 * TOKEN_SIZE };

static void add_field(char form[FORM_SIZE], const char *name, const char *value)
{
    text_append(form, FORM_SIZE, "%s%s=", form[0] ? "&" : "", name);
    url_append(form, FORM_SIZE, value ? value : "", "");
}

/* The caller frees the response's text. Errors leave out the text of a refusal, since it might quote a secret. */
static struct status post_form(const char *url, const char *form, const char *variable, struct web_response *response)
{
    struct web_request request = {.method = "POST", .text = form};
    text_copy(request.url, sizeof request.url, url);
    struct status status = web_send(&request, response);
    if (failed(status) || (response->code == 200 && response->text.items))
        return status;
    return status_error(STATUS_PERMISSION_DENIED, "%.200s answers %ld to the credentials in %s; check or renew them",
                        url, response->code, variable);
}

static struct status assume_role(const char *path, const char *role, struct bucket_credentials *credentials,
                                 int64_t *seconds)
{
    (void)seconds;
    const char *variable = "AWS_WEB_IDENTITY_TOKEN_FILE";
    const char *endpoint = first_variable(NAMES("AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL"));
    const char *session = first_variable(NAMES("AWS_ROLE_SESSION_NAME"));
    char *token = NULL, url[160], form[FORM_SIZE] = "Action=AssumeRoleWithWebIdentity&Version=2011-06-15";
    struct status status = read_credentials_file(variable, path, &token);
    if (!token)
        return status;
    token[strcspn(token, "\r\n")] = '\0';
    add_field(form, "RoleArn", role);
    add_field(form, "RoleSessionName", session ? session : "halod");
    add_field(form, "WebIdentityToken", token);
    free(token);
    snprintf(url, sizeof url, "https://sts.%s.amazonaws.com/", aws_region());
    struct web_response response;
    status = post_form(endpoint ? endpoint : url, form, variable, &response);
    const char *xml = response.text.items;
    if (!failed(status) && !(xml_find(xml, "AccessKeyId", credentials->id, sizeof credentials->id) &&
                             xml_find(xml, "SecretAccessKey", credentials->secret, sizeof credentials->secret) &&
                             xml_find(xml, "SessionToken", credentials->token, sizeof credentials->token)))
        status = status_error(STATUS_PERMISSION_DENIED, "the role \"%.200s\" gave no keys", role);
    free(response.text.items);
    return status;
}

struct status aws_credentials_for_role(const char *token_path, const char *role, struct bucket_credentials *credentials)
{
    static struct credential_cache cache = {.mutex = PTHREAD_MUTEX_INITIALIZER};
    return credential_cache_get(&cache, assume_role, token_path, role, credentials);
}

static const char google_variable[] = "GOOGLE_APPLICATION_CREDENTIALS";

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

/* Appends one part of a JSON Web Token, in URL-safe Base64 without padding. */
static bool append_base64(char text[TOKEN_SIZE], const void *bytes, size_t size)
{
    gnutls_datum_t coded;
    if (gnutls_base64_encode2(&(gnutls_datum_t){(unsigned char *)bytes, (unsigned)size}, &coded) != 0)
        return false;
    text_append(text, TOKEN_SIZE, "%s", text[0] ? "." : "");
    for (const unsigned char *at = coded.data; at < coded.data + coded.size && *at != '='; at++)
        text_append(text, TOKEN_SIZE, "%c", *at == '+' ? '-' : *at == '/' ? '_' : *at);
    gnutls_free(coded.data);
    return true;
}

static gnutls_datum_t datum_of(const char *text)
{
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

/* A JSON Web Token, signed with the account's key. */
static struct status sign_assertion(const json_t *account, const char *url, char token[TOKEN_SIZE])
{
    static const char header[] = "{\"alg\":\"RS256\",\"typ\":\"JWT\"}";
    json_int_t now = time(NULL);
    json_t *claims = json_pack("{ss ss ss sI sI}", "iss", text_at(account, "client_email"), "scope",
                               "https://www.googleapis.com/auth/devstorage.read_write", "aud", url, "iat", now, "exp",
                               now + LIFETIME_SECONDS);
    char *text = json_dumps(claims, JSON_COMPACT);
    gnutls_privkey_t key = NULL;
    gnutls_datum_t pem = datum_of(text_at(account, "private_key")), signature = {0};
    bool good = text && append_base64(token, header, strlen(header)) && append_base64(token, text, strlen(text)) &&
                gnutls_privkey_init(&key) == 0 &&
                gnutls_privkey_import_x509_raw(key, &pem, GNUTLS_X509_FMT_PEM, NULL, 0) == 0;
    gnutls_datum_t statement = datum_of(token);
    good = good && gnutls_privkey_sign_data2(key, GNUTLS_SIGN_RSA_SHA256, 0, &statement, &signature) == 0 &&
           append_base64(token, signature.data, signature.size);
    gnutls_free(signature.data);
    gnutls_privkey_deinit(key);
    free(text);
    json_decref(claims);
    return good ? status_ok()
                : status_error(STATUS_FAILED_PRECONDITION, "the file in %s has no RSA private_key", google_variable);
}

static struct status fill_google_form(const json_t *account, const char *url, char form[FORM_SIZE])
{
    if (strcmp(text_at(account, "type"), "authorized_user") == 0) {
        add_field(form, "grant_type", "refresh_token");
        for (const char *const *name = NAMES("client_id", "client_secret", "refresh_token"); *name; name++)
            add_field(form, *name, text_at(account, *name));
        return status_ok();
    }
    if (strcmp(text_at(account, "type"), "service_account") != 0)
        return status_error(STATUS_FAILED_PRECONDITION,
                            "the file in %s is not JSON of the type service_account or authorized_user; keep a token "
                            "in CLOUDSDK_AUTH_ACCESS_TOKEN_FILE instead",
                            google_variable);
    char token[TOKEN_SIZE] = "";
    struct status status = sign_assertion(account, url, token);
    add_field(form, "grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer");
    add_field(form, "assertion", token);
    return status;
}

static struct status ask_google(const char *path, const char *role, struct bucket_credentials *credentials,
                                int64_t *seconds)
{
    (void)role;
    char *text = NULL, form[FORM_SIZE] = "";
    struct status status = read_credentials_file(google_variable, path, &text);
    json_t *account = text ? json_loads(text, 0, NULL) : NULL;
    free(text);
    const char *url =
        *text_at(account, "token_uri") ? text_at(account, "token_uri") : "https://oauth2.googleapis.com/token";
    struct web_response response = {0};
    if (!failed(status))
        status = fill_google_form(account, url, form);
    if (!failed(status))
        status = post_form(url, form, google_variable, &response);
    json_t *grant = failed(status) ? NULL : json_loads(response.text.items, 0, NULL);
    text_copy(credentials->token, sizeof credentials->token, text_at(grant, "access_token"));
    *seconds = json_integer_value(json_object_get(grant, "expires_in"));
    if (!failed(status) && !credentials->token[0])
        status = status_error(STATUS_PERMISSION_DENIED, "%.200s gave no access token", url);
    json_decref(grant);
    json_decref(account);
    free(response.text.items);
    return status;
}

struct status google_credentials_from_file(const char *path, struct bucket_credentials *credentials)
{
    static struct credential_cache cache = {.mutex = PTHREAD_MUTEX_INITIALIZER};
    return credential_cache_get(&cache, ask_google, path, NULL, credentials);
}
