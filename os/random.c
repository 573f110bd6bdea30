#include "os/random.h"

#include <stdlib.h>
#include <sys/random.h>

void random_hex(char *text, size_t size)
{
    /* A request of at most 256 bytes is always met in full. */
    if (getrandom(text, size, 0) != (ssize_t)size)
        abort();
    for (size_t i = 0; i + 1 < size; i++)
        text[i] = "0123456789abcdef"[text[i] & 15];
    text[size - 1] = '\0';
}
