/* Bytes as editors and spreadsheets save text: UTF-8, or what a byte order mark says. ICU decodes them. */
#ifndef HALOD_CORE_BASE_UNICODE_H
#define HALOD_CORE_BASE_UNICODE_H

#include <unicode/ucnv.h>

#include "core/base/status.h"

/* For the text that starts with `head`, after the `*mark` bytes of its mark. NULL if out of memory. */
UConverter *unicode_converter(const void *head, size_t size, int32_t *mark);

/* Gives UTF-8 that is ended by a NUL, for the caller to free. */
struct status unicode_decode(const void *bytes, size_t size, char **text, size_t *length);

#endif
