#include "formats/objectstore/credential_chain.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/text.h"
#include "formats/objectstore/tokens.h"

static char *trimmed(char *text)
{
    for (size_t length = strlen(text); length > 0 && isspace((unsigned char)text[length - 1]);)
        text[--length] = '\0';
    return text + strspn(text, " \t\r\n");
}

static struct status pair_from_variables(const char *id, const char *secret, struct bucket_credentials *credentials)
{
    const char *id_value = first_variable(NAMES(id)), *secret_value = first_variable(NAMES(secret));
    if (!id_value != !secret_value)
        return status_error(STATUS_FAILED_PRECONDITION, "only one of %s and %s is set; set both", id, secret);
    text_copy(credentials->id, sizeof credentials->id, id_value ? id_value : "");
    text_copy(credentials->secret, sizeof credentials->secret, secret_value ? secret_value : "");
    return status_ok();
}

static void read_profile(char *text, const char *profile, struct bucket_credentials *credentials)
{
    bool inside = false;
    for (char *line; (line = strsep(&text, "\n"));) {
        line = trimmed(line);
        if (*line == '[') {
            line[strcspn(line, "]")] = '\0';
            inside = strcmp(trimmed(line + 1), profile) == 0;
            continue;
        }
        const char *name = trimmed(strsep(&line, "="));
        if (!inside || !line)
            continue;
        if (strcmp(name, "aws_access_key_id") == 0)
            text_copy(credentials->id, sizeof credentials->id, trimmed(line));
        else if (strcmp(name, "aws_secret_access_key") == 0)
            text_copy(credentials->secret, sizeof credentials->secret, trimmed(line));
        else if (strcmp(name, "aws_session_token") == 0)
            text_copy(credentials->token, sizeof credentials->token, trimmed(line));
    }
}

static struct status credentials_from_profile(struct bucket_credentials *credentials)
{
    const char *named = first_variable(NAMES("AWS_SHARED_CREDENTIALS_FILE")), *home = first_variable(NAMES("HOME"));
    const char *profile = first_variable(NAMES("AWS_PROFILE"));
    char path[PATH_MAX], *text = NULL;
    snprintf(path, sizeof path, "%s/.aws/credentials", home ? home : "");
    struct status status = read_credentials_file("AWS_SHARED_CREDENTIALS_FILE", named ? named : path, &text);
    if (failed(status) && named)
        return status;
    read_profile(text, profile ? profile : "default", credentials);
    free(text);
    if (credentials->id[0] && credentials->secret[0])
        return status_ok();
    *credentials = (struct bucket_credentials){0};
    if (!profile)
        return status_ok();
    return status_error(STATUS_FAILED_PRECONDITION,
                        "AWS_PROFILE is \"%.60s\", but \"%.200s\" has no keys for it; add them, or set "
                        "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
                        profile, named ? named : path);
}

struct status aws_credentials(struct bucket_credentials *credentials)
{
    *credentials = (struct bucket_credentials){0};
    struct status status = pair_from_variables("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", credentials);
    if (failed(status))
        return status;
    const char *identity = first_variable(NAMES("AWS_WEB_IDENTITY_TOKEN_FILE")),
               *role = first_variable(NAMES("AWS_ROLE_ARN"));
    if (!credentials->id[0])
        return identity && role ? aws_credentials_for_role(identity, role, credentials)
                                : credentials_from_profile(credentials);
    const char *token = first_variable(NAMES("AWS_SESSION_TOKEN"));
    text_copy(credentials->token, sizeof credentials->token, token ? token : "");
    return status;
}

struct status google_credentials(struct bucket_credentials *credentials)
{
    *credentials = (struct bucket_credentials){0};
    const char *token = first_variable(NAMES("CLOUDSDK_AUTH_ACCESS_TOKEN", "GOOGLE_OAUTH_ACCESS_TOKEN"));
    const char *path = first_variable(NAMES("CLOUDSDK_AUTH_ACCESS_TOKEN_FILE"));
    const char *account = first_variable(NAMES("GOOGLE_APPLICATION_CREDENTIALS"));
    if (!token && !path)
        return account ? google_credentials_from_file(account, credentials)
                       : pair_from_variables("GS_ACCESS_KEY_ID", "GS_SECRET_ACCESS_KEY", credentials);
    char *text = NULL;
    struct status status = token ? status_ok() : read_credentials_file("CLOUDSDK_AUTH_ACCESS_TOKEN_FILE", path, &text);
    if (token || text)
        text_copy(credentials->token, sizeof credentials->token, token ? token : trimmed(text));
    free(text);
    return status;
}
