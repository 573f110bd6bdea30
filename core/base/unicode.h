/* Decodes text as editors and spreadsheets save it: in UTF-8, or in what its byte order mark says. It uses ICU. */
#ifndef HALOD_CORE_BASE_UNICODE_H
#define HALOD_CORE_BASE_UNICODE_H

#include <unicode/ucnv.h>

#include "core/base/status.h"

/* Opens a converter for the text that starts with `head`, and sets `*mark` to the length of its byte order mark. NULL
 * if out of memory. */
UConverter *unicode_converter(const void *head, size_t size, int32_t *mark);

/* Gives UTF-8 that is ended by a NUL, for the caller to free. */
struct status unicode_decode(const void *bytes, size_t size, char **text, size_t *length);

#endif
