/* Real debuggees, from cores, served through callbacks that can lie or fail.
 *
 * $TENSORPEEK_IMAGES is cores joined by ':'. Beside each, CORE.subjects has lines "ADDRESS TYPE",
 * where TYPE is a C++ type, "tensor", "module", or "heap" for a page that a list should search. A
 * line "0 path TEXT" gives a path from a Python variable. */
#pragma once

#include "cli/debuggee.h"
#include "private.h"

enum operation {
    SHOW_FULL,
    SHOW_REPR,
    SHOW_INFO,
    SHOW_JSON,
    SHOW_SUMMARY,
    CHILDREN,
    PRINT,
    VALUES,
    STATS,
    DIFF,
    PLOT,
    SAVE,
    GRAPH,
    LIST,
    WHICH,
    /* These are for an image that has paths. NAMED takes the number of a path for its subject. */
    STACK,
    NAMED,
    BACKTRACE,
    MEMORY,
    HOLDERS,
    OPERATIONS,
};

struct subject {
    uint64_t address;
    const char *type;
};

struct image {
    struct debuggee real;
    tpk_session *session;
    struct array modules, subjects, pages, paths;

    /* Sees each read once it is done, and may change the bytes and the answer. */
    enum tpk_answer (*tamper)(uint64_t address, void *buffer, size_t length, bool succeeded);
    int64_t polls_left;
};

extern bool harness_is_working;

/* Exits if they cannot be opened. */
struct image *images_open(size_t *count);

tpk_error *image_ask(struct image *image, size_t number, enum operation operation, char **ret);

/* Aborts unless the text is safe on a terminal, and valid JSON if the operation promises that. */
void check_answer(enum operation operation, const tpk_error *error, const char *text);
