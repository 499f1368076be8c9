/* A made-up debuggee: a byte array behind the public callbacks.
 *
 * Check runs each test in a process of its own, so there is one global debuggee. A test case that
 * uses it has mock_start and mock_end as its fixture. */
#pragma once

#include "request.h"
#include "session.h"
#include "unit.h"

enum {
    MOCK_BASE = 0x10000000,
    MOCK_SIZE = 4 << 20,
    MOCK_MAX_NAMES = 8, /* of modules, and of symbols */
    UNMAPPED = 0x7000,  /* an address that cannot be read */
};

/* How a callback behaves, and how often it has been called. */
struct mock_callback {
    enum tpk_answer answer; /* TPK_YES to answer truthfully; else the answer to every call */
    enum tpk_origin origin;
    _Atomic size_t calls, bytes;
};

struct mock {
    /* A test may change these before mock_open. bulk_read starts as NULL. */
    struct tpk_callbacks callbacks;
    struct mock_callback read, bulk_read, symbol, poll;
    struct address_range hole; /* memory that is mapped, but that no read can reach */

    struct tpk_module modules[MOCK_MAX_NAMES];
    struct {
        const char *name;
        uint64_t address;
    } symbols[MOCK_MAX_NAMES];
    size_t module_count, symbol_count;

    unsigned char *memory;
    size_t used;
    const char *folder; /* see mock_folder */
    struct arena arena; /* for whatever a test wants freed at its end */

    /* Set by mock_open. */
    tpk_session *session;
    struct request request;
};

extern struct mock mock;

void mock_start(void);
void mock_end(void);
/* Creates the session, and begins a request in it. */
void mock_open(void);

void mock_bulk_read(void *context, uint64_t address, void *buffer, size_t length,
                    enum tpk_origin *origin, enum tpk_answer *answer);

/* Gives the address of new, zeroed memory. */
uint64_t mock_allocate(size_t size);
uint64_t mock_copy(const void *bytes, size_t size);
uint64_t mock_string(const char *string);
/* Where the bytes at an address of the debuggee are in the test's own memory. */
unsigned char *mock_at(uint64_t address);
void mock_set_word(uint64_t address, uint64_t word);
/* Stores a value in the member that a layout describes. Does nothing if it has no such member. */
void mock_set_member(const struct layout *layout, size_t member, uint64_t object, uint64_t value);

void mock_add_module(const char *path, uint64_t text_address);
void mock_add_symbol(const char *name, uint64_t address);

/* An empty folder, which mock_end removes with all that is in it. */
const char *mock_folder(void);
/* Writes a file in that folder, and gives its path. */
const char *mock_file(const char *name, const void *bytes, size_t size);

/* Runs a command of the tensorpeek program, such as "list --all", and gives its output, which lives
 * in mock.arena. */
tpk_error *mock_command(const char *line, const char **ret);
