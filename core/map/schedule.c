/* Nodes follow the order of the code, except that one is taken early if it is the last use of a value. Two sums over
 * the same weights then advance together, and a weight need not be kept from the first for the second. */
#include "core/map/schedule.h"

#include <stdlib.h>

struct entry {
    int32_t position;  /* In the list, counted from 1; 0 until the node is there. */
    int32_t uses_left; /* Uses by nodes that are not in the list yet. */
    int32_t first_use; /* A use is its node times MOST_ARGUMENTS, plus the argument's number, plus 1. */
    int32_t next_use[MOST_ARGUMENTS];
};

struct schedule {
    const struct graph_node *graph;
    struct entry *entries;
    struct node *nodes;
    int32_t count, parameters;
    LIST(int32_t) candidates;
    bool out_of_memory;
};

static int argument_count(const struct graph_node *node)
{
    return node->is_uniform ? 0 : node_info[node->node.kind].argument_count;
}

static void note_uses(struct schedule *schedule, int32_t result)
{
    schedule->entries[result].uses_left = 1;
    for (int32_t n = result; n >= 0; n--) {
        for (int i = 0; schedule->entries[n].uses_left && i < argument_count(&schedule->graph[n]); i++) {
            struct entry *argument = &schedule->entries[schedule->graph[n].node.arguments[i]];
            schedule->entries[n].next_use[i] = argument->first_use;
            argument->first_use = n * MOST_ARGUMENTS + i + 1;
            argument->uses_left++;
        }
    }
}

static void consider_users(struct schedule *schedule, int32_t n)
{
    for (int32_t use = schedule->entries[n].first_use - 1; use >= 0;
         use = schedule->entries[use / MOST_ARGUMENTS].next_use[use % MOST_ARGUMENTS] - 1)
        schedule->out_of_memory |= !LIST_APPEND(schedule->candidates, use / MOST_ARGUMENTS);
}

static void take(struct schedule *schedule, int32_t n)
{
    const struct graph_node *from = &schedule->graph[n];
    struct node node = from->node;
    if (from->is_uniform) {
        bool varies = node.kind != NODE_NUMBER && schedule->parameters < MOST_PARAMETERS;
        node = (struct node){
            .kind = varies ? NODE_PARAMETER : NODE_NUMBER, .which = schedule->parameters, .value = from->number};
        schedule->parameters += varies;
    }
    for (int i = 0; i < argument_count(from); i++) {
        struct entry *argument = &schedule->entries[node.arguments[i]];
        if (--argument->uses_left == 1 && argument_count(&schedule->graph[node.arguments[i]]) > 0)
            consider_users(schedule, node.arguments[i]);
        node.arguments[i] = argument->position - 1;
    }
    schedule->nodes[schedule->count++] = node;
    schedule->entries[n].position = schedule->count;
    if (argument_count(from) > 0)
        consider_users(schedule, n);
}

static bool frees_a_value(const struct schedule *schedule, int32_t n)
{
    const struct graph_node *node = &schedule->graph[n];
    bool ends = false;
    for (int i = 0; i < argument_count(node); i++) {
        int32_t argument = node->node.arguments[i];
        if (!schedule->entries[argument].position)
            return false;
        ends |= argument_count(&schedule->graph[argument]) > 0 && schedule->entries[argument].uses_left == 1;
    }
    return ends;
}

int32_t graph_schedule(const struct graph *graph, int32_t result, struct node *nodes)
{
    struct schedule schedule = {.graph = graph->nodes.items, .nodes = nodes};
    if (!(schedule.entries = calloc((size_t)result + 1, sizeof *schedule.entries)))
        return 0;
    note_uses(&schedule, result);
    for (int32_t n = 0; n <= result; n++)
        if (schedule.entries[n].uses_left && argument_count(&schedule.graph[n]) == 0)
            take(&schedule, n);
    for (int32_t n = 0; n <= result; n++) {
        if (schedule.entries[n].uses_left && !schedule.entries[n].position)
            take(&schedule, n);
        while (schedule.candidates.count > 0) {
            int32_t candidate = schedule.candidates.items[--schedule.candidates.count];
            if (!schedule.entries[candidate].position && frees_a_value(&schedule, candidate))
                take(&schedule, candidate);
        }
    }
    free(schedule.entries);
    free(schedule.candidates.items);
    return schedule.out_of_memory ? 0 : schedule.count;
}
