/* Running other programs. */
#pragma once

#include "base/text.h"

/* The path of a program on PATH, or NULL. */
const char *find_program(const char *name, struct arena *arena);

/* A variable of the environment; NULL if it is unset or empty. */
const char *setting(const char *name);
/* $TENSORPEEK_GDB, or "gdb". */
const char *chosen_gdb(void);

/* From now on, a signal that would end us is only noted. */
void catch_interruptions(void);
/* The same, and such a signal also ends any wait for a child, however soon before it came. */
void interrupt_waits(void);
void release_interruptions(void);
bool was_interrupted(void);

/* Runs a program to its end, with no input, and collects both its outputs. A signal that would end
 * us is passed on and gives TPK_CANCELLED, so that the caller can clean up. */
tpk_error *run_program(const char *const *argv, struct text *output, bool *succeeded);
