/* TorchScript's objects. A c10::ivalue::Object has a slot for each attribute, and its ClassType has
 * their names. A torch::jit::Module points to such an object. */
#pragma once

#include "frameworks/torch/types/companions.h"

struct script_object {
    const char *class_name; /* without its Python module, such as "Linear" */
    bool is_module;
    struct span slots;
    uint64_t attributes; /* the address of the first slot's ClassAttribute */
};

struct script_attribute {
    const char *name;
    uint64_t slot;   /* the address of its IValue */
    const char *tag; /* of that IValue, such as "Tensor" */
};

/* Checks that a live c10::ivalue::Object is at `address`. Strings go to the decoder's arena. */
tpk_error *script_object_open(struct decoder *decoder, uint64_t address, struct script_object *ret);
/* `index` must be below object->slots.count. The name is set even if the slot cannot be read. */
tpk_error *script_attribute_at(struct decoder *decoder, const struct script_object *object,
                               int64_t index, struct script_attribute *ret);
