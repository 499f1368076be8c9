/* The declarations in PyTorch's installed headers. They are generated, with each declaration on one
 * line, so no compiler is needed to read them. */
#pragma once

#include "base/array.h"
#include "frameworks/torch/call/declaration.h"

/* A zeroed one is empty. */
struct headers {
    struct array functions;
    struct array schemas; /* of const char *: one for each operator */
};

/* Reads those under an include folder. The strings live in the arena. */
tpk_error *headers_read(const char *folder, struct arena *arena, struct headers *headers);
void headers_free(struct headers *headers);

/* Whether they declare a function with this qualified name. */
bool headers_name(const struct headers *headers, const char *name);
/* Finds the declaration whose name and parameters' types are those of a signature. */
bool headers_declare(const struct headers *headers, const struct signature *signature,
                     struct arena *arena, struct declaration *ret);
