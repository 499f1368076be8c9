#include "layout/library.h"

#include "base/file.h"
#include "layout/cache.h"
#include "layout/layout_file.h"
#include "layout/resolve.h"

/* Fills an empty layout from one origin. */
typedef tpk_error *origin(const struct library *library, const struct library_instance *instance,
                          struct layout *layout);

static tpk_error *from_shipped_file(const struct library *library,
                                    const struct library_instance *instance, struct layout *layout)
{
    if (!instance->release || !instance->paths->layouts)
        return error_new(TPK_NOT_FOUND, "its release is unknown");
    const char *path = arena_printf(&layout->arena, "%s/%s-%s.layout", instance->paths->layouts,
                                    library->name, instance->release);
    TRY(arena_check(&layout->arena));
    if (!file_exists(path))
        return error_new(TPK_NOT_FOUND, "none is installed for %s", instance->release);
    return layout_load(layout, path);
}

static tpk_error *from_own_dwarf(const struct library *library,
                                 const struct library_instance *instance, struct layout *layout)
{
    struct resolve_request request = {
        .source = {instance->module->file, instance->module->debug_path, instance->paths->debug},
        .parts = ~0U,
        .unit_hints = library->units,
        .budget = UINT64_MAX,
        .target = instance->target,
    };
    return layout_resolve(layout, &request, &(const char *){NULL});
}

static tpk_error *from_cache(const struct library *library, const struct library_instance *instance,
                             struct layout *layout)
{
    (void)library;
    const struct module *module = instance->module;
    if (module->is_replaced)
        return error_new(TPK_NO_LAYOUT, "it cannot be probed, as it was removed or upgraded after "
                                        "the process loaded it");
    /* The cache is keyed by the file on disk, and module_open checks that this is the loaded one.
     */
    AUTO_ELF file = ELF_FILE_CLOSED;
    AUTO_ARENA arena = {0};
    struct installation install;
    TRY(module_open(instance->target, module, &file, &(uint64_t){0}));
    TRY(installation_read(instance->recipe, &file, module->path, false, &arena, &install));
    TRY(cache_look_up(instance->recipe, &install, instance->paths->cache, FIRST_PART, layout,
                      instance->probeable));
    return instance->confirm_probe ? instance->confirm_probe(layout, instance->context) : NULL;
}

/* Replaces the layout with that of one origin, and checks it. */
static tpk_error *load(origin *fill, const struct library *library,
                       const struct library_instance *instance, struct layout *layout)
{
    layout_deinit(layout);
    TRY(layout_init(layout, &library->schema));
    TRY(fill(library, instance, layout));
    if (!layout_has_parts(layout, ~0U))
        return error_new(TPK_NO_LAYOUT, "it is incomplete");
    return library->fits ? library->fits(layout, instance->context) : NULL;
}

static tpk_error *try_origins(const struct library *library,
                              const struct library_instance *instance, struct layout *layout)
{
    AUTO_ARENA arena = {0};
    const char *not_shipped = NULL, *no_dwarf = NULL, *not_probed = NULL;
    TRY(arena_keep_cause(&arena, load(from_shipped_file, library, instance, layout), &not_shipped));
    if (!not_shipped)
        return NULL;
    TRY(arena_keep_cause(&arena, load(from_own_dwarf, library, instance, layout), &no_dwarf));
    if (!no_dwarf)
        return NULL;
    if (!instance->recipe)
        return error_new(TPK_NO_LAYOUT, "no layout for this %s (%s); install its debug info",
                         library->name, not_shipped);
    TRY(arena_keep_cause(&arena, load(from_cache, library, instance, layout), &not_probed));
    if (!not_probed)
        return NULL;
    /* `tensor probe` would find this layout in the cache, and compile nothing. */
    if (layout_has_parts(layout, ~0U))
        not_probed = arena_printf(
            &arena,
            "the probed one does not fit, as %s; `tensorpeek layout --force %s` probes again",
            not_probed, instance->module->path);
    TRY(arena_check(&arena));
    return error_new(TPK_NO_LAYOUT, "no layout for this %s build (%s); %s", instance->recipe->title,
                     not_shipped, not_probed);
}

tpk_error *library_layout(const struct library *library, const struct library_instance *instance,
                          struct layout *layout)
{
    tpk_error *error = try_origins(library, instance, layout);
    if (error)
        layout_deinit(layout);
    return error;
}

tpk_error *layout_borrow(struct layout *layout, struct target *target, struct lent value)
{
    for (size_t i = 0; i < layout->schema->count; i++) {
        const char *path = layout->schema->wants[i].paths;
        struct lent member;
        TRY(lent_find(target, &layout->arena, value, path + (*path == '.'), &member));
        layout->fields[i] = (struct field){.path = path,
                                           .bit_offset = 8 * (member.address - value.address),
                                           .bit_size = 8 * member.size};
    }
    return NULL;
}
