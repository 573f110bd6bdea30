/* Users' file formats, behind one reader and one writer interface. A format fills in one of three ways to read and
 * one of three ways to write; formats/read/reader.h and formats/write/draft.h make them all look alike to the rest of
 * halod. */
#ifndef HALOD_FORMATS_FORMAT_H
#define HALOD_FORMATS_FORMAT_H

#include <jansson.h>

#include "core/array/array_info.h"
#include "core/array/file_ref.h"
#include "core/array/view.h"
#include "formats/io/coder.h"
#include "formats/packing.h"
#include "formats/vfs/byte_source.h"

enum {
    FORMAT_HEAD_BYTES = 4096,
    MAX_CHUNK_BYTES = 1 << 30,
    MAX_ATTRIBUTE_BYTES = 16 << 20,    /* Of a header's own. */
    MAX_DESCRIPTION_BYTES = 256 << 20, /* With the coordinates, as JSON. */
};

/* An open file. Each format's own struct starts with this one, which is all zero but for what the format sets. */
struct array_file {
    const struct format *format; /* Set by the caller. */
    struct array_info info;      /* With `dims` and `nodata`. */
    json_t *attributes;          /* See core/meaning/attributes.h. May be NULL. The caller releases it, not `close`. */
    /* By internal axis. If set, cells move by read_chunk or write_chunk. Chunks start at cell 0. */
    int64_t chunk[MAX_AXES];
    /* `read` is then asked for each index of the user's axis 0 once, in order, with all of the other axes. */
    bool sequential;
    const char *folder; /* In a directory: where the array lies. */
    bool is_draft;      /* Set by the caller. */
    bool has_others;    /* The file has more arrays, and the format cannot merge. */
    json_t *companions; /* The paths of the other files that it reads, as keys; released as `attributes` is. */
    /* A format gives its cells as they are stored, and formats/read/decoding.h makes values of them by these. */
    bool is_packed; /* Else `packing` is not used, and `info.nodata` is. */
    struct packing packing;
    bool has_mask;
    struct isolation *mask; /* It reads the mask, whose rows lie along `row_axis`. */
    int row_axis;
    bool needs_meaning, rescaled; /* As in struct file_ref. */
};

struct read_options {
    const char *variable; /* NULL if none is named. Errors about it have the field "variable". */
    bool follow_links;    /* Inside a directory. */
    bool describe;        /* Whether `attributes` is wanted. Workers mostly do without. */
    const struct format *format;
    const struct file_ref *ref;      /* NULL if the file may refer to no other, and has no sidecars. */
    const struct gdal_request *gdal; /* For formats/geo/reader.c. */
    struct read_choices choices;
    struct open_cache *cache; /* For a file of a collection; else NULL. */
};

/* What an export is to hold. */
struct file_plan {
    const struct format *format;
    bool as_ome;
    struct array_info info;   /* `nodata` is the file's, and the cells come with `nodata.marker` in their holes. */
    const json_t *attributes; /* May be NULL. */
    const char *variable;     /* As given, else as imported, else NULL. */
    const char *compression;  /* One of the format's `compressions`; NULL if it has none. */
    int64_t chunk[MAX_AXES];  /* As given, by internal axis and at least 1; or all 0. */
    int64_t shard[MAX_AXES];  /* The same. */
    struct pyramid pyramid;
    int level;                    /* That open_draft is to open. `info` has the full size all the same. */
    const char *history;          /* The line that the export adds to the dataset's. May be NULL. */
    const struct file_plan *next; /* The file's next variable, or NULL. */
};

/* Gives a single writer the cells, in any order. */
struct cell_source {
    struct status (*read)(const struct cell_source *source, const struct view *into);
    const struct cell_source *next; /* Of the plan's next variable. */
};

struct export_request;
struct merge;
struct publication;

/* Views are of host memory, in C order, with adjacent cells along the last axis; rows may have gaps between them. Any
 * function may be called from several threads at once for different files. */
