/* Lets arithmetic keep an array's place on the map, whichever operand has it. */
#ifndef HALOD_CORE_MEANING_ADOPTION_H
#define HALOD_CORE_MEANING_ADOPTION_H

#include "core/meaning/attributes.h"

/* If `*attributes`, which may be NULL, do not say where the cells are, they take that from an operand that broadcasts
 * to the array. Unnamed axes then get the operand's names. False if memory ran out. */
bool attributes_adopt_place(json_t **attributes, struct array_info *info, const json_t *of_operand,
                            const struct array_info *operand);

#endif
