#include "core/base/list.h"

#include <stdlib.h>
#include <string.h>

bool list_reserve(void *items_address, size_t *capacity, size_t count, size_t item_size)
{
    if (count <= *capacity)
        return true;
    size_t wanted = count < 8 ? 8 : count + count / 2;
    void *items;
    memcpy(&items, items_address, sizeof items);
    items = reallocarray(items, wanted, item_size);
    if (!items)
        return false;
    memcpy(items_address, &items, sizeof items);
    *capacity = wanted;
    return true;
}

void list_shift(void *items, size_t start, size_t stop, size_t item_size, int by)
{
    char *first = (char *)items + start * item_size;
    memmove(first + by * (ptrdiff_t)item_size, first, (stop - start) * item_size);
}

size_t list_search(const void *pointers, size_t count, bool (*comes_before)(const void *item, const void *key),
                   const void *key)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const void *item;
        memcpy(&item, (const char *)pointers + middle * sizeof item, sizeof item);
        if (comes_before(item, key))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
