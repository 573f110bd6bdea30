#include "formats/fits/writer.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>

#include "core/meaning/coordinates.h"
#include "formats/cells.h"

enum { CELLS_AT_A_TIME = 1 << 16 };

bool fits_card_is_structural(const char *card)
{
    char keyword[9];
    text_copy(keyword, sizeof keyword, card);
    keyword[strcspn(keyword, " =")] = '\0';
    if (strncmp(keyword, "NAXIS", 5) == 0)
        return !keyword[5 + strspn(keyword + 5, "0123456789")];
    return find_name(NAMES("SIMPLE", "XTENSION", "BITPIX", "EXTEND", "PCOUNT", "GCOUNT", "GROUPS", "INHERIT", "BSCALE",
                           "BZERO", "BLANK", "CHECKSUM", "DATASUM", "DATAMIN", "DATAMAX", "END"),
                     keyword) >= 0;
}

uint64_t fits_flipped_bit(enum dtype dtype)
{
    bool flipped = dtype == DTYPE_INT8 || dtype == DTYPE_UINT16 || dtype == DTYPE_UINT32 || dtype == DTYPE_UINT64;
    return flipped ? dtype_all_ones(dtype) / 2 + 1 : 0;
}

void fits_flip(void *cells, int64_t count, enum dtype dtype)
{
    int64_t size = dtype_size(dtype);
    for (int64_t i = 0; fits_flipped_bit(dtype) && i < count; i++)
        ((uint8_t *)cells)[(i + 1) * size - 1] ^= 0x80;
}

static enum dtype stored_type(enum dtype dtype)
{
    return dtype == DTYPE_FLOAT16 ? DTYPE_FLOAT32 : dtype;
}

static int64_t data_bytes(const struct array_info *info)
{
    return round_up(shape_cells(&info->shape) * dtype_size(stored_type(info->dtype)), FITS_BLOCK);
}

/* A header is printable ASCII. */
static void put_card(FILE *out, const char *card)
{
    for (size_t i = 0, length = strlen(card); i < FITS_CARD; i++)
        fputc(i >= length ? ' ' : card[i] >= ' ' && card[i] <= '~' ? card[i] : '?', out);
}

static void put_integer(FILE *out, const char *keyword, int64_t value)
{
    fprintf(out, "%-8s= %20" PRId64 "%50s", keyword, value, "");
}

static void put_structure(FILE *out, const struct array_info *info)
{
    enum dtype dtype = stored_type(info->dtype);
    uint64_t flipped = fits_flipped_bit(dtype);
    put_card(out, "SIMPLE  =                    T");
    put_integer(out, "BITPIX", (dtype_is_float(dtype) ? -8 : 8) * dtype_size(dtype));
    put_integer(out, "NAXIS", info->shape.ndim);
    for (int i = 1; i <= info->shape.ndim; i++)
        put_integer(out, (char[]){'N', 'A', 'X', 'I', 'S', (char)('0' + i), '\0'}, info->shape.extent[MAX_AXES - i]);
    if (flipped)
        put_integer(out, "BSCALE", 1);
    if (dtype == DTYPE_INT8)
        put_integer(out, "BZERO", INT8_MIN);
    else if (flipped)
        fprintf(out, "BZERO   = %20" PRIu64 "%50s", flipped, "");
    uint64_t blank = info->nodata.marker.cell.u64 ^ flipped;
    if (info->nodata.marker.set && !dtype_is_float(dtype))
        put_integer(out, "BLANK", dtype_size(dtype) == 1 ? (int64_t)blank : sign_extended(dtype, blank));
}

