#include "frameworks/torch/tensor/dim_names.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "frameworks/torch/tensor/names.h"
#include "target/libstdcxx.h"

#define PREFIX "dimname::"

enum {
    MAX_NAME = 256,
    MAX_BSS = 64 << 20,
    BUILT_IN_SYMBOLS = 1000, /* PyTorch's table of symbols always has at least this many */
};

/* A name is an index into a vector of interned strings. */
static tpk_error *look_up(struct decoder *decoder, uint64_t table, uint64_t symbol,
                          const char **ret)
{
    uint64_t item_size = layout_size(decoder->layout, SYMBOL_INFO);
    struct span items;
    AUTO_TEXT name = {0};
    TRY(vector_read(decoder->target, table, item_size, &items));
    if (symbol < (uint64_t)items.count)
        TRY(string_read(decoder->target,
                        member_address(decoder, SYMBOL_NAME, items.data + symbol * item_size),
                        decoder->build->install.cxx11, MAX_NAME, &name));
    if (!starts_with(text_string(&name), PREFIX))
        return error_new(TPK_CORRUPT, "a name is not among the interned strings");
    *ret = arena_copy(decoder->arena, name.data + strlen(PREFIX));
    return NULL;
}

/* Finds the vector of interned strings. It is a static local, so a stripped library has no symbol
 * for it. This looks through libtorch_cpu's .bss for a vector whose item at this symbol's index is
 * a dimension's name. */
static tpk_error *search_module(struct decoder *decoder, const struct module *module,
                                uint64_t symbol)
{
    AUTO_ELF file = ELF_FILE_CLOSED;
    uint64_t bias, item_size = layout_size(decoder->layout, SYMBOL_INFO);
    GElf_Shdr bss;
    TRY(module_open(decoder->target, module, &file, &bias));
    if (!elf_file_section(&file, ".bss", &bss) || bss.sh_size > MAX_BSS)
        return NULL;
    AUTO_FREE uint64_t *words = malloc(bss.sh_size + 1);
    if (!words)
        return error_no_memory();
    TRY(target_read(decoder->target, bias + bss.sh_addr, words, bss.sh_size));
    for (size_t i = 0; i + 3 <= bss.sh_size / sizeof(*words); i++) {
        uint64_t length = words[i + 1] - words[i], table = bias + bss.sh_addr + i * sizeof(*words);
        if (!words[i] || !item_size || length % item_size || length / item_size < BUILT_IN_SYMBOLS)
            continue;
        const char *name = NULL;
        TRY(error_drop_unless_fatal(look_up(decoder, table, symbol, &name)));
        if (name) {
            decoder->build->symbol_table = table;
            break;
        }
    }
    return NULL;
}

tpk_error *torch_dim_name(struct decoder *decoder, uint64_t symbol, const char **ret)
{
    const struct module *module = NULL;
    TRY(target_modules(decoder->target, &module));
    for (; module && !decoder->build->symbol_table; module = module->next)
        if (starts_with(module->name, "libtorch_cpu"))
            TRY(search_module(decoder, module, symbol));
    if (!decoder->build->symbol_table)
        return error_new(TPK_NOT_FOUND, "PyTorch's interned strings were not found");
    return look_up(decoder, decoder->build->symbol_table, symbol, ret);
}

/* Adds the names as Python writes a tuple of them. */
static tpk_error *read_tuple(struct decoder *decoder, uint64_t impl, struct text *out)
{
    TRY(torch_need(decoder->build, PART_NAMED));
    uint64_t extra, meta, item_size = layout_size(decoder->layout, DIMNAME);
    struct span names;
    TRY(read_member(decoder, IMPL_EXTRA, impl, &extra));
    TRY(read_member(decoder, EXTRA_NAMES, extra, &meta));
    TRY(expect_class(decoder->target, meta, "at::NamedTensorMeta", NULL));
    TRY(vector_read(decoder->target, member_address(decoder, NAMES, meta), item_size, &names));
    if (names.count > MAX_RANK)
        return error_new(TPK_CORRUPT, "absurdly many names");
    text_add(out, "(");
    for (int64_t i = 0; i < names.count; i++) {
        uint64_t symbol;
        const char *name = "";
        TRY(read_member(decoder, DIMNAME_SYMBOL, names.data + (uint64_t)i * item_size, &symbol));
        TRY(torch_dim_name(decoder, symbol, &name));
        text_add(out, i ? ", " : "");
        if (strcmp(name, "*") == 0)
            text_add(out, "None");
        else
            text_printf(out, "'%s'", name);
    }
    text_add(out, names.count == 1 ? ",)" : ")");
    return NULL;
}

tpk_error *torch_read_names(struct decoder *decoder, struct torch_tensor *tensor)
{
    if (!(tensor->keys & torch_key_bit(decoder->layout, "Named")) || tensor->is_wrapper)
        return NULL;
    struct text tuple = {0};
    tpk_error *error = read_tuple(decoder, tensor->impl, &tuple);
    if (error) {
        text_free(&tuple);
        text_printf(&tuple, "<%s>", tpk_error_message(error));
    }
    tensor_add_text(&tensor->base, IN_SUMMARY, "names", text_move(&tuple, decoder->arena));
    return error_drop_unless_fatal(error);
}
