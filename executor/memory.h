/* The worker's device memory. Everything that it holds is a buffer taken here, so here it is counted. */
#ifndef HALOD_EXECUTOR_MEMORY_H
#define HALOD_EXECUTOR_MEMORY_H

#include <stdatomic.h>

#include "core/device.h"
#include "core/list.h"

struct memory {
    struct device *device;
    atomic_int_fast64_t used;
};

/* Gives a dense or pitched view its `data`. */
struct status memory_take(struct memory *memory, struct view *view);

/* Does nothing for a view without data. */
void memory_give_back(struct memory *memory, struct view *view);

/* Views in one place. All zero is an empty list, in the device. */
struct view_list {
    enum memory_place place;
    LIST(struct view) views;
};

/* As memory_take, and adds the view to a list. */
struct status memory_take_listed(struct memory *memory, struct view_list *list, struct view *view);

/* Gives back every view of the list, and frees the list. */
void memory_give_back_list(struct memory *memory, struct view_list *list);

#endif
