/* Exchanges the long-lived credentials in a file for short-lived ones, and caches those. */
#ifndef HALOD_FORMATS_OBJECTSTORE_TOKENS_H
#define HALOD_FORMATS_OBJECTSTORE_TOKENS_H

#include "formats/objectstore/credentials.h"

/* Assumes a role with a web identity token, such as Kubernetes gives a pod. */
struct status aws_credentials_for_role(const char *token_path, const char *role,
                                       struct bucket_credentials *credentials);

/* Uses a service account's key file, or the file that `gcloud auth application-default login` leaves. */
struct status google_credentials_from_file(const char *path, struct bucket_credentials *credentials);

#endif
