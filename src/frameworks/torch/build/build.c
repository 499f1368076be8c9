#include "frameworks/torch/build/build.h"

#include <string.h>

#include "base/file.h"
#include "frameworks/torch/build/own_dwarf.h"
#include "frameworks/torch/build/shipped.h"
#include "layout/cache.h"
#include "target/core_memory.h"
#include "target/rtti.h"

void torch_build_reset(struct torch_build *build)
{
    layout_deinit(&build->layout);
    layout_deinit(&build->shipped.layout);
    layout_deinit(&build->probed.layout);
    array_free(&build->tensor_vtables);
    array_free(&build->module_vtables);
    array_free(&build->script_vtables);
    map_free(&build->node_class_numbers);
    array_free(&build->node_classes);
    arena_free(&build->arena);
    *build = (struct torch_build){.target = build->target, .paths = build->paths};
}

/* Gives the module of libc10, or else the executable, which may have PyTorch linked in. */
static tpk_error *find_c10(struct torch_build *build, const struct module **ret)
{
    const struct module *modules = NULL, *c10 = NULL;
    TRY(target_modules(build->target, &modules));
    for (const struct module *module = modules; module; module = module->next) {
        if (!is_c10_library(module->path))
            continue;
        if (c10 && strcmp(c10->path, module->path) != 0)
            return error_new(TPK_NO_LAYOUT, "two PyTorch builds are loaded: %s and %s", c10->path,
                             module->path);
        c10 = module;
    }
    *ret = c10 ? c10 : modules;
    return *ret ? NULL : error_new(TPK_NO_LAYOUT, "no program is running");
}

/* Finds the undefined tensor. The executable may hold a copy of that variable, and the library's
 * own is then never constructed, so this takes the definition that has the right vtable. */
static tpk_error *find_witness(struct torch_build *build, const struct module *c10)
{
    struct definitions found;
    const char *unreadable = NULL;
    TRY(target_symbol(build->target, c10, UNDEFINED_TENSOR_SYMBOL, &found));
    for (size_t i = 0; i < found.count; i++) {
        const struct cxx_class *class = NULL;
        uint64_t vtable = 0;
        tpk_error *error =
            target_read(build->target, found.symbols[i].address, &vtable, sizeof(vtable));
        if (!error && vtable)
            error = rtti_class_of(build->target, found.symbols[i].address, &class);
        TRY(arena_keep_cause(&build->arena, error, &unreadable));
        if (class && class_is(class, "c10::UndefinedTensorImpl")) {
            build->witness =
                (struct witness_tensor){found.symbols[i].address, build->install.class_size};
            return NULL;
        }
    }
    const struct module *executable = NULL;
    AUTO_ELF file = ELF_FILE_CLOSED;
    TRY(target_modules(build->target, &executable));
    tpk_error *error = module_open(build->target, executable, &file, &(uint64_t){0});
    if (error)
        return error_replace(error, TPK_NO_LAYOUT,
                             "the program's own file is needed to find PyTorch's state, but: %s",
                             tpk_error_message(error));
    return unreadable ? error_new(TPK_NO_LAYOUT, "cannot read PyTorch's state: %s", unreadable)
                      : error_new(TPK_NO_LAYOUT, "PyTorch is not initialised in this process");
}

static tpk_error *identify(struct torch_build *build)
{
    const struct module *c10 = NULL;
    TRY(core_check_libraries(build->target, "libc10.so"));
    TRY(core_check_libraries(build->target, "libstdc++.so"));
    TRY(find_c10(build, &c10));
    AUTO_ELF file = ELF_FILE_CLOSED;
    uint64_t bias;
    TRY(module_open(build->target, c10, &file, &bias));
    tpk_error *error = installation_read(&torch_recipe, &file, c10->path, c10->is_replaced,
                                         &build->arena, &build->install);
    if (error && !is_c10_library(c10->path))
        return error_mark_missing_object(error_replace(
            error, TPK_NO_LAYOUT, "PyTorch (libc10.so) is not among the loaded libraries"));
    TRY(error);
    TRY(find_witness(build, c10));
    TRY(own_dwarf_list_sources(build, c10));
    return layout_init(&build->layout, &torch_schema);
}

