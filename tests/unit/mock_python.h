/* CPython's and NumPy's objects in the mock debuggee, laid out as the shipped layouts say. Each
 * function that makes an object gives its address. */
#pragma once

#include "mock.h"

struct mock_python {
    struct layout layout, numpy_layout;
    /* The classes of these names. The last two exist after mock_load_numpy. */
    uint64_t type, object, dict, str, ndarray, dtype;
};

extern struct mock_python mock_python;

/* Makes the debuggee a Python of a release such as "3.11", with an executable of this name. */
void mock_load_python(const char *release, const char *executable);
/* mock_end, for a test case that loads Python. */
void mock_end_python(void);

void py_set(uint64_t object, enum python_want member, uint64_t value);
uint64_t py_instance(uint64_t type);
uint64_t py_class(const char *name, uint64_t base);
/* Lists the classes in tp_subclasses, by weak references. */
void py_set_subclasses(uint64_t type, const uint64_t *subclasses, size_t count);

uint64_t py_ascii(const char *text);
/* A str with `width` bytes for each character. */
uint64_t py_wide(const void *characters, size_t length, size_t width);

enum dict_form {
    GENERAL_KEYS,
    STRING_KEYS, /* which have shorter entries from 3.11 on */
    SHARED_KEYS, /* as in an instance's __dict__, whose values are kept apart */
};

/* An item whose value is 0 is one that was deleted. */
uint64_t py_dict(enum dict_form form, const struct dict_item *items, size_t count);
uint64_t py_keys_of(uint64_t dict);

/* Adds NumPy 1's extension module, whose file is in mock_folder(). Load Python first. */
void mock_load_numpy(void);
/* A one-dimensional array of `count` floats at `data`. `class` is ndarray or a subclass. */
uint64_t numpy_floats(uint64_t class, uint64_t data, int64_t count);
