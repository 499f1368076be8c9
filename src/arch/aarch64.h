/* The calling convention of aarch64 Linux, AAPCS64. */
#pragma once

#include "arch/convention.h"

enum {
    AARCH64_ARGUMENT_REGISTERS = 8, /* of each kind */
    AARCH64_FIRST_FLOAT = 30,       /* in register_names, after x0 to x29 */
};

extern const struct convention aarch64_convention;

tpk_error *aarch64_undo_prologue(struct target *target, struct function_stop stop,
                                 struct entry_registers *ret);
