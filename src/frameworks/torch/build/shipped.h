/* Choosing among the PyTorch layouts that are installed with tensorpeek. */
#pragma once

#include "frameworks/torch/build/install.h"

/* Fills an initialised layout from the file in `directory` that was made for this release, string
 * ABI and machine, or for this build ID if the release is unknown. It never takes the layout of a
 * neighbouring release. After a failure, which says why none serves, the layout is of no use. */
tpk_error *torch_load_shipped(struct layout *layout, const struct installation *install,
                              const char *directory);
