/* What the source files of a survey share. Each way of joining has its own source file. */
#ifndef HALOD_FORMATS_COLLECTION_SURVEY_H
#define HALOD_FORMATS_COLLECTION_SURVEY_H

#include <pthread.h>

#include "core/meaning/coordinates.h"
#include "formats/collection/collection.h"
#include "formats/collection/manifest.h"

/* What the survey keeps of one of the collection's files. */
struct part {
    const struct listed_file *file;
    const char *name;            /* Within the folder that has them all, and short enough for a message. */
    struct manifest_entry entry; /* Its region starts at 0 until the parts are arranged. */
    struct nodata nodata;
    json_t *coordinates; /* In a series: those that are joined. */
};

struct survey {
    const struct file_ref *ref;
    struct part *parts;
    size_t count;
    bool is_chosen;
    enum join join;
    /* These two describe the first file while the others are read, and then the whole array. */
    struct array_info info;
    json_t *attributes;
    unsigned free_axes;         /* A bit for each axis along which the files may differ. */
    json_t *place;              /* The first file's, as cf_place returns it; NULL without a transform. */
    char joined[VARIABLE_SIZE]; /* In a series: the coordinate that gives the order. */
    /* For survey.c. */
    struct open_cache *cache;
    int64_t chunk[MAX_AXES]; /* The first file's chunk, or all 0. */
    pthread_mutex_t mutex;   /* Guards the two fields below. */
    json_t *versions;
    json_t *conflicts; /* By "attrs", "global_attrs" and "coordinates": the keys on which the files disagree. */
};

/* fit.c */

/* The error for two files that do not fit together, for this reason. */
struct status mismatch(const struct part *a, const struct part *b, const char *format, ...) PRINTF_LIKE(3);

/* Refuses a file that differs from the first other than along the free axes. */
struct status check_fit(const struct survey *survey, const struct part *part, const struct array_file *file);

/* Whether two coordinates have the same values, as far as float32 tells. Either may be NULL. */
bool same_values(const json_t *a, const json_t *b);

/* Whether a coordinate lies along one of the free axes. */
bool is_along_free_axis(const struct survey *survey, const json_t *coordinate);

/* Puts an axis before the others. False if there is no room. */
bool add_axis(struct survey *survey, const char *name, int64_t extent);

/* Each `take` checks one file, and keeps what its join needs; many run at once. Each `arrange` then gives every part
 * its region, and makes `info` and `attributes` those of the whole. */

/* mosaic.c */
json_t *mosaic_place(const struct array_file *file); /* The caller releases it. NULL without a transform. */
bool mosaic_has_moved(const struct survey *survey, const struct array_file *file);
struct status mosaic_take(const struct survey *survey, struct part *part, const struct array_file *file);
struct status mosaic_arrange(struct survey *survey);

/* series.c. series_find looks for a coordinate to order the files by, and sets `joined` and `free_axes`. It is false if
 * there is none. */
enum series_sign { SIGN_TIME_DIFFERS, SIGN_ANY_DIFFERS, SIGN_TIME_AXIS };
bool series_find(struct survey *survey, const struct array_file *second, enum series_sign sign);
struct status series_take(const struct survey *survey, struct part *part, const struct array_file *file);
struct status series_arrange(struct survey *survey);

/* stack.c */
struct status stack_arrange(struct survey *survey);

/* manifest.c: settles the type and the holes, and sets the plan's manifest. */
struct status manifest_make(struct survey *survey, struct plan *plan);

#endif
