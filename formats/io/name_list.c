#include "formats/io/name_list.h"

#include <stdlib.h>
#include <string.h>

bool name_list_add(struct name_list *list, const char *name)
{
    char *copy = LIST_RESERVE(list->names, 1) ? strdup(name) : NULL;
    if (copy)
        list->names.items[list->names.count++] = copy;
    return copy;
}

bool name_list_has(const struct name_list *list, const char *name)
{
    for (size_t i = 0; i < list->names.count; i++)
        if (strcmp(list->names.items[i], name) == 0)
            return true;
    return false;
}

void name_list_free(struct name_list *list)
{
    for (size_t i = 0; i < list->names.count; i++)
        free(list->names.items[i]);
    free(list->names.items);
    *list = (struct name_list){0};
}

static int by_bytes(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void name_list_sort(struct name_list *list)
{
    if (list->names.count > 0)
        qsort(list->names.items, list->names.count, sizeof(char *), by_bytes);
}
