#include "frameworks/torch/build/shipped.h"

#include <dirent.h>
#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "layout/layout_file.h"

static bool has_property(const struct layout *layout, const char *name, const char *value)
{
    return strcmp(layout_property(layout, name), value) == 0;
}

static tpk_error *take_if_built_as(struct layout *layout, const char *path, const char *build_id)
{
    AUTO_LAYOUT candidate = {0};
    TRY(layout_init(&candidate, &torch_schema));
    TRY(layout_load(&candidate, path));
    return has_property(&candidate, "build-id", build_id) ? layout_load(layout, path) : NULL;
}

/* A library that was copied away from its installation is still known by its build ID. */
static tpk_error *load_by_build_id(struct layout *layout, const struct installation *install,
                                   const char *directory)
{
    AUTO_ARENA arena = {0};
    DIR *listing = install->build_id ? opendir(directory) : NULL;
    tpk_error *error = NULL;
    for (const struct dirent *file;
         listing && !error && !layout->properties && (file = readdir(listing));)
        if (starts_with(file->d_name, "torch-"))
            error = error_drop_unless_fatal(take_if_built_as(
                layout, arena_printf(&arena, "%s/%s", directory, file->d_name), install->build_id));
    if (listing)
        closedir(listing);
    if (error || layout->properties)
        return error;
    return error_new(TPK_NO_LAYOUT, "%s", install->why_no_release);
}

tpk_error *torch_load_shipped(struct layout *layout, const struct installation *install,
                              const char *directory)
{
    if (!install->release)
        return load_by_build_id(layout, install, directory);
    AUTO_ARENA arena = {0};
    bool is_x86 = strcmp(install->machine, "x86_64") == 0;
    const char *path =
        arena_printf(&arena, "%s/torch-%s-%s%s%s.layout", directory, install->release,
                     abi_name(install), is_x86 ? "" : "-", is_x86 ? "" : install->machine);
    const char *vtable_size = arena_printf(&arena, "%" PRIu64, install->vtable_size);
    TRY(arena_check(&arena));
    if (file_exists(path))
        TRY(layout_load(layout, path));
    if (!has_property(layout, "release", install->release) ||
        !has_property(layout, "abi", abi_name(install)) ||
        !has_property(layout, "machine", install->machine))
        return error_new(TPK_NO_LAYOUT, "none is installed for %s on %s", install->release,
                         install->machine);
    if (!has_property(layout, "vtable-size", vtable_size))
        return error_new(TPK_NO_LAYOUT, "its library differs from release %s", install->release);
    return NULL;
}
