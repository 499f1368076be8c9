/* Layouts as text; docs/layouts.md describes the format. */
#pragma once

#include "layout/layout.h"

/* Appends the properties, and the fields of the parts in a bit mask. */
void layout_print(const struct layout *layout, unsigned parts, struct text *out);
tpk_error *layout_save(const struct layout *layout, unsigned parts, const char *path);

/* These fill an initialised layout, which is of no use after a failure. Members that the schema
 * does not want are skipped. layout_parse overwrites its input. */
tpk_error *layout_parse(struct layout *layout, char *contents, size_t length);
tpk_error *layout_load(struct layout *layout, const char *path);
