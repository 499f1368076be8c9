#include "tensor/place.h"

#include "target/core_memory.h"

static void add_lasting(tpk_tensor *tensor, enum prominence prominence, const char *name,
                        const char *text, bool quoted)
{
    struct attribute *added =
        tensor_attribute(tensor, name) ? NULL : tensor_add_text(tensor, prominence, name, text);
    if (added) {
        added->lasting = true;
        added->quoted = quoted;
    }
}

void tensor_add_device(tpk_tensor *tensor, const char *device)
{
    add_lasting(tensor, starts_with(device, "cpu") ? IN_TREE : IN_SUMMARY, "device", device, true);
}

void tensor_add_memory(tpk_tensor *tensor, const char *kind)
{
    add_lasting(tensor, IN_SUMMARY, "memory", kind, false);
}

void tensor_mark_borrowed(tpk_tensor *tensor)
{
    tensor->is_borrowed = true;
    struct attribute *added = tensor_add_text(tensor, IN_SUMMARY, "owns_memory", "False");
    if (added) {
        added->json = "false";
        added->lasting = true;
    }
}

static tpk_error *place_in_core(tpk_tensor *tensor)
{
    struct extent extent;
    const char *label = NULL;
    if (!tensor->target->core || is_held_by_debugger(tensor->data) ||
        !tensor_extent(tensor, &extent))
        return NULL;
    TRY(core_survey(tensor->target, tensor->data + (uint64_t)extent.low,
                    (uint64_t)(extent.high - extent.low), &label));
    if (label) {
        tensor->space = SPACE_WITH_FILES;
        tensor->values_from = arena_copy(tensor->arena, label);
    }
    return NULL;
}

static tpk_error *place(tpk_tensor *tensor, const char *device)
{
    bool on_cuda = device && starts_with(device, "cuda"), readable;
    if (device && !on_cuda && !starts_with(device, "cpu"))
        return error_new(TPK_UNREADABLE, "the values are on device %s, which gdb cannot read",
                         device);
    enum residence residence;
    TRY(target_residence(tensor->target, tensor->data, &residence));
    /* PyTorch for ROCm calls its devices "cuda" too. */
    if (on_cuda && tensor->target->gpu == AMD_GPU)
        return error_new(TPK_UNREADABLE,
                         "the values are on device %s, an AMD GPU, which tensorpeek cannot read",
                         device);
    if (residence == IN_MANAGED)
        tensor_add_memory(tensor, "managed");
    if (residence == IN_DEVICE && !device)
        tensor_add_device(tensor, "cuda");
    on_cuda |= residence == IN_MANAGED || (residence == IN_DEVICE && !device);
    /* A kernel's shared and local memory need not be mapped on the host. */
    if (!on_cuda && (device || residence != NOT_MAPPED))
        return place_in_core(tensor);
    TRY(target_reads_cuda(tensor->target, &readable));
    if (readable) {
        tensor->space = TPK_SPACE_CUDA;
        tensor->on_device = true;
        add_lasting(tensor, IN_TREE, "caveat", DEVICE_CAVEAT, false);
        return NULL;
    }
    if (!on_cuda)
        return place_in_core(tensor);
    return error_new(TPK_UNREADABLE, "the values are %s%s: %s",
                     residence == IN_MANAGED ? "in managed memory" : "on device ",
                     residence == IN_MANAGED ? ""
                     : device                ? device
                                             : "cuda",
                     tensor->target->core ? "a core lacks them; run the program under cuda-gdb"
                                          : "cuda-gdb reads them (TENSORPEEK_GDB=cuda-gdb)");
}

tpk_error *tensor_place(tpk_tensor *tensor, const char *device)
{
    const char *cause = NULL;
    tensor->values = VALUES_IN_MEMORY;
    if (tensor->space == TPK_SPACE_HOST && tensor->numel && tensor->target)
        TRY(arena_keep_cause(tensor->arena, place(tensor, device), &cause));
    if (cause)
        tensor_lacks_values(tensor, cause);
    return arena_check(tensor->arena);
}
