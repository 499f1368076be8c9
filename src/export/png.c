#include "export/png.h"

#include <endian.h>
#include <stdlib.h>
#include <zlib.h>

static void add_word(struct text *out, uint64_t value)
{
    text_add_bytes(out, (const char *)&(uint32_t){htobe32((uint32_t)value)}, sizeof(uint32_t));
}

static void add_chunk(struct text *out, const char *type, const void *bytes, size_t length)
{
    add_word(out, length);
    text_add(out, type);
    text_add_bytes(out, bytes, length);
    add_word(out, crc32_z(crc32_z(0, (const unsigned char *)type, 4), bytes, length));
}

tpk_error *png_encode(const struct image *image, struct text *file)
{
    AUTO_TEXT rows = {0}, header = {0};
    for (int64_t y = 0; y < image->height; y++) {
        text_repeat(&rows, 0, 1); /* no filter */
        text_add_bytes(&rows, (const char *)image->pixels + 3 * y * image->width,
                       3 * (size_t)image->width);
    }
    unsigned long length = compressBound(rows.length);
    AUTO_FREE unsigned char *packed = malloc(length);
    if (rows.failed || !packed ||
        compress(packed, &length, (const unsigned char *)rows.data, rows.length) != Z_OK)
        return error_no_memory();
    add_word(&header, (uint64_t)image->width);
    add_word(&header, (uint64_t)image->height);
    text_add_bytes(&header, "\x08\x02\0\0", 5); /* 8 bits, RGB, the only methods, no interlacing */
    TRY(text_check(&header));
    text_add(file, "\x89PNG\r\n\x1a\n");
    add_chunk(file, "IHDR", header.data, header.length);
    add_chunk(file, "IDAT", packed, length);
    add_chunk(file, "IEND", "", 0);
    return text_check(file);
}
