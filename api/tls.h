/* HTTPS, which libmicrohttpd does with GnuTLS. */
#ifndef HALOD_API_TLS_H
#define HALOD_API_TLS_H

#include "api/request.h"

#define TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

/* PEM text; both NULL for plain HTTP. */
struct tls_identity {
    char *certificate, *key;
};

/* Reads and checks the files, of which both or neither are NULL. Free the identity even after an error. */
struct status tls_identity_read(const char *certificate_path, const char *key_path, struct tls_identity *identity);
void tls_identity_free(struct tls_identity *identity);

/* Sends a short text directly on the connection, bypassing libmicrohttpd, and encrypted if the connection is. Failures
 * are ignored. */
void connection_send(const struct request *request, const char *text);

#endif
