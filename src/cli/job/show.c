/* The sections of a job's answer, for a terminal or as a page. */
#include <string.h>

#include "cli/job/sections.h"
#include "report/html.h"
#include "report/page.h"

void add_sections_text(const struct array *sections, struct text *out)
{
    FOR_EACH (struct section, section, sections) {
        AUTO_TEXT body = {0};
        text_printf(out, "%s%s%s\n", out->length ? "\n" : "", section->title,
                    *section->cells ? ":" : ".");
        if (*section->cells)
            text_add_table(&body, section->cells);
        text_add(&body, section->notes);
        text_add(out, body.length ? "  " : "");
        text_add_indented(out, text_string(&body), 2);
        out->failed |= body.failed;
    }
}

static void add_table(const struct section *section, struct text *out)
{
    text_add(out, "<table>");
    for (const char *at = section->cells; *at;) {
        const char *tag = section->has_heading && at == section->cells ? "th" : "td";
        text_add(out, "<tr>");
        for (bool ends_row = false; !ends_row && *at; at += *at != '\0') {
            size_t length = strcspn(at, "\t\n");
            text_printf(out, "<%s>", tag);
            html_add_bytes(out, at, length);
            text_printf(out, "</%s>", tag);
            at += length;
            ends_row = *at != '\t';
        }
        text_add(out, "</tr>\n");
    }
    text_add(out, "</table>");
}

void add_sections_page(const struct array *sections, struct text *out)
{
    const struct section *overview = sections->items;
    page_add_head(out, "tensorpeek job", overview->title, false);
    text_add(out, "<main class=\"variables job\">\n");
    FOR_EACH (struct section, section, sections) {
        if (section == overview && !*section->notes)
            continue;
        text_add(out, "<article>");
        html_add_element(out, "h3", section->is_finding ? "lacking" : "name", section->title);
        if (*section->cells)
            add_table(section, out);
        if (*section->notes)
            html_add_element(out, "p", "remark", section->notes);
        text_add(out, "</article>\n");
    }
    page_add_end(out);
}
