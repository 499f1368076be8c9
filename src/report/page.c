#include "report/page.h"

#include <inttypes.h>

#include "base/file.h"
#include "format/describe.h"
#include "report/card.h"
#include "report/html.h"
#include "report/source.h"
#include "request.h"
#include "scope/values.h"

#define EMBED(name, path)                                            \
    extern const char(name)[] __attribute__((visibility("hidden"))); \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection")

EMBED(page_style, "src/report/page.css");
EMBED(page_script, "src/report/page.js");

enum {
    /* Once the page has this many bytes, further frames are only named. One frame adds less than
     * this, so the page stays under twice as much. */
    PAGE_BUDGET = 4 << 20,
    SCAN_BUDGET = 1 << 28,
    MAX_NAME = 400,
};

struct page {
    tpk_session *session;
    const struct page_contents *contents;
    struct card_maker maker;
};

static void add_short(struct text *out, const char *tag, const char *style, const char *string)
{
    AUTO_TEXT cut = {0};
    text_printf(&cut, "%.*s", MAX_NAME, string);
    text_add(&cut, cut.length == MAX_NAME ? "..." : "");
    html_add_element(out, tag, style, text_string(&cut));
    out->failed |= cut.failed;
}

static tpk_error *add_variable(struct page *page, const struct tpk_variable *variable,
                               bool is_python, struct text *cards, struct text *rows)
{
    REQUEST(request, page->session);
    size_t before = cards->length;
    struct object object;
    const char *text = variable->text, *name = variable->name;
    if (variable->caveat)
        name = arena_printf(&request.arena, "%s <%s>", name, variable->caveat);
    if (variable->node) {
        tpk_error *error =
            is_python ? object_from_python(&request.reader, variable->node->address, &object)
                      : request_resolve(&request, variable->node, &object);
        error = error
                    ? error
                    : add_cards(&page->maker, arena_printf(&request.arena, "%.*s", MAX_NAME, name),
                                &object, cards);
        error =
            error ? request_blame(&request, error) : target_confirm_reads(request.reader.target);
        if (error && cards->length > before)
            cards->data[cards->length = before] = '\0';
        if (error)
            text = arena_printf(&request.arena, "<%s>", tpk_error_message(error));
        TRY(error_drop_unless_fatal(error));
    }
    if (cards->length == before) {
        text_add(rows, "<tr>");
        add_short(rows, "th", "name", name);
        add_short(rows, "td", "text", text);
        text_add(rows, "</tr>");
    }
    return arena_check(&request.arena);
}

static tpk_error *add_variables(struct page *page, const struct page_frame *frame, struct text *out)
{
    AUTO_TEXT rows = {0};
    card_maker_begin_frame(&page->maker);
    text_add(out, "<div class=\"variables\">");
    if (*frame->remark)
        add_short(out, "p", "remark", frame->remark);
    for (size_t i = 0; i < frame->variable_count; i++)
        TRY(add_variable(page, &frame->variables[i], frame->is_python, out, &rows));
    if (page->maker.left_some_out)
        html_add_element(out, "p", "remark", "More tensors are left out.");
    if (rows.length)
        text_printf(out, "<article><table>%s</table></article>", rows.data);
    text_add(out, "</div>");
    return text_check(&rows);
}

/* With its level, this is the id of a frame's section. */
static const char *id_prefix(const struct page_frame *frame)
{
    return frame->is_python ? "python" : "frame";
}

