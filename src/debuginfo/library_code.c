#include "debuginfo/library_code.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

struct callee {
    uint64_t address;
    enum callee_kind kind;
};

/* A slot of the GOT, which the loader fills with the address of a symbol. */
struct got_slot {
    uint64_t address;
    const char *symbol;
};

struct section_bytes section_named(const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(file, name, &header);
    Elf_Data *data = section && header.sh_type != SHT_NOBITS ? elf_rawdata(section, NULL) : NULL;
    if (!data || !data->d_buf)
        return (struct section_bytes){0};
    return (struct section_bytes){header.sh_addr, data->d_buf, data->d_size};
}

struct section_bytes section_from(struct section_bytes section, uint64_t address)
{
    uint64_t offset = address - section.address;
    if (offset >= section.size)
        return (struct section_bytes){.address = address};
    return (struct section_bytes){address, section.bytes + offset, section.size - offset};
}

/* A callee that is missing here costs only precision, unless it returns twice. */
static enum callee_kind kind_of(const char *symbol)
{
    static const struct {
        const char *name; /* or how it begins, if it is a mangled one */
        enum callee_kind kind;
    } known[] = {
        {"_Unwind_Resume", CALLEE_NEVER_RETURNS},
        {"__assert_fail", CALLEE_NEVER_RETURNS},
        {"__cxa_bad_cast", CALLEE_NEVER_RETURNS},
        {"__cxa_call_terminate", CALLEE_NEVER_RETURNS},
        {"__cxa_rethrow", CALLEE_NEVER_RETURNS},
        {"__cxa_throw", CALLEE_NEVER_RETURNS},
        {"__cxa_throw_bad_array_new_length", CALLEE_NEVER_RETURNS},
        {"__stack_chk_fail", CALLEE_NEVER_RETURNS},
        {"abort", CALLEE_NEVER_RETURNS},
        {"_ZSt9terminatev", CALLEE_NEVER_RETURNS},
        {"_ZSt21__glibcxx_assert_fail", CALLEE_NEVER_RETURNS},
        {"_ZN3c106detail14torchCheckFail", CALLEE_NEVER_RETURNS},
        {"_ZN3c106detail23torchInternalAssertFail", CALLEE_NEVER_RETURNS},
        {"__cxa_guard_acquire", CALLEE_OF_RUNTIME},
        {"__cxa_guard_release", CALLEE_OF_RUNTIME},
        {"__tls_get_addr", CALLEE_OF_RUNTIME},
        {"_ZTH", CALLEE_OF_RUNTIME}, /* the initialiser of a thread's variable */
        {"setjmp", CALLEE_RETURNS_TWICE},
        {"_setjmp", CALLEE_RETURNS_TWICE},
        {"__sigsetjmp", CALLEE_RETURNS_TWICE},
        {"getcontext", CALLEE_RETURNS_TWICE},
        {"vfork", CALLEE_RETURNS_TWICE},
    };
    bool is_mangled = starts_with(symbol, "_Z");
    const char *in_std = starts_with(symbol, "_ZSt") ? symbol + strlen("_ZSt") : "";
    if (starts_with(in_std + strspn(in_std, "0123456789"), "__throw_"))
        return CALLEE_NEVER_RETURNS;
    for (size_t i = 0; i < COUNT(known); i++)
        if (is_mangled ? known[i].name[1] == 'Z' && starts_with(symbol, known[i].name)
                       : strcmp(symbol, known[i].name) == 0)
            return known[i].kind;
    return CALLEE_UNKNOWN;
}

static tpk_error *note_callee(struct library_code *code, uint64_t address, const char *symbol)
{
    enum callee_kind kind = kind_of(symbol);
    return kind == CALLEE_UNKNOWN ? NULL : ARRAY_PUSH(&code->callees, struct callee, address, kind);
}

struct symbol_table {
    Elf *elf;
    Elf_Data *data;
    size_t names;
};

static struct symbol_table symbol_table_named(const struct elf_file *file, const char *name)
{
    GElf_Shdr header = {0};
    Elf_Scn *section = elf_file_section(file, name, &header);
    return (struct symbol_table){file->elf, section ? elf_getdata(section, NULL) : NULL,
                                 header.sh_link};
}

static tpk_error *read_definitions(struct library_code *code, const char *table_name,
                                   bool (*is_wanted)(const char *symbol))
{
    struct symbol_table table = symbol_table_named(code->file, table_name);
    GElf_Sym symbol;
    for (int i = 0; table.data && gelf_getsym(table.data, i, &symbol); i++) {
        if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF)
            continue;
        const char *name = elf_strptr(table.elf, table.names, symbol.st_name);
        if (name && is_wanted(name))
            TRY(ARRAY_PUSH(&code->functions, struct function_symbol, name,
                           .entry = symbol.st_value));
        else if (name)
            TRY(note_callee(code, symbol.st_value, name));
    }
    return NULL;
}

