/* The side that accepts sends a nonce. The other answers with its own, and an HMAC of both. Only if that is right does
 * the first give its HMAC, so a stranger gets nothing to guess the token from. */
#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>
#include <stdio.h>
#include <unistd.h>

#include "os/random.h"
#include "protocol/channel.h"

void channel_secret(const char *token, char secret[SECRET_SIZE])
{
    unsigned char digest[PROOF_SIZE] = {0};
    gnutls_hash_fast(GNUTLS_DIG_SHA256, token ? token : "", token ? strlen(token) : 0, digest);
    for (size_t i = 0; i < sizeof digest; i++)
        snprintf(secret + 2 * i, 3, "%02x", digest[i]);
}

static struct greeting own_greeting(void)
{
    struct greeting greeting = {0};
    /* The sizes tell apart most builds between two releases. */
    snprintf(greeting.version, sizeof greeting.version, "%s (%zu, %zu)", HALOD_VERSION, sizeof(struct run_command),
             sizeof(struct reply));
    random_hex(greeting.nonce, sizeof greeting.nonce);
    return greeting;
}

/* `role` keeps one side's proof from serving as the other's. */
static struct status prove(const char *secret, char role, const struct greeting *prover, const struct greeting *other,
                           unsigned char proof[PROOF_SIZE])
{
    char text[1 + 2 * NONCE_SIZE] = {role};
    memcpy(text + 1, prover->nonce, NONCE_SIZE);
    memcpy(text + 1 + NONCE_SIZE, other->nonce, NONCE_SIZE);
    return gnutls_hmac_fast(GNUTLS_MAC_SHA256, secret, strlen(secret), text, sizeof text, proof) == 0
               ? status_ok()
               : status_no_memory();
}

static struct status wrong_token(void)
{
    return status_error(STATUS_UNAUTHENTICATED,
                        "the server and the worker have different tokens; give both the same --token-file");
}

static struct status check_proof(const char *secret, char role, const struct greeting *theirs,
                                 const struct greeting *ours, const unsigned char offered[PROOF_SIZE])
{
    unsigned char proof[PROOF_SIZE];
    struct status status = prove(secret, role, theirs, ours, proof);
    return failed(status) || gnutls_memcmp(proof, offered, PROOF_SIZE) == 0 ? status : wrong_token();
}

static struct status check_version(struct greeting *theirs, const struct greeting *ours)
{
    theirs->version[sizeof theirs->version - 1] = '\0';
    if (strcmp(theirs->version, ours->version) == 0)
        return status_ok();
    return status_error(STATUS_FAILED_PRECONDITION,
                        "the other side runs halod %s and this is %s; use one version everywhere", theirs->version,
                        ours->version);
}

static struct status greet(int fd, const char *secret)
{
    struct message_header header;
    struct greeting theirs = {0}, ours = own_greeting();
    struct verdict verdict = {0};
    struct status status = channel_expect(fd, MESSAGE_GREETING, &header, &theirs, sizeof theirs);
    if (!failed(status))
        status = prove(secret, 'c', &ours, &theirs, ours.proof);
    if (!failed(status))
        status = channel_send(fd, MESSAGE_GREETING, &ours, sizeof ours, NULL, 0);
    if (!failed(status))
        status = check_version(&theirs, &ours);
    if (!failed(status))
        status = channel_expect(fd, MESSAGE_VERDICT, &header, &verdict, sizeof verdict);
    if (failed(status))
        return status;
    return verdict.admitted ? check_proof(secret, 'a', &theirs, &ours, verdict.proof) : wrong_token();
}

struct status channel_open(const struct endpoint *endpoint, const char *secret, double timeout, int *fd)
{
    struct status status = socket_connect(endpoint, timeout, fd);
    if (!failed(status) && failed(status = greet(*fd, secret))) {
        close(*fd);
        *fd = -1;
    }
    return status;
}

struct status channel_admit(int fd, const char *secret)
{
    struct message_header header;
    struct greeting theirs = {0}, ours = own_greeting();
    struct verdict verdict = {0};
    socket_set_timeout(fd, SILENCE_SECONDS);
    struct status status = channel_send(fd, MESSAGE_GREETING, &ours, sizeof ours, NULL, 0);
    if (!failed(status))
        status = channel_expect(fd, MESSAGE_GREETING, &header, &theirs, sizeof theirs);
    if (!failed(status))
        status = check_version(&theirs, &ours);
    if (!failed(status))
        status = check_proof(secret, 'c', &theirs, &ours, theirs.proof);
    if (!failed(status))
        status = prove(secret, 'a', &ours, &theirs, verdict.proof);
    if (failed(status) && status.code != STATUS_UNAUTHENTICATED)
        return status;
    verdict.admitted = !failed(status);
    struct status sent = channel_send(fd, MESSAGE_VERDICT, &verdict, sizeof verdict, NULL, 0);
    return failed(status) ? status : sent;
}
