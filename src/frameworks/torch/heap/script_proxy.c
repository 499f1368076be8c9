#include "frameworks/torch/heap/script_proxy.h"

tpk_error *script_object_of_proxy(const struct decoder *decoder, uint64_t dict, uint64_t *ret)
{
    const struct python *python = decoder->reader->python;
    uint64_t scripted, binding, module;
    /* A traced module is a wrapper around a scripted one. */
    TRY(python_dict_get(python, dict, "_actual_script_module", &scripted));
    if (scripted)
        TRY(python_instance_dict(python, scripted, &dict));
    TRY(python_dict_get(python, dict, "_c", &binding));
    if (!binding)
        return NULL;
    /* pybind11 points to the torch::jit::Module just after Python's header, which ends with the
     * type. */
    uint64_t header =
        layout_offset(&python->layout, PY_TYPE) + layout_size(&python->layout, PY_TYPE);
    TRY(target_read_word(decoder->target, binding + header, &module));
    return target_read_word(decoder->target, module, ret);
}
