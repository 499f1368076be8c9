/* What a libc10 and the files installed with it say about their build. */
#pragma once

#include "target/elf_file.h"

#define UNDEFINED_TENSOR_SYMBOL "_ZN3c1019UndefinedTensorImpl10_singletonE"

struct torch_install {
    const char *library;     /* with links resolved */
    const char *include_dir; /* NULL if the headers are not installed */
    const char *release;     /* such as "2.14"; NULL if why_no_release is set */
    const char *why_no_release;
    bool cxx11; /* the ABI of std::string */
    const char *machine;
    const char *build_id; /* may be NULL */
    uint64_t impl_size, vtable_size;
};

static inline const char *abi_name(const struct torch_install *install)
{
    return install->cxx11 ? "cxx11" : "precxx11";
}

bool is_c10_library(const char *path);

/* `file` is libc10, or an executable that has it linked in. Strings are kept in the arena.
 * `is_replaced` says that `path` no longer leads to it, so that the files beside `path` belong to
 * another build. */
tpk_error *torch_install_read(struct torch_install *ret, const struct elf_file *file,
                              const char *path, bool is_replaced, struct arena *arena);
