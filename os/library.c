#include "os/library.h"

#include <dlfcn.h>
#include <string.h>

const char *library_resolve(void *library, const struct library_symbol *symbols, size_t count)
{
    const char *missing = NULL;
    for (size_t i = 0; i < count; i++) {
        void *function = dlsym(library, symbols[i].name);
        memcpy(symbols[i].field, &function, sizeof function);
        missing = function ? missing : symbols[i].name;
    }
    return missing;
}
