/* Layouts as text; docs/layouts.md describes the format. */
#pragma once

#include "layout/layout.h"

/* Appends the text of a layout file with all the properties and the fields of these parts. */
void layout_print(const struct layout *layout, unsigned parts, struct text *out);
/* Writes that text to a file, which is replaced in one step. */
tpk_error *layout_save(const struct layout *layout, unsigned parts, const char *path);

/* These fill an initialised layout, which is of no use after a failure. Members that the schema
 * does not want are skipped. A damaged file gives TPK_CORRUPT, and a missing one TPK_NOT_FOUND.
 * layout_parse overwrites its input. */
tpk_error *layout_parse(struct layout *layout, char *contents, size_t length);
tpk_error *layout_load(struct layout *layout, const char *path);
