/* Finding an installed library from what a user typed. */
#pragma once

#include "layout/recipe.h"

/* Finds a build of the recipe's library, and describes it in *ret with strings from the arena.
 * `given` is the library's file, a folder that holds it, or a Python that can import it. If it is
 * NULL, this takes python3's, or else the system's. If a Python was asked, *python gets its path.
 */
tpk_error *locate_library(const struct probe_recipe *recipe, const char *given, const char **python,
                          struct arena *arena, struct installation *ret);
