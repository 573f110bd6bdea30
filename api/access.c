#include "api/access.h"

#include <string.h>
#include <strings.h>

#include "core/base/text.h"
#include "os/net/users.h"

/* Guards against DNS rebinding: a name that an outsider has pointed at 127.0.0.1 would make a foreign page look like
 * the server's own. */
static bool names_loopback(const char *host)
{
    char with_port[300] = "";
    struct endpoint endpoint;
    const char *colon = strrchr(host, ':');
    text_append(with_port, sizeof with_port, "%s%s", host, colon && !strchr(colon, ']') ? "" : ":80");
    return endpoint_parse(with_port, &endpoint) && host_is_loopback(endpoint.host);
}

static bool is_own_origin(const char *origin, const char *host)
{
    const char *authority = strstr(origin, "://");
    return host && authority && strcasecmp(authority + 3, host) == 0;
}

static bool has_token(const char *authorization, const char *token)
{
    static const char scheme[] = "Bearer ";
    if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0)
        return false;
    const char *offered = authorization + strlen(scheme);
    return secret_matches(offered + strspn(offered, " "), token);
}

/* A foreign page's images and scripts come without an Origin, so Sec-Fetch-Site is checked. A link that the user
 * follows is allowed, since that page never sees the answer. */
static bool is_embedded_elsewhere(const struct request *request)
{
    const char *site = request_header(request, "Sec-Fetch-Site"), *purpose = request_header(request, "Sec-Fetch-Dest");
    return site && find_name(NAMES("cross-site", "same-site"), site) >= 0 &&
           !(purpose && strcmp(purpose, "document") == 0);
}

/* Each connection has a thread of its own, so a thread-local flag saves looking its user up again. */
static struct status check_user(const struct access *access, const struct request *request)
{
    static _Thread_local bool admitted;
    if (admitted)
        return status_ok();
    struct status status = users_admit(request_socket(request), access->allowed_users);
    admitted = !failed(status);
    return status;
}

struct status access_check(const struct access *access, const struct request *request)
{
    const char *host = request_header(request, MHD_HTTP_HEADER_HOST);
    const char *origin = request_header(request, MHD_HTTP_HEADER_ORIGIN);
    if (access->loopback && host && !names_loopback(host))
        return status_at("Host", status_error(STATUS_PERMISSION_DENIED,
                                              "this server is on loopback, so call it as localhost or 127.0.0.1, not "
                                              "as \"%.100s\"",
                                              host));
    if (origin && !is_own_origin(origin, host))
        return status_at("Origin", status_error(STATUS_PERMISSION_DENIED,
                                                "pages from \"%.100s\" may not call this server; call it from a "
                                                "program, without an Origin header",
                                                origin));
    if (is_embedded_elsewhere(request))
        return status_at("Sec-Fetch-Site", status_error(STATUS_PERMISSION_DENIED,
                                                        "other sites' pages may not embed this server's answers; fetch "
                                                        "them from a program"));
    if (request->route && request->route->open)
        return status_ok();
    if (access->checks_users)
        return check_user(access, request);
    if (!access->token || has_token(request_header(request, MHD_HTTP_HEADER_AUTHORIZATION), access->token))
        return status_ok();
    return status_at("Authorization", status_error(STATUS_UNAUTHENTICATED, "the token is missing or wrong; send the "
                                                                           "header \"Authorization: Bearer TOKEN\""));
}
