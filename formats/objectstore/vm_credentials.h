/* The credentials that a cloud gives its virtual machines and pods, from its metadata service. */
#ifndef HALOD_FORMATS_OBJECTSTORE_VM_CREDENTIALS_H
#define HALOD_FORMATS_OBJECTSTORE_VM_CREDENTIALS_H

#include "formats/objectstore/credentials.h"

enum cloud { CLOUD_NONE, CLOUD_GOOGLE, CLOUD_AWS };

/* Ended by NULL. */
extern const char *const cloud_names[];

/* Allows requests to one cloud's metadata service; by default there are none. Call it before any thread starts. */
void vm_credentials_allow(enum cloud cloud);

/* Leaves `credentials` unchanged if the cloud is not allowed. */
struct status vm_credentials_get(enum cloud cloud, struct bucket_credentials *credentials);

#endif
