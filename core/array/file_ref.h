/* Describes a file that a job imports or exports, with the options of that step. */
#ifndef HALOD_CORE_ARRAY_FILE_REF_H
#define HALOD_CORE_ARRAY_FILE_REF_H

#include <limits.h>

#include "core/array/array_info.h"

enum { VARIABLE_SIZE = 256, MOST_VARIABLES = 64, MOST_LEVELS = 32 };

/* How an import or an upload interprets a file's cells. All zero is the default. */
struct read_choices {
    bool stored; /* Take stored values, not physical ones. */
    enum { PALETTE_UNSET, PALETTE_COLOURS, PALETTE_INDICES } palette;
    enum { HEADER_UNSET, HEADER_ABSENT, HEADER_PRESENT } header;
    char nodata[48]; /* As given, or "null". In a file of scaled values, it is a stored value. */
};

#define VALUES_NAMES NAMES("physical", "stored")
#define JOIN_NAMES NAMES("mosaic", "series", "stack")
#define PALETTE_NAMES NAMES("colours", "indices")

/* An export's levels. Each is the one before it, coarsened by 2 along `row_axis` and the axis after that. */
struct pyramid {
    int levels; /* Counts the full size too. 0 until the request or the format has chosen. */
    int row_axis;
    enum { RESAMPLING_UNSET, RESAMPLING_MEAN, RESAMPLING_MODE } resampling;
};

struct shape pyramid_shape(const struct pyramid *pyramid, const struct shape *full, int level);

struct file_ref {
    /* Absolute, without links, and already checked against the files root; or an object's allowed URI. */
    char path[PATH_MAX];
    char format[16];
    char variable[VARIABLE_SIZE];       /* Empty if the request names none. */
    bool follow_links;                  /* Whether a file inside a directory may be a link. */
    char dims[MAX_AXES][DIM_NAME_SIZE]; /* The file's, or an exported array's, which may decide the file's layout. */
    size_t reach;                       /* The length of the shortest prefix of `path` that the job may touch. */
    /* For imports. */
    struct read_choices choices;
    enum join { JOIN_UNSET, JOIN_MOSAIC, JOIN_SERIES, JOIN_STACK } join;
    bool is_collection; /* It is many files, and `path` is the folder that holds them all. */
    char buckets[1024]; /* Prefixes that the file may refer to, separated by commas; "*" for any. */
    bool needs_meaning; /* Its cells cannot be decoded without its description. */
    bool rescaled;      /* `choices.nodata` has been applied. */
    bool has_others;    /* The file has more arrays, which its format cannot keep beside a new one. */
    uint64_t version;   /* The file's version when the job was planned: see formats/vfs/version.h. */
    char folder[1024];  /* The array's own folder in a store. */
    /* The rest is for exports. */
    bool overwrite;
    bool keeps_others;            /* It replaces one variable of the file, and not the whole. */
    char replaced[VARIABLE_SIZE]; /* That variable, as an import would name it. */
    bool as_ome;                  /* A Zarr store is to be OME-Zarr. */
    char compression[16];         /* Empty for the format's own choice. */
    int64_t chunks[MAX_AXES];     /* By internal axis; all 0 for the format's own choice. */
    int64_t shards[MAX_AXES];     /* By internal axis; all 0 for no shards. */
    struct pyramid pyramid;
    int number;                          /* Its position among the variables that go into one file. */
    size_t existing;                     /* The length of the prefix of `path` that is a folder already. */
    struct nodata nodata;                /* The file's own. */
    struct conversion marker_conversion; /* Converts missing cells, if the file's marker is not the array's. */
};

/* Sets an export's `dims`, `nodata` and `marker_conversion`. If `given` is NULL, the file gets the marker of the
 * array's source. But floats get NaN if that marker is a value which results often have, such as 0, -1 or 255. */
void file_ref_describe(struct file_ref *target, const struct array_info *array, const struct nodata *given);

#endif
