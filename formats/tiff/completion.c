/* Writes the directories of a TIFF once all its tiles are written. */
#include "formats/tiff/writer.h"

#ifdef HALOD_HAS_TIFF
#include <stdlib.h>

#include "formats/tiff/description.h"
#include "formats/tiff/draft.h"
#include "formats/tiff/meaning.h"

static void add_repeated(struct tiff_directory *directory, uint16_t tag, uint16_t value, int64_t count)
{
    uint16_t *values = malloc((size_t)count * sizeof *values + 1);
    directory->incomplete |= !values;
    for (int64_t i = 0; values && i < count; i++)
        values[i] = value;
    tiff_directory_add(directory, tag, TIFF_SHORT, values, values ? (size_t)count : 0);
    free(values);
}

static void add_layout(struct tiff_directory *directory, const struct tiff_layout *layout)
{
    int64_t samples = layout->extent[TIFF_PLANE] * layout->extent[TIFF_SAMPLE];
    tiff_directory_add(directory, TIFFTAG_IMAGEWIDTH, TIFF_LONG, &layout->extent[TIFF_COLUMN], 1);
    tiff_directory_add(directory, TIFFTAG_IMAGELENGTH, TIFF_LONG, &layout->extent[TIFF_ROW], 1);
    tiff_directory_add(directory, TIFFTAG_TILEWIDTH, TIFF_LONG, &layout->segment_columns, 1);
    tiff_directory_add(directory, TIFFTAG_TILELENGTH, TIFF_LONG, &layout->segment_rows, 1);
    add_repeated(directory, TIFFTAG_SAMPLESPERPIXEL, (uint16_t)samples, 1);
    add_repeated(directory, TIFFTAG_BITSPERSAMPLE, layout->bits, samples);
    add_repeated(directory, TIFFTAG_SAMPLEFORMAT, layout->sample_format, samples);
    add_repeated(directory, TIFFTAG_COMPRESSION, layout->compression, 1);
    add_repeated(directory, TIFFTAG_PREDICTOR, layout->predictor, layout->predictor != PREDICTOR_NONE);
    add_repeated(directory, TIFFTAG_PLANARCONFIG,
                 layout->extent[TIFF_PLANE] > 1 ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG, 1);
}

static void add_description(struct tiff_directory *directory, const struct file_plan *plan,
                            const struct tiff_draft_head *head, bool geo)
{
    struct array_info info = plan->info;
    int64_t bands = head->layout.extent[TIFF_PLANE] * head->layout.extent[TIFF_SAMPLE];
    int band_axis = head->row_axis == ROW_AXIS ? ROW_AXIS - 1 : LAST_AXIS;
    /* The transform refers to the page's rows and columns as Y and X. */
    for (int i = 0; geo && i < 2; i++)
        text_copy(info.dims[head->row_axis + i], DIM_NAME_SIZE, i ? "X" : "Y");
    /* GDAL would copy a description into whatever it makes of the file, so a plain GeoTIFF has none. */
    if (!geo || info.shape.ndim != 2 + (bands > 1) || (bands > 1 && strcmp(info.dims[band_axis], "S") != 0)) {
        char *description = tiff_description_format(&info, &head->layout, plan->attributes);
        directory->incomplete |= !description;
        tiff_directory_add_text(directory, TIFFTAG_IMAGEDESCRIPTION, description);
        free(description);
    }
}

static void add_nodata(struct tiff_directory *directory, const struct array_info *info)
{
    struct short_text text =
        info->nodata.marker.set ? cell_text(info->dtype, info->nodata.marker.cell.u64) : (struct short_text){"nan"};
    tiff_directory_add_text(directory, TAG_GDAL_NODATA, info->nodata.set ? text.text : NULL);
}

void tiff_add_tiles(struct tiff_directory *directory, const struct tiff_segment *tiles, int64_t count, bool big)
{
    int64_t word = big ? 8 : 4;
    char *words = malloc((size_t)(2 * count * word));
    directory->incomplete |= !words;
    if (!words)
        return;
    for (int64_t i = 0; i < count; i++) {
        cell_bits_put(words, word, i, tiles[i].offset);
        cell_bits_put(words, word, count + i, tiles[i].size);
    }
    tiff_directory_add(directory, TIFFTAG_TILEOFFSETS, big ? TIFF_LONG8 : TIFF_LONG, words, (size_t)count);
    tiff_directory_add(directory, TIFFTAG_TILEBYTECOUNTS, big ? TIFF_LONG8 : TIFF_LONG, words + count * word,
                       (size_t)count);
    free(words);
}

void tiff_add_page_tags(struct tiff_directory *directory, const struct tiff_layout *layout,
                        const struct array_info *info, const json_t *raster)
{
    add_layout(directory, layout);
    tiff_add_colours(directory, layout, raster);
    add_nodata(directory, info);
}

struct status tiff_add_file_tags(struct tiff_directory *directory, const struct tiff_draft_head *head,
                                 const struct file_plan *plan, const json_t *raster, const char *path)
{
    json_t *own = json_deep_copy(raster);
    add_description(directory, plan, head, json_object_get(raster, "place"));
    struct status status =
        own ? tiff_add_gdal_tags(directory, &head->layout, plan->info.dtype, own, path) : status_no_memory();
    json_decref(own);
    return status;
}

struct status tiff_write_header(const struct file *file, bool big, int64_t first)
{
    char header[16] = {'I', 'I', big ? '+' : '*', 0, 8};
    memcpy(header + (big ? 8 : 4), &first, big ? 8 : 4);
    return file_write_at(file, header, sizeof header, 0);
}

static struct status write_directories(const struct tiff_draft *draft, const struct file_plan *plan, int64_t first)
{
    const struct tiff_draft_head *head = &draft->head;
    int64_t samples = head->layout.extent[TIFF_PLANE] * head->layout.extent[TIFF_SAMPLE], offset = first;
    int64_t count = tiff_segments_per_page(&head->layout), most_per_page = 512 + 6 * samples + 8 * count;
    bool big = first + head->pages * most_per_page + 8 * (int64_t)MAX_ATTRIBUTE_BYTES > UINT32_MAX;
    json_t *raster;
    tiff_choose_head(plan, &raster);
    struct status status = raster ? status_ok() : status_no_memory();
    for (int64_t page = 0; page < head->pages && !failed(status); page++) {
        struct tiff_directory directory = {0};
        struct tiff_segment *tiles;
        tiff_add_page_tags(&directory, &head->layout, &plan->info, raster);
        if (!failed(status = tiff_draft_tiles(draft, page, &tiles)))
            tiff_add_tiles(&directory, tiles, count, big);
        if (page == 0 && !failed(status))
            status = tiff_add_file_tags(&directory, head, plan, raster, draft->file.path);
        if (!failed(status))
            status = tiff_directory_write(&directory, &draft->file, big, page + 1 == head->pages, &offset);
        tiff_directory_clear(&directory);
        free(tiles);
    }
    json_decref(raster);
    return failed(status) ? status : tiff_write_header(&draft->file, big, first);
}

struct status tiff_complete(const char *path, const struct file_plan *plan)
{
    struct tiff_draft *draft;
    int64_t chunk[MAX_AXES], end;
    struct status status = tiff_draft_open(path, plan, chunk, &draft);
    if (!draft)
        return status;
    if (!failed(status))
        status = file_size(&draft->file, &end);
    if (!failed(status))
        status = write_directories(draft, plan, round_up(end, 2));
    tiff_draft_close(draft);
    return status;
}
#endif
