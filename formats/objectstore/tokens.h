/* Trades a file's lasting credentials for ones that expire, and keeps those while they are good. */
#ifndef HALOD_FORMATS_OBJECTSTORE_TOKENS_H
#define HALOD_FORMATS_OBJECTSTORE_TOKENS_H

#include "formats/objectstore/credentials.h"

/* From a web identity token, such as Kubernetes gives a pod, and the role that it may take. */
struct status aws_credentials_for_role(const char *token_path, const char *role,
                                       struct bucket_credentials *credentials);

/* From a service account's key file, or the file that `gcloud auth application-default login` leaves. */
struct status google_credentials_from_file(const char *path, struct bucket_credentials *credentials);

#endif
