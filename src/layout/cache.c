#include "layout/cache.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "layout/layout_file.h"

enum {
    MAX_FAILURE_NOTE = 4096,
};

const char *cache_default_folder(struct arena *arena)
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

const char *cache_entry(const struct probe_recipe *recipe, const struct installation *install,
                        const char *cache, struct arena *arena)
{
    struct stat file;
    if (!cache || stat(install->library, &file) != 0)
        return NULL;
    const struct schema *schema = recipe->schema;
    unsigned long members = 0;
    for (size_t i = 0; i < schema->count; i++)
        members = hash_string(hash_string(members, schema->wants[i].type), schema->wants[i].paths);
    return arena_printf(arena, "%s/v1/%s-%08lx-%jx-%jx.%lx-%s-%08lx", cache, recipe->name,
                        hash_string(0, install->library), (uintmax_t)file.st_size,
                        (uintmax_t)file.st_mtim.tv_sec, (unsigned long)file.st_mtim.tv_nsec,
                        abi_name(install) ? abi_name(install) : "any", members);
}

/* Gives the entry in which an earlier tensorpeek cached the same build. Its layouts lack only the
 * members that were added since, all of which are optional, so they serve until the next probe. */
static const char *cache_earlier_entry(const char *entry, const char *hash, struct arena *arena)
{
    const char *members = strrchr(entry, '-');
    return arena_printf(arena, "%.*s-%s", members ? (int)(members - entry) : 0, entry, hash);
}

static const char *part_path(const struct probe_recipe *recipe, const char *entry, unsigned part,
                             const char *suffix, struct arena *arena)
{
    return arena_printf(arena, "%s/%s%s", entry, recipe->parts[part].name, suffix);
}

tpk_error *cache_load_part(const struct probe_recipe *recipe, const struct installation *install,
                           const char *entry, unsigned part, struct layout *layout)
{
    AUTO_ARENA arena = {0};
    const char *failed = part_path(recipe, entry, part, ".failed", &arena);
    const char *path = part_path(recipe, entry, part, ".layout", &arena);
    TRY(arena_check(&arena));
    if (!file_exists(path) && file_exists(failed)) {
        AUTO_TEXT note = {0};
        TRY(file_read(failed, MAX_FAILURE_NOTE, &note));
        return error_new(TPK_NO_LAYOUT, "its probe failed: %.*s",
                         (int)strcspn(text_string(&note), "\n"), text_string(&note));
    }
    AUTO_LAYOUT cached = {0};
    TRY(layout_init(&cached, recipe->schema));
    TRY(layout_load(&cached, path));
    if (!layout_has_parts(&cached, PART_BIT(part)))
        return error_new(TPK_CORRUPT, "%s is incomplete", path);
    /* Reproducible builds give every file the same time, so the entry's name may not be enough. */
    const char *build_id = layout_property(&cached, "build-id");
    if (*build_id && install->build_id && strcmp(build_id, install->build_id) != 0)
        return error_new(TPK_CORRUPT, "%s was made for another build", path);
    return layout_fill(layout, &cached, PART_BIT(part));
}

tpk_error *cache_save_part(const struct probe_recipe *recipe, const char *entry, unsigned part,
                           const struct layout *layout, const char *failure)
{
    AUTO_ARENA arena = {0};
    const char *failed = part_path(recipe, entry, part, ".failed", &arena);
    const char *path = part_path(recipe, entry, part, ".layout", &arena);
    TRY(arena_check(&arena));
    TRY(failure ? file_write(failed, failure, strlen(failure))
                : layout_save(layout, PART_BIT(part), path));
    unlink(failure ? path : failed);
    return NULL;
}

tpk_error *cache_look_up(const struct probe_recipe *recipe, const struct installation *install,
                         const char *cache, unsigned part, struct layout *layout,
                         unsigned *probeable)
{
    AUTO_ARENA arena = {0};
    const char *entry = cache_entry(recipe, install, cache, &arena);
    TRY(arena_check(&arena));
    if (!entry)
        return error_new(TPK_NO_LAYOUT, "a probe needs $XDG_CACHE_HOME or $HOME");
    if (!install->include_dir)
        return error_new(TPK_NO_LAYOUT, "a probe needs its headers, which are not installed");
    tpk_error *error = cache_load_part(recipe, install, entry, part, layout);
    if (!error || tpk_error_code(error) == TPK_NO_LAYOUT)
        return error;
    for (const char *const *hash = recipe->earlier_members_hashes;
         hash && *hash && tpk_error_code(error) == TPK_NOT_FOUND; hash++) {
        tpk_error_free(error);
        error = cache_load_part(recipe, install, cache_earlier_entry(entry, *hash, &arena), part,
                                layout);
        if (!error)
            return NULL;
    }
    *probeable |= PART_BIT(part);
    return error_replace(error, TPK_NO_LAYOUT,
                         "`tensor probe` makes one, given a C++ compiler on PATH");
}
