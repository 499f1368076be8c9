#include "report/card.h"

#include <inttypes.h>
#include <string.h>

#include "export/png.h"
#include "format/describe.h"
#include "format/findings.h"
#include "format/plot.h"
#include "report/html.h"
#include "scan/density.h"

enum {
    MOST_CELLS = 96,
    BINS = 40,
    BARS_HEIGHT = 100,
    MAX_VALUES_TEXT = 1 << 14,
    MAX_DEPTH = 16,
    MAX_VISITS = 1 << 12,
    CARDS_IN_A_FRAME = 24, /* and as many again that hold a NaN or an infinity */
    DEVICE_COST = 16,      /* an element on a device costs this many times more of the budget */
};

static void add_statistics(struct text *out, const tpk_tensor *tensor, const struct tally *tally)
{
    text_add(out, "<dl>");
    for (enum figure i = 0; i < FIGURES; i++) {
        text_printf(out, "<div><dt>%s%s</dt><dd>", figure_names[i],
                    tensor->dtype->complex ? " |z|" : "");
        add_figure(out, tensor, tally, i);
        text_add(out, "</dd></div>");
    }
    text_printf(out, "<div><dt>zeros</dt><dd>%" PRId64 "</dd></div>", tally->zeros);
    text_printf(out, "<div class=\"%s\"><dt>Inf</dt><dd>%" PRId64 "</dd></div>",
                tally->inf ? "bad" : "", tally->inf);
    text_printf(out, "<div class=\"%s\"><dt>NaN</dt><dd>%" PRId64, tally->nan ? "bad" : "",
                tally->nan);
    if (tally->nan) {
        text_add(out, " <small>first at ");
        add_index(out, tensor, tally->first_nan);
        text_add(out, "</small>");
    }
    text_add(out, "</dd></div></dl>");
}

static void add_histogram(struct text *out, const tpk_tensor *tensor, const struct density *density)
{
    text_printf(out,
                "<figure><svg class=\"histogram\" role=\"img\" aria-label=\"histogram\" "
                "viewBox=\"0 0 %" PRId64 " %d\" preserveAspectRatio=\"none\">",
                10 * density->bin_count, BARS_HEIGHT);
    int64_t tallest = tallest_bin(density);
    for (int64_t i = 0; i < density->bin_count; i++) {
        unsigned char rgb[3];
        heat_colour(((double)i + 0.5) / (double)density->bin_count, rgb);
        int height = 2 + (int)((double)density->bins[i] / (double)tallest * (BARS_HEIGHT - 2));
        if (density->bins[i])
            text_printf(
                out,
                "<rect x=\"%" PRId64 "\" y=\"%d\" width=\"9\" height=\"%d\" fill=\"#%02x%02x%02x\">"
                "<title>%" PRId64 "</title></rect>",
                10 * i, BARS_HEIGHT - height, height, rgb[0], rgb[1], rgb[2], density->bins[i]);
    }
    text_add(out, "</svg><figcaption><span>");
    add_figure(out, tensor, &density->tally, FIGURE_MIN);
    text_add(out, "</span><span>");
    add_figure(out, tensor, &density->tally, FIGURE_MAX);
    text_add(out, "</span></figcaption></figure>");
}

static tpk_error *add_heat_map(struct text *out, const struct density *density, struct arena *arena)
{
    static const unsigned char red[3] = {255, 40, 60}, grey[3] = {196, 200, 208};
    struct image image = {density->columns, density->rows,
                          arena_array(arena, (size_t)(density->rows * density->columns), 3)};
    TRY(arena_check(arena));
    for (int64_t i = 0; i < density->rows * density->columns; i++) {
        const struct cell *cell = &density->cells[i];
        heat_colour(cell_level(density, cell), image.pixels + 3 * i);
        if (cell->has_nan || cell->has_inf)
            memcpy(image.pixels + 3 * i, cell->has_nan ? red : grey, 3);
    }
    AUTO_TEXT png = {0};
    TRY(png_encode(&image, &png));
    text_add(out, "<figure><img class=\"heat\" alt=\"heat map\" src=\"data:image/png;base64,");
    html_add_base64(out, &png);
    text_printf(out,
                "\"><figcaption><span>%" PRId64 " &times; %" PRId64
                "</span><span>%s%s</span></figcaption></figure>",
                density->tensor_rows, density->tensor_columns,
                density->tally.nan ? "<i class=\"nan\"></i>NaN" : "",
                density->tally.inf ? "<i class=\"inf\"></i>Inf" : "");
    return NULL;
}

static tpk_error *pay_for_scan(struct card_maker *maker, const tpk_tensor *tensor)
{
    int64_t cost = tensor->on_device || tensor->target->is_distant ? DEVICE_COST : 1;
    if (tensor->numel > maker->scan_budget / cost)
        return error_new(TPK_INVALID,
                         "too large for a report; use `tensor stats` and `tensor plot`");
    maker->scan_budget -= tensor->numel * cost;
    return NULL;
}

