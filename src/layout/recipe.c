#include "layout/recipe.h"

#include <inttypes.h>

#include "base/file.h"

bool recipe_names_library(const struct probe_recipe *recipe, const char *path)
{
    return recipe->is_library ? recipe->is_library(path)
                              : starts_with(path_base(path), recipe->file_prefix);
}

const char *machine_name(const struct elf_file *file, struct arena *arena)
{
    unsigned machine = file->header.e_machine;
    switch (machine) {
    case EM_X86_64:
        return "x86_64";
    case EM_AARCH64:
        return "aarch64";
    default:
        return arena_printf(arena, "elf-%u", machine);
    }
}

tpk_error *installation_read(const struct probe_recipe *recipe, const struct elf_file *file,
                             const char *path, bool is_replaced, struct arena *arena,
                             struct installation *ret)
{
    struct installation install = {
        .library = is_replaced ? arena_copy(arena, path) : path_resolve(arena, path),
        .machine = machine_name(file, arena),
        .build_id = elf_file_build_id(file, arena),
    };
    TRY(recipe->describe(&install, file, is_replaced, arena));
    if (!install.release && !install.why_no_release)
        install.why_no_release = is_replaced
                                     ? "it was removed or upgraded after the process loaded it"
                                     : "no file installed with it names the release";
    TRY(arena_check(arena));
    *ret = install;
    return NULL;
}

tpk_error *installation_label(const struct installation *install, struct layout *layout)
{
    if (install->release)
        TRY(layout_set_property(layout, "release", install->release));
    if (abi_name(install))
        TRY(layout_set_property(layout, "abi", abi_name(install)));
    TRY(layout_set_property(layout, "machine", install->machine));
    if (install->build_id)
        TRY(layout_set_property(layout, "build-id", install->build_id));
    if (!install->class_size)
        return NULL;
    return layout_set_property(layout, "vtable-size",
                               arena_printf(&layout->arena, "%" PRIu64, install->vtable_size));
}
