/* A tensor that is one of many, and errors that say which. */
#pragma once

#include "tensor/tensor.h"

struct named_tensor {
    const char *name;
    const tpk_tensor *tensor;
};

/* Puts the name before an error's message. `error` may be NULL. */
static inline tpk_error *error_about(const char *name, tpk_error *error)
{
    return error ? error_replace(error, tpk_error_code(error), "%s: %s", name,
                                 tpk_error_message(error))
                 : NULL;
}
