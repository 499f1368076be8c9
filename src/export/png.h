/* An RGB image as a PNG file. zlib does the work, so libpng need not be loaded into gdb. */
#pragma once

#include "base/text.h"

struct image {
    int64_t width, height;
    unsigned char *pixels;
};

tpk_error *png_encode(const struct image *image, struct text *file);
