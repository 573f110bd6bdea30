#include "server/arrays/recipe.h"

#include <stdlib.h>

/* Past these limits a job waits for its output to be stored, so that x = f(x) in a loop builds no endless chain of
 * recipes. */
enum { MOST_DEPTH = 64, MOST_SECONDS = 60, MOST_BYTES_FACTOR = 4, BYTES_ALWAYS_ALLOWED = 1 << 30 };

static void count_costs(struct recipe *recipe)
{
    recipe->depth = 1;
    recipe->stored_bytes = 0;
    recipe->seconds = json_number_value(json_object_get(recipe->text, "seconds"));
    for (size_t i = 0; i < recipe->inputs.count; i++) {
        const struct array *input = recipe->inputs.items[i];
        const struct recipe *before = input->recipe.pinned ? &input->recipe : NULL;
        recipe->depth = max64(recipe->depth, before ? before->depth + 1 : 1);
        recipe->seconds += before ? before->seconds : 0;
        recipe->stored_bytes =
            min64(recipe->stored_bytes + (before ? before->stored_bytes : array_bytes(input)), INT64_MAX / 4);
    }
}

struct status recipe_pin(struct array_table *table, struct array *array)
{
    struct recipe *recipe = &array->recipe;
    const json_t *etags = json_object_get(recipe->text, "inputs");
    if (recipe->pinned)
        return status_ok();
    if (json_integer_value(json_object_get(recipe->text, "numerics")) != NUMERICS_VERSION)
        return status_error(STATUS_DATA_LOSS, "array \"%s\" has no recipe; upload or compute it again", array->id);
    if (!LIST_RESERVE(recipe->inputs, json_array_size(etags) + 1))
        return status_no_memory();
    recipe->pinned = true;
    table->pinned_recipes++;
    for (size_t i = 0; i < json_array_size(etags); i++) {
        struct array *input = array_with_etag(table, json_string_value(json_array_get(etags, i)));
        if (!input || input->failure.code == STATUS_DATA_LOSS) {
            recipe_unpin(table, array);
            return status_error(STATUS_DATA_LOSS, "what array \"%s\" was computed from is gone; compute it again",
                                array->id);
        }
        input->pinning_references++;
        recipe->inputs.items[recipe->inputs.count++] = array_share(input);
    }
    count_costs(recipe);
    return status_ok();
}

void recipe_unpin(struct array_table *table, struct array *array)
{
    struct recipe *recipe = &array->recipe;
    table->pinned_recipes -= recipe->pinned;
    while (recipe->inputs.count > 0) {
        struct array *input = recipe->inputs.items[--recipe->inputs.count];
        input->pinning_references--;
        array_release(table, input);
    }
    free(recipe->inputs.items);
    *recipe = (struct recipe){.text = recipe->text};
}

bool recipe_suffices(const struct array *array)
{
    const struct recipe *recipe = &array->recipe;
    for (size_t i = 0; i < recipe->inputs.count; i++)
        if (!recipe->inputs.items[i]->durable)
            return false;
    return recipe->pinned && recipe->depth <= MOST_DEPTH && recipe->seconds <= MOST_SECONDS &&
           recipe->stored_bytes <= max64(MOST_BYTES_FACTOR * array_bytes(array), BYTES_ALWAYS_ALLOWED);
}
