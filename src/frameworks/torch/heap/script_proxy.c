#include "frameworks/torch/heap/script_proxy.h"

#include <string.h>

enum {
    MOST_ATTRIBUTES = 1 << 12,
};

/* Gives the value that a dict has for a key, or 0. */
static tpk_error *look_up(const struct python *python, uint64_t dict, const char *wanted,
                          uint64_t *ret)
{
    AUTO_ARRAY items = {0};
    AUTO_ARENA scratch = {0};
    *ret = 0;
    TRY(python_dict_items(python, dict, 0, MOST_ATTRIBUTES, &items));
    FOR_EACH (struct dict_item, item, &items) {
        const char *key = "";
        TRY(error_drop_unless_fatal(python_string(python, item->key, &scratch, &key)));
        if (strcmp(key, wanted) == 0)
            *ret = item->value;
    }
    return NULL;
}

tpk_error *script_object_of_proxy(const struct decoder *decoder, uint64_t dict, uint64_t *ret)
{
    const struct python *python = decoder->reader->python;
    uint64_t scripted, binding, module;
    /* A traced module is a wrapper around a scripted one. */
    TRY(look_up(python, dict, "_actual_script_module", &scripted));
    if (scripted)
        TRY(python_instance_dict(python, scripted, &dict));
    TRY(look_up(python, dict, "_c", &binding));
    if (!binding)
        return NULL;
    /* pybind11 points to the torch::jit::Module just after Python's header, which ends with the
     * type. */
    uint64_t header =
        layout_offset(&python->layout, PY_TYPE) + layout_size(&python->layout, PY_TYPE);
    TRY(target_read_word(decoder->target, binding + header, &module));
    return target_read_word(decoder->target, module, ret);
}
