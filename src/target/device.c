#include "target/device.h"

#include <string.h>

#include "base/file.h"
#include "target/core.h"
#include "target/module.h"

tpk_error *target_reads_cuda(struct target *target, bool *ret)
{
    enum tpk_answer answer = target->callbacks.has_space ? TPK_ABORT : TPK_NO;
    if (target->callbacks.has_space)
        target->callbacks.has_space(target->context, TPK_SPACE_CUDA, &answer);
    *ret = answer == TPK_YES;
    return answer == TPK_ABORT ? error_cancelled() : NULL;
}

/* Its end is 0 if the address is not mapped, or that is not known. */
static tpk_error *mapping_at(struct target *target, uint64_t address, struct tpk_mapping *ret)
{
    if (!target->core) {
        TRY(target_mapping(target, address, ret));
        if (ret->start > address)
            *ret = (struct tpk_mapping){0};
        return NULL;
    }
    const struct core_segment *segment = core_segment_at(target->core, address);
    const struct file_mapping *file = core_file_at(target->core, address);
    *ret = (struct tpk_mapping){.end = segment ? segment->end
                                       : file  ? file->end
                                               : 0,
                                .readable = !segment || segment->accessible,
                                .path = file ? file->name : NULL};
    return NULL;
}

tpk_error *target_residence(struct target *target, uint64_t address, enum residence *ret)
{
    struct tpk_mapping mapping;
    TRY(target_modules(target, &(const struct module *){NULL}));
    *ret = IN_HOST;
    if (target->gpu != NVIDIA_GPU || is_held_by_debugger(address))
        return NULL;
    TRY(mapping_at(target, address, &mapping));
    const char *name = mapping.path ? path_base(mapping.path) : "";
    if (!mapping.end)
        *ret = NOT_MAPPED;
    else if (!mapping.readable)
        *ret = IN_DEVICE;
    else if (starts_with(name, "nvidia-uvm"))
        *ret = IN_MANAGED;
    else if (strcmp(name, "zero (deleted)") == 0 || strcmp(name, "nvidiactl") == 0)
        *ret = IN_SHARED_PAGES;
    return NULL;
}

tpk_error *target_is_in_file(struct target *target, uint64_t address, const char *prefix, bool *ret)
{
    struct tpk_mapping mapping;
    TRY(mapping_at(target, address, &mapping));
    *ret = mapping.path && starts_with(path_base(mapping.path), prefix);
    return NULL;
}
