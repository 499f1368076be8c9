/* A histogram and a heat map, for the terminal and as a picture. */
#pragma once

#include "scan/stats.h"

/* Adds the plot in ASCII, for a terminal of `width` columns. With `colour`, the heat map has a
 * terminal's colour codes too. */
tpk_error *plot_text(const tpk_tensor *tensor, struct scan_options options, int64_t width,
                     bool colour, struct text *out);
/* Writes the plot to a PNG file. */
tpk_error *plot_png(const tpk_tensor *tensor, struct scan_options options, const char *path);

/* Gives the colour of a level, from dark blue at 0 to yellow at 1. The scale avoids red and white,
 * which mark NaNs and infinities. */
void heat_colour(double level, unsigned char rgb[3]);
