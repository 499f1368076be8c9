/* Slices. Whatever one gives must lie within the tensor that it was cut from. */
#include "fuzz.h"
#include "tensor/slice.h"
#include "tensor/view.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const int64_t shapes[][4] = {{2, 3, 4, 5}, {1, 0, 7, 1}, {INT64_C(1) << 55, 1, 3, 2}};
    AUTO_ARENA arena = {0};
    tpk_tensor like = {.arena = &arena, .dtype = dtype_named("float32"), .data = PAGE};
    tpk_tensor *whole;
    const tpk_tensor *slice;
    if (size == 0)
        return 0;
    REQUIRE(!tensor_over_memory(
        &like, &(struct strided){data[0] % 5, .shape = shapes[data[0] / 5 % 3]}, &whole));
    tpk_error *error =
        tensor_slice(whole, arena_printf(&arena, "%.*s", (int)size - 1, data + 1), &slice);
    struct extent all, part;
    if (!error && slice->numel) {
        REQUIRE(tensor_extent(whole, &all) && tensor_extent(slice, &part));
        int64_t start = (int64_t)(slice->data - whole->data);
        REQUIRE(slice->numel <= whole->numel && start + part.low >= 0 &&
                start + part.high <= all.high);
    }
    tpk_error_free(error);
    return 0;
}
