/* Turns a map's nodes into instructions for cpu/map/interpreter.h. */
#ifndef HALOD_CPU_MAP_ASSEMBLER_H
#define HALOD_CPU_MAP_ASSEMBLER_H

#include "cpu/workspace.h"

/* Sets the row's instructions and temporaries, which lie in the workspace's scratch. `arrays` has a view for each base
 * that the code reads. False if the host is out of memory. */
bool assemble(struct workspace *workspace, const struct stage *stage, const struct view arrays[BASES],
              struct map_row *row);

#endif
