#include "cpu/workspace.h"

#include <stdlib.h>

enum { PAGE = 4096 };

void *workspace_bytes(struct workspace *workspace, enum scratch which, int64_t bytes)
{
    size_t size = (size_t)round_up(bytes, PAGE);
    if (size > workspace->scratch[which].size) {
        free(workspace->scratch[which].memory);
        workspace->scratch[which].memory = aligned_alloc(PAGE, size);
        workspace->scratch[which].size = workspace->scratch[which].memory ? size : 0;
    }
    return workspace->scratch[which].memory;
}

bool workspace_view(struct workspace *workspace, enum scratch which, const struct region *region, int64_t cell_size,
                    struct view *view)
{
    *view = view_pitched(NULL, region, cell_size);
    view->data = workspace_bytes(workspace, which, view_bytes(view));
    return view->data != NULL;
}

void workspace_free(struct workspace *workspace)
{
    for (int i = 0; i < SCRATCH_COUNT; i++)
        free(workspace->scratch[i].memory);
}
