/* The one resolver: from DWARF, whatever its origin, to a layout. */
#pragma once

#include "layout/debug_file.h"
#include "layout/layout.h"
#include "target/target.h"

struct resolve_request {
    struct debug_source source;
    unsigned parts;         /* a bit mask */
    const char *unit_hints; /* as in struct type_index */
    uint64_t budget;
    bool first_type_decides; /* give up at once if the first type sought is not there */
    struct target *target;   /* polled for cancellation; may be NULL */
};

/* Fills in each wanted type that the layout lacks and the file defines with all its required
 * members. Types that are not there are no error: `shortfall`, which lives as long as the layout,
 * says why the first was missed, or is NULL. TPK_NOT_FOUND means that there is no debug info. */
tpk_error *layout_resolve(struct layout *layout, const struct resolve_request *request,
                          const char **shortfall);
