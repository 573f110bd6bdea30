#include "core/base/unicode.h"

#include <stdlib.h>

UConverter *unicode_converter(const void *head, size_t size, int32_t *mark)
{
    UErrorCode code = U_ZERO_ERROR;
    const char *name = ucnv_detectUnicodeSignature(head, (int32_t)size, mark, &code);
    return ucnv_open(name ? name : "UTF-8", &code);
}

struct status unicode_decode(const void *bytes, size_t size, char **text, size_t *length)
{
    int32_t mark = 0, room = (int32_t)(2 * size + 1);
    UConverter *converter = unicode_converter(size ? bytes : "", size, &mark);
    UErrorCode code = converter && (*text = calloc(1, (size_t)room)) ? U_ZERO_ERROR : U_MEMORY_ALLOCATION_ERROR;
    if (code == U_ZERO_ERROR) {
        ucnv_setToUCallBack(converter, UCNV_TO_U_CALLBACK_STOP, NULL, NULL, NULL, &code);
        *length = (size_t)ucnv_toAlgorithmic(UCNV_UTF8, converter, *text, room, size ? (const char *)bytes + mark : "",
                                             (int32_t)size - mark, &code);
        if (U_FAILURE(code))
            free(*text);
    }
    ucnv_close(converter);
    if (U_SUCCESS(code))
        return status_ok();
    *text = NULL;
    return code == U_MEMORY_ALLOCATION_ERROR
               ? status_no_memory()
               : status_error(STATUS_INVALID_ARGUMENT, "it is not UTF-8; save it as that");
}
