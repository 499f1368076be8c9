/* An object and all of its children, as text or as JSON. */
#pragma once

#include "base/json.h"
#include "object/object.h"

/* `met_foreign` may be NULL. It is set if the text names a value that only the debugger can show.
 */
tpk_error *show_object(const struct object *object, enum tpk_style style,
                       const struct tpk_print_options *options, struct text *out,
                       bool *met_foreign);

/* Tensors come without their values. Fails for an object that is too large or too deep. */
tpk_error *show_object_json(const struct object *object, struct json *json, const char *key);
