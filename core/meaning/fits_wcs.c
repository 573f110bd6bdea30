#include "core/meaning/fits_wcs.h"

#include <ctype.h>
#include <stdlib.h>

#include "core/base/list.h"

enum { CARD_LENGTH = 80, KEYWORD_LENGTH = 8, VALUE_AT = 10 };

static bool is_world_card(const char *card)
{
    static const char *const numbered[] = {"CTYPE", "CRVAL", "CRPIX", "CDELT", "CUNIT", "CROTA", "CD",  "PC",
                                           "PV",    "PS",    "A_",    "B_",    "AP_",   "BP_",   "LTV", "LTM"};
    for (size_t i = 0; i < COUNT_OF(numbered); i++)
        if (strncmp(card, numbered[i], strlen(numbered[i])) == 0 && isdigit((unsigned char)card[strlen(numbered[i])]))
            return true;
    return strncmp(card, "WCSAXES", 7) == 0 || (strcspn(card, "_") <= 2 && strstr(card, "_ORDER"));
}

static double value_of(const char *card)
{
    char text[CARD_LENGTH + 1];
    text_copy(text, sizeof text, card + VALUE_AT);
    for (char *exponent = text; (exponent = strchr(exponent, 'D'));)
        *exponent = 'E';
    return strtod(text, NULL);
}

/* FITS counts axes from 1 and from the last. */
static bool shift_reference_pixel(json_t *cards, size_t index, const struct axis_change *axis_changes)
{
    const char *card = json_string_value(json_array_get(cards, index));
    if (strncmp(card, "CRPIX", 5) != 0 || strlen(card) <= VALUE_AT || card[5] < '1' || card[5] > '0' + MAX_AXES)
        return true;
    char text[CARD_LENGTH + 1];
    double pixel = value_of(card) - (double)axis_changes[MAX_AXES - (card[5] - '0')].start;
    snprintf(text, sizeof text, "%.*s= %.16E", KEYWORD_LENGTH, card, pixel);
    return json_array_set_new(cards, index, json_string(text)) == 0;
}

/* Distortion cards name tables that are looked up by pixel. */
static bool is_distortion_card(const char *card)
{
    for (const char *const *start = NAMES("CPDIS", "CPERR", "DP1", "DP2", "D2IM"); *start; start++)
        if (strncmp(card, *start, strlen(*start)) == 0)
            return true;
    return false;
}

bool fits_wcs_move(json_t *fits, bool only_shifted, const struct axis_change *axis_changes)
{
    json_t *cards = json_object_get(fits, "cards");
    bool moved = !only_shifted || axis_changes[LAST_AXIS].start || axis_changes[ROW_AXIS].start;
    if (!only_shifted)
        json_object_del(fits, "extensions");
    for (size_t i = json_array_size(cards); i-- > 0;) {
        const char *card = json_string_value(json_array_get(cards, i));
        if (card && ((!only_shifted && is_world_card(card)) || (moved && is_distortion_card(card))))
            json_array_remove(cards, i);
        else if (card && only_shifted && !shift_reference_pixel(cards, i, axis_changes))
            return false;
    }
    return true;
}

/* Finds the card whose keyword is `start` followed by `number`. NULL if there is none. */
static const char *find_card(const json_t *fits, const char *start, int number)
{
    const json_t *cards = json_object_get(fits, "cards");
    char keyword[VALUE_AT + 1] = "";
    text_append(keyword, sizeof keyword, "%s%-*d= ", start, KEYWORD_LENGTH - (int)strlen(start), number);
    for (size_t i = 0; i < json_array_size(cards); i++)
        if (strncmp(JSON_TEXT(json_array_get(cards, i), NULL), keyword, VALUE_AT) == 0)
            return json_string_value(json_array_get(cards, i));
    return NULL;
}

static double number_or(const json_t *fits, const char *start, int number, double otherwise)
{
    const char *card = find_card(fits, start, number);
    return card ? value_of(card) : otherwise;
}

double fits_wcs_degrees_in_cell(const json_t *fits, int axis)
{
    int own = MAX_AXES - axis;
    const char *type = own <= 2 ? find_card(fits, "CTYPE", own) : NULL;
    if (!type || !(strstr(type, "'RA--") || strstr(type, "'DEC-") || strstr(type, "LON-") || strstr(type, "LAT-")))
        return 0;
    double by_matrix = hypot(number_or(fits, "CD1_", own, 0), number_or(fits, "CD2_", own, 0));
    if (by_matrix > 0 || !(find_card(fits, "CDELT", own) || find_card(fits, own == 1 ? "PC1_" : "PC2_", own)))
        return by_matrix;
    return hypot(number_or(fits, "CDELT", 1, 1) * number_or(fits, "PC1_", own, own == 1),
                 number_or(fits, "CDELT", 2, 1) * number_or(fits, "PC2_", own, own == 2));
}
