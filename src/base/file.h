/* Small files and their paths. */
#pragma once

#include "base/text.h"

/* Opens a regular file for reading. Paths come from the debuggee, and a FIFO would hang us. */
tpk_error *file_open(const char *path, int *ret);
/* Appends the whole of a file no longer than `limit`. */
tpk_error *file_read(const char *path, size_t limit, struct text *contents);
/* All of the bytes, or false. Safe on any thread. */
bool file_read_at(int descriptor, uint64_t offset, void *buffer, size_t length);
/* Replaces the file in one step, keeping its mode; on failure the old one stays. */
tpk_error *file_write(const char *path, const char *contents, size_t length);

/* The same in pieces. Until output_commit, they go to a temporary file that output_close removes.
 */
struct output {
    int descriptor;
    const char *path, *target, *temporary;
    struct arena arena;
};

#define OUTPUT_CLOSED ((struct output){.descriptor = -1})
#define AUTO_OUTPUT CLEANUP(output_close) struct output

/* Fails at once if the disk lacks room for `size` bytes. A link is written through. */
tpk_error *output_open(struct output *output, const char *path, uint64_t size);
/* The pieces may come in any order. */
tpk_error *output_write_at(struct output *output, uint64_t offset, const void *bytes,
                           size_t length);
tpk_error *output_commit(struct output *output);
void output_close(struct output *output);

bool file_exists(const char *path);
/* Like mkdir -p. */
tpk_error *make_directories(const char *path);

const char *path_base(const char *path);
const char *path_directory(struct arena *arena, const char *path);
/* The path with its links resolved, or as it is if that fails. */
const char *path_resolve(struct arena *arena, const char *path);
/* The first match of `pattern` under `directory`, whose own name is taken literally; or NULL. */
const char *path_glob(struct arena *arena, const char *directory, const char *pattern);

void close_indirect(const int *descriptor);
#define AUTO_CLOSE CLEANUP(close_indirect)