static tpk_error *read_got(struct library_code *code, const char *section_name, struct array *slots)
{
    struct symbol_table table = symbol_table_named(code->file, ".dynsym");
    Elf_Scn *section = elf_file_section(code->file, section_name, &(GElf_Shdr){0});
    Elf_Data *data = section && table.data ? elf_getdata(section, NULL) : NULL;
    GElf_Rela relocation;
    for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
        uint64_t type = GELF_R_TYPE(relocation.r_info);
        GElf_Sym symbol;
        if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) ||
            !gelf_getsym(table.data, (int)GELF_R_SYM(relocation.r_info), &symbol))
            continue;
        const char *name = elf_strptr(table.elf, table.names, symbol.st_name);
        if (name) {
            TRY(ARRAY_PUSH(slots, struct got_slot, relocation.r_offset, name));
            TRY(note_callee(code, relocation.r_offset, name));
        }
    }
    return NULL;
}

/* A stub begins with a jump through its GOT slot, perhaps after endbr64 and a `bnd` prefix. Gives
 * that slot's address and the end of the jump; or false if the code is anything else. */
static bool read_stub(struct section_bytes stub, uint64_t *slot, uint64_t *end)
{
    enum {
        JUMP_SIZE = 6,
    };
    size_t at = stub.size > 4 && memcmp(stub.bytes, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
    at += stub.size > at && stub.bytes[at] == 0xf2;
    if (stub.size < at + JUMP_SIZE || memcmp(stub.bytes + at, "\xff\x25", 2) != 0)
        return false;
    int32_t distance;
    memcpy(&distance, stub.bytes + at + 2, sizeof(distance));
    *end = stub.address + at + JUMP_SIZE;
    *slot = *end + (uint64_t)(int64_t)distance;
    return true;
}

static tpk_error *read_stubs(struct library_code *code, const char *section_name,
                             const struct array *slots, bool (*is_wanted)(const char *symbol))
{
    enum {
        STUB_ALIGNMENT = 8,
    };
    struct section_bytes section = section_named(code->file, section_name);
    for (size_t offset = 0; offset < section.size; offset += STUB_ALIGNMENT) {
        struct code_range stub = {.start = section.address + offset};
        uint64_t slot_address;
        if (!read_stub(section_from(section, stub.start), &slot_address, &stub.end))
            continue;
        const struct got_slot *slot = ARRAY_FIND(slots, struct got_slot, slot_address);
        if (slot && is_wanted(slot->symbol))
            TRY(ARRAY_PUSH(&code->functions, struct function_symbol, slot->symbol, .stub = stub));
        else if (slot)
            TRY(note_callee(code, stub.start, slot->symbol));
    }
    return NULL;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct function_symbol *)a)->name,
                  ((const struct function_symbol *)b)->name);
}

static int compare_entries(const void *a, const void *b)
{
    uint64_t first = ((const struct function_symbol *)a)->entry,
             second = ((const struct function_symbol *)b)->entry;
    return (first > second) - (first < second);
}

/* Makes one item of a function's stub and its symbols in both tables. */
static void merge_by_name(struct array *functions)
{
    struct function_symbol *items = functions->items;
    size_t count = 0;
    qsort(items, functions->count, sizeof(*items), compare_names);
    for (size_t i = 0; i < functions->count; i++) {
        if (!count || strcmp(items[count - 1].name, items[i].name) != 0)
            items[count++] = items[i];
        else if (items[i].entry)
            items[count - 1].entry = items[i].entry;
        else
            items[count - 1].stub = items[i].stub;
    }
    functions->count = count;
}

static void drop_shared_entries(struct array *functions)
{
    struct function_symbol *items = functions->items;
    size_t count = 0;
    uint64_t previous = 0;
    qsort(items, functions->count, sizeof(*items), compare_entries);
    for (size_t i = 0; i < functions->count; i++) {
        uint64_t entry = items[i].entry, next = i + 1 < functions->count ? items[i + 1].entry : 0;
        if (!entry || (entry != previous && entry != next))
            items[count++] = items[i];
        previous = entry;
    }
    functions->count = count;
}

tpk_error *library_code_read(struct library_code *code, const struct elf_file *file,
                             bool (*is_wanted)(const char *symbol))
{
    *code = (struct library_code){.file = file, .text = section_named(file, ".text")};
    if (file->header.e_machine != EM_X86_64)
        return error_new(TPK_NOT_FOUND,
                         "it can be written only for x86-64; `tensor args` needs none");
    TRY(read_definitions(code, ".dynsym", is_wanted));
    TRY(read_definitions(code, ".symtab", is_wanted));
    AUTO_ARRAY slots = {0};
    TRY(read_got(code, ".rela.plt", &slots));
    TRY(read_got(code, ".rela.dyn", &slots));
    ARRAY_SORT(&slots, struct got_slot);
    static const char *const stub_sections[] = {".plt", ".plt.got", ".plt.sec"};
    for (size_t i = 0; i < COUNT(stub_sections); i++)
        TRY(read_stubs(code, stub_sections[i], &slots, is_wanted));
    ARRAY_SORT(&code->callees, struct callee);
    if (code->functions.count) {
        merge_by_name(&code->functions);
        drop_shared_entries(&code->functions);
    }
    return NULL;
}

void library_code_free(struct library_code *code)
{
    array_free(&code->functions);
    array_free(&code->callees);
}

enum callee_kind callee_kind_at(const struct library_code *code, uint64_t address)
{
    const struct callee *callee = ARRAY_FIND(&code->callees, struct callee, address);
    return callee ? callee->kind : CALLEE_UNKNOWN;
}
