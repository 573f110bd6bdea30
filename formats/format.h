/* The interface that every file format implements.
 *
 * A format reads by regions, sequentially or by chunks. It writes a whole file from one process, or regions or chunks
 * from many. formats/read/reader.h and formats/write/draft.h hide these differences from the rest of halod. */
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
    MAX_ATTRIBUTE_BYTES = 16 << 20,    /* The limit on a header's own attributes. */
    MAX_DESCRIPTION_BYTES = 256 << 20, /* The limit on attributes and coordinates, as JSON. */
};

/* An open file. Each format's own struct starts with this one. Fields that the format does not set are zero. */
struct array_file {
    const struct format *format; /* Set by the caller. */
    struct array_info info;      /* Includes `dims` and `nodata`. */
    json_t *attributes;          /* See core/meaning/attributes.h. May be NULL. The caller releases it, not `close`. */
    /* A chunk's extents, by internal axis. If they are set, cells move by read_chunk or write_chunk. Chunks start at
     * cell 0. */
    int64_t chunk[MAX_AXES];
    /* If set, `read` is asked for each index of the user's axis 0 once, in order, with all of the other axes. */
    bool sequential;
    const char *folder; /* In a directory format, the subfolder that holds the array. */
    bool is_draft;      /* Set by the caller. */
    bool has_others;    /* The file has more arrays, and the format cannot merge. */
    json_t *companions; /* Its keys are the paths of the other files that were read. The caller releases it. */
    /* A format returns its cells as they are stored. formats/read/decoding.h turns them into values, using the fields
     * below. */
    bool is_packed; /* If false, `info.nodata` applies in place of `packing`. */
    struct packing packing;
    bool has_mask;
    struct isolation *mask; /* The helpers that read the mask, whose rows lie along `row_axis`. */
    int row_axis;
    bool needs_meaning, rescaled; /* As in struct file_ref. */
};

struct read_options {
    const char *variable; /* NULL if none is named. Errors about it have the field "variable". */
    bool follow_links;    /* Whether a file inside a directory may be a link. */
    bool describe;        /* Whether `attributes` is wanted. Workers mostly do without. */
    const struct format *format;
    const struct file_ref *ref;      /* NULL if the file may refer to no other, and has no sidecars. */
    const struct gdal_request *gdal; /* For formats/geo/reader.c. */
    struct read_choices choices;
    struct open_cache *cache; /* NULL unless the file belongs to a collection. */
};

/* What an export is to hold. */
struct file_plan {
    const struct format *format;
    bool as_ome;
    struct array_info info;   /* `nodata` is the file's, and missing cells arrive as `nodata.marker`. */
    const json_t *attributes; /* May be NULL. */
    const char *variable;     /* The requested name, or else the imported one, or else NULL. */
    const char *compression;  /* One of the format's `compressions`; NULL if it has none. */
    int64_t chunk[MAX_AXES];  /* The requested extents by internal axis, each at least 1; or all 0. */
    int64_t shard[MAX_AXES];  /* Likewise. */
    struct pyramid pyramid;
    int level;                    /* The pyramid level for open_draft to open. `info` still has the full size. */
    const char *history;          /* The line to add to the dataset's history. May be NULL. */
    const struct file_plan *next; /* The file's next variable, or NULL. */
};

/* Supplies the cells to a format that writes a whole file at once. It may read them in any order. */
struct cell_source {
    struct status (*read)(const struct cell_source *source, const struct view *into);
    const struct cell_source *next; /* The source for the plan's next variable. */
};

struct export_request;
struct merge;
struct publication;

/* Views are of host memory, in C order, with adjacent cells along the last axis; rows may have gaps between them. Any
 * function may be called from several threads at once for different files. */
struct format {
    const char *name;
    const char *const *extensions; /* Ended by NULL. */
    /* Checks the first FORMAT_HEAD_BYTES, or all of a shorter file. NULL if only the extension can tell. */
    bool (*recognises)(const void *head, size_t size);
    /* The package that this build lacks, or NULL. If set, nothing below is used. */
    const char *missing_package;

