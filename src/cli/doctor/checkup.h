/* The findings of `tensorpeek doctor`, and what its checks share. */
#pragma once

#include "base/array.h"
#include "base/file.h"

enum verdict {
    FINE,
    WARNING, /* some uses will not work */
    FAILURE,
};

struct checkup {
    struct arena *arena;
    struct array findings;
    tpk_error *fatal; /* ends the checks; their functions need return nothing */
};

PRINTF(4)
void found(struct checkup *checkup, enum verdict verdict, const char *subject, const char *format,
           ...);
/* These add to the last finding. */
PRINTF(2) void cure(struct checkup *checkup, const char *format, ...);
void deletes(struct checkup *checkup, const char *what);
/* From "STATUS\tSUBJECT\tFINDING[\tCURE]". */
void found_by_gdb(struct checkup *checkup, char *fields);

/* Whether there is a finding on the subject. */
bool has_checked(const struct checkup *checkup, const char *subject);
/* Returns how many checks failed. */
size_t add_checkup(struct text *out, const struct checkup *checkup, bool json);

/* What a program printed, or why it could not be run. */
struct outcome {
    bool succeeded;
    const char *output;
    size_t length;
};

struct outcome try_program(struct checkup *checkup, const char *const *argv);
#define TRY_PROGRAM(checkup, ...) try_program(checkup, (const char *const[]){__VA_ARGS__, NULL})

/* A small file, less its last newline; NULL if it cannot be read. */
const char *contents_of(struct checkup *checkup, const char *path);
/* The rest of the line after the first `label` in the text, or NULL. */
const char *value_after(struct checkup *checkup, const char *text, const char *label);
/* The line of a failure's output that says most. */
const char *complaint_in(struct checkup *checkup, const char *output);
/* As one word for a shell. */
const char *shell_word(struct checkup *checkup, const char *word);

/* machine.c and pytorch.c; a pid of 0 is this process. */
void check_gdb(struct checkup *checkup);
void check_ptrace(struct checkup *checkup, int pid, bool is_traced);
void check_cores(struct checkup *checkup, int pid);
void check_pytorch(struct checkup *checkup, const char *given);

/* build.c and git.c, for a checkout of PyTorch. */
void check_toolchain(struct checkup *checkup);
void check_git(struct checkup *checkup, const char *checkout);
void check_build_directory(struct checkup *checkup, const char *checkout);
void check_environment(struct checkup *checkup);
