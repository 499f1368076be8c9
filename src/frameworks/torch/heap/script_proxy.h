/* The Python objects that stand for TorchScript's modules. */
#pragma once

#include "frameworks/torch/tensor/decode.h"

/* From the __dict__ of a torch.jit.ScriptModule to its c10::ivalue::Object. Leaves *ret alone for
 * any other dict. The address is not checked: the caller must know an object to be there. */
tpk_error *script_object_of_proxy(const struct decoder *decoder, uint64_t dict, uint64_t *ret);
