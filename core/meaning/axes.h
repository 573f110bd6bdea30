/* What an array's axes stand for, by the CF conventions, by OME, and by their names. */
#ifndef HALOD_CORE_MEANING_AXES_H
#define HALOD_CORE_MEANING_AXES_H

#include "core/meaning/attributes.h"

/* An axis of no known role counts as AXIS_SPACE. */
enum axis_role { AXIS_SPACE, AXIS_EAST, AXIS_NORTH, AXIS_TIME, AXIS_CHANNEL, AXIS_OTHER };

/* `name` is that of an axis or a coordinate. `attributes` may be NULL. */
enum axis_role axis_role_of(const json_t *attributes, const char *name);

/* OME has time first, then channels, and then space. */
enum ome_rank { OME_TIME, OME_CHANNEL, OME_SPACE };

static inline enum ome_rank ome_rank_of(enum axis_role role)
{
    return role == AXIS_TIME ? OME_TIME : role > AXIS_TIME ? OME_CHANNEL : OME_SPACE;
}

/* Whether the coordinate is a longitude or a latitude on the globe itself. */
bool is_in_degrees(const json_t *attributes, const char *name);

/* A bit for each axis that a filter takes by default: a map's two horizontal axes, or else every axis of space. */
unsigned axes_to_filter(const json_t *attributes, const struct array_info *info);

#endif
