/* PNG, through libpng. It reports a fault by a jump, so each call of it lies in a function that `guarded` runs. */
#include "formats/format.h"

static bool recognises_png(const void *head, size_t size)
{
    return size >= 4 && memcmp(head, "\x89PNG", 4) == 0;
}

#ifdef HALOD_HAS_PNG
#include <fcntl.h>
#include <inttypes.h>
#include <png.h>
#include <stdlib.h>

#include "formats/supply.h"

enum { MAX_SIDE = 1 << 24, MOST_DEFLATE_RATIO = 1032, SIGNATURE_BYTES = 8, CHUNK_FRAME_BYTES = 12 };

struct png_session {
    png_structp png;
    png_infop about;
    struct status status;
    int64_t offset;
};

struct png_file {
    struct array_file base;
    struct png_session session;
    struct byte_source *source;
    int64_t packed_bytes;
    int passes;
    char *whole; /* An interlaced image, whose rows are complete only at the end. */
    const struct view *into;
};

struct png_writer {
    struct png_session session;
    const struct array_info *info;
    enum dtype dtype; /* In the file. */
    struct marker marker;
    int64_t rows, columns, samples;
    struct file file;
    const struct view *box;
};

static void on_error(png_structp png, const char *message)
{
    struct png_session *session = png_get_error_ptr(png);
    if (!failed(session->status))
        session->status = status_error(STATUS_INVALID_ARGUMENT, "the PNG is corrupt: %s", message);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, const char *message)
{
    /* libpng only warns of rows beyond the image's height, and of a wrong checksum after the last row. */
    if (strncmp(message, "IDAT: ", 6) == 0 && !strstr(message, "Extra compressed data"))
        on_error(png, message);
}

static void stop_if(png_structp png, struct status status)
{
    struct png_session *session = png_get_error_ptr(png);
    if (failed(session->status = status))
        png_longjmp(png, 1);
}

static struct status guarded(struct png_session *session, void (*work)(void *), void *context)
{
    if (!session->about)
        return status_no_memory();
    if (!failed(session->status)) {
        if (setjmp(png_jmpbuf(session->png)) == 0)
            work(context);
    }
    return session->status;
}

static void read_bytes(png_structp png, png_bytep into, size_t size)
{
    struct png_file *file = png_get_io_ptr(png);
    stop_if(png, byte_source_read(file->source, into, size, file->session.offset));
    file->session.offset += (int64_t)size;
}

/* Steps from chunk to chunk, so that a file that was cut short is known before any row is read. */
static struct status measure_chunks(struct png_file *file)
{
    for (int64_t at = SIGNATURE_BYTES; at + CHUNK_FRAME_BYTES <= file->source->size;) {
        png_byte frame[8];
        struct status status = byte_source_read(file->source, frame, sizeof frame, at);
        if (failed(status) || memcmp(frame + 4, "IEND", 4) == 0)
            return status;
        if (memcmp(frame + 4, "IDAT", 4) == 0)
            file->packed_bytes += png_get_uint_32(frame);
        at += CHUNK_FRAME_BYTES + (int64_t)png_get_uint_32(frame);
    }
    return status_error(STATUS_INVALID_ARGUMENT, "the PNG is cut short or corrupt: its chunks do not lead to IEND");
}

static void read_header(void *context)
{
    struct png_file *file = context;
    struct array_info *info = &file->base.info;
    png_structp png = file->session.png;
    png_infop about = file->session.about;
    png_set_read_fn(png, file, read_bytes);
    png_set_user_limits(png, MAX_SIDE, PNG_UINT_31_MAX);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_read_info(png, about);
    int64_t extent[] = {png_get_image_height(png, about), png_get_image_width(png, about), 0};
    int bits = png_get_bit_depth(png, about), colour = png_get_color_type(png, about);
    if (extent[0] * (int64_t)png_get_rowbytes(png, about) > file->packed_bytes * MOST_DEFLATE_RATIO)
        png_error(png, "its header promises more cells than its data can hold");
    info->dtype = bits == 16 ? DTYPE_UINT16 : bits == 1 && colour == PNG_COLOR_TYPE_GRAY ? DTYPE_BOOL : DTYPE_UINT8;
    png_color_16p clear;
    if (colour == PNG_COLOR_TYPE_GRAY && bits >= 8 && png_get_tRNS(png, about, NULL, NULL, &clear) &&
        clear->gray < 1 << bits)
        stop_if(png, nodata_parse(format_number(clear->gray, false).text, info->dtype, &info->nodata));
    if (colour == PNG_COLOR_TYPE_PALETTE)
        png_set_palette_to_rgb(png);
    else if (bits == 1)
        png_set_packing(png);
    else if (bits < 8)
        png_set_expand_gray_1_2_4_to_8(png);
    png_set_swap(png);
    file->passes = png_set_interlace_handling(png);
    png_read_update_info(png, about);
    extent[2] = png_get_channels(png, about);
    info->shape = shape_make(extent[2] > 1 ? 3 : 2, extent);
    stop_if(png, array_set_dims(info, extent[2] > 1 ? "Y,X,S" : "Y,X"));
    if (file->passes > 1 && shape_cells(&info->shape) * dtype_size(info->dtype) > MAX_CHUNK_BYTES)
        stop_if(png,
                status_error(STATUS_INVALID_ARGUMENT,
                             "an interlaced PNG must be held whole, so the limit is %s; save it without interlacing",
                             format_size(MAX_CHUNK_BYTES).text));
}

