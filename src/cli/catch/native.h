/* The C++ stack of a thread that we have stopped, for a finding that has no Python frames. */
#pragma once

#include "catch/finding.h"

/* The place lives in the arena. It is empty if the stack cannot be read. */
tpk_error *native_place(int pid, int thread, struct arena *arena, const struct place **ret);
