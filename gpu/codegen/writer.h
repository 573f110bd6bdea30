/* What the parts that write a kernel's source share. */
#ifndef HALOD_GPU_CODEGEN_WRITER_H
#define HALOD_GPU_CODEGEN_WRITER_H

#include "core/text.h"
#include "gpu/codegen/plan.h"

struct writer {
    FILE *text;
    const struct pass *pass;
    union cell *values;
    int value_count;
};

static inline const char *type_of(enum dtype dtype)
{
    static const char *const bits[] = {[1] = "uint8_t", [2] = "uint16_t", [4] = "uint32_t", [8] = "uint64_t"};
    return dtype == DTYPE_FLOAT32 ? "float" : dtype == DTYPE_FLOAT64 ? "double" : bits[dtype_size(dtype)];
}

/* Gives the value's slot. */
static inline int add_value(struct writer *writer, uint64_t bits)
{
    writer->values[writer->value_count].u64 = bits;
    return writer->value_count++;
}

static inline int add_marker(struct writer *writer, struct marker marker)
{
    return marker.set ? add_value(writer, marker.cell.u64) : -1;
}

/* Statements that declare x`result` as the op's map: of the variable before it, or, with a window, of `at`. */
void write_map(struct writer *writer, const struct op *op, int result);

#endif
