#include "target/module.h"

#include <string.h>

#include "base/file.h"
#include "target/module_scan.h"
#include "target/process.h"

enum {
    MAX_MODULES = 1 << 16,
};

static void set_path(struct module *module, const char *path)
{
    module->path = module->file = path;
    module->name = path_base(path);
}

static tpk_error *ask_debugger_for_modules(struct target *target)
{
    struct module **tail = &target->modules;
    for (size_t index = 0; index < MAX_MODULES; index++) {
        struct tpk_module given = {0};
        enum tpk_answer answer = TPK_ABORT;
        target->callbacks.module(target->context, index, &given, &answer);
        if (answer == TPK_ABORT)
            return error_cancelled();
        if (answer != TPK_YES || !given.path)
            break;
        struct module *module = *tail = ARENA_NEW(&target->arena, struct module, 1);
        if (!module)
            return error_no_memory();
        set_path(module, arena_copy(&target->arena, given.path));
        module->debug_path = given.debug_path ? arena_copy(&target->arena, given.debug_path) : NULL;
        module->text_address = given.text_address;
        tail = &module->next;
    }
    return NULL;
}

/* The link in the list that leads to the file's module; the last link if it has none yet. */
static struct module **find_module(struct target *target, const struct loaded_file *file,
                                   const char *path)
{
    AUTO_ARENA scratch = {0};
    struct module **link = &target->modules;
    if (file->is_executable)
        return link;
    for (link = &(*link)->next; *link; link = &(*link)->next) {
        const struct module *module = *link;
        if ((file->start <= module->text_address && module->text_address < file->end) ||
            (!module->header_address && strcmp(path_resolve(&scratch, module->path), path) == 0))
            break;
    }
    return link;
}

/* A live process keeps a deleted file alive, and /proc still leads to it. */
static tpk_error *follow_replaced_file(struct target *target, const struct loaded_file *loaded,
                                       struct module *module)
{
    AUTO_ELF file = ELF_FILE_CLOSED;
    /* The same library may have been installed again, or be under the sysroot. */
    if (!loaded->is_executable) {
        tpk_error *error = module_open(target, module, &file, &(uint64_t){0});
        if (!error || error_is_fatal(error))
            return error;
        tpk_error_free(error);
    }
    const struct array *regions;
    TRY(process_regions(target->process, &regions));
    const char *link =
        loaded->is_executable
            ? arena_printf(&target->arena, "/proc/%d/exe", process_id(target->process))
            : process_file_of(target->process, region_ending_after(regions, loaded->start));
    module->file = link ? arena_copy(&target->arena, link) : module->path;
    module->is_replaced = true;
    module->debug_path = NULL;
    return NULL;
}

static tpk_error *add_loaded_file(struct target *target, const struct loaded_file *file)
{
    bool is_deleted = ends_with(file->name, DELETED_SUFFIX);
    size_t length = strlen(file->name) - (is_deleted ? strlen(DELETED_SUFFIX) : 0);
    const char *path = arena_printf(
        &target->arena, "%s%.*s", target->sysroot ? target->sysroot : "", (int)length, file->name);
    struct module **link = find_module(target, file, path);
    if (!*link && !(*link = ARENA_NEW(&target->arena, struct module, 1)))
        return error_no_memory();
    if (!(*link)->text_address) {
        set_path(*link, path);
        (*link)->text_address = file->start;
    }
    (*link)->header_address = file->start;
    return is_deleted && target->process ? follow_replaced_file(target, file, *link) : NULL;
}

/* The program has no debugger to list the modules, and gdb lists no library at all if it has
 * attached to a deleted executable, or only the loader if it was given a rebuilt one. It also knows
 * nothing of a file that was replaced. */
static tpk_error *add_loaded_files(struct target *target)
{
    bool knows_libraries = target->modules && target->modules->next;
    if (target->core ? target->modules != NULL : !target->process)
        return NULL;
    if (!target->modules) {
        target->modules = ARENA_NEW(&target->arena, struct module, 1);
        TRY(arena_check(&target->arena));
        set_path(target->modules, "the executable");
    }
    AUTO_ARRAY files = {0};
    TRY(scan_loaded_files(target, &files));
    bool any_is_deleted = false;
    FOR_EACH (struct loaded_file, file, &files)
        any_is_deleted |= ends_with(file->name, DELETED_SUFFIX);
    FOR_EACH (struct loaded_file, file, &files)
        if (!knows_libraries || any_is_deleted)
            TRY(add_loaded_file(target, file));
    return NULL;
}

