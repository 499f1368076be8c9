/* How to probe a library.
 *
 * A probe is a few lines of C++ that include a library's installed headers. The tensorpeek program
 * compiles them with -g, reads the layout from the resulting DWARF, and saves it in the cache. A
 * recipe holds everything about that work that differs from one library to the next. */
#pragma once

#include "layout/layout.h"
#include "target/elf_file.h"

/* A schema is divided into parts, which are probed and cached separately, so that a header that
 * does not compile costs only the features that need it. Sets of parts are bit masks. */
#define PART_BIT(part) (1U << (part))

enum {
    /* Every other part builds on the first, and is not probed if the first fails. */
    FIRST_PART = 0,
    MAX_PARTS = 31,
};

struct part_info {
    const char *name;
    bool automatic; /* It compiles in seconds, so a debugger may probe it without being asked. */
    /* The headers to include, separated by spaces. The first must exist. Any other is left out if
     * this release lacks it. */
    const char *headers;
    const char *units; /* The source files that define its types, as in struct type_index. */
};

/* One installed build of a library. The strings live in the arena of whoever described it. */
struct installation {
    const char *library;     /* The path of the shared library, with links resolved. */
    const char *include_dir; /* NULL if the headers are not installed. */
    const char *release;     /* Such as "2.14". If it is NULL, why_no_release is set. */
    const char *why_no_release;
    const char *machine;  /* Such as "x86_64". */
    const char *build_id; /* NULL if the file has none. */

    /* The rest is NULL, 0 or false where it does not apply or is not known. */
    bool has_string_abi; /* Whether the layout depends on the ABI of std::string. */
    bool cxx11;          /* If so, whether that is the ABI of C++11. */
    /* The folder name of the Python headers that it was built with, such as "python3.13t". */
    const char *python_headers;
    /* A C++ constant expression that is true only with the headers of this very version. */
    const char *headers_match;
    /* The sizes of the main class and of its vtable, according to the library's symbols. */
    uint64_t class_size, vtable_size;
};

/* Gives "cxx11" or "precxx11", or NULL if the layout does not depend on the ABI. */
static inline const char *abi_name(const struct installation *install)
{
    if (!install->has_string_abi)
        return NULL;
    return install->cxx11 ? "cxx11" : "precxx11";
}

struct probe_recipe {
    const char *name;  /* The framework's name, which is also used for its cache entries. */
    const char *title; /* The framework's title, for messages. */
    const struct schema *schema;
    size_t main_class; /* The index of the want for the library's main class as a whole. */
    const struct part_info *parts;
    unsigned part_count;

    /* How the name of the library's file begins, such as "libc10.so". */
    const char *file_prefix;
    /* Globs that lead from a folder that a user may name to that file. The list ends in NULL. */
    const char *const *file_patterns;
    const char *python_package; /* The package that holds the file, or NULL. */
    /* Completes an installation whose library, machine and build_id are already set. `file` is the
     * open library. If `is_replaced` is set, the path now leads to another build, so the files
     * beside it must not be believed. Fails if the file is not this library at all. */
    tpk_error *(*describe)(struct installation *install, const struct elf_file *file,
                           bool is_replaced, struct arena *arena);

    /* The rest is optional. */
    bool (*is_library)(const char *path); /* For a library whose file has several names. */
    const char *preamble;                 /* Lines to put before the includes. */
    const char *extra_include_dir;        /* A second folder for -I, relative to include_dir. */
    unsigned probed_with_first; /* Parts that are needed soon after the first, and share headers. */
    /* Parts that also need the headers of some other project. When the parts fail to compile
     * together, the probe drops suspects[0], and then suspects[1] too. */
    unsigned suspects[2];
    const char *all_types_header; /* The header from which `layout --types` makes debug info. */
    /* The hashes of the members that earlier tensorpeeks wanted, newest first and ending in NULL;
     * see cache_earlier_entry. */
    const char *const *earlier_members_hashes;
};

static inline unsigned recipe_all_parts(const struct probe_recipe *recipe)
{
    return PART_BIT(recipe->part_count) - 1;
}

/* Whether the name of a file is that of the recipe's library. The file need not exist. */
bool recipe_names_library(const struct probe_recipe *recipe, const char *path);

/* Describes the build in `file`, which was opened from or loaded as `path`. `is_replaced` is as for
 * probe_recipe.describe. On failure, *ret is left alone. */
tpk_error *installation_read(const struct probe_recipe *recipe, const struct elf_file *file,
                             const char *path, bool is_replaced, struct arena *arena,
                             struct installation *ret);

/* Records in a layout's properties which build it is made for. */
tpk_error *installation_label(const struct installation *install, struct layout *layout);

/* The processor that a file is for, such as "x86_64". */
const char *machine_name(const struct elf_file *file, struct arena *arena);
