/* A growable array of any type. */
#ifndef HALOD_CORE_BASE_LIST_H
#define HALOD_CORE_BASE_LIST_H

#include <stdbool.h>
#include <stddef.h>

#define LIST(type)              \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

/* Makes room for `extra` more items. False, with the list unchanged, if memory ran out. Free `items` with free. */
#define LIST_RESERVE(list, extra) \
    list_reserve(&(list).items, &(list).capacity, (list).count + (extra), sizeof(__typeof__(*(list).items)))

#define LIST_APPEND(list, item) (LIST_RESERVE(list, 1) && ((list).items[(list).count++] = (item), true))

/* The caller must have reserved room for the item. */
#define LIST_INSERT(list, at, item) \
    (list_shift((list).items, at, (list).count++, sizeof(__typeof__(*(list).items)), 1), (list).items[at] = (item))

#define LIST_REMOVE(list, at) list_shift((list).items, (at) + 1, (list).count--, sizeof(__typeof__(*(list).items)), -1)

/* In a sorted list of pointers, the position of the first item that does not come before `key`. */
#define LIST_SEARCH(list, comes_before, key) list_search((list).items, (list).count, comes_before, key)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

bool list_reserve(void *items_address, size_t *capacity, size_t count, size_t item_size);
void list_shift(void *items, size_t start, size_t stop, size_t item_size, int by);
size_t list_search(const void *pointers, size_t count, bool (*comes_before)(const void *item, const void *key),
                   const void *key);

#endif
