#include "formats/objectstore/credentials.h"

#include <stdlib.h>

#include "core/base/text.h"
#include "os/files/file.h"

enum { MOST_FILE_BYTES = 1 << 20 };

const char *first_variable(const char *const *names)
{
    for (; *names; names++) {
        const char *value = getenv(*names);
        if (value && *value)
            return value;
    }
    return NULL;
}

const char *aws_region(void)
{
    const char *region = first_variable(NAMES("AWS_REGION", "AWS_DEFAULT_REGION"));
    return region ? region : "us-east-1";
}

struct status read_credentials_file(const char *variable, const char *path, char **text)
{
    size_t size;
    struct status status = file_read_all(path, MOST_FILE_BYTES, text, &size);
    return failed(status) ? status_error(STATUS_FAILED_PRECONDITION, "%s: %.360s", variable, status.message) : status;
}
