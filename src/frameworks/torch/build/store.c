#include "frameworks/torch/build/store.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/file.h"
#include "layout/layout_file.h"

/* How the name of a cache entry ends for the members that tensorpeek 0.1.0 wanted. */
#define FIRST_MEMBERS_HASH "5042c5e3"

enum {
    MAX_FAILURE_NOTE = 4096,
};

tpk_error *store_label(struct layout *layout, const struct torch_install *install)
{
    if (install->release)
        TRY(layout_set_property(layout, "release", install->release));
    TRY(layout_set_property(layout, "abi", abi_name(install)));
    TRY(layout_set_property(layout, "machine", install->machine));
    if (install->build_id)
        TRY(layout_set_property(layout, "build-id", install->build_id));
    return layout_set_property(layout, "vtable-size",
                               arena_printf(&layout->arena, "%" PRIu64, install->vtable_size));
}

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
static tpk_error *load_by_build_id(struct layout *layout, const struct torch_install *install,
                                   const char *directory)
{
    AUTO_ARENA arena = {0};
    DIR *listing = install->build_id ? opendir(directory) : NULL;
    tpk_error *error = NULL;
    for (const struct dirent *file;
         listing && !error && !layout->properties && (file = readdir(listing));)
        if (starts_with(file->d_name, "torch-"))
            error = error_keep_fatal(take_if_built_as(
                layout, arena_printf(&arena, "%s/%s", directory, file->d_name), install->build_id));
    if (listing)
        closedir(listing);
    if (error || layout->properties)
        return error;
    return error_new(TPK_NO_LAYOUT, "%s", install->why_no_release);
}

tpk_error *store_load_shipped(struct layout *layout, const struct torch_install *install,
                              const char *directory)
{
    if (!install->release)
        return load_by_build_id(layout, install, directory);
    AUTO_ARENA arena = {0};
    const char *path = arena_printf(&arena, "%s/torch-%s-%s.layout", directory, install->release,
                                    abi_name(install));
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

const char *store_default_cache(struct arena *arena)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (cache && cache[0] == '/')
        return arena_printf(arena, "%s/tensorpeek", cache);
    return home && home[0] ? arena_printf(arena, "%s/.cache/tensorpeek", home) : NULL;
}

static unsigned long hash_string(unsigned long hash, const char *string)
{
    return crc32_z(hash, (const unsigned char *)string, strlen(string) + 1);
}

const char *store_cache_entry(const struct torch_install *install, const char *cache,
                              struct arena *arena)
{
    struct stat file;
    if (!cache || stat(install->library, &file) != 0)
        return NULL;
    unsigned long members = 0;
    for (size_t i = 0; i < WANT_COUNT; i++)
        members = hash_string(hash_string(members, torch_schema.wants[i].type),
                              torch_schema.wants[i].paths);
    return arena_printf(arena, "%s/v1/torch-%08lx-%jx-%jx.%lx-%s-%08lx", cache,
                        hash_string(0, install->library), (uintmax_t)file.st_size,
                        (uintmax_t)file.st_mtim.tv_sec, (unsigned long)file.st_mtim.tv_nsec,
                        abi_name(install), members);
}

const char *store_first_entry(const char *entry, struct arena *arena)
{
    const char *members = strrchr(entry, '-');
    return arena_printf(arena, "%.*s-" FIRST_MEMBERS_HASH, members ? (int)(members - entry) : 0,
                        entry);
}

const char *store_part_path(const char *entry, enum torch_part part, const char *suffix,
                            struct arena *arena)
{
    return arena_printf(arena, "%s/%s%s", entry, torch_parts[part].name, suffix);
}

tpk_error *store_load_probed(struct layout *layout, const char *entry, enum torch_part part)
{
    AUTO_ARENA arena = {0};
    const char *failed = store_part_path(entry, part, ".failed", &arena);
    const char *path = store_part_path(entry, part, ".layout", &arena);
    TRY(arena_check(&arena));
    if (!file_exists(path) && file_exists(failed)) {
        AUTO_TEXT note = {0};
        TRY(file_read(failed, MAX_FAILURE_NOTE, &note));
        return error_new(TPK_NO_LAYOUT, "its probe failed: %.*s",
                         (int)strcspn(text_string(&note), "\n"), text_string(&note));
    }
    AUTO_LAYOUT cached = {0};
    TRY(layout_init(&cached, &torch_schema));
    TRY(layout_load(&cached, path));
    if (!layout_has_parts(&cached, PART_BIT(part)))
        return error_new(TPK_CORRUPT, "%s is incomplete", path);
    return layout_fill(layout, &cached, PART_BIT(part));
}