static tpk_error *list_modules(struct target *target)
{
    target->modules = NULL;
    target->gpu = NO_GPU;
    TRY(ask_debugger_for_modules(target));
    TRY(add_loaded_files(target));
    for (const struct module *module = target->modules; module; module = module->next) {
        if (starts_with(module->name, "libcuda.so"))
            target->gpu = NVIDIA_GPU;
        else if (starts_with(module->name, "libamdhip64") && target->gpu == NO_GPU)
            target->gpu = AMD_GPU;
    }
    return arena_check(&target->arena);
}

tpk_error *target_modules(struct target *target, const struct module **ret)
{
    if (!target->modules_listed)
        TRY(list_modules(target));
    target->modules_listed = true;
    *ret = target->modules;
    return NULL;
}

tpk_error *target_module_named(struct target *target, const char *prefix, const struct module **ret)
{
    TRY(target_modules(target, ret));
    while (*ret && !starts_with((*ret)->name, prefix))
        *ret = (*ret)->next;
    return NULL;
}

/* The first page holds the program headers and any build ID, and cores keep it. */
tpk_error *module_check(struct target *target, const struct elf_file *file, uint64_t bias,
                        const char *path)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || segment.p_offset != 0)
            continue;
        /* strip rewrites the ELF header, and code can hold breakpoints. */
        size_t skip = sizeof(Elf64_Ehdr);
        char on_disk[1024], in_memory[sizeof(on_disk)];
        size_t length = sizeof(on_disk);
        if (segment.p_flags & (PF_X | PF_W) || segment.p_filesz < skip + length)
            length = (size_t)file->header.e_phnum * sizeof(Elf64_Phdr);
        length = length < sizeof(on_disk) ? length : sizeof(on_disk);
        TRY(target_read_constant(target, bias + segment.p_vaddr + skip, in_memory, length));
        if (file_read_at(file->descriptor, skip, on_disk, length) &&
            memcmp(on_disk, in_memory, length) == 0)
            return NULL;
    }
    return error_new(TPK_CORRUPT, "%s differs from the file that the process loaded", path);
}

static tpk_error *open_and_check(struct target *target, const struct module *module,
                                 struct elf_file *file, uint64_t *bias)
{
    TRY(elf_file_open(file, module->file, ELF_C_READ));
    GElf_Shdr text;
    if (module->header_address)
        *bias = module->header_address - elf_file_base(file);
    else if (elf_file_section(file, ".text", &text))
        *bias = module->text_address - text.sh_addr;
    else
        return error_new(TPK_CORRUPT, "%s has no .text section", module->path);
    return module_check(target, file, *bias, module->path);
}

tpk_error *module_open(struct target *target, const struct module *module, struct elf_file *file,
                       uint64_t *bias)
{
    tpk_error *error = open_and_check(target, module, file, bias);
    if (!error || !module->is_replaced || module->file != module->path)
        return error;
    return error_replace(error, TPK_NO_LAYOUT,
                         "%s was deleted or replaced after the process loaded it; root can still "
                         "read the old file, or give a sysroot with a copy of it",
                         module->path);
}

static tpk_error *add_definition(struct target *target, const struct module *module,
                                 const char *name, struct definitions *found)
{
    AUTO_ELF file = ELF_FILE_CLOSED;
    uint64_t bias = 0;
    TRY(module_open(target, module, &file, &bias));
    struct tpk_symbol *symbol = &found->symbols[found->count];
    if (elf_file_symbol(&file, name, symbol)) {
        symbol->address += bias;
        found->count++;
    }
    return NULL;
}

tpk_error *target_symbol(struct target *target, const struct module *owner, const char *name,
                         struct definitions *ret)
{
    struct definitions found = {0};
    if (target->callbacks.symbol) {
        for (; found.count < MAX_DEFINITIONS; found.count++) {
            enum tpk_answer answer = TPK_ABORT;
            target->callbacks.symbol(target->context, name, found.count,
                                     &found.symbols[found.count], &answer);
            if (answer == TPK_ABORT)
                return error_cancelled();
            if (answer != TPK_YES)
                break;
        }
    } else {
        const struct module *executable = NULL;
        TRY(target_modules(target, &executable));
        if (executable && executable != owner)
            TRY(error_drop_unless_fatal(add_definition(target, executable, name, &found)));
        TRY(add_definition(target, owner, name, &found));
    }
    *ret = found;
    return NULL;
}
