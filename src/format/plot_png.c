#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "export/png.h"
#include "format/findings.h"
#include "format/plot.h"
#include "scan/density.h"

enum {
    SIDE = 512, /* the longer side of the heat map, in pixels */
    MOST_CELLS = 256,
    BINS = 64,
    MARGIN = 16,
    BARS_HEIGHT = 128,
    SCALE_HEIGHT = 10,
    DOT = 3, /* pixels in a dot of a glyph */
    GLYPH_WIDTH = 4 * DOT,
    LINE_HEIGHT = 7 * DOT,
};

static const unsigned char red[3] = {255, 0, 0}, white[3] = {255, 255, 255},
                           grey[3] = {200, 200, 200}, ground[3] = {24, 24, 28};

static void fill(struct image *image, int64_t x, int64_t y, int64_t width, int64_t height,
                 const unsigned char rgb[3])
{
    for (int64_t row = y < 0 ? 0 : y; row < y + height && row < image->height; row++)
        for (int64_t column = x < 0 ? 0 : x; column < x + width && column < image->width; column++)
            memcpy(image->pixels + 3 * (row * image->width + column), rgb, 3);
}

static void draw_text(struct image *image, int64_t x, int64_t y, const char *text,
                      const unsigned char rgb[3])
{
    /* A small font. Each glyph is three dots wide and five high, and each octal digit is one row of
     * it. */
    static const char characters[] = "0123456789-+.eNaInfx";
    static const unsigned short glyphs[] = {075557, 026227, 071747, 071717, 055711, 074717, 074757,
                                            071111, 075757, 075717, 000700, 002720, 000002, 002743,
                                            075555, 003553, 072227, 006555, 032722, 005250};
    for (; *text; text++, x += GLYPH_WIDTH) {
        const char *found = strchr(characters, *text);
        for (int64_t dot = 0; found && dot < 15; dot++)
            if (glyphs[found - characters] >> (14 - dot) & 1)
                fill(image, x + dot % 3 * DOT, y + dot / 3 * DOT, DOT, DOT, rgb);
    }
}

static void draw_map(struct image *image, const struct density *density, int64_t y, int64_t height)
{
    /* The marks for NaNs and infinities are drawn last, and larger if one cell would be hard to
     * see. */
    for (int pass = 0; pass < 3; pass++) {
        for (int64_t i = 0; i < density->rows * density->columns; i++) {
            const struct cell *cell = &density->cells[i];
            if ((pass == 1 && !cell->has_inf) || (pass == 2 && !cell->has_nan))
                continue;
            int64_t row = i / density->columns, column = i % density->columns;
            int64_t left = column * SIDE / density->columns,
                    width = (column + 1) * SIDE / density->columns - left;
            int64_t top = row * height / density->rows,
                    tall = (row + 1) * height / density->rows - top;
            int64_t halo = pass && density->tally.nan + density->tally.inf < MOST_CELLS &&
                                   (width < 4 || tall < 4)
                               ? 2
                               : 0;
            unsigned char rgb[3];
            heat_colour(cell_level(density, cell), rgb);
            fill(image, MARGIN + left - halo, y + top - halo, width + 2 * halo, tall + 2 * halo,
                 pass == 2 ? red
                 : pass    ? white
                           : rgb);
        }
    }
}

/* The bars stand on the heat map's scale of colours. */
static void draw_histogram(struct image *image, const struct density *density, int64_t y)
{
    int64_t tallest = tallest_bin(density);
    for (int64_t x = 0; x < SIDE; x++) {
        unsigned char rgb[3];
        heat_colour((double)x / (SIDE - 1), rgb);
        fill(image, MARGIN + x, y + BARS_HEIGHT + 2, 1, SCALE_HEIGHT, rgb);
        int64_t count = density->bins[x * density->bin_count / SIDE];
        int64_t height =
            (int64_t)((double)count / (double)tallest * (BARS_HEIGHT - 1)) + (count > 0);
        if ((x + 1) * density->bin_count / SIDE == x * density->bin_count / SIDE)
            fill(image, MARGIN + x, y + BARS_HEIGHT - height, 1, height, grey);
    }
}

static const char *figure(const tpk_tensor *tensor, long double value)
{
    struct text text = {0};
    add_number(&text, tensor, value);
    return text_move(&text, tensor->arena);
}

tpk_error *plot_png(const tpk_tensor *tensor, struct scan_options options, const char *path)
{
    struct arena *arena = tensor->arena;
    struct density density = {.rows = MOST_CELLS, .columns = MOST_CELLS, .bin_count = BINS};
    TRY(tensor_density(tensor, options, &density));
    int64_t map_height =
        density.rows >= density.columns ? SIDE : SIDE * density.rows / density.columns;
    map_height = map_height < 64 ? (63 / density.rows + 1) * density.rows : map_height;
    int64_t map_top = MARGIN + LINE_HEIGHT, bars_top = map_top + map_height + MARGIN;
    int64_t labels_top = bars_top + BARS_HEIGHT + SCALE_HEIGHT + 8;
    struct image image = {SIDE + 2 * MARGIN, labels_top + LINE_HEIGHT + MARGIN / 2, NULL};
    image.pixels = ARENA_NEW(arena, unsigned char, (size_t)(3 * image.width * image.height));
    if (!image.pixels)
        return error_no_memory();
    fill(&image, 0, 0, image.width, image.height, ground);
    draw_map(&image, &density, map_top, map_height);
    draw_histogram(&image, &density, bars_top);

    draw_text(
        &image, MARGIN, MARGIN,
        arena_printf(arena, "%" PRId64 "x%" PRId64, density.tensor_rows, density.tensor_columns),
        grey);
    if (density.tally.nan)
        draw_text(&image, MARGIN + SIDE * 2 / 5, MARGIN,
                  arena_printf(arena, "%" PRId64 " NaN", density.tally.nan), red);
    const char *label = arena_printf(arena, "%" PRId64 " Inf", density.tally.inf);
    if (density.tally.inf)
        draw_text(&image, MARGIN + SIDE - GLYPH_WIDTH * (int64_t)strlen(label), MARGIN, label,
                  white);
    if (density.tally.finite) {
        draw_text(&image, MARGIN, labels_top, figure(tensor, density.tally.min), grey);
        label = figure(tensor, density.tally.max);
        draw_text(&image, MARGIN + SIDE - GLYPH_WIDTH * (int64_t)strlen(label), labels_top, label,
                  grey);
    }
    TRY(arena_check(arena));
    AUTO_TEXT file = {0};
    TRY(png_encode(&image, &file));
    TRY(target_confirm_reads(tensor->target));
    return file_write(path, file.data, file.length);
}
