/* Writes a map's nodes as CUDA. None of the user's text reaches the source: names have become numbers, and numbers are
 * written as their bits. */
#include <inttypes.h>

#include "gpu/codegen/writer.h"

enum { MOST_INLINED_CODE = 6000, CHEAPEST_CALLED = 12 };

struct map_writer {
    const struct writer *kernel;
    FILE *text;
    const struct op *op;
    const struct node *nodes;
    const char *type;
    int result, first_parameter, markers[MOST_OPERANDS];
};

static void write_cell(const struct map_writer *writer, const struct node *node)
{
    const int32_t *at = node->offset;
    const struct stage *stage = &writer->op->stage;
    if (node->which == 0 && stage->kind == STAGE_CELL_MAP) {
        fprintf(writer->text, "x%d", writer->result - 1);
        return;
    }
    if (node->which == 0) {
        write_at(writer->kernel, at);
        return;
    }
    int number = writer->op->operand + node->which - 1, marker = writer->markers[node->which - 1];
    enum dtype dtype = stage->operands[node->which - 1].dtype;
    if (node_has_offset(node))
        fprintf(writer->text,
                "operand_at<Window, %s>(args, place, %d, dtype(%d), marker_in(args, %d), {%d, %d, %d, %d, %d})",
                type_of(dtype), number, dtype, marker, at[0], at[1], at[2], at[3], at[4]);
    else
        fprintf(writer->text, "%s(marked_value(dtype(%d), marker_in(args, %d), place.operands[%d]))", writer->type,
                dtype, marker, number);
}

/* Leaves are spelt out where they are used, so that they take no register until then. */
static void write_value(const struct map_writer *writer, int32_t n)
{
    const struct node *node = &writer->nodes[n];
    if (node->kind == NODE_CELL)
        write_cell(writer, node);
    else if (node->kind == NODE_INDEX)
        fprintf(writer->text, "index_along<%s>(args, place, %d)", writer->type, node->which);
    else if (node->kind == NODE_NUMBER)
        fprintf(writer->text, "same_bits<%s>(%#" PRIx64 "UL)", writer->type,
                cell_bits(writer->op->stage.dtype, node->value));
    else if (node->kind == NODE_PARAMETER)
        fprintf(writer->text, "value<%s>(args, %d)", writer->type, writer->first_parameter + node->which);
    else
        fprintf(writer->text, "x%d_%d", writer->result, n);
}

static void write_operation(const struct map_writer *writer, int32_t n)
{
    const struct stage *stage = &writer->op->stage;
    const struct node_info *facts = &node_info[writer->nodes[n].kind];
    bool calls = stage->code.cost > MOST_INLINED_CODE && facts->cost >= CHEAPEST_CALLED;
    fprintf(writer->text, "        %s x%d_%d = %s%s_f%d%s(", writer->type, writer->result, n, calls ? "called<" : "",
            facts->function, stage->dtype == DTYPE_FLOAT32 ? 32 : 64, calls ? ">" : "");
    for (int i = 0; i < facts->argument_count; i++) {
        fputs(i ? ", " : "", writer->text);
        write_value(writer, writer->nodes[n].arguments[i]);
    }
    fputs(");\n", writer->text);
}

void write_map(struct writer *writer, const struct op *op, int result)
{
    const struct stage *stage = &op->stage;
    struct map_writer own = {
        writer, writer->text,        op, writer->pass->nodes + stage->code.first, type_of(stage->dtype),
        result, writer->value_count, {0}};
    for (int32_t n = 0; n < stage->code.count; n++)
        if (own.nodes[n].kind == NODE_PARAMETER)
            add_value(writer, cell_bits(stage->dtype, own.nodes[n].value));
    for (int i = 0; i < stage->operand_count; i++)
        own.markers[i] = add_marker(writer, stage->operands[i].marker);
    for (int32_t n = 0; n < stage->code.count; n++)
        if (node_info[own.nodes[n].kind].function)
            write_operation(&own, n);
    fprintf(writer->text, "        [[maybe_unused]] %s x%d = ", own.type, result);
    write_value(&own, stage->code.count - 1);
    fputs(";\n", writer->text);
}
