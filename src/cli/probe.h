/* The probe: a few lines compiled against PyTorch's installed headers, for the sake of their DWARF.
 */
#pragma once

#include "frameworks/torch/build/store.h"

struct probe {
    const struct torch_install *install;
    const char *python; /* an interpreter whose headers may be used; may be NULL */
    const char *work;   /* an empty directory */
    struct arena *arena;

    /* Results. */
    struct layout *layout;
    const char *failures[PART_COUNT];
};

/* Compiles debug info for every type in torch/torch.h and in the parts, and nothing else, for gdb.
 */
tpk_error *probe_types(struct probe *probe, const char *path);

/* A part that does not compile is no error: it gets an entry in `failures`. */
tpk_error *probe_run(struct probe *probe, unsigned parts);

/* $CXX, which may be several words, or one on PATH; or NULL. */
const char *probe_compiler(struct arena *arena);