struct format {
    const char *name;
    const char *const *extensions; /* Ended by NULL. */
    /* From the first FORMAT_HEAD_BYTES, or all of a shorter file. NULL if only the extension can tell. */
    bool (*recognises)(const void *head, size_t size);
    /* The package that this build lacks, or NULL. If set, nothing below is used. */
    const char *missing_package;

    bool needs_path;                 /* Its library opens files by name, so an object is copied to a disk first. */
    bool has_variables, has_chunks;  /* Else the fields `variable` and `chunks` are refused. */
    bool has_shards;                 /* The same for `shards`. */
    const char *media_type;          /* If all that it writes is one file. */
    bool has_series;                 /* An import may name a `variable`, though an export may not. */
    bool is_directory;               /* Then `source` has only its name. */
    bool shows_palette;              /* By default it gives a palette's colours, and not its indices. */
    const struct gdal_driver *gdal;  /* If GDAL reads its cells. */
    const char *const *compressions; /* That it writes, the default first, ended by NULL. May be NULL. */

    /* Checks what it can of the file, such as its length, before any cell is read. `source` outlives the file. */
    struct status (*open)(struct byte_source *source, const struct read_options *options, struct array_file **out);
    void (*close)(struct array_file *file); /* Also for drafts. */
    /* Any region that is not empty, unless the file is sequential. One call at a time. */
    struct status (*read)(struct array_file *file, const struct view *into);
    /* Called from many threads at once, each with its own coder. `chunk` is dense and whole, so at an edge its region
     * reaches past the array, where its cells do not matter. The function may change the strides. */
    struct status (*read_chunk)(struct array_file *file, struct coder *coder, struct view *chunk);
    struct status (*read_mask)(struct array_file *file, const struct view *into); /* In a helper: 0 in the holes. */
    void (*preload)(void); /* In a helper that forks: what is the same for all files. May be NULL. */

    /* Refuses, at submission, what the format cannot hold. May be NULL. */
    struct status (*check)(const struct file_plan *plan);

    /* The levels that it writes unless it is told otherwise; 0 if it can hold no pyramid. May be NULL. Such a format
     * has write_chunk, and its chunks have even sides wherever a level has more than one of them. */
    struct pyramid (*pyramid)(const struct file_plan *plan);

    /* With a single writer: the server calls this once the workers are done. `path` is new. The caller syncs it. */
    struct status (*write_whole)(const char *path, const struct file_plan *plan, const struct cell_source *cells);

    /* Else the server creates the file; the workers, maybe on several hosts, and then the server open it and write
     * parts of it at the same time; and the server completes it (may be NULL). The caller syncs it. */
    struct status (*create)(const char *path, const struct file_plan *plan);
    struct status (*open_draft)(const char *path, const struct file_plan *plan, struct array_file **out);
    struct status (*write)(struct array_file *file, const struct view *cells);
    /* As read_chunk. Each chunk comes once, with zeros past the array, and the function may change its cells. */
    struct status (*write_chunk)(struct array_file *file, struct coder *coder, const struct view *chunk);
    struct status (*finish)(struct array_file *file); /* After a writer's last chunk. May be NULL. */
    struct status (*complete)(const char *path, const struct file_plan *plan);

    /* For a target that exists. Each may be NULL. */
    struct status (*merge)(struct byte_source *old, const struct merge *merge);     /* See formats/write/merging.h. */
    struct status (*fit_target)(struct file_ref *target, const json_t *attributes); /* At submission. */
    struct status (*plan_moves)(struct publication *publication, const char *path,
                                const struct export_request *request);
};

extern const struct format npy_format, zarr_format, zarr2_format, tiff_format, cog_format, netcdf_format, fits_format,
    png_format, jpeg_format, jp2_format, erdas_format, envi_format, grib_format, vrt_format, esri_format, json_format,
    csv_format;

/* These three refuse a format that the build lacks. */

struct status format_named(const char *name, const struct format **format);

/* The format that the first FORMAT_HEAD_BYTES of a file (or all, if it is shorter) belong to. */
struct status format_recognise(const void *head, size_t size, const struct format **format);

struct status format_by_extension(const char *path, const struct format **format);

#endif
