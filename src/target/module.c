#include "target/module.h"
#include "base/file.h"

#include <string.h>

enum {
    MAX_MODULES = 1 << 16,
};

static tpk_error *list_modules(struct target *target)
{
    target->modules = NULL;
    target->has_cuda_driver = false;
    struct module **tail = &target->modules;
    for (size_t index = 0; index < MAX_MODULES; index++) {
        struct tpk_module lent = {0};
        enum tpk_answer answer = TPK_ABORT;
        target->callbacks.module(target->context, index, &lent, &answer);
        if (answer == TPK_ABORT)
            return error_cancelled();
        if (answer != TPK_YES || !lent.path)
            break;
        struct module *module = ARENA_NEW(&target->arena, struct module, 1);
        if (!module)
            return error_no_memory();
        module->path = arena_copy(&target->arena, lent.path);
        module->name = path_base(module->path);
        module->debug_path = lent.debug_path ? arena_copy(&target->arena, lent.debug_path) : NULL;
        module->text_address = lent.text_address;
        target->has_cuda_driver |= starts_with(module->name, "libcuda.so");
        *tail = module;
        tail = &module->next;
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

tpk_error *module_open(struct target *target, const struct module *module, struct elf_file *file,
                       uint64_t *bias)
{
    TRY(elf_file_open(file, module->path, ELF_C_READ));
    GElf_Shdr text;
    if (!elf_file_section(file, ".text", &text))
        return error_new(TPK_CORRUPT, "%s has no .text section", module->path);
    *bias = module->text_address - text.sh_addr;
    return module_check(target, file, *bias, module->path);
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
            TRY(error_keep_fatal(add_definition(target, executable, name, &found)));
        TRY(add_definition(target, owner, name, &found));
    }
    *ret = found;
    return NULL;
}
