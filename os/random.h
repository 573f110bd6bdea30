/* Unpredictable text, for secrets and unique names. */
#ifndef HALOD_OS_RANDOM_H
#define HALOD_OS_RANDOM_H

#include <stddef.h>

/* Fills `text` with size - 1 hexadecimal digits and a NUL. */
void random_hex(char *text, size_t size);

#endif
