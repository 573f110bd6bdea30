/* The credentials that a cloud gives its virtual machines and pods, from its metadata service. */
#ifndef HALOD_FORMATS_OBJECTSTORE_VM_CREDENTIALS_H
#define HALOD_FORMATS_OBJECTSTORE_VM_CREDENTIALS_H

#include "formats/objectstore/credentials.h"

enum cloud { CLOUD_NONE, CLOUD_GOOGLE, CLOUD_AWS };

/* Ended by NULL. */
extern const char *const cloud_names[];

/* No service is asked unless this names its cloud. Call it before any thread starts. */
void vm_credentials_allow(enum cloud cloud);

/* For a cloud that is not allowed, it leaves the keys as they are. */
struct status vm_credentials_get(enum cloud cloud, struct bucket_credentials *credentials);

#endif
