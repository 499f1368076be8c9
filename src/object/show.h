/* An object and all of its children, as text or as JSON. */
#pragma once

#include "base/json.h"
#include "object/object.h"

/* Adds the text of an object. *met_foreign is set if the text had to leave out a value that only
 * the debugger can show. `met_foreign` may be NULL. */
tpk_error *show_object(const struct object *object, enum tpk_style style,
                       const struct tpk_print_options *options, struct text *out,
                       bool *met_foreign);

/* Adds an object as one JSON value, with its tensors described but without their values. Fails for
 * an object that is too large or too deep. */
tpk_error *show_object_json(const struct object *object, struct json *json, const char *key);
