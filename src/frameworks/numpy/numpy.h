/* NumPy's arrays, which are known by the address of their Python object. */
#pragma once

#include "frameworks/framework.h"

/* How the file name of NumPy's extension module begins. */
#define NUMPY_MODULE "_multiarray_umath."
#define NUMPY_ARRAY_CLASS "numpy.ndarray"

/* The members in NumPy's layout. */
enum {
    ARRAY,
    ARRAY_TYPE,
    DATA,
    RANK,
    SHAPE,
    STRIDES,
    DESCR,
    DTYPE,
    SCALAR_TYPE,
    KIND,
    BYTE_ORDER_MARK,
    NUMBER,
    ITEM_SIZE,
    BASE,
};

/* Makes sure that reader->own->layout is that of this module. Python's must be known already. */
tpk_error *numpy_need_layout(const struct reader *reader, const struct module *module);

/* Gives the address of a class that the module defines, such as "numpy.dtype". Python's layout must
 * be known already. */
tpk_error *numpy_find_class(const struct reader *reader, const struct module *module,
                            const char *class_name, uint64_t *ret);

/* TPK_NOT_FOUND if what is at the address is no NumPy array. */
tpk_error *numpy_read_at(const struct reader *reader, uint64_t address, struct object *ret);

extern const struct array_source numpy_arrays;
