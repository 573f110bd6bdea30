/* What the parts that write a kernel's source share. */
#ifndef HALOD_GPU_CODEGEN_WRITER_H
#define HALOD_GPU_CODEGEN_WRITER_H

#include "core/base/text.h"
#include "gpu/codegen/plan.h"

struct writer {
    FILE *text;
    const struct pass *pass;
    union cell *values;
    int value_count;
    int channels;      /* Of an interior kernel. */
    bool ranks_floats; /* A network compares float32 cells as they are, and not their keys. */
    bool is_wide;      /* The kernel reads the table of taps by itself. */
    bool out_of_memory;
};

static inline const char *type_of(enum dtype dtype)
{
    static const char *const bits[] = {[1] = "uint8_t", [2] = "uint16_t", [4] = "uint32_t", [8] = "uint64_t"};
    return dtype == DTYPE_FLOAT32 ? "float" : dtype == DTYPE_FLOAT64 ? "double" : bits[dtype_size(dtype)];
}

static inline const char *cell_type(enum dtype dtype, bool pairs)
{
    return !pairs ? type_of(dtype) : dtype == DTYPE_FLOAT32 ? "Pair<float>" : "Pair<double>";
}

static inline const char *result_type(const struct writer *writer, const struct op *op)
{
    bool is_key = op->stage.kind == STAGE_TO_KEYS || op->stage.kind == STAGE_RANK;
    return writer->ranks_floats && is_key ? "float" : cell_type(op->stage.dtype, op->gives_pairs);
}

static inline struct short_text by_axis(const int32_t numbers[MAX_AXES])
{
    struct short_text text;
    snprintf(text.text, sizeof text.text, "ByAxis<%d, %d, %d, %d, %d>", numbers[0], numbers[1], numbers[2], numbers[3],
             numbers[4]);
    return text;
}

/* The window's input at an offset in the array. */
static inline void write_at(const struct writer *writer, const int32_t offset[MAX_AXES])
{
    int32_t at[MAX_AXES];
    memcpy(at, offset, sizeof at);
    interleave(writer->channels, at);
    fprintf(writer->text, "at(%d, %d, %d, %d, %d)", at[0], at[1], at[2], at[3], at[4]);
}

/* Adds a number to those that the kernel reads from its launch, and returns its slot. */
static inline int add_value(struct writer *writer, uint64_t bits)
{
    writer->values[writer->value_count].u64 = bits;
    return writer->value_count++;
}

static inline int add_marker(struct writer *writer, struct marker marker)
{
    return marker.set ? add_value(writer, marker.cell.u64) : -1;
}

/* Writes statements that declare x`result` as the op's map. Its input is the variable before it, or `at` if it has a
 * window. */
void write_map(struct writer *writer, const struct op *op, int result);

/* Takes x0 through the cellwise ops from `op` to `stop`, and closes the function and its struct. */
void write_cellwise_ops(struct writer *writer, const struct op *op, const struct op *stop);

/* Writes struct Stage`number`: the window `op`, and the cellwise ops from there to `stop`. With `template_filters`, the
 * template computes the window's result, and the stage only finishes it. */
void write_window(struct writer *writer, const struct op *op, const struct op *stop, int number, bool template_filters);

void write_patches(struct writer *writer, const struct kernel_plan *kernel);

#endif
