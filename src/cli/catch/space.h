/* One address space that is traced: its breakpoints, and the judge of its operators. */
#pragma once

#include "arch/x86_64_trap.h"
#include "catch/judge.h"
#include "cli/debuggee.h"

/* An address that has had a breakpoint. It is remembered after that is taken out, since a thread
 * may have run into it just before. */
struct site {
    uint64_t address;
    unsigned char original[X86_64_BYTES_TO_DECODE];
    bool is_inserted;
    bool is_lasting; /* it is at a function's entry, and not where a call returns to */
};

struct shared_catalogue {
    struct catalogue catalogue;
    int users;
};

struct space {
    int pid;
    int users;  /* threads */
    int memory; /* /proc/PID/mem, for writing */
    struct array sites;
    struct map site_numbers; /* from an address to its index, plus one */
    uint64_t loader_hook;    /* what the dynamic loader calls around each change; or 0 */

    struct shared_catalogue *shared; /* NULL until a library with operators is loaded */
    bool has_failed;                 /* there is such a library, but it cannot be traced */
    struct debuggee debuggee;        /* opened on first use */
    bool has_new_libraries;
    struct judge judge;
};

/* `parent` is the space that this one is a copy of, after a fork; or NULL. */
tpk_error *space_create(int pid, const struct space *parent, const struct catch_options *options,
                        struct space **ret);
void space_free(struct space *space);

/* For a new program, or one that we have attached to: asks to hear of the libraries that it loads.
 */
tpk_error *space_watch_loader(struct space *space);
/* Puts breakpoints on the operators, if they are loaded by now and have none yet. */
tpk_error *space_arm(struct space *space);
/* Gives its session, brought up to date. */
tpk_error *space_session(struct space *space, tpk_session **ret);

/* The result is valid until the next insertion. NULL if there never was a breakpoint. */
struct site *site_at(const struct space *space, uint64_t address);
tpk_error *space_insert(struct space *space, uint64_t address, bool is_lasting);
/* Writes the breakpoint, or the original byte. It fails only for a process that has ended. */
bool site_set(const struct space *space, struct site *site, bool is_inserted);
/* Takes out every breakpoint. */
void space_disarm(struct space *space);
