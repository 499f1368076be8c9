/* What a header or a schema says of a function, and whether the library's own symbol agrees. */
#pragma once

#include "base/text.h"
#include "target/signature.h"

struct declared_parameter {
    const char *type, *name;
};

/* Its types are spelled as in the headers, such as "const at::Tensor &" or "at::IntArrayRef". */
struct declaration {
    const char *result;
    struct declared_parameter parameters[MAX_PARAMETERS];
    size_t count;
    /* If the result is a struct of the kernel's own, its members, each ending in a semicolon. */
    const char *result_members;
};

/* Cuts a list such as `int64_t dim=0, *, Tensor(a!) out` into types and names, without the defaults
 * and the star. Returns false if an item is not a type and then a name, or if there are too many.
 */
bool split_parameters(const char *list, char separator, struct arena *arena,
                      struct declaration *declaration);

/* Whether a header's spelling of a type and the demangler's mean the same. */
bool is_same_type(const char *declared, const char *demangled);

/* Gives the demangler's spelling of a type that operators return, or NULL for any other type. */
const char *demangled_spelling(const char *declared, struct arena *arena);
