#include "formats/objectstore/xml.h"

#include <expat.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/list.h"
#include "core/base/text.h"

struct parsing {
    json_t *elements;
    LIST(char) text;
    bool whole;
};

static void on_start(void *context, const char *name, const char **attributes)
{
    (void)name, (void)attributes;
    ((struct parsing *)context)->text.count = 0;
}

static void on_text(void *context, const char *text, int length)
{
    struct parsing *parsing = context;
    for (int i = 0; i < length; i++)
        parsing->whole &= LIST_APPEND(parsing->text, text[i]);
}

static void on_end(void *context, const char *name)
{
    struct parsing *parsing = context;
    json_t *element = json_pack("[ss%]", name, parsing->text.count ? parsing->text.items : "", parsing->text.count);
    parsing->whole &= json_array_append_new(parsing->elements, element) == 0;
    parsing->text.count = 0;
}

json_t *xml_elements(const char *xml)
{
    struct parsing parsing = {.elements = json_array(), .whole = true};
    XML_Parser parser = xml ? XML_ParserCreate(NULL) : NULL;
    if (parser) {
        XML_SetUserData(parser, &parsing);
        XML_SetElementHandler(parser, on_start, on_end);
        XML_SetCharacterDataHandler(parser, on_text);
        xml += strspn(xml, " \t\r\n"); /* S3 sends blanks to keep a slow request alive. */
    }
    if (!parser || !XML_Parse(parser, xml, (int)strlen(xml), XML_TRUE) || !parsing.whole) {
        json_decref(parsing.elements);
        parsing.elements = NULL;
    }
    XML_ParserFree(parser);
    free(parsing.text.items);
    return parsing.elements;
}

bool xml_find(const char *xml, const char *name, char *text, size_t size)
{
    json_t *elements = xml_elements(xml);
    const char *found = NULL, *own = NULL;
    for (size_t i = json_array_size(elements); i-- > 0;)
        if (json_unpack(json_array_get(elements, i), "[s]", &own) == 0 && strcmp(own, name) == 0)
            found = json_string_value(json_array_get(json_array_get(elements, i), 1));
    bool fits = text_copy(text, size, found ? found : "");
    json_decref(elements);
    return found && fits;
}
