/* Which registers and slots surely hold a piece of an argument as it was passed, and how each
 * instruction changes that. */
#pragma once

#include "debuginfo/slots.h"

/* A holder is a register's number, or FIRST_SLOT plus a slot's index. A piece is a number that
 * stands for up to eight bytes of one argument. */
enum {
    FIRST_SLOT = REGISTER_COUNT,
    MAX_HOLDERS = FIRST_SLOT + MAX_SLOTS,
    NO_PIECE = 0,
    MAX_PIECE_NUMBERS = 256,
};

/* An argument that is passed by address is an object that the function owns, and may change or move
 * from. Its address tells what was passed only while nothing can have written to it. Such objects
 * are the bits of a mask; the last bit is shared if there are more than eight. */
typedef uint8_t object_mask;

struct piece {
    uint8_t size;        /* of the part that matters; a copy of fewer bytes loses the piece */
    object_mask object;  /* if it is the address of an owned object */
    uint8_t loaded_word; /* for such an address: the piece that a load through it gives, if any */
};

/* What is the same all over a function. */
struct tracking {
    struct slots slots;
    struct piece pieces[MAX_PIECE_NUMBERS];
    size_t piece_count;
};

struct holdings {
    uint8_t piece[MAX_HOLDERS];            /* what each holder has on every path to here */
    object_mask may_point_to[MAX_HOLDERS]; /* on any path */
    object_mask may_have_changed;
};

/* Turns the holdings before a step into those after it. For a call, those hold also while the
 * callee runs. */
void holdings_step(const struct tracking *tracking, const struct step *step,
                   struct holdings *holdings);

/* Keeps in `holdings` only what is also true of another path. Returns whether that changed them. */
bool holdings_merge(const struct tracking *tracking, struct holdings *holdings,
                    const struct holdings *other);
