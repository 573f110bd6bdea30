#include "core/meaning/units.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/base/list.h"
#include "core/base/text.h"

/* Case matters in a symbol. A word may be in any case, and may end in s. */
static const struct {
    enum dimension dimension;
    double amount;
    const char *const *symbols, *const *words;
} units[] = {
    {DIMENSION_LENGTH, 1e3, NAMES("km"), NAMES("kilometer", "kilometre")},
    {DIMENSION_LENGTH, 1, NAMES("m"), NAMES("meter", "metre")},
    {DIMENSION_LENGTH, 1e-2, NAMES("cm"), NAMES("centimeter", "centimetre")},
    {DIMENSION_LENGTH, 1e-3, NAMES("mm"), NAMES("millimeter", "millimetre")},
    {DIMENSION_LENGTH, 1e-6, NAMES("µm", "μm", "um"), NAMES("micrometer", "micrometre", "micron")},
    {DIMENSION_LENGTH, 1e-9, NAMES("nm"), NAMES("nanometer", "nanometre")},
    {DIMENSION_LENGTH, 1e-10, NAMES("Å"), NAMES("angstrom")},
    {DIMENSION_LENGTH, 1e-12, NAMES("pm"), NAMES("picometer", "picometre")},
    {DIMENSION_LENGTH, 0.3048, NAMES("ft"), NAMES("foot", "feet")},
    {DIMENSION_ANGLE, 1, NAMES("deg", "°"), NAMES("degree", "degreeE", "degreesE", "degreeN", "degreesN")},
    {DIMENSION_ANGLE, 1.0 / 60, NAMES("arcmin"), NAMES("arcminute")},
    {DIMENSION_ANGLE, 1.0 / 3600, NAMES("arcsec"), NAMES("arcsecond")},
    {DIMENSION_TIME, 86400, NAMES("d"), NAMES("day")},
    {DIMENSION_TIME, 3600, NAMES("h"), NAMES("hour", "hr")},
    {DIMENSION_TIME, 60, NAMES("min"), NAMES("minute", "min")},
    {DIMENSION_TIME, 1, NAMES("s"), NAMES("second", "sec")},
    {DIMENSION_TIME, 1e-3, NAMES("ms"), NAMES("millisecond")},
    {DIMENSION_TIME, 1e-6, NAMES("µs", "us"), NAMES("microsecond")},
    {DIMENSION_TIME, 1e-9, NAMES("ns"), NAMES("nanosecond")},
};

static bool is_among(const char *const *words, const char *name)
{
    for (; *words; words++) {
        size_t length = strlen(*words);
        if (strncasecmp(name, *words, length) == 0 && (!name[length] || strcasecmp(name + length, "s") == 0))
            return true;
    }
    return false;
}

struct quantity unit_named(const char *text)
{
    char name[32];
    text_copy(name, sizeof name, text + strspn(text, " "));
    name[strcspn(name, " _")] = '\0';
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (find_name(units[i].symbols, name) >= 0 || is_among(units[i].words, name))
            return (struct quantity){units[i].dimension, units[i].amount, units[i].amount, units[i].symbols[0]};
    return (struct quantity){0};
}

struct quantity quantity_parse(const char *text)
{
    char *unit;
    double count = strtod(text, &unit);
    const char *name = unit + strspn(unit, " "), *end = name + strcspn(name, " _");
    struct quantity quantity = unit_named(name);
    quantity.amount *= count;
    return unit > text && isfinite(quantity.amount) && !end[strspn(end, " ")] ? quantity : (struct quantity){0};
}
