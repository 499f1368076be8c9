#include "frameworks/torch/build/own_dwarf.h"

#include <string.h>

#include "base/file.h"
#include "layout/resolve.h"

enum {
    BRIEF_BUDGET = 32 << 20,
};

static bool links_to_torch(const struct module *module)
{
    AUTO_ELF file = ELF_FILE_CLOSED;
    tpk_error_free(elf_file_open(&file, module->file, ELF_C_READ));
    return file.elf && (elf_file_needs(&file, "libc10") || elf_file_needs(&file, "libtorch"));
}

static bool is_torch_library(const struct module *module)
{
    const char *name = module->name;
    return starts_with(name, "libtorch_cpu.so") || starts_with(name, "libtorch_python.so");
}

tpk_error *own_dwarf_list_sources(struct torch_build *build, const struct module *c10)
{
    const struct module *modules = NULL;
    TRY(target_modules(build->target, &modules));
    struct dwarf_source *last = build->sources = ARENA_NEW(&build->arena, struct dwarf_source, 1);
    if (!last)
        return error_no_memory();
    *last = (struct dwarf_source){NULL, c10, UNTESTED, true};
    for (const struct module *module = modules; module; module = module->next) {
        bool own = is_torch_library(module);
        if (module == c10 || !(own || module == modules || links_to_torch(module)))
            continue;
        last = last->next = ARENA_NEW(&build->arena, struct dwarf_source, 1);
        if (!last)
            return error_no_memory();
        *last = (struct dwarf_source){NULL, module, own ? TRUSTED : UNTESTED, !own};
    }
    return NULL;
}

static tpk_error *resolve(struct torch_build *build, struct dwarf_source *source,
                          struct layout *layout, enum torch_part part, enum search_depth depth)
{
    struct resolve_request request = {
        .source = {source->module->file, source->module->debug_path, build->paths->debug},
        .parts = PART_BIT(part),
        .unit_hints = torch_parts[part].units,
        .budget = depth == SEARCH_ALL ? UINT64_MAX : BRIEF_BUDGET,
        .first_type_decides = source->standing != TRUSTED,
        .target = build->target,
    };
    const char *shortfall;
    tpk_error *error = layout_resolve(layout, &request, &shortfall);
    /* A program compiled with plain -g only declares the types, which is normal. So a shortfall is
     * reported only for libc10 itself, or if a .dwo file is missing. */
    if (shortfall && (source == build->sources || strstr(shortfall, ".dwo")))
        build->dwarf_problem = arena_copy(&build->arena, shortfall);
    if (error && !error_is_fatal(error))
        source->standing = USELESS;
    if (error && tpk_error_code(error) == TPK_NOT_FOUND)
        return error_drop_unless_fatal(error);
    return arena_keep_cause(&build->arena, error, &build->dwarf_problem);
}

static tpk_error *test_source(struct torch_build *build, struct dwarf_source *source,
                              enum search_depth depth)
{
    AUTO_LAYOUT core = {0};
    TRY(layout_init(&core, &torch_schema));
    TRY(resolve(build, source, &core, PART_CORE, depth));
    if (!layout_has(&core, IMPL)) {
        bool hopeless = source->standing == USELESS || depth == SEARCH_ALL;
        source->standing = hopeless ? USELESS : NOT_FOUND_BRIEFLY;
        return NULL;
    }
    tpk_error *misfit = torch_layout_fits(&core, build->target, build->witness);
    source->standing = !misfit && layouts_agree(&build->layout, &core) ? TRUSTED : USELESS;
    if (source->standing == USELESS)
        return arena_keep_cause(&build->arena, misfit, &build->dwarf_problem);
    if (!build->origin)
        build->origin = "DWARF";
    return layout_fill(&build->layout, &core, PART_BIT(PART_CORE));
}

tpk_error *own_dwarf_fill(struct torch_build *build, enum torch_part part, enum search_depth depth)
{
    for (struct dwarf_source *source = build->sources; source; source = source->next) {
        if (layout_has_parts(&build->layout, PART_BIT(part)))
            break;
        if (part == PART_CORE && !source->defines_core)
            continue;
        bool untested = source->standing == UNTESTED ||
                        (source->standing == NOT_FOUND_BRIEFLY && depth == SEARCH_ALL);
        if (untested)
            TRY(test_source(build, source, depth));
        /* libc10 defines only the core types, and searching it for others would waste time. */
        bool core_only = source == build->sources && is_c10_library(source->module->path);
        if (source->standing == TRUSTED && (part == PART_CORE ? !untested : !core_only))
            TRY(resolve(build, source, &build->layout, part, depth));
    }
    return NULL;
}
