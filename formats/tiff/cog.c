#include "formats/tiff/cog.h"

#ifdef HALOD_HAS_TIFF
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "formats/chunks/halving.h"
#include "formats/io/direct_write.h"
#include "formats/io/io_pool.h"
#include "formats/tiff/draft.h"

enum { SPAN_BYTES = 4 << 20, FRAME_BYTES = 4 };

/* GDAL's "ghost area", which follows the header. The last blank is room for it to turn the NO into a YES. */
static const char ghost_options[] = "LAYOUT=IFDS_BEFORE_DATA\nBLOCK_ORDER=ROW_MAJOR\nBLOCK_LEADER=SIZE_AS_UINT4\n"
                                    "BLOCK_TRAILER=LAST_4_BYTES_REPEATED\nKNOWN_INCOMPATIBLE_EDITION=NO\n ";

struct level {
    struct tiff_draft *draft;
    struct tiff_directory directory;
    int64_t count;
    struct tiff_segment *drafted, *placed; /* Where the level's tiles lie in its draft, and in the COG. */
};

struct cog {
    struct file file;
    int level_count;
    struct level levels[MOST_LEVELS];
    struct long_text ghost;
    bool big;
    int64_t first_directory, size;
};

struct pyramid cog_pyramid(const struct file_plan *plan)
{
    if (shape_cells(&plan->info.shape) == 0)
        return (struct pyramid){0};
    json_t *raster;
    struct tiff_draft_head head = tiff_choose_head(plan, &raster);
    json_decref(raster);
    return pyramid_down_to(&plan->info.shape, (int)head.row_axis,
                           min64(head.layout.segment_rows, head.layout.segment_columns));
}

struct status cog_level_path(const char *path, const struct file_plan *plan, char level_path[PATH_MAX])
{
    char draft[PATH_MAX], name[32];
    path_split(path, draft);
    snprintf(name, sizeof name, "level-%d", plan->level);
    return path_join(draft, name, level_path);
}

struct status cog_create(const char *path, const struct file_plan *plan)
{
    char level_path[PATH_MAX];
    struct status status = status_ok();
    for (struct file_plan own = *plan; own.level < plan->pyramid.levels && !failed(status); own.level++)
        if (!failed(status = cog_level_path(path, &own, level_path)))
            status = tiff_create(level_path, &own);
    return status;
}

static struct status open_level(const char *path, const struct file_plan *plan, const json_t *raster,
                                struct level *level)
{
    char level_path[PATH_MAX];
    int64_t chunk[MAX_AXES];
    struct status status = cog_level_path(path, plan, level_path);
    if (failed(status) || failed(status = tiff_draft_open(level_path, plan, chunk, &level->draft)) ||
        failed(status = tiff_draft_tiles(level->draft, 0, &level->drafted)))
        return status;
    const struct tiff_draft_head *head = &level->draft->head;
    level->count = tiff_segments_per_page(&head->layout);
    if (!(level->placed = calloc((size_t)level->count, sizeof *level->placed)))
        return status_no_memory();
    tiff_add_page_tags(&level->directory, &head->layout, &plan->info, raster);
    tiff_directory_add(&level->directory, TIFFTAG_SUBFILETYPE, TIFF_LONG, &(uint32_t){FILETYPE_REDUCEDIMAGE},
                       plan->level > 0);
    return plan->level > 0 ? status : tiff_add_file_tags(&level->directory, head, plan, raster, path);
}

/* Assigns the offsets of directories and tiles. Directories can be sized first, since their size does not depend on the
 * tiles' offsets. */
static void lay_out(struct cog *cog, bool big)
{
    cog->big = big;
    cog->size = cog->first_directory = round_up((big ? 16 : 8) + (int64_t)strlen(cog->ghost.text), 2);
    for (struct level *level = cog->levels; level < cog->levels + cog->level_count; level++) {
        tiff_add_tiles(&level->directory, level->placed, level->count, big);
        cog->size += tiff_directory_size(&level->directory, big);
    }
    for (int number = cog->level_count - 1; number >= 0; number--) {
        struct level *level = &cog->levels[number];
        for (int64_t i = 0; i < level->count; i++) {
            level->placed[i] = (struct tiff_segment){(uint64_t)cog->size + FRAME_BYTES, level->drafted[i].size};
            cog->size += FRAME_BYTES + (int64_t)level->drafted[i].size + FRAME_BYTES;
        }
        tiff_add_tiles(&level->directory, level->placed, level->count, big);
    }
}

/* Part of the COG, in memory. */
struct span {
    char *bytes;
    int64_t start, stop;
};

