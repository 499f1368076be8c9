#include <inttypes.h>
#include <string.h>

#include "format/findings.h"
#include "format/plot.h"
#include "scan/density.h"

enum {
    BINS = 16,
    MOST_ROWS = 24,
    LABEL_WIDTH = 13,
    COUNT_WIDTH = 14,
};

void heat_colour(double level, unsigned char rgb[3])
{
    static const double stops[][3] = {{20, 20, 80}, {30, 100, 160}, {40, 175, 140}, {245, 230, 60}};
    size_t last = COUNT(stops) - 1;
    double place = level * (double)last;
    size_t below = level < 1 ? (size_t)place : last - 1;
    for (int i = 0; i < 3; i++)
        rgb[i] = (unsigned char)(stops[below][i] +
                                 (stops[below + 1][i] - stops[below][i]) * (place - (double)below));
}

static void add_bar(struct text *out, const char *label, int label_width, int64_t count,
                    int64_t tallest, int64_t width, char mark)
{
    int64_t length =
        count < tallest ? (int64_t)((double)count / (double)tallest * (double)width) : width;
    text_printf(out, "\n%*s |", label_width, label);
    text_repeat(out, mark, (size_t)(length ? length : count > 0));
    text_printf(out, " %" PRId64, count);
}

static void add_histogram(struct text *out, const tpk_tensor *tensor, const struct density *density,
                          int64_t width)
{
    int64_t tallest = tallest_bin(density);
    bool long_labels = tensor->dtype->kind != DTYPE_FLOAT &&
                       (density->tally.max > 1e11 || density->tally.min < -1e10);
    int label_width = long_labels ? 20 : LABEL_WIDTH - 1;
    width -= label_width - (LABEL_WIDTH - 1);
    text_add(out, "\n\nHistogram, by where each bin starts:");
    for (int64_t i = 0; i < density->bin_count && density->tally.finite; i++) {
        struct text label = {0};
        add_number(&label, tensor, density->low + density->bin_width * (long double)i);
        add_bar(out, text_move(&label, tensor->arena), label_width, density->bins[i], tallest,
                width, '#');
    }
    if (density->tally.nan)
        add_bar(out, "NaN", label_width, density->tally.nan, tallest, width, 'N');
    if (density->tally.inf)
        add_bar(out, "Inf", label_width, density->tally.inf, tallest, width, 'I');
}

static void add_cell(struct text *out, const struct density *density, const struct cell *cell,
                     size_t width, bool colour)
{
    static const char shades[] = ".:-=+*#%@";
    double level = cell_level(density, cell);
    unsigned char rgb[3];
    heat_colour(level, rgb);
    char mark = (char)(cell->has_nan   ? 'N'
                       : cell->has_inf ? 'I'
                       : colour        ? ' '
                                : shades[(size_t)(level * (double)(strlen(shades) - 1) + 0.5)]);
    if (colour && mark != ' ')
        text_add(out, cell->has_nan ? "\033[97;41m" : "\033[30;107m");
    else if (colour)
        text_printf(out, "\033[48;2;%d;%d;%dm", rgb[0], rgb[1], rgb[2]);
    text_repeat(out, mark, width);
}

tpk_error *plot_text(const tpk_tensor *tensor, struct scan_options options, int64_t width,
                     bool colour, struct text *out)
{
    width = width < 40 ? 40 : width > 400 ? 400 : width;
    struct density density = {
        .rows = MOST_ROWS, .columns = width - LABEL_WIDTH - 3, .bin_count = BINS};
    size_t cell_width = 1;
    int64_t room = density.columns;
    TRY(tensor_density(tensor, options, &density));
    cell_width += 2 * density.columns <= room;
    text_add(out, "\n");
    add_tally_line(out, tensor, &density.tally);
    add_histogram(out, tensor, &density, width - LABEL_WIDTH - COUNT_WIDTH);
    text_printf(out, "\n\nHeat map of %" PRId64 " x %" PRId64 ", from %s; N holds a NaN, I an Inf:",
                density.tensor_rows, density.tensor_columns, colour ? "blue to yellow" : ". to @");
    for (int64_t row = 0; row < density.rows; row++) {
        __int128 first = ((__int128)row * density.tensor_rows + density.rows - 1) / density.rows;
        text_printf(out, "\n%*" PRId64 " |", LABEL_WIDTH - 1, (int64_t)first);
        for (int64_t column = 0; column < density.columns; column++)
            add_cell(out, &density, &density.cells[row * density.columns + column], cell_width,
                     colour);
        text_add(out, colour ? "\033[0m" : "");
    }
    return NULL;
}
