/* Finds credentials where the clouds' own tools do: in environment variables, and in the files that those name. */
#ifndef HALOD_FORMATS_OBJECTSTORE_CREDENTIAL_CHAIN_H
#define HALOD_FORMATS_OBJECTSTORE_CREDENTIAL_CHAIN_H

#include "formats/objectstore/credentials.h"

/* Files are read each time, so whatever renews them need not restart halod. */
struct status aws_credentials(struct bucket_credentials *credentials);
struct status google_credentials(struct bucket_credentials *credentials);

#endif