/* `size` bytes move from offset `from` in a draft to offset `to` in the COG. This reads those of them that fall in the
 * span. */
static struct status fetch(const struct span *span, const struct level *level, int64_t from, int64_t to, int64_t size)
{
    int64_t start = max64(to, span->start), stop = min64(to + size, span->stop);
    return start < stop ? file_read_at(&level->draft->file, span->bytes + (start - span->start), (size_t)(stop - start),
                                       from + start - to)
                        : status_ok();
}

static struct status fill_span(const struct span *span, const struct level *level)
{
    int64_t first = 0;
    for (int64_t stop = level->count, middle; (middle = (first + stop) / 2) > first;)
        *((int64_t)level->placed[middle].offset <= span->start ? &first : &stop) = middle;
    struct status status = status_ok();
    for (int64_t i = first; i < level->count && !failed(status); i++) {
        int64_t from = (int64_t)level->drafted[i].offset, to = (int64_t)level->placed[i].offset,
                size = (int64_t)level->placed[i].size, leader = to - FRAME_BYTES;
        if (leader >= span->stop)
            break;
        for (int64_t at = max64(leader, span->start); at < min64(to, span->stop); at++)
            span->bytes[at - span->start] = (char)(size >> 8 * (at - leader));
        if (!failed(status = fetch(span, level, from, to, size)))
            status = fetch(span, level, from + size - FRAME_BYTES, to + size, FRAME_BYTES);
    }
    return status;
}

static struct status copy_span(void *context, size_t index, struct coder *coder)
{
    const struct cog *cog = context;
    int64_t start = (int64_t)index * SPAN_BYTES;
    struct span span = {coder_buffer(coder, 0, SPAN_BYTES), start, min64(start + SPAN_BYTES, cog->size)};
    if (!span.bytes)
        return status_no_memory();
    int64_t head_bytes = (int64_t)cog->levels[cog->level_count - 1].placed->offset - start;
    memset(span.bytes, 0, (size_t)min64(max64(head_bytes, 0), SPAN_BYTES));
    struct file file;
    struct status status = file_open_exact(cog->file.path, O_WRONLY, &file);
    for (int number = 0; number < cog->level_count && !failed(status); number++)
        status = fill_span(&span, &cog->levels[number]);
    if (!failed(status))
        status = direct_write(&file, span.bytes, (size_t)(span.stop - start), start);
    file_close(&file);
    return status;
}

static struct status write_cog(struct cog *cog, const char *path)
{
    snprintf(cog->ghost.text, sizeof cog->ghost.text, "GDAL_STRUCTURAL_METADATA_SIZE=%06zu bytes\n%s",
             strlen(ghost_options), ghost_options);
    lay_out(cog, false);
    if (cog->size > UINT32_MAX)
        lay_out(cog, true);
    struct status status = file_open_exact(path, O_WRONLY | O_CREAT | O_EXCL, &cog->file);
    if (failed(status) || failed(status = file_reserve(&cog->file, cog->size)) ||
        failed(status = io_pool_for_each_as(IO_AWAITS_DISK, (size_t)ceil_div(cog->size, SPAN_BYTES), copy_span, cog)) ||
        failed(status = tiff_write_header(&cog->file, cog->big, cog->first_directory)))
        return status;
    status = file_write_at(&cog->file, cog->ghost.text, strlen(cog->ghost.text), cog->big ? 16 : 8);
    int64_t offset = cog->first_directory;
    for (int number = 0; number < cog->level_count && !failed(status); number++)
        status = tiff_directory_write(&cog->levels[number].directory, &cog->file, cog->big,
                                      number + 1 == cog->level_count, &offset);
    return status;
}

struct status cog_complete(const char *path, const struct file_plan *plan)
{
    struct cog cog = {.file.fd = -1, .level_count = plan->pyramid.levels};
    json_t *raster;
    tiff_choose_head(plan, &raster);
    struct status status = raster ? status_ok() : status_no_memory();
    for (struct file_plan own = *plan; own.level < cog.level_count && !failed(status); own.level++)
        status = open_level(path, &own, raster, &cog.levels[own.level]);
    if (!failed(status))
        status = write_cog(&cog, path);
    for (struct level *level = cog.levels; level < cog.levels + cog.level_count; level++) {
        /* The drafts are removed before the caller's sync, so that their pages need never reach the disk. */
        if (level->draft)
            unlink(level->draft->file.path);
        tiff_draft_close(level->draft);
        tiff_directory_clear(&level->directory);
        free(level->drafted);
        free(level->placed);
    }
    file_close(&cog.file);
    json_decref(raster);
    return status;
}
#endif
