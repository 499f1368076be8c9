#include "cli/catch/space.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "request.h"
#include "target/maps.h"

enum {
    MAX_MAPS_FILE = 1 << 28,
};

struct site *site_at(const struct space *space, uint64_t address)
{
    uint64_t number = map_get(&space->site_numbers, address);
    return number ? (struct site *)space->sites.items + number - 1 : NULL;
}

static bool write_byte(const struct space *space, uint64_t address, unsigned char byte)
{
    return pwrite(space->memory, &byte, 1, (off_t)address) == 1;
}

bool site_set(const struct space *space, struct site *site, bool is_inserted)
{
    if (site->is_inserted != is_inserted &&
        !write_byte(space, site->address, is_inserted ? X86_64_BREAKPOINT : site->original[0]))
        return false;
    site->is_inserted = is_inserted;
    return true;
}

static tpk_error *add_site(struct space *space, struct site site)
{
    TRY(array_append(&space->sites, &site, 1, sizeof(site)));
    return map_put(&space->site_numbers, site.address, space->sites.count);
}

tpk_error *space_insert(struct space *space, uint64_t address, bool is_lasting)
{
    struct site *site = site_at(space, address), fresh = {address, .is_lasting = is_lasting};
    /* Code that a call returns to may have been unloaded or generated anew since the last time. */
    if (!(site && site->is_inserted) &&
        !file_read_at(space->memory, address, fresh.original, sizeof(fresh.original)))
        return error_new(TPK_UNREADABLE, "cannot read the code at 0x%" PRIx64, address);
    if (!site) {
        TRY(add_site(space, fresh));
        site = site_at(space, address);
    } else if (!site->is_inserted) {
        memcpy(site->original, fresh.original, sizeof(fresh.original));
    }
    if (site->original[0] == X86_64_BREAKPOINT)
        return error_new(TPK_INVALID, "there is a breakpoint at 0x%" PRIx64 " already", address);
    return site_set(space, site, true) ? NULL : error_from_errno("cannot set a breakpoint");
}

void space_disarm(struct space *space)
{
    FOR_EACH (struct site, site, &space->sites)
        site_set(space, site, false);
}

/* The child has the breakpoints that the parent had a moment ago, which may not be those that it
 * has now. So each is looked at. */
static tpk_error *inherit(struct space *space, const struct space *parent)
{
    FOR_EACH (struct site, site, &parent->sites) {
        struct site own = *site;
        unsigned char byte = 0;
        own.is_inserted = file_read_at(space->memory, own.address, &byte, 1) &&
                          byte == X86_64_BREAKPOINT && own.original[0] != X86_64_BREAKPOINT;
        if (!own.is_lasting)
            site_set(space, &own, false);
        TRY(add_site(space, own));
    }
    space->loader_hook = parent->loader_hook;
    space->has_failed = parent->has_failed;
    if ((space->shared = parent->shared)) {
        space->shared->users++;
        space->judge.catalogue = &space->shared->catalogue;
    }
    return NULL;
}

tpk_error *space_create(int pid, const struct space *parent, const struct catch_options *options,
                        struct space **ret)
{
    AUTO_ARENA arena = {0};
    struct space *space = *ret = malloc(sizeof(*space));
    if (!space)
        return error_no_memory();
    *space = (struct space){
        .pid = pid,
        .memory = open(arena_printf(&arena, "/proc/%d/mem", pid), O_RDWR | O_CLOEXEC),
        .debuggee.pid = pid,
        .judge.options = options,
    };
    return parent ? inherit(space, parent) : NULL;
}

static void release_catalogue(struct space *space)
{
    if (space->shared && --space->shared->users == 0) {
        catalogue_free(&space->shared->catalogue);
        free(space->shared);
    }
    space->shared = NULL;
}

void space_free(struct space *space)
{
    judge_free(&space->judge);
    release_catalogue(space);
    debuggee_close(&space->debuggee);
    close_indirect(&space->memory);
    array_free(&space->sites);
    map_free(&space->site_numbers);
    free(space);
}

tpk_error *space_session(struct space *space, tpk_session **ret)
{
    if (!space->debuggee.session) {
        tpk_error *error = debuggee_open(&space->debuggee);
        if (error) {
            debuggee_close(&space->debuggee);
            space->debuggee.pid = space->pid;
            return error;
        }
    }
    *ret = space->debuggee.session;
    if (space->has_new_libraries)
        tpk_session_refresh(*ret);
    space->has_new_libraries = false;
    return tpk_private_set_state(*ret, &(struct tpk_state){.pid = space->pid});
}

static tpk_error *find_loader_hook(struct space *space, uint64_t *ret)
{
    tpk_session *session;
    const struct module *loader;
    struct definitions found = {0};
    TRY(space_session(space, &session));
    REQUEST(request, session);
    TRY(target_module_named(request.reader.target, "ld-", &loader));
    if (loader)
        TRY(target_symbol(request.reader.target, loader, "_dl_debug_state", &found));
    *ret = found.count ? found.symbols[0].address : 0;
    return NULL;
}

tpk_error *space_watch_loader(struct space *space)
{
    /* A static program has no loader, and one for another processor none that we can read. */
    TRY(error_drop_unless_fatal(find_loader_hook(space, &space->loader_hook)));
    space->has_new_libraries = true;
    return space->loader_hook ? space_insert(space, space->loader_hook, true) : NULL;
}

/* This is asked twice for every library that is loaded, so it must be quick. */
static tpk_error *maps_operators(const struct space *space, bool *ret)
{
    AUTO_ARENA arena = {0};
    AUTO_TEXT maps = {0};
    AUTO_ARRAY regions = {0};
    bool has_runtime = false;
    TRY(file_read(arena_printf(&arena, "/proc/%d/maps", space->pid), MAX_MAPS_FILE, &maps));
    if (maps.length)
        TRY(maps_parse(maps.data, &arena, &regions));
    FOR_EACH (struct region, region, &regions) {
        *ret |= has_operators(region->name);
        has_runtime |= starts_with(path_base(region->name), "libstdc++");
    }
    /* The loader also calls once before it has mapped what the library needs. */
    *ret &= has_runtime;
    return NULL;
}

static tpk_error *insert_all(struct space *space)
{
    tpk_session *session;
    TRY(space_session(space, &session));
    REQUEST(request, session);
    if (!(space->shared = calloc(1, sizeof(*space->shared))))
        return error_no_memory();
    struct catalogue *catalogue = &space->shared->catalogue;
    space->shared->users = 1;
    space->judge.catalogue = catalogue;
    TRY(catalogue_read(&request.reader, catalogue));
    if (catalogue->catcher)
        TRY(space_insert(space, catalogue->catcher, true));
    FOR_EACH (struct operator_info, info, &catalogue->operators)
        TRY(space_insert(space, info->address, true));
    return NULL;
}

tpk_error *space_arm(struct space *space)
{
    bool is_loaded = false;
    space->has_new_libraries = true;
    if (!space->shared && !space->has_failed)
        TRY(error_drop_unless_fatal(maps_operators(space, &is_loaded)));
    tpk_error *error = is_loaded ? insert_all(space) : NULL;
    space->has_new_libraries = true;
    if (error) {
        space->has_failed = true;
        space_disarm(space);
        release_catalogue(space);
    }
    return error;
}