static tpk_error *add_findings(struct card_maker *maker, const tpk_tensor *tensor, struct text *out)
{
    TRY(pay_for_scan(maker, tensor));
    struct density density = {.rows = MOST_CELLS, .columns = MOST_CELLS, .bin_count = BINS};
    TRY(tensor_density(tensor, maker->scan, &density));
    add_statistics(out, tensor, &density.tally);
    text_add(out, "<div class=\"plots\">");
    if (density.tally.finite)
        add_histogram(out, tensor, &density);
    TRY(add_heat_map(out, &density, tensor->arena));
    text_add(out, "</div>");
    return NULL;
}

static tpk_error *add_card(struct card_maker *maker, const char *name, const tpk_tensor *tensor,
                           struct text *out)
{
    AUTO_TEXT summary = {0}, full = {0};
    bool lacks_values = false;
    TRY(describe_tensor(tensor, TPK_STYLE_SUMMARY, NULL, &summary));
    TRY(describe_in_full(tensor, maker->options, &full, &lacks_values));
    TRY(text_check(&summary));
    TRY(text_check(&full));
    text_add(out, "<article><h3>");
    html_add_element(out, "b", "name", name);
    text_add(out, " ");
    html_add_element(out, "span", "summary", arena_printf(tensor->arena, "%.1000s", summary.data));
    text_add(out, "</h3>");
    const tpk_tensor *inner = tensor_unwrap(tensor);
    const char *values =
                   full.data + (summary.length < full.length ? summary.length + 1 : full.length),
               *cause = NULL;
    if (inner->numel > 1 && !lacks_values && !tensor_is_several(inner))
        TRY(arena_keep_cause(tensor->arena, add_findings(maker, inner, out), &cause));
    if (cause)
        html_add_element(out, "p", "remark",
                         arena_printf(tensor->arena, "Not scanned: %s.", cause));
    if (*values)
        html_add_element(out, "pre", lacks_values ? "values lacking" : "values",
                         arena_printf(tensor->arena, "%.*s%s", MAX_VALUES_TEXT, values,
                                      strlen(values) > MAX_VALUES_TEXT ? "\n..." : ""));
    text_add(out, "</article>");
    return NULL;
}

static tpk_error *offer_card(struct card_maker *maker, const char *name, const tpk_tensor *tensor,
                             struct text *out)
{
    if (maker->cards++ < CARDS_IN_A_FRAME)
        return add_card(maker, name, tensor, out);
    struct tally tally = {0};
    int64_t budget = maker->scan_budget;
    if (tensor->dtype && tensor->dtype->kind == DTYPE_FLOAT &&
        maker->extra_cards < CARDS_IN_A_FRAME) {
        tpk_error *error = pay_for_scan(maker, tensor);
        TRY(error_drop_unless_fatal(error ? error : tensor_stats(tensor, maker->scan, &tally)));
    }
    bool is_wanted = tally.nan || tally.inf;
    maker->extra_cards += is_wanted;
    maker->left_some_out |= !is_wanted;
    if (!is_wanted)
        return NULL;
    /* Refund this scan, because add_card charges for the tensor itself. */
    maker->scan_budget = budget;
    return add_card(maker, name, tensor, out);
}

static tpk_error *walk(struct card_maker *maker, const char *name, const struct object *object,
                       int depth, struct text *out)
{
    if (++maker->visits > MAX_VISITS || depth > MAX_DEPTH ||
        (object->is_error && maker->cards++ >= CARDS_IN_A_FRAME)) {
        maker->left_some_out = true;
        return NULL;
    }
    if (object->form == OBJECT_TENSOR)
        return offer_card(maker, name, object->tensor, out);
    if (object->is_error) {
        text_add(out, "<article><h3>");
        html_add_element(out, "b", "name", name);
        text_add(out, "</h3>");
        html_add_element(out, "pre", "values lacking", object->text);
        text_add(out, "</article>");
    }
    bool has_items = object->form == OBJECT_LIST || object->form == OBJECT_RECORD;
    for (int64_t i = 0;
         has_items && !object->is_plain && i < object->items.count && maker->visits <= MAX_VISITS;
         i++) {
        struct object child;
        TRY(object_child(object, i, &child));
        TRY(walk(maker, object_path(object->arena, name, child.name), &child, depth + 1, out));
    }
    return NULL;
}

void card_maker_begin_frame(struct card_maker *maker)
{
    maker->cards = maker->extra_cards = maker->visits = 0;
    maker->left_some_out = false;
}

tpk_error *add_cards(struct card_maker *maker, const char *name, const struct object *object,
                     struct text *out)
{
    return walk(maker, name, object, 0, out);
}
