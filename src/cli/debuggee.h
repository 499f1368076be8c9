/* A process or a core, opened without a debugger. */
#pragma once

#include "base/array.h"
#include "base/text.h"
#include "cli/freeze.h"

struct debuggee {
    /* Set by the caller: a pid or a core, and perhaps a sysroot. */
    int pid;
    const char *core, *sysroot;

    tpk_session *session;
    struct arena arena;
    struct freeze freeze;
};

tpk_error *debuggee_open(struct debuggee *debuggee);
/* Stops a process until the library has read all that it needs, or until the close. */
tpk_error *debuggee_stop(struct debuggee *debuggee);
void debuggee_close(struct debuggee *debuggee);
#define AUTO_DEBUGGEE CLEANUP(debuggee_close) struct debuggee
