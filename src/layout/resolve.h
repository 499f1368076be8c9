/* Reading a layout from DWARF. Every layout is made here, whether the DWARF is a debuggee's own or
 * that of a probe. */
#pragma once

#include "layout/debug_file.h"
#include "layout/layout.h"
#include "target/target.h"

struct resolve_request {
    struct debug_source source;
    unsigned parts;         /* A bit mask of the parts to look for. */
    const char *unit_hints; /* This and the budget are as in struct type_index. */
    uint64_t budget;
    bool first_type_decides; /* Give up at once if the first type sought is not there. */
    struct target *target;   /* It is polled for cancellation, and may be NULL. */
};

/* Fills in each wanted type that the layout lacks and the file defines with all its required
 * members. Types that are not there are no error: `shortfall`, which lives as long as the layout,
 * says why the first was missed, or is NULL. TPK_NOT_FOUND means that there is no debug info. */
tpk_error *layout_resolve(struct layout *layout, const struct resolve_request *request,
                          const char **shortfall);
