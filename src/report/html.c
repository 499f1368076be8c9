#include "report/html.h"

#include <string.h>

#include "base/printable.h"

void html_add_bytes(struct text *out, const char *bytes, size_t length)
{
    for (size_t at = 0, step; at < length; at += step ? step : 1) {
        step = bytes[at] == '\n' || bytes[at] == '\t' ? 1 : printable_length(bytes + at);
        if (!step)
            text_add(out, "&#xfffd;");
        else if (strchr("<>&\"'", bytes[at]))
            text_printf(out, "&#%d;", bytes[at]);
        else
            text_add_bytes(out, bytes + at, step);
    }
}

void html_add(struct text *out, const char *string)
{
    html_add_bytes(out, string, strlen(string));
}

void html_add_element(struct text *out, const char *tag, const char *style, const char *string)
{
    text_printf(out, "<%s class=\"%s\">", tag, style);
    html_add(out, string);
    text_printf(out, "</%s>", tag);
}

void html_add_base64(struct text *out, const struct text *bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < bytes->length; at += 3) {
        unsigned char three[3] = {0};
        size_t count = bytes->length - at < 3 ? bytes->length - at : 3;
        memcpy(three, bytes->data + at, count);
        unsigned bits = (unsigned)three[0] << 16 | (unsigned)three[1] << 8 | three[2];
        for (size_t i = 0; i < 4; i++)
            text_add_bytes(out, i <= count ? &digits[bits >> (18 - 6 * i) & 63] : "=", 1);
    }
}
