/* A list that owns its strings. */
#ifndef HALOD_FORMATS_IO_NAME_LIST_H
#define HALOD_FORMATS_IO_NAME_LIST_H

#include "core/base/list.h"

/* All zero is an empty list. */
struct name_list {
    LIST(char *) names;
};

bool name_list_add(struct name_list *list, const char *name);
bool name_list_has(const struct name_list *list, const char *name);
void name_list_free(struct name_list *list);

/* Sorts the names as strcmp orders them. */
void name_list_sort(struct name_list *list);

#endif
