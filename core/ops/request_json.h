/* Parses the JSON of a request, after a scan that refuses any that would take more memory than a job can need. */
#ifndef HALOD_CORE_OPS_REQUEST_JSON_H
#define HALOD_CORE_OPS_REQUEST_JSON_H

#include <jansson.h>

#include "core/base/status.h"

/* Accepts only an object. The caller releases `*object`. */
struct status request_json_parse(const char *bytes, size_t size, json_t **object);

#endif
