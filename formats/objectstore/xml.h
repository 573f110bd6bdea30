/* Parses the XML responses of object stores and token services. */
#ifndef HALOD_FORMATS_OBJECTSTORE_XML_H
#define HALOD_FORMATS_OBJECTSTORE_XML_H

#include <jansson.h>
#include <stdbool.h>

/* The elements in the order in which they end, each as [name, text]. NULL if `xml` is NULL or not well formed. */
json_t *xml_elements(const char *xml);

/* Copies the text of the first element of that name. False if there is none, or it does not fit. */
bool xml_find(const char *xml, const char *name, char *text, size_t size);

#endif
