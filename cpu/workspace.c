#include "cpu/workspace.h"

#include <stdlib.h>

enum { PAGE = 4096 };

bool workspace_view(struct workspace *workspace, enum scratch which, const struct region *region, int64_t cell_size,
                    struct view *view)
{
    *view = view_pitched(NULL, region, cell_size);
    size_t size = (size_t)round_up(view_bytes(view), PAGE);
    if (size > workspace->scratch[which].size) {
        free(workspace->scratch[which].memory);
        workspace->scratch[which].memory = aligned_alloc(PAGE, size);
        workspace->scratch[which].size = workspace->scratch[which].memory ? size : 0;
    }
    view->data = workspace->scratch[which].memory;
    return view->data != NULL;
}

void workspace_free(struct workspace *workspace)
{
    for (int i = 0; i < SCRATCH_COUNT; i++)
        free(workspace->scratch[i].memory);
}
