#include "executor/memory.h"

#include <stdlib.h>

static struct status take(struct memory *memory, enum memory_place place, struct view *view)
{
    void *data = NULL;
    struct status status = memory->device->ops->allocate(memory->device, place, (size_t)view_bytes(view), &data);
    view->data = failed(status) ? NULL : data;
    if (view->data && place == IN_DEVICE)
        memory->used += view_bytes(view);
    return status;
}

static void give_back(struct memory *memory, enum memory_place place, struct view *view)
{
    if (!view->data)
        return;
    memory->device->ops->release(memory->device, place, view->data, (size_t)view_bytes(view));
    if (place == IN_DEVICE)
        memory->used -= view_bytes(view);
    view->data = NULL;
}

struct status memory_take(struct memory *memory, struct view *view)
{
    return take(memory, IN_DEVICE, view);
}

void memory_give_back(struct memory *memory, struct view *view)
{
    give_back(memory, IN_DEVICE, view);
}

struct status memory_take_listed(struct memory *memory, struct view_list *list, struct view *view)
{
    struct status status = LIST_RESERVE(list->views, 1) ? take(memory, list->place, view) : status_no_memory();
    if (!failed(status))
        list->views.items[list->views.count++] = *view;
    return status;
}

void memory_give_back_list(struct memory *memory, struct view_list *list)
{
    for (size_t i = 0; i < list->views.count; i++)
        give_back(memory, list->place, &list->views.items[i]);
    free(list->views.items);
    *list = (struct view_list){.place = list->place};
}
