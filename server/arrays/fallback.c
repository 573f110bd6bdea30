#include "server/arrays/fallback.h"

#include "os/clock.h"
#include "os/log.h"
#include "server/arrays/recipe.h"
#include "server/arrays/record.h"

struct status array_check_available(struct array_table *table, struct array *array)
{
    const struct member *lost = array->placement && !array->copy ? placement_lost_member(array->placement) : NULL;
    if (lost && !array->recipe.pinned)
        array->failure =
            status_error(STATUS_DATA_LOSS, "part of array \"%s\" was lost with worker %s; upload or compute it again",
                         array->id, lost->id);
    if (lost)
        placement_release(&table->placements, &array->placement);
    bool still_fails = array->failure.code == STATUS_DATA_LOSS || clock_seconds() < array->retry_after;
    return still_fails && !array->placement ? array->failure : status_ok();
}

struct status array_place(struct array_table *table, struct array *array)
{
    if (array->placement && !placement_adopt_membership(&table->placements, array->placement) && array->copy)
        placement_release(&table->placements, &array->placement);
    struct status status = array_check_available(table, array);
    if (failed(status) || array->placement || !array->copy)
        return status;
    return (array->placement = placement_of_copy(&table->placements, array->copy)) ? status : status_no_memory();
}

struct status array_recover_from_damage(struct array_table *table, struct array *array, struct status damage)
{
    if (!array->placement || array->placement->key != damage.damaged_key)
        return status_ok();
    struct status status = array->durable ? recipe_pin(table, array) : damage;
    if (status.code == STATUS_DATA_LOSS)
        status = status_error(STATUS_DATA_LOSS, "array \"%s\" is damaged (%.200s); upload or compute it again",
                              array->id, damage.message);
    if (failed(status)) {
        log_event(LOG_ERROR, "%s", status.message);
        return status;
    }
    log_event(LOG_WARNING, "array \"%s\" is damaged, and is computed again: %s", array->id, damage.message);
    placement_release(&table->placements, &array->placement);
    copy_release(&table->placements, &array->copy);
    /* If the record cannot be written, a restart finds the damage again. */
    array_record_write(table, array);
    return status;
}
