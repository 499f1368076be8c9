#include "base/printable.h"

#include <stdbool.h>
#include <stdint.h>

static bool is_printable(uint32_t point)
{
    static const struct {
        uint32_t first, last;
    } barred[] = {{0, 0x1f},        {0x7f, 0x9f},     {0x200e, 0x200f},      {0x2028, 0x202e},
                  {0x2066, 0x2069}, {0xd800, 0xdfff}, {0x110000, UINT32_MAX}};
    for (size_t i = 0; point >= barred[i].first; i++)
        if (point <= barred[i].last)
            return false;
    return true;
}

size_t printable_length(const char *string)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)string;
    if (bytes[0] < 0x80)
        return is_printable(bytes[0]);
    if (bytes[0] < 0xc0 || bytes[0] > 0xf7)
        return 0;
    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t point = bytes[0] & 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if (bytes[i] >> 6 != 2)
            return 0;
        point = point << 6 | (bytes[i] & 0x3f);
    }
    return point >= least[length] && is_printable(point) ? length : 0;
}

void make_printable(char *string)
{
    while (*string) {
        size_t length = printable_length(string);
        if (!length)
            *string = '?';
        string += length ? length : 1;
    }
}