static tpk_error *add_frame(struct page *page, size_t nth, bool in_detail, struct text *out)
{
    const struct page_frame *frame = &page->contents->frames[nth];
    text_printf(out, "<section id=\"%s%" PRId64 "\"%s><div class=\"code\"><h2>", id_prefix(frame),
                frame->level, nth == page->contents->selected ? "" : " hidden");
    add_short(out, "b", "function", frame->function);
    text_add(out, " ");
    add_short(out, "span", "place", frame->place);
    text_add(out, "</h2><div class=\"source\" tabindex=\"0\">");
    size_t before = out->length;
    if (in_detail && frame->is_python)
        add_python_source(out, frame->lines, frame->line_count, frame->line);
    else if (in_detail && *frame->source)
        TRY(add_source(out, frame->source, frame->line));
    if (out->length == before)
        html_add_element(out, "p", "remark",
                         !in_detail         ? "This frame is left out, to keep the page small."
                         : frame->is_python ? "There is no source for this line."
                         : *frame->source   ? "The source file was not found, or has changed."
                                            : "No source: this code has no debug info.");
    text_add(out, "</div></div>");
    if (in_detail)
        TRY(add_variables(page, frame, out));
    text_add(out, "</section>\n");
    return NULL;
}

/* The selected frame has the first claim on the budgets. Then come the frames that have source, and
 * then the rest, each from the selected one's caller on. */
static tpk_error *add_other_frames(struct page *page, bool with_source, struct text *out)
{
    const struct page_contents *contents = page->contents;
    for (size_t i = 1; i < contents->frame_count; i++) {
        size_t nth = (contents->selected + i) % contents->frame_count;
        if ((contents->frames[nth].is_python || *contents->frames[nth].source) == with_source)
            TRY(add_frame(page, nth, out->length < PAGE_BUDGET, out));
    }
    return NULL;
}

static void add_stack(const struct page_contents *contents, struct text *out)
{
    text_add(out, "<nav aria-label=\"stack\">");
    for (size_t i = 0; i < contents->frame_count; i++) {
        const struct page_frame *frame = &contents->frames[i];
        text_printf(
            out,
            "<button data-frame=\"%s%" PRId64
            "\" class=\"%s\" aria-current=\"%s\"%s><span class=\"level\">%s%" PRId64 "</span>",
            id_prefix(frame), frame->level,
            frame->is_python ? "python"
            : *frame->source ? ""
                             : "bare",
            i == contents->selected ? "true" : "false", contents->selected_only ? " disabled" : "",
            frame->is_python ? "py" : "", frame->level);
        add_short(out, "span", "function", frame->function);
        add_short(out, "span", "place", frame->place);
        text_add(out, "</button>\n");
    }
    if (*contents->remark)
        add_short(out, "p", "remark", contents->remark);
    text_add(out, "</nav>\n");
}

void page_add_head(struct text *out, const char *title, const char *reason, bool has_frames)
{
    text_add(out, "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
                  "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                  "img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
                  "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n");
    add_short(out, "title", "", title);
    text_printf(out, "\n<style>\n%s</style></head><body><header>", page_style);
    add_short(out, "h1", "title", title);
    add_short(out, "p", "reason", reason);
    if (has_frames)
        text_add(out, "<button id=\"up\" title=\"To the caller (u)\">Up</button>"
                      "<button id=\"down\" title=\"To the callee (d)\">Down</button>");
    text_add(out, "<button id=\"theme\">Light / dark</button></header>\n");
}

void page_add_end(struct text *out)
{
    text_printf(out, "</main><script>\n%s</script></body></html>\n", page_script);
}

tpk_error *page_write(tpk_session *session, const struct page_contents *contents,
                      const struct tpk_print_options *options, struct scan_options scan,
                      const char *path)
{
    struct tpk_print_options settled;
    TRY(print_options_settle(options, &settled));
    struct page page = {session, contents, {&settled, scan, .scan_budget = SCAN_BUDGET}};
    AUTO_TEXT out = {0};
    page_add_head(&out, contents->title, contents->reason, !contents->selected_only);
    add_stack(contents, &out);
    text_add(&out, "<main>\n");
    TRY(add_frame(&page, contents->selected, true, &out));
    if (!contents->selected_only) {
        TRY(add_other_frames(&page, true, &out));
        TRY(add_other_frames(&page, false, &out));
    }
    page_add_end(&out);
    TRY(text_check(&out));
    return file_write(path, out.data, out.length);
}