struct status fits_create(const char *path, const struct file_plan *plan)
{
    char *header = NULL;
    size_t size, index;
    FILE *out = open_memstream(&header, &size);
    if (!out)
        return status_no_memory();
    put_structure(out, &plan->info);
    if (JSON_AT(plan->attributes, "fits", "extensions"))
        put_card(out, "EXTEND  =                    T");
    /* These two are present if the cells were imported as stored. A type with a flipped bit has its own BZERO
     * already. */
    for (int i = 0; i < 2 && !fits_flipped_bit(plan->info.dtype); i++) {
        const json_t *factor = JSON_AT(plan->attributes, "attrs", i ? "add_offset" : "scale_factor");
        if (json_is_number(factor))
            fprintf(out, "%-8s= %24.16E%46s", i ? "BZERO" : "BSCALE", json_number_value(factor), "");
    }
    json_t *card;
    json_array_foreach (json_object_get(json_object_get(plan->attributes, "fits"), "cards"), index, card)
        if (json_is_string(card) && !fits_card_is_structural(json_string_value(card)))
            put_card(out, json_string_value(card));
    put_card(out, "END");
    fprintf(out, "%*s", (int)floor_mod(-ftell(out), FITS_BLOCK), "");
    if (!text_stream_finish(out, &header))
        return status_no_memory();
    struct file file;
    struct status status = file_open_exact(path, O_WRONLY | O_CREAT | O_EXCL, &file);
    if (!failed(status))
        status = file_reserve(&file, (int64_t)size + data_bytes(&plan->info));
    if (!failed(status))
        status = file_write_at(&file, header, size, 0);
    file_close(&file);
    free(header);
    return status;
}

struct status fits_complete(const char *path, const struct file_plan *plan)
{
    const json_t *extensions = JSON_AT(plan->attributes, "fits", "extensions");
    struct file file;
    int64_t end = 0;
    struct status status = file_open_exact(path, O_WRONLY, &file);
    for (size_t i = 0; i < json_array_size(extensions) && !failed(status) && !failed(status = file_size(&file, &end));
         i++) {
        const char *hex = JSON_TEXT(json_array_get(extensions, i), NULL);
        size_t size = strlen(hex) / 2;
        char *bytes = malloc(size + 1);
        if (bytes)
            hex_to_bytes(hex, bytes, size);
        status = bytes ? file_write_at(&file, bytes, size, end) : status_no_memory();
        free(bytes);
    }
    file_close(&file);
    return status;
}

/* A float's only marker in FITS is NaN. */
static void encode(const struct array_info *info, char *stored, char *cells, int64_t count)
{
    struct packing packing = packing_none(info->dtype);
    packing.dtype = stored_type(info->dtype);
    packing.marker_count = dtype_is_float(info->dtype) && info->nodata.marker.set;
    packing.markers[0] = info->nodata.marker.cell.u64;
    int64_t size = dtype_size(packing.dtype);
    if (packing_changes_cells(&packing))
        packing_unpack(&packing, (struct line){stored, size}, (struct line){cells, dtype_size(info->dtype)}, count);
    else
        memcpy(stored, cells, (size_t)(count * size));
    fits_flip(stored, count, info->dtype);
    swap_byte_order(stored, count, size);
}

struct status fits_write_cells(const struct file *file, const struct array_info *info, const struct view *cells)
{
    int64_t size = dtype_size(stored_type(info->dtype)), end = 0;
    char *stored = malloc((size_t)(CELLS_AT_A_TIME * size));
    if (!stored)
        return status_no_memory();
    struct status status = file_size(file, &end);
    struct view offsets = view_of_offsets(&info->shape);
    struct row_walk walk;
    row_walk_begin(&walk, cells, &offsets, &cells->region);
    do {
        for (int64_t done = 0; done < walk.length && !failed(status); done += CELLS_AT_A_TIME) {
            int64_t count = min64(CELLS_AT_A_TIME, walk.length - done);
            encode(info, stored, walk.to + done * cells->cell_size, count);
            status = file_write_at(file, stored, (size_t)(count * size),
                                   end - data_bytes(info) + (walk.from_offset + done) * size);
        }
    } while (!failed(status) && row_walk_next(&walk));
    free(stored);
    return status;
}