tpk_error *torch_identify(struct torch_build *build)
{
    if (build->identified)
        return NULL;
    tpk_error *error = identify(build);
    if (error)
        torch_build_reset(build);
    build->identified = !error;
    return error;
}

static tpk_error *load_probed(struct torch_build *build, enum torch_part part)
{
    return cache_look_up(&torch_recipe, &build->install, build->paths->cache, part,
                         &build->probed.layout, &build->probeable);
}

/* Loads the shipped layout or the probed core, and checks it against the debuggee. */
static tpk_error *load_stored(struct torch_build *build, struct stored_layout *stored)
{
    TRY(layout_init(&stored->layout, &torch_schema));
    if (stored == &build->probed)
        TRY(load_probed(build, PART_CORE));
    else
        TRY(torch_load_shipped(&stored->layout, &build->install,
                               build->paths->layouts ? build->paths->layouts : ""));
    if (!layout_has_parts(&stored->layout, PART_BIT(PART_CORE)))
        return error_new(TPK_NO_LAYOUT, "the stored layout is incomplete");
    return torch_layout_fits(&stored->layout, build->target, build->witness);
}

/* Adds what build->layout lacks of a part from a stored layout. If that layout cannot be used, the
 * reason goes to *problem. Only fatal errors are returned. */
static tpk_error *fill_from(struct torch_build *build, struct stored_layout *stored,
                            enum torch_part part, const char **problem)
{
    if (layout_has_parts(&build->layout, PART_BIT(part)))
        return NULL;
    if (!stored->tried)
        TRY(arena_keep_cause(&build->arena, load_stored(build, stored), &stored->problem));
    stored->tried = true;
    if (!stored->problem && !layouts_agree(&build->layout, &stored->layout))
        stored->problem = "its debug info contradicts the stored layout";
    *problem = stored->problem;
    if (stored->problem)
        return NULL;
    if (stored == &build->probed && part != PART_CORE)
        TRY(arena_keep_cause(&build->arena, load_probed(build, part), problem));
    if (!build->origin)
        build->origin = stored == &build->probed ? "probe" : "shipped";
    return layout_fill(&build->layout, &stored->layout, PART_BIT(part));
}

static tpk_error *gather_part(struct torch_build *build, enum torch_part part)
{
    const char *not_shipped = NULL, *not_probed = NULL;
    TRY(own_dwarf_fill(build, part, SEARCH_BRIEFLY));
    TRY(fill_from(build, &build->shipped, part, &not_shipped));
    TRY(fill_from(build, &build->probed, part, &not_probed));
    TRY(own_dwarf_fill(build, part, SEARCH_ALL));
    if (layout_has_parts(&build->layout, PART_BIT(part))) {
        build->probeable &= ~PART_BIT(part);
        /* The types may have come from several origins, so they are checked again together. */
        return part == PART_CORE ? torch_layout_fits(&build->layout, build->target, build->witness)
                                 : NULL;
    }
    /* The cache is not asked for other parts until it has the core, so they can be probed too. */
    if (build->probeable & PART_BIT(PART_CORE))
        build->probeable |= PART_BIT(part);
    if (part != PART_CORE)
        return error_new(TPK_NO_LAYOUT, "no %s layout for this build; %s", torch_parts[part].name,
                         not_probed);
    return error_new(TPK_NO_LAYOUT, "no layout for this PyTorch build (%s%s%s); %s", not_shipped,
                     build->dwarf_problem ? "; " : "",
                     build->dwarf_problem ? build->dwarf_problem : "", not_probed);
}

tpk_error *torch_need(struct torch_build *build, enum torch_part part)
{
    if (!(build->settled & PART_BIT(part))) {
        TRY(part == PART_CORE ? torch_identify(build) : torch_need(build, PART_CORE));
        tpk_error *fatal =
            arena_keep_cause(&build->arena, gather_part(build, part), &build->problems[part]);
        if (fatal) {
            torch_build_reset(build);
            return fatal;
        }
        build->settled |= PART_BIT(part);
    }
    build->worth_probing |= build->probeable & PART_BIT(part);
    return build->problems[part] ? error_new(TPK_NO_LAYOUT, "%s", build->problems[part]) : NULL;
}
