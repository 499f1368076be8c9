/* The array libraries beside PyTorch: every folder that has an ARRAY_LIBRARY line. */
#pragma once

#include "frameworks/reader.h"

enum {
#define LIBRARY(id, ...) LIBRARY_##id,
#include "libraries.def"
#undef LIBRARY
    LIBRARY_COUNT,
};

void library_states_reset(struct library_state states[LIBRARY_COUNT]);

/* The id of the library that knows a type, or NULL. */
const char *library_of_type(const char *type_name);
/* The type must be one that library_of_type knows. */
tpk_error *library_read(struct reader reader, struct lent value, struct object *ret);

/* *id stays NULL, with no error, if no library has an object at the address. */
tpk_error *library_read_at(struct reader reader, uint64_t address, const char **id,
                           struct object *ret);

/* By the name that its shipped layouts have; or NULL. */
const struct library *library_with_layouts(const char *name);
