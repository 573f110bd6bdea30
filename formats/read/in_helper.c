#include "formats/read/in_helper.h"

#include "os/process/helper.h"

enum { LARGEST_HEADER = 64 << 20 };

int64_t isolated_memory_limit(int64_t bytes)
{
    return (INT64_C(1) << 30) + 16 * bytes;
}

static int64_t header_bytes; /* An upper bound for the open file. */

void isolated_progress(double seconds)
{
    /* Links can multiply the objects of a small file, so the extra time is capped by the file's size. */
    helper_limit_self(2 + fmin(seconds, (double)header_bytes / 1e5), isolated_memory_limit(header_bytes));
}

void isolated_begin(int64_t file_bytes)
{
    header_bytes = min64(file_bytes, LARGEST_HEADER);
    isolated_progress(0);
}

struct status isolated_read_part(struct array_file *file, struct coder *coder, const struct view *chunk,
                                 struct status (*read)(struct array_file *, const struct view *))
{
    struct region whole = shape_region(&file->info.shape), inside = region_intersect(&whole, &chunk->region);
    struct view part = view_dense(coder_buffer(coder, 0, (size_t)view_bytes(chunk)), &inside, chunk->cell_size);
    struct status status = part.data ? read(file, &part) : status_no_memory();
    if (!failed(status))
        view_copy(chunk, &part, &inside);
    return status;
}
