/* Which Python variable a name means. */
#pragma once

#include "cpython/threads.h"

/* Where the user wants to look. A string is NULL if that was left open. */
struct scope_choice {
    const char *function; /* its name, with or without its class */
    const char *frame;    /* its number in `stack` */
    const char *thread;   /* its number or its name */

    /* What counts otherwise: the thread that the debugger has selected, and the stack pointer of
     * the selected frame, so that Python's frames within that one are passed over. Either may be 0.
     */
    uint64_t selected_thread, selected_sp;
};

/* Adds how `stack` and the names in `list` call a thread: its number, as the kernel has it. */
void add_thread_id(struct text *out, const struct python_thread *thread);
/* Whether the user's word for a thread means this one. The threads must have been named. */
bool thread_is_called(const struct python_thread *thread, const char *word);
/* The error for a word that means none of them. */
tpk_error *no_such_thread(const char *word);

bool frame_is_called(const struct python_frame *frame, const char *function);

/* Gives the value of a variable, or 0 if there is none. It looks in the frames from the innermost
 * outwards, then in their globals and in those of __main__, then in the other threads, and last
 * among the imported modules. A frame that was chosen is the only one whose variables count. It
 * reads the frames of a thread, into the arena, only when it comes to that thread. */
tpk_error *scope_find(struct python *python, struct arena *arena, struct python_threads *threads,
                      const struct scope_choice *choice, const char *name, uint64_t *ret);