static void close_png(struct array_file *base)
{
    struct png_file *file = (struct png_file *)base;
    png_destroy_read_struct(&file->session.png, &file->session.about, NULL);
    free(file->whole);
    free(file);
}

static struct status open_png(struct byte_source *source, const struct read_options *options, struct array_file **out)
{
    struct png_file *file = calloc(1, sizeof *file);
    if (!file)
        return status_no_memory();
    file->source = source;
    file->session.png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &file->session, on_error, on_warning);
    file->session.about = png_create_info_struct(file->session.png);
    struct status status = measure_chunks(file);
    if (!failed(status))
        status = guarded(&file->session, read_header, file);
    if (failed(status)) {
        close_png(&file->base);
        return status;
    }
    file->base.sequential = true;
    if (options->describe)
        file->base.attributes = json_pack("{s{si}}", "png", "bits", 8 * (int)dtype_size(file->base.info.dtype));
    *out = &file->base;
    return status;
}

static void read_rows(void *context)
{
    struct png_file *file = context;
    const struct view *into = file->into;
    const struct shape *shape = &file->base.info.shape;
    png_structp png = file->session.png;
    int axis = shape_first_axis(shape);
    struct region all = shape_region(shape),
                  band = region_with(&all, axis, 0, file->passes > 1 ? shape->extent[axis] : 1);
    size_t row_bytes = png_get_rowbytes(png, file->session.about);
    if (!file->whole) {
        if (!(file->whole = calloc((size_t)band.stop[axis], row_bytes)))
            stop_if(png, status_no_memory());
        for (int64_t i = 0; file->passes > 1 && i < file->passes * shape->extent[axis]; i++)
            png_read_row(png, (png_bytep)file->whole + (size_t)(i % shape->extent[axis]) * row_bytes, NULL);
    }
    for (int64_t row = into->region.start[axis]; row < into->region.stop[axis]; row++) {
        struct region one = region_with(&all, axis, row, row + 1);
        struct view decoded = view_dense(file->whole, file->passes > 1 ? &all : &one, into->cell_size);
        if (file->passes == 1)
            png_read_row(png, (png_bytep)file->whole, NULL);
        view_copy(into, &decoded, &one);
    }
    if (into->region.stop[axis] == shape->extent[axis])
        png_read_end(png, NULL);
}

static struct status read_png(struct array_file *base, const struct view *into)
{
    struct png_file *file = (struct png_file *)base;
    file->into = into;
    return guarded(&file->session, read_rows, file);
}

static struct status plan_png(const struct file_plan *plan, struct png_writer *writer)
{
    const struct array_info *info = writer->info = &plan->info;
    const int64_t *extent = info->shape.extent + shape_first_axis(&info->shape);
    json_int_t bits = json_integer_value(json_object_get(json_object_get(plan->attributes, "png"), "bits"));
    bool picture = info->shape.ndim == 2 || (info->shape.ndim == 3 && extent[2] <= 4);
    if (!picture || shape_cells(&info->shape) == 0 || extent[0] > PNG_UINT_31_MAX || extent[1] > MAX_SIDE)
        return status_invalid("format",
                              "a PNG holds [rows, columns] or [rows, columns, 1 to 4], with at most 2^24 columns, and "
                              "the shape is %s; slice or transpose the array, or use TIFF",
                              shape_text(&info->shape).text);
    writer->rows = extent[0];
    writer->columns = extent[1];
    writer->samples = info->shape.ndim == 3 ? extent[2] : 1;
    writer->dtype = info->dtype;
    if (dtype_is_float(info->dtype) && bits)
        writer->dtype = bits == 16 ? DTYPE_UINT16 : DTYPE_UINT8;
    if (info->dtype == DTYPE_BOOL && writer->samples > 1)
        writer->dtype = DTYPE_UINT8;
    if (writer->dtype != DTYPE_BOOL && writer->dtype != DTYPE_UINT8 && writer->dtype != DTYPE_UINT16)
        return status_invalid(
            "format",
            "a PNG holds uint8, uint16 or bool, and the array is %s; set the filter's dtype or cast it, or use TIFF",
            dtype_names[info->dtype]);
    struct nodata own = {.origin = info->nodata.marker, .origin_dtype = info->dtype};
    writer->marker = nodata_origin_as(&own, writer->dtype);
    return status_ok();
}

