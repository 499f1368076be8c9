/* What a Python object is to the frameworks: an array, a module, or neither. */
#pragma once

#include "cpython/references.h"
#include "frameworks/frameworks.h"

/* At most one is set. */
struct role {
    const struct framework *array_of, *module_of;
};

tpk_error *role_of_class(struct python *python, struct python_class *class, struct role *ret);
/* Also gives the object's class. */
tpk_error *role_of_object(struct python *python, uint64_t object, struct python_class **class,
                          struct role *ret);

/* Appends a module's parameters, buffers and children, as references BY_KEY. */
tpk_error *module_members(struct python *python, const struct framework *framework, uint64_t module,
                          struct array *references);
