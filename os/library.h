/* Fills a struct of function pointers from a library that was opened with dlopen. */
#ifndef HALOD_OS_LIBRARY_H
#define HALOD_OS_LIBRARY_H

#include <stddef.h>

struct library_symbol {
    const char *name;
    void *field;
};

/* If `name` is a macro, LIBRARY_SYMBOL looks up what it expands to. */
#define LIBRARY_SYMBOL(table, name) LIBRARY_SYMBOL_AS_IS(table, name)
#define LIBRARY_SYMBOL_AS_IS(table, name) \
    {                                     \
#name, &(table).name              \
    }

/* Resolves all that it can, and returns the name of one that it cannot, or NULL. */
const char *library_resolve(void *library, const struct library_symbol *symbols, size_t count);

#endif
