/* Parses JSON with Jansson, in a way that is safe when an allocation fails. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* Refuses duplicate keys. The caller releases *ret with json_decref. */
tpk_error *parse_json(const char *text, size_t length, json_t **ret);
