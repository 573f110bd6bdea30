#include "api/tls.h"

#include <gnutls/gnutls.h>
#include <gnutls/x509.h>
#include <stdlib.h>
#include <string.h>

#include "os/files/file.h"

enum { LARGEST_PEM = 1 << 20 };

static gnutls_datum_t datum_of(char *text)
{
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

static struct status check_certificate(const gnutls_datum_t *text, const char *path)
{
    gnutls_x509_crt_t certificate;
    if (gnutls_x509_crt_init(&certificate) < 0)
        return status_no_memory();
    int error = gnutls_x509_crt_import(certificate, text, GNUTLS_X509_FMT_PEM);
    gnutls_x509_crt_deinit(certificate);
    if (error >= 0)
        return status_ok();
    return status_invalid("--tls-cert", "\"%.250s\" holds no certificate; give PEM, which has a line BEGIN CERTIFICATE",
                          path);
}

/* libmicrohttpd would refuse a bad certificate or key too, but without saying why. */
static struct status check_identity(const struct tls_identity *identity, const char *certificate_path,
                                    const char *key_path)
{
    gnutls_datum_t certificate = datum_of(identity->certificate), key = datum_of(identity->key);
    struct status status = check_certificate(&certificate, certificate_path);
    gnutls_certificate_credentials_t credentials;
    if (failed(status) || gnutls_certificate_allocate_credentials(&credentials) < 0)
        return failed(status) ? status : status_no_memory();
    int error = gnutls_certificate_set_x509_key_mem(credentials, &certificate, &key, GNUTLS_X509_FMT_PEM);
    gnutls_certificate_free_credentials(credentials);
    if (error >= 0)
        return status_ok();
    return status_invalid(
        "--tls-key", "\"%.200s\" cannot be used (%.100s); give the certificate's own key, as PEM without a password",
        key_path, gnutls_strerror(error));
}

struct status tls_identity_read(const char *certificate_path, const char *key_path, struct tls_identity *identity)
{
    *identity = (struct tls_identity){0};
    if (!certificate_path && !key_path)
        return status_ok();
    if (!certificate_path || !key_path)
        return status_invalid(key_path ? "--tls-cert" : "--tls-key", "it is missing; give --tls-cert and --tls-key");
    if (MHD_is_feature_supported(MHD_FEATURE_TLS) != MHD_YES)
        return status_invalid("--tls-cert", "this system's libmicrohttpd has no TLS; put a proxy that has in front");
    size_t size;
    struct status status =
        status_at("--tls-cert", file_read_all(certificate_path, LARGEST_PEM, &identity->certificate, &size));
    if (!failed(status))
        status = status_at("--tls-key", file_read_all(key_path, LARGEST_PEM, &identity->key, &size));
    return failed(status) ? status : check_identity(identity, certificate_path, key_path);
}

void tls_identity_free(struct tls_identity *identity)
{
    free(identity->certificate);
    free(identity->key);
}

void connection_send(const struct request *request, const char *text)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_GNUTLS_SESSION);
    if (info)
        gnutls_record_send(info->tls_session, text, strlen(text));
    else
        socket_send(request_socket(request), text, strlen(text), NULL, 0);
}
