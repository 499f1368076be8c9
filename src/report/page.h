/* A stop as one HTML page: the stack, each frame's source, and a card for each tensor. */
#pragma once

#include "private.h"
#include "scan/stats.h"

/* Strings may be empty, but not NULL. */
struct page_frame {
    int64_t level, line;
    const char *function;
    const char *place;  /* such as "model.cpp:12", or the name of its library */
    const char *source; /* the path of the file */
    const char *remark; /* a note on its variables, shown with them */
    const struct tpk_variable *variables;
    size_t variable_count;

    /* A Python frame's level is its number in `stack`, its source is in `lines`, and the node of a
     * variable has the address of any Python object. */
    bool is_python;
    const char *const *lines;
    size_t line_count;
};

struct page_contents {
    const char *title, *reason;
    const char *remark; /* a note on the stack, shown with it */
    const struct page_frame *frames;
    size_t frame_count, selected;
    bool selected_only; /* the other frames are only named */
};

/* Writes the page to a file. Each variable is read in a request of its own, so that memory stays
 * bounded. */
tpk_error *page_write(tpk_session *session, const struct page_contents *contents,
                      const struct tpk_print_options *options, struct scan_options scan,
                      const char *path);

/* For other pages in the same style. Between the two goes an opening <main> and its contents. */
void page_add_head(struct text *out, const char *title, const char *reason, bool has_frames);
void page_add_end(struct text *out);