    bool needs_path;                 /* Its library opens files by name, so an object is copied to a disk first. */
    bool has_variables, has_chunks;  /* If false, requests may not give `variable` or `chunks`. */
    bool has_shards;                 /* If false, requests may not give `shards`. */
    const char *media_type;          /* Set only if an export is a single file. */
    bool has_series;                 /* An import may name a `variable`, though an export may not. */
    bool is_directory;               /* If set, the `source` passed to `open` has only its name. */
    bool shows_palette;              /* By default an import returns a palette's colours, not its indices. */
    const struct gdal_driver *gdal;  /* Set if GDAL reads the cells. */
    const char *const *compressions; /* Those it can write, the default first, ended by NULL. May be NULL. */

    /* Checks what it can of the file, such as its length, before any cell is read. `source` outlives the file. */
    struct status (*open)(struct byte_source *source, const struct read_options *options, struct array_file **out);
    void (*close)(struct array_file *file); /* Closes drafts too. */
    /* Reads any region that is not empty, unless the file is sequential. Calls must not overlap. */
    struct status (*read)(struct array_file *file, const struct view *into);
    /* Called from many threads at once, each with its own coder. `chunk` is dense and whole, so at an edge its region
     * reaches past the array, where its cells do not matter. The function may change the strides. */
    struct status (*read_chunk)(struct array_file *file, struct coder *coder, struct view *chunk);
    /* Runs in a helper. Sets missing cells to 0. */
    struct status (*read_mask)(struct array_file *file, const struct view *into);
    void (*preload)(void); /* Loads the library in a helper, before that forks for each file. May be NULL. */

    /* Refuses, at submission, what the format cannot hold. May be NULL. */
    struct status (*check)(const struct file_plan *plan);

    /* The default levels, or 0 if the format cannot hold a pyramid. May be NULL. A format with levels must have
     * write_chunk, and its chunks must have even sides wherever a level has more than one of them. */
    struct pyramid (*pyramid)(const struct file_plan *plan);

    /* For a format that one process must write. The server calls this once the workers are done. `path` is new, and the
     * caller syncs it. */
    struct status (*write_whole)(const char *path, const struct file_plan *plan, const struct cell_source *cells);

    /* For all other formats. The server creates the file. The workers, maybe on several hosts, and then the server open
     * it and write parts of it at the same time. Last, the server calls `complete`, which may be NULL, and the caller
     * syncs the file. */
    struct status (*create)(const char *path, const struct file_plan *plan);
    struct status (*open_draft)(const char *path, const struct file_plan *plan, struct array_file **out);
    struct status (*write)(struct array_file *file, const struct view *cells);
    /* Called like read_chunk. Each chunk comes once, with zeros past the array. The function may change its cells. */
    struct status (*write_chunk)(struct array_file *file, struct coder *coder, const struct view *chunk);
    struct status (*finish)(struct array_file *file); /* Called after a writer's last chunk. May be NULL. */
    struct status (*complete)(const char *path, const struct file_plan *plan);

    /* These three handle a target that exists already. Each may be NULL. */
    struct status (*merge)(struct byte_source *old, const struct merge *merge);     /* See formats/write/merging.h. */
    struct status (*fit_target)(struct file_ref *target, const json_t *attributes); /* Called at submission. */
    struct status (*plan_moves)(struct publication *publication, const char *path,
                                const struct export_request *request);
};

extern const struct format npy_format, zarr_format, zarr2_format, tiff_format, cog_format, netcdf_format, fits_format,
    png_format, jpeg_format, jp2_format, erdas_format, envi_format, grib_format, vrt_format, esri_format, json_format,
    csv_format;

/* These three look a format up, and fail if this build lacks its library. */

struct status format_named(const char *name, const struct format **format);

/* The format that the first FORMAT_HEAD_BYTES of a file (or all, if it is shorter) belong to. */
struct status format_recognise(const void *head, size_t size, const struct format **format);

struct status format_by_extension(const char *path, const struct format **format);

#endif
