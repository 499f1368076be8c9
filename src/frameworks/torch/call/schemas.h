/* The operators' schemas, which every libtorch_cpu has as strings, such as
 *
 *     add.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor
 *
 * The linker drops a string that is the end of another, so `xlogy(...)` may be there only as part
 * of `special_xlogy(...)`. */
#pragma once

#include "base/array.h"
#include "frameworks/torch/call/declaration.h"
#include "target/elf_file.h"

/* Fills an empty array, which is valid while the file is open. */
tpk_error *schemas_read(const struct elf_file *library, struct array *ret);

bool schemas_include(const struct array *schemas, const char *schema);

/* Declares at::_ops::NAME::call or ::redispatch from its schema. Returns false unless the schemas
 * that fit its name and its parameters all say the same. */
bool schemas_declare(const struct array *schemas, const struct signature *signature,
                     struct arena *arena, struct declaration *ret);

/* The same for a ::call, but the schemas need only agree in their types; a parameter whose name is
 * in doubt gets a number. Also gives the schema's text, which lives as long as the array. */
bool schemas_find(const struct array *schemas, const struct signature *signature,
                  struct arena *arena, struct declaration *ret, const char **text);
