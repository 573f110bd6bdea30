/* TIFF's predictors, a row of `count` cells at a time. Each cell is stored as its difference from the one `samples`
 * cells before it. Predictor 3, for floats, first sorts the bytes by significance, highest first, and subtracts
 * bytes. */
#ifndef HALOD_FORMATS_TIFF_PREDICTOR_H
#define HALOD_FORMATS_TIFF_PREDICTOR_H

#include <stdint.h>

void tiff_predict_integers(void *restrict coded, const void *restrict cells, int64_t count, int64_t cell_size,
                           int64_t samples);
void tiff_restore_integers(void *cells, int64_t count, int64_t cell_size, int64_t samples);

/* These two overwrite their input. */
void tiff_predict_floats(void *restrict coded, void *restrict cells, int64_t count, int64_t cell_size, int64_t samples);
void tiff_restore_floats(void *restrict cells, void *restrict coded, int64_t count, int64_t cell_size, int64_t samples);

#endif
