/* Writes the ops that look at one cell, as a statement each. */
#include <inttypes.h>

#include "gpu/codegen/writer.h"

static void write_conversion(struct writer *writer, const struct conversion *how, int cell)
{
    int from = add_marker(writer, how->from_marker), to = add_marker(writer, how->to_marker);
    fprintf(writer->text,
            "converted<%s>(x%d, {dtype(%d), dtype(%d), marker_in(args, %d), marker_in(args, %d), %d}, place)",
            type_of(how->to), cell, how->from, how->to, from, to, how->displaces);
}

static void write_arithmetic(struct writer *writer, const struct op *op, int cell)
{
    const struct stage *stage = &op->stage;
    const char *type = type_of(stage->dtype);
    int number = add_value(writer, cell_bits(stage->dtype, stage->value));
    if (op->gives_pairs) {
        fprintf(writer->text, "paired(x%d)", cell);
        return;
    }
    if (stage->arithmetic == ARITHMETIC_RESCALE && stage->operand_count == 0) {
        fprintf(writer->text, "unpaired(x%d, value<%s>(args, %d))", cell, type, number);
        return;
    }
    fprintf(writer->text, "combined(%d, x%d, ", stage->arithmetic, cell);
    if (stage->operand_count)
        fprintf(writer->text, "same_bits<%s>(place.operands[%d])", type, op->operand);
    else
        fprintf(writer->text, "value<%s>(args, %d)", type, number);
    fprintf(writer->text, ", value<%s>(args, %d))", type, number);
}

static void write_keying(struct writer *writer, const struct stage *stage, int cell)
{
    const struct keying *how = &stage->keying;
    if (writer->ranks_floats) {
        fprintf(writer->text, stage->kind == STAGE_TO_KEYS ? "x%d" : "with_plain_nan(x%d)", cell);
        return;
    }
    int missing_bits = add_value(writer, how->missing_bits), marker_key = add_value(writer, how->marker_key);
    fprintf(writer->text,
            "rekeyed<%s>(x%d, {%#" PRIx64 "UL, %#" PRIx64 "UL, %#" PRIx64 "UL, value<uint64_t>(args, %d), %#" PRIx64
            "UL, value<uint64_t>(args, %d)}, %d, %d)",
            type_of(stage->dtype), cell, how->flip, how->negative_flip, how->largest, missing_bits, how->missing_key,
            marker_key, stage->kind == STAGE_TO_KEYS, how->marker_key != how->missing_key);
}

/* The cell that a mask or a rim may put back. */
static void write_kept(struct writer *writer, const struct op *op)
{
    const char *type = type_of(op->stage.operands[0].dtype);
    fprintf(writer->text, "[&](%s x0) { ", type);
    for (int i = 0; i < op->prefix_count; i++) {
        fprintf(writer->text, "auto x%d = ", i + 1);
        if (op->prefix[i].kind == STAGE_CONVERT)
            write_conversion(writer, &op->prefix[i].conversion, i);
        else
            write_keying(writer, &op->prefix[i], i);
        fputs("; ", writer->text);
    }
    fprintf(writer->text, "return x%d; }(same_bits<%s>(place.operands[%d]))", op->prefix_count, type, op->operand);
}

static void write_mask(struct writer *writer, const struct op *op, int cell)
{
    fprintf(writer->text, "masked(x%d, dtype(%d), ", cell, op->stage.dtype);
    write_kept(writer, op);
    fprintf(writer->text, ", %d)", op->stage.missing);
}

static void write_rim(struct writer *writer, const struct op *op, int cell)
{
    const struct stage *stage = &op->stage;
    fprintf(writer->text, "on_rim<%s, %s>(args, place) ? ", by_axis(stage->rim_before).text,
            by_axis(stage->rim_after).text);
    if (!stage->keeps_rim)
        fprintf(writer->text, "value<%s>(args, %d)", type_of(stage->dtype), add_value(writer, stage->rim.u64));
    else if (stage->operand_count)
        write_kept(writer, op);
    else
        fputs("at(0, 0, 0, 0, 0)", writer->text);
    fprintf(writer->text, " : x%d", cell);
}

/* The op's result, from the variable x`cell`. */
static void write_cellwise(struct writer *writer, const struct op *op, int cell)
{
    const struct stage *stage = &op->stage;
    if (op->is_rim)
        write_rim(writer, op, cell);
    else if (stage->kind == STAGE_CONVERT)
        write_conversion(writer, &stage->conversion, cell);
    else if (stage->kind == STAGE_ARITHMETIC)
        write_arithmetic(writer, op, cell);
    else if (stage->kind == STAGE_MASK)
        write_mask(writer, op, cell);
    else
        write_keying(writer, stage, cell);
}

void write_cellwise_ops(struct writer *writer, const struct op *op, const struct op *stop)
{
    int cell = 0;
    for (; op < stop; op++, cell++) {
        if (stage_is_map(&op->stage)) {
            write_map(writer, op, cell + 1);
            continue;
        }
        fprintf(writer->text, "        [[maybe_unused]] auto x%d = ", cell + 1);
        write_cellwise(writer, op, cell);
        fputs(";\n", writer->text);
    }
    fprintf(writer->text, "        return x%d;\n    }\n};\n\n", cell);
}
