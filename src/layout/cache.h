/* The cache of probed layouts. The library only reads it; the tensorpeek program fills it.
 *
 * An entry is a folder for one build of one library. For each part that was probed, it holds either
 * PART.layout, or PART.failed with the reason why the part did not compile. */
#pragma once

#include "layout/recipe.h"

/* Gives the cache's folder according to the environment, or NULL if that names no home. */
const char *cache_default_folder(struct arena *arena);

/* Gives the path of the entry for a build, whether or not it exists yet. The path depends on the
 * library's own path, size and time, and on the list of wanted members, so an upgrade of either the
 * library or tensorpeek leads to a new entry. Gives NULL if `cache` is NULL or the library is gone.
 */
const char *cache_entry(const struct probe_recipe *recipe, const struct installation *install,
                        const char *cache, struct arena *arena);

/* Adds one part from an entry to an initialised layout, which a failure leaves as it was.
 * TPK_NO_LAYOUT means that a probe of the part has failed, and gives its reason. After any other
 * error that is not fatal, the part is missing or damaged, and so is worth probing. */
tpk_error *cache_load_part(const struct probe_recipe *recipe, const struct installation *install,
                           const char *entry, unsigned part, struct layout *layout);

/* Saves one part of a layout in an entry that exists. If `failure` is not NULL, saves that reason
 * instead. Either replaces whatever the entry had for the part. */
tpk_error *cache_save_part(const struct probe_recipe *recipe, const char *entry, unsigned part,
                           const struct layout *layout, const char *failure);

/* Adds one part for a debuggee's build, from its entry or from that of an earlier tensorpeek. Any
 * error that is not fatal is TPK_NO_LAYOUT, and its message tells the user what to do. If a probe
 * could supply the part, this also adds the part to *probeable. The caller must still check the
 * layout against the debuggee. */
tpk_error *cache_look_up(const struct probe_recipe *recipe, const struct installation *install,
                         const char *cache, unsigned part, struct layout *layout,
                         unsigned *probeable);
