/* The source text of Python's frames. It comes from files, which may have been edited since. */
#pragma once

#include "cpython/frames.h"

/* The files that a request has read. A zeroed one is empty. */
struct sources {
    struct source_file *files;
};

struct source {
    /* All the lines of the file, without their ends; not made printable. None if the file cannot be
     * read, or is clearly not the one that the code was compiled from. */
    const char *const *lines;
    size_t line_count;
    const char *path;   /* by which it was opened; NULL if the text came from the debuggee */
    const char *caveat; /* why there are no lines, or why they may be wrong; or NULL */
};

/* What it gives, and what `sources` holds, lives in the arena. */
tpk_error *source_of_frame(struct python *python, struct arena *arena, struct sources *sources,
                           const struct python_frame *frame, struct source *ret);

/* Gives a line without its indentation, made printable and cut at a sensible length; or NULL. */
const char *source_line(struct arena *arena, const struct source *source, int line);
