#include "frameworks/torch/heap/classes.h"

#include <stdlib.h>

#include "base/file.h"
#include "frameworks/torch/build/own_dwarf.h"
#include "target/core_memory.h"
#include "target/rtti.h"

enum {
    MAX_SECTION = 1 << 28,
    MAX_CLASSES = 1 << 16,
    MOST_BASES = 4,
    MOST_GENERATIONS = 16,
    MOST_SUBOBJECT_OFFSET = 1 << 20,
    SIEVE_SIZE = 1 << 15,
};

/* A section with vtables and type_info objects, as it was relocated. */
struct constants {
    uint64_t address;
    const uint64_t *words;
    size_t count;
};

struct quarry {
    struct torch_build *build;
    struct arena arena;
    struct array sections; /* of struct constants */
    uint64_t module_type_info;
    struct array script_type_infos;
};

static tpk_error *read_sections(struct quarry *quarry, const struct module *module)
{
    /* Vtables are normally in the first of these sections. The second holds an executable's copies
     * of a library's, and the third is used by an executable that is not position-independent. */
    static const char *const names[] = {".data.rel.ro", ".bss.rel.ro", ".rodata"};
    struct target *target = quarry->build->target;
    AUTO_ELF file = ELF_FILE_CLOSED;
    uint64_t bias;
    TRY(module_open(target, module, &file, &bias));
    for (size_t i = 0; i < COUNT(names) - (file.header.e_type != ET_EXEC); i++) {
        GElf_Shdr section;
        if (!elf_file_section(&file, names[i], &section) || section.sh_size > MAX_SECTION ||
            section.sh_addr % 8)
            continue;
        size_t count = section.sh_size / 8;
        uint64_t *words = ARENA_NEW(&quarry->arena, uint64_t, count);
        TRY(arena_check(&quarry->arena));
        TRY(target_read_constant(target, bias + section.sh_addr, words, count * 8));
        TRY(ARRAY_PUSH(&quarry->sections, struct constants, bias + section.sh_addr, words, count));
    }
    /* This class is defined in a header, so each library that uses it may have a copy. */
    struct definitions found;
    TRY(target_symbol(target, module, "_ZTIN3c106ivalue6ObjectE", &found));
    for (size_t i = 0; i < found.count; i++)
        TRY(ARRAY_PUSH(&quarry->script_type_infos, uint64_t, found.symbols[i].address));
    if (!starts_with(module->name, "libtorch_cpu"))
        return NULL;
    TRY(target_symbol(target, module, "_ZTIN5torch2nn6ModuleE", &found));
    quarry->module_type_info = found.count ? found.symbols[0].address : 0;
    return NULL;
}

/* Word number `at` of the section points to a type_info. It is part of that class's vtable, or of
 * the type_info of a derived class (an heir). This notes each possibility. */
static tpk_error *note_reference(const struct constants *section, size_t at, struct array *heirs,
                                 struct array *vtables)
{
    const uint64_t *word = section->words + at;
    uint64_t address = section->address + 8 * at;
    if (at >= 1 && -word[-1] < MOST_SUBOBJECT_OFFSET)
        TRY(ARRAY_PUSH(vtables, uint64_t, address + 8));
    /* In the type_info of a class with several bases, their number comes first, and then each base
     * with its offset. With a single base, that follows the class's name. */
    for (size_t nth = 0; nth < MOST_BASES && at >= 3 + 2 * nth; nth++) {
        uint64_t flags_and_count = *(word - 1 - 2 * nth);
        if (flags_and_count >> 32 > nth && flags_and_count >> 32 < 256 &&
            (uint32_t)flags_and_count < 4)
            TRY(ARRAY_PUSH(heirs, uint64_t, address - 24 - 16 * nth));
    }
    return at >= 2 ? ARRAY_PUSH(heirs, uint64_t, address - 16) : NULL;
}

static tpk_error *search_generation(const struct quarry *quarry, struct array *parents,
                                    struct array *heirs, struct array *vtables)
{
    bool sieve[SIEVE_SIZE] = {0};
    ARRAY_SORT(parents, uint64_t);
    FOR_EACH (uint64_t, parent, parents)
        sieve[*parent / 8 % SIEVE_SIZE] = true;
    FOR_EACH (struct constants, section, &quarry->sections)
        for (size_t i = 0; i < section->count && heirs->count + vtables->count < MAX_CLASSES; i++)
            if (sieve[section->words[i] / 8 % SIEVE_SIZE] &&
                ARRAY_FIND(parents, uint64_t, section->words[i]))
                TRY(note_reference(section, i, heirs, vtables));
    return NULL;
}

static tpk_error *find_descendants(const struct quarry *quarry, uint64_t type_info,
                                   struct array *vtables)
{
    AUTO_ARRAY parents = {0};
    if (type_info)
        TRY(ARRAY_PUSH(&parents, uint64_t, type_info));
    for (int generation = 0; parents.count && generation < MOST_GENERATIONS; generation++) {
        struct array heirs = {0};
        tpk_error *error = search_generation(quarry, &parents, &heirs, vtables);
        array_free(&parents);
        parents = heirs;
        TRY(error);
    }
    ARRAY_SORT(vtables, uint64_t);
    return NULL;
}

static tpk_error *dig(struct quarry *quarry)
{
    struct torch_build *build = quarry->build;
    const char **problem = &build->vtables_problem;
    *problem = NULL;
    for (const struct dwarf_source *source = build->sources; source; source = source->next)
        TRY(arena_keep_cause(&build->arena, read_sections(quarry, source->module), problem));
    TRY(arena_keep_cause(&build->arena, core_check_libraries(build->target, "libtorch"), problem));
    const struct cxx_class *undefined;
    TRY(rtti_class_of(build->target, build->witness.address, &undefined));
    TRY(find_descendants(quarry, undefined->type_infos[1], &build->tensor_vtables));
    if (!ARRAY_FIND(&build->tensor_vtables, uint64_t, undefined->vtable))
        return error_new(TPK_NO_LAYOUT, "the vtables of tensors were not found%s%s",
                         *problem ? ": " : "", *problem ? *problem : "");
    /* c10::ivalue::Object is final, so one generation is all there is. */
    AUTO_ARRAY heirs = {0};
    TRY(search_generation(quarry, &quarry->script_type_infos, &heirs, &build->script_vtables));
    ARRAY_SORT(&build->script_vtables, uint64_t);
    return find_descendants(quarry, quarry->module_type_info, &build->module_vtables);
}

tpk_error *torch_find_vtables(struct torch_build *build)
{
    TRY(torch_need(build, PART_CORE));
    if (build->tensor_vtables.count && !build->vtables_problem)
        return NULL;
    build->tensor_vtables.count = build->module_vtables.count = build->script_vtables.count = 0;
    struct quarry quarry = {.build = build};
    tpk_error *error = dig(&quarry);
    if (error)
        build->tensor_vtables.count = 0;
    array_free(&quarry.sections);
    array_free(&quarry.script_type_infos);
    arena_free(&quarry.arena);
    return error;
}
