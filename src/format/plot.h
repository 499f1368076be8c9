/* A histogram and a heat map, for the terminal and as a picture. */
#pragma once

#include "scan/stats.h"

/* In ASCII; `colour` adds a terminal's escapes to the heat map. */
tpk_error *plot_text(const tpk_tensor *tensor, struct scan_options options, int64_t width,
                     bool colour, struct text *out);
tpk_error *plot_png(const tpk_tensor *tensor, struct scan_options options, const char *path);

/* From dark blue at 0 to yellow at 1, with neither the red of NaN nor the white of Inf. */
void heat_colour(double level, unsigned char rgb[3]);
