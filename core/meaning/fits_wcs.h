/* The world coordinate system (WCS) in the cards of a FITS header. */
#ifndef HALOD_CORE_MEANING_FITS_WCS_H
#define HALOD_CORE_MEANING_FITS_WCS_H

#include "core/meaning/attributes.h"

/* With `only_shifted`, moves the reference pixel. Otherwise it drops the WCS cards. False if memory ran out. */
bool fits_wcs_move(json_t *fits, bool only_shifted, const struct axis_change *axis_changes);

/* The size of a cell along one of the sky's axes, or 0. */
double fits_wcs_degrees_in_cell(const json_t *fits, int axis);

#endif
