/* A FITS image's header, as astropy gives it. It runs in a helper. */
#include "formats/fits/reader.h"

#ifdef HALOD_HAS_FITS
#include <stdlib.h>

#include "core/base/json.h"
#include "core/meaning/coordinates.h"
#include "formats/fits/writer.h"
#include "formats/read/in_helper.h"

enum { MOST_CARDS = MAX_ATTRIBUTE_BYTES / 2 / FITS_CARD };

/* Whether a card describes the table that holds a compressed image. Such cards may come in any order among the image's
 * own. */
static bool is_of_table(const char *card)
{
    char stem[9];
    text_copy(stem, sizeof stem, card);
    stem[strcspn(stem, " =0123456789")] = '\0';
    return strncmp(card, "EXTNAME = 'COMPRESSED_IMAGE", 27) == 0 ||
           find_name(NAMES("TFIELDS", "TTYPE", "TFORM", "TUNIT", "THEAP", "ZIMAGE", "ZCMPTYPE", "ZBITPIX", "ZNAXIS",
                           "ZTILE", "ZNAME", "ZVAL", "ZMASKCMP", "ZSIMPLE", "ZTENSION", "ZEXTEND", "ZBLOCKED",
                           "ZPCOUNT", "ZGCOUNT", "ZHECKSUM", "ZDATASUM", "ZQUANTIZ", "ZDITHER", "ZBLANK", "ZSCALE",
                           "ZZERO"),
                     stem) >= 0;
}

/* With `inherited`, it leaves out remarks, and the keywords that are in `seen`. */
static int add_cards(fitsfile *fits, bool inherited, json_t *seen, json_t *cards)
{
    int count = 0, code = 0;
    bool compressed = fits_is_compressed_image(fits, &code), skipping = false;
    fits_get_hdrspace(fits, &count, NULL, &code);
    for (int i = 1; i <= count && !code; i++) {
        char card[FLEN_CARD] = "", keyword[FLEN_KEYWORD] = "";
        if (fits_read_record(fits, i, card, &code) || json_array_size(cards) == MOST_CARDS)
            return code ? code : HEADER_NOT_EMPTY;
        fits_get_keyname(card, keyword, &(int){0}, &(int){0});
        if (strcmp(keyword, "CONTINUE") != 0)
            skipping = fits_card_is_structural(card) || (compressed && is_of_table(card)) ||
                       (inherited && (json_object_get(seen, keyword) ||
                                      find_name(NAMES("", "COMMENT", "HISTORY", "NEXTEND", "EXTNAME"), keyword) >= 0));
        json_object_set_new(seen, keyword, json_true());
        json_array_append_new(cards, skipping ? NULL : json_from_text(card));
    }
    return code;
}

/* Whether the cards refer to the extension `name`. World coordinates may be looked up in such a table, or corrected by
 * one. */
static bool is_named(const json_t *cards, const char *name)
{
    const char *start = strcmp(name, "WCSDVARR") == 0 ? "CPDIS" : strcmp(name, "D2IMARR") == 0 ? "D2IM" : NULL;
    for (size_t i = 0; *name && i < json_array_size(cards); i++) {
        const char *card = json_string_value(json_array_get(cards, i)), *value = strchr(card, '\'');
        bool gives_name = value && strncmp(value + 1, name, strlen(name)) == 0 && strchr("' ", value[1 + strlen(name)]);
        if (start ? strncmp(card, start, strlen(start)) == 0
                  : strncmp(card, "PS", 2) == 0 && strstr(card, "_0") && gives_name)
            return true;
    }
    return false;
}

static struct status add_extensions(fitsfile *fits, struct byte_source *source, int own, const json_t *cards,
                                    json_t *extensions)
{
    struct status status = status_ok();
    for (int number = 2; !failed(status) && fits_movabs_hdu(fits, number, NULL, &(int){0}) == 0; number++) {
        char name[FLEN_VALUE] = "";
        LONGLONG start = 0, end = 0;
        isolated_progress(0);
        fits_read_key(fits, TSTRING, "EXTNAME", name, NULL, &(int){0});
        if (number == own || !is_named(cards, name) || fits_get_hduaddrll(fits, &start, NULL, &end, &(int){0}))
            continue;
        size_t size = (size_t)min64(end - start, MAX_DESCRIPTION_BYTES);
        char *bytes = malloc(size);
        if (!failed(status = bytes ? byte_source_read(source, bytes, size, start) : status_no_memory()))
            json_array_append_new(extensions, hex_of_bytes(bytes, size));
        free(bytes);
    }
    fits_clear_errmsg();
    return status;
}

struct status fits_describe(fitsfile *fits, struct byte_source *source, json_t **attributes)
{
    json_t *cards = json_array(), *seen = json_object(), *extensions = json_array();
    int own = 0, inherits = false, code = add_cards(fits, false, seen, cards);
    fits_get_hdu_num(fits, &own);
    fits_read_key(fits, TLOGICAL, "INHERIT", &inherits, NULL, &(int){0});
    if (!code && inherits && own > 1 && !fits_movabs_hdu(fits, 1, NULL, &code))
        code = add_cards(fits, true, seen, cards);
    struct status status =
        code == HEADER_NOT_EMPTY
            ? status_error(STATUS_INVALID_ARGUMENT, "the FITS header has more than the limit of %d cards", MOST_CARDS)
            : fits_status(code);
    if (!failed(status))
        status = add_extensions(fits, source, own, cards, extensions);
    *attributes =
        json_pack("{s{so so*}}", "fits", "cards", cards, "extensions", json_array_size(extensions) ? extensions : NULL);
    fits_movabs_hdu(fits, own, NULL, &code);
    return failed(status) ? status : fits_status(code);
}
#endif
