/* An object as text or JSON. */
#pragma once

#include "object/object.h"

/* `met_foreign`, if not NULL, is set when something inside could only be named, not shown. */
tpk_error *show_object(const struct object *object, enum tpk_style style,
                       const struct tpk_print_options *options, struct text *out,
                       bool *met_foreign);
