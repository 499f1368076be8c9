/* A call of a function that has no debug info, and what can be read of its arguments. */
#pragma once

#include "arch/convention.h"
#include "object/object.h"
#include "target/signature.h"

/* The innermost frame, stopped at the function's entry or within its prologue. */
struct call {
    const char *signature; /* the demangled name, with the parameters' types */
    const struct convention *convention;
    struct function_stop stop;
    /* If the result's type is not NULL, these tell which hidden arguments there are. */
    const char *result_type;
    uint64_t result_size;
    bool has_this;
};

struct argument {
    const char *type;
    const char *place; /* a register's name, "stack", or "?" */
    struct object value;
};

/* A function's name does not show whether a return slot or `this` comes before its arguments. A
 * reading is what the arguments are if there are `hidden` of those. */
struct reading {
    int hidden;
    /* If the last hidden argument is an object with a vtable, which is then `this`: its class. */
    const char *this_class;
    uint64_t this_address;
    struct argument arguments[MAX_PARAMETERS];
};

enum {
    MAX_HIDDEN = 2,
};

/* The readings in which every argument is a valid value of its type. There is at least one. */
struct call_readings {
    const struct convention *convention;
    struct reading *readings;
    size_t count, argument_count;
};
