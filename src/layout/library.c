#include "layout/library.h"

#include "base/file.h"
#include "layout/layout_file.h"
#include "layout/resolve.h"

static tpk_error *load(const struct library *library, const struct library_instance *instance,
                       bool shipped, struct layout *layout)
{
    layout_deinit(layout);
    TRY(layout_init(layout, &library->schema));
    if (shipped) {
        if (!instance->release || !instance->paths->layouts)
            return error_new(TPK_NOT_FOUND, "its release is unknown");
        const char *path = arena_printf(&layout->arena, "%s/%s-%s.layout", instance->paths->layouts,
                                        library->name, instance->release);
        TRY(arena_check(&layout->arena));
        if (!file_exists(path))
            return error_new(TPK_NOT_FOUND, "none is installed for %s", instance->release);
        TRY(layout_load(layout, path));
    } else {
        struct resolve_request request = {
            .source = {instance->module->file, instance->module->debug_path,
                       instance->paths->debug},
            .parts = ~0U,
            .unit_hints = library->units,
            .budget = UINT64_MAX,
            .target = instance->target,
        };
        TRY(layout_resolve(layout, &request, &(const char *){NULL}));
    }
    if (!layout_has_parts(layout, ~0U))
        return error_new(TPK_NO_LAYOUT, "it is incomplete");
    return library->fits ? library->fits(layout, instance->context) : NULL;
}

tpk_error *library_layout(const struct library *library, const struct library_instance *instance,
                          struct layout *layout)
{
    tpk_error *not_shipped = load(library, instance, true, layout);
    if (!not_shipped)
        return NULL;
    tpk_error *error =
        error_is_fatal(not_shipped) ? not_shipped : load(library, instance, false, layout);
    if (error) {
        layout_deinit(layout);
        error = error_replace(error, TPK_NO_LAYOUT,
                              "no layout for this %s (%s); install its debug info", library->name,
                              tpk_error_message(not_shipped));
    }
    tpk_error_free(not_shipped);
    return error;
}

tpk_error *layout_borrow(struct layout *layout, struct target *target, struct lent value)
{
    for (size_t i = 0; i < layout->schema->count; i++) {
        const char *path = layout->schema->wants[i].paths;
        struct lent member;
        TRY(lent_find(target, &layout->arena, value, path + (*path == '.'), &member));
        layout->fields[i] =
            (struct field){path, 8 * (member.address - value.address), 8 * member.size, NULL};
    }
    return NULL;
}
