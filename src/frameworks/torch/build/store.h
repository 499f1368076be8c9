/* Where PyTorch's layouts are kept: the shipped ones, and the probe's cache. */
#pragma once

#include "frameworks/torch/build/install.h"
#include "frameworks/torch/build/members.h"

/* Records in a layout which build it was made for. */
tpk_error *store_label(struct layout *layout, const struct torch_install *install);

/* The shipped layout of the release that the installation is known to be; never a neighbour's. */
tpk_error *store_load_shipped(struct layout *layout, const struct torch_install *install,
                              const char *directory);

/* NULL if the environment names no home. */
const char *store_default_cache(struct arena *arena);
/* The cache's directory for this very file and this list of members; NULL if there is none. */
const char *store_cache_entry(const struct torch_install *install, const char *cache,
                              struct arena *arena);
/* The directory in which tensorpeek 0.1.0 cached the same build. Its layouts lack only the members
 * that were added since, so they serve until the build is probed again. */
const char *store_first_entry(const char *entry, struct arena *arena);
/* In an entry, a part has a ".layout", or a ".failed" that says why not. */
const char *store_part_path(const char *entry, enum torch_part part, const char *suffix,
                            struct arena *arena);

/* Adds one cached part. TPK_NO_LAYOUT is a remembered failure; after any other error the part is
 * worth probing. */
tpk_error *store_load_probed(struct layout *layout, const char *entry, enum torch_part part);
