/* Putting text and pictures into a page. */
#pragma once

#include "base/text.h"

/* These two add text with HTML's special characters escaped, so that it is safe in an element or in
 * a quoted attribute. */
void html_add_bytes(struct text *out, const char *bytes, size_t length);
void html_add(struct text *out, const char *string);
/* Adds <tag class="style">string</tag>. */
void html_add_element(struct text *out, const char *tag, const char *style, const char *string);

void html_add_base64(struct text *out, const struct text *bytes);
