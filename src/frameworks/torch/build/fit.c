#include "frameworks/torch/build/fit.h"

#include <string.h>

#include "frameworks/torch/tensor/names.h"
#include "target/rtti.h"

static tpk_error *misfit(const char *what)
{
    return error_new(TPK_NO_LAYOUT, "the layout disagrees with the process about %s", what);
}

static bool has_one_empty_dimension(const struct record *impl)
{
    size_t size = layout_size(impl->layout, IMPL_INLINE_DIMS);
    const unsigned char *dims = record_bytes(impl, IMPL_INLINE_DIMS, size);
    if (!dims || size < 2 * sizeof(int64_t))
        return false;
    int64_t first_size, first_stride;
    memcpy(&first_size, dims, sizeof(first_size));
    memcpy(&first_stride, dims + size / 2, sizeof(first_stride));
    return record_unsigned(impl, IMPL_RANK) == 1 && first_size == 0 && first_stride == 1 &&
           record_unsigned(impl, IMPL_NUMEL) == 0 && record_unsigned(impl, IMPL_OFFSET) == 0;
}

tpk_error *torch_layout_fits(const struct layout *layout, struct target *target,
                             struct witness_tensor witness)
{
    if (layout_size(layout, IMPL) != witness.size)
        return misfit("the size of TensorImpl");
    struct record impl;
    TRY(record_read(&impl, target, layout, IMPL, witness.address));
    if (!has_one_empty_dimension(&impl))
        return misfit("sizes and strides");
    if ((uint32_t)record_unsigned(&impl, IMPL_REFCOUNT) || record_unsigned(&impl, IMPL_STORAGE) ||
        record_unsigned(&impl, IMPL_HAS_DEVICE) || record_unsigned(&impl, IMPL_SYMBOLIC))
        return misfit("the members of TensorImpl");
    if (layout_has(layout, SCALAR_TYPES) &&
        record_signed(&impl, IMPL_DTYPE) != layout_enum_value(layout, SCALAR_TYPES, "Undefined"))
        return misfit("the number of dtypes");

    uint64_t counter = record_unsigned(&impl, IMPL_COUNTER);
    const struct cxx_class *class;
    tpk_error *error = rtti_class_of(target, counter, &class);
    if (error || !class_is(class, "c10::VariableVersion::VersionCounter")) {
        TRY(error_drop_unless_fatal(error));
        return misfit("the version counter");
    }
    if (layout_has(layout, DISPATCH_KEYS) && layout_has(layout, BACKENDS) &&
        record_unsigned(&impl, IMPL_KEYS) !=
            (torch_key_bit(layout, "ADInplaceOrView") | torch_key_bit(layout, "AutogradOther")))
        return misfit("dispatch keys");
    return NULL;
}