static struct status check_png(const struct file_plan *plan)
{
    struct png_writer writer;
    return plan_png(plan, &writer);
}

static void write_bytes(png_structp png, png_bytep bytes, size_t size)
{
    struct png_writer *writer = png_get_io_ptr(png);
    stop_if(png, file_write_at(&writer->file, bytes, size, writer->session.offset));
    writer->session.offset += (int64_t)size;
}

static void flush_nothing(png_structp png)
{
    (void)png;
}

static void write_header(void *context)
{
    static const int colours[] = {0, PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGBA};
    struct png_writer *writer = context;
    png_structp png = writer->session.png;
    png_set_write_fn(png, writer, write_bytes, flush_nothing);
    png_set_user_limits(png, MAX_SIDE, PNG_UINT_31_MAX);
    png_set_compression_buffer_size(png, 1 << 18);
    png_set_compression_level(png, 2);
    png_set_filter(png, PNG_FILTER_TYPE_BASE, PNG_FILTER_UP);
    png_set_IHDR(png, writer->session.about, (png_uint_32)writer->columns, (png_uint_32)writer->rows,
                 writer->dtype == DTYPE_BOOL ? 1 : 8 * (int)dtype_size(writer->dtype), colours[writer->samples],
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    if (writer->marker.set && writer->samples == 1)
        png_set_tRNS(png, writer->session.about, NULL, 0, &(png_color_16){.gray = writer->marker.cell.u16});
    png_write_info(png, writer->session.about);
    png_set_packing(png);
    png_set_swap(png);
}

static void write_rows(void *context)
{
    struct png_writer *writer = context;
    int64_t row_cells = writer->columns * writer->samples;
    for (int64_t done = 0; done < region_cells(&writer->box->region); done += row_cells)
        png_write_row(writer->session.png, (png_bytep)writer->box->data + done * dtype_size(writer->dtype));
}

static void write_end(void *context)
{
    png_write_end(((struct png_writer *)context)->session.png, NULL);
}

static struct status write_box(void *context, const struct view *box)
{
    struct png_writer *writer = context;
    const struct array_info *info = writer->info;
    struct conversion rounding = conversion_between(info->dtype, info->nodata.marker, writer->dtype, writer->marker);
    int64_t unmarked = 0, count = info->dtype == writer->dtype ? 0 : region_cells(&box->region);
    for (int64_t i = 0; i < count; i++) {
        union cell cell = {.u64 = 0};
        memcpy(&cell, box->data + i * box->cell_size, (size_t)box->cell_size);
        cell_bits_put(box->data, dtype_size(writer->dtype), i, convert_cell(&rounding, cell.u64, &unmarked));
    }
    if (unmarked)
        return status_error(STATUS_FAILED_PRECONDITION,
                            "the result has missing cells, and the PNG has no value to mark "
                            "them with; give the export a nodata that %s holds",
                            dtype_names[writer->dtype]);
    writer->box = box;
    return guarded(&writer->session, write_rows, writer);
}

static struct status write_png(const char *path, const struct file_plan *plan, const struct cell_supply *cells)
{
    struct png_writer writer = {.file.fd = -1};
    writer.session.png = png_create_write_struct(PNG_LIBPNG_VER_STRING, &writer.session, on_error, on_warning);
    writer.session.about = png_create_info_struct(writer.session.png);
    struct status status = plan_png(plan, &writer);
    if (!failed(status))
        status = file_open_exact(path, O_WRONLY | O_CREAT | O_EXCL, &writer.file);
    if (!failed(status))
        status = guarded(&writer.session, write_header, &writer);
    if (!failed(status))
        status = supply_in_order(cells, &plan->info, max64(SUPPLY_BYTES / 8, writer.columns * writer.samples),
                                 write_box, &writer);
    if (!failed(status))
        status = guarded(&writer.session, write_end, &writer);
    png_destroy_write_struct(&writer.session.png, &writer.session.about);
    file_close(&writer.file);
    return status;
}
#endif

const struct format png_format = {
    .name = "png",
    .extensions = NAMES("png"),
    .recognises = recognises_png,
#ifdef HALOD_HAS_PNG
    .open = open_png,
    .close = close_png,
    .read = read_png,
    .check = check_png,
    .write_whole = write_png,
#else
    .missing_package = "libpng-dev",
#endif
};
