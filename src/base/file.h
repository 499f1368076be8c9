/* Small files and their paths. */
#pragma once

#include "base/text.h"

/* Opens a regular file for reading, and refuses any other kind. Paths come from the debuggee, and
 * opening a FIFO would hang. */
tpk_error *file_open(const char *path, int *ret);
/* Appends the whole of a file to `contents`. Fails if the file has more than `limit` bytes. */
tpk_error *file_read(const char *path, size_t limit, struct text *contents);
/* Reads exactly `length` bytes, or returns false. It is safe on any thread. */
bool file_read_at(int descriptor, uint64_t offset, void *buffer, size_t length);
/* Writes a file. An older one is replaced in one step and its mode is kept; on failure it stays as
 * it was. */
tpk_error *file_write(const char *path, const char *contents, size_t length);

/* A file that is written in pieces. They go to a temporary file, which output_commit renames into
 * place. output_close removes the temporary file if that has not happened. */
struct output {
    int descriptor;
    const char *path, *target, *temporary;
    struct arena arena;
};

#define OUTPUT_CLOSED ((struct output){.descriptor = -1})
#define AUTO_OUTPUT CLEANUP(output_close) struct output

/* Begins a file. Fails at once if the disk lacks room for `size` bytes. If `path` is a symbolic
 * link, the file that it points to is the one replaced. */
tpk_error *output_open(struct output *output, const char *path, uint64_t size);
/* The pieces may come in any order. */
tpk_error *output_write_at(struct output *output, uint64_t offset, const void *bytes,
                           size_t length);
tpk_error *output_commit(struct output *output);
void output_close(struct output *output);

bool file_exists(const char *path);
/* Makes a directory and its missing parents, as mkdir -p does. */
tpk_error *make_directories(const char *path);

/* These two return the last component of a path, and what comes before it. */
const char *path_base(const char *path);
const char *path_directory(struct arena *arena, const char *path);
/* Returns the path with its links resolved, or unchanged if that fails. */
const char *path_resolve(struct arena *arena, const char *path);
/* Returns the first file under `directory` that matches the glob `pattern`, or NULL. Wildcards in
 * the directory's own name are taken literally. */
const char *path_glob(struct arena *arena, const char *directory, const char *pattern);

/* For `AUTO_CLOSE int descriptor = -1`: closes it, if it is open, when it leaves its scope. */
void close_indirect(const int *descriptor);
#define AUTO_CLOSE CLEANUP(close_indirect)
