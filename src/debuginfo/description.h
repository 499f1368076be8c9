/* Functions that have no debug info, as a framework describes them to have some written. */
#pragma once

#include "arch/x86_64.h"
#include "base/array.h"

struct described_member {
    const char *name;
    const struct described_type *type;
    size_t offset;
};

struct described_type {
    /* DW_TAG_base_type, DW_TAG_structure_type, or the tag of a pointer, a reference or a const. */
    int tag;
    const char *name;                    /* of a base type or a struct */
    size_t size;                         /* 0 for a struct that is only declared */
    int encoding;                        /* of a base type, such as DW_ATE_signed */
    const struct described_type *target; /* of the other kinds; NULL for void */
    bool is_passed_by_address;           /* as for struct value_shape */
    const struct described_member *members;
    size_t member_count;
};

struct described_parameter {
    const char *name;
    const struct described_type *type;
    /* If this is not placeable, neither this parameter nor a later one gets a location. */
    struct value_shape shape;
    /* It is passed by address, but its one word is the whole of it. So a copy of that word will do
     * as well as the object. */
    bool is_one_word;

    struct array locations; /* of struct location; follow_arguments fills this in */
};

/* A range of machine code. */
struct code_range {
    uint64_t start, end;
};

enum {
    MAX_FUNCTION_PARTS = 6,
};

struct described_function {
    const char *name;                    /* qualified, but without its parameters */
    const char *symbol;                  /* its mangled name */
    const struct described_type *result; /* NULL for void */
    bool has_return_slot;
    bool has_this; /* which is then the first parameter */
    struct described_parameter *parameters;
    size_t parameter_count;

    uint64_t entry;         /* 0 if it is defined in another library */
    struct code_range stub; /* through which this library calls it; empty if there is none */

    /* follow_arguments fills these in. The first part starts at the entry. The others are those
     * that the compiler has moved away because they seldom run, and the stub. */
    struct code_range parts[MAX_FUNCTION_PARTS + 1];
    size_t part_count;
};

/* Where eight bytes of an argument are. */
struct piece_place {
    bool is_in_frame;
    /* An offset from the CFA, which is the caller's stack pointer; or a register's DWARF number. */
    int32_t number;
};

enum {
    PIECE_SIZE = 8,
    MAX_PIECES = 4,
};

/* Where an argument is while some code runs. */
struct location {
    struct code_range code;
    bool holds_address; /* the one piece is the argument's address, and not its value */
    size_t piece_count;
    struct piece_place pieces[MAX_PIECES];
};
