#include "target/target.h"

#include <inttypes.h>
#include <string.h>
#include <sys/uio.h>

#include "target/core.h"

enum {
    PAGE = 4096,
    BULK_READ_MINIMUM = 1 << 16,
};

tpk_error *target_init(struct target *target, const struct tpk_callbacks *callbacks, void *context)
{
    *target = (struct target){.context = context};
    if (callbacks) {
        size_t known = sizeof(target->callbacks);
        memcpy(&target->callbacks, callbacks, callbacks->size < known ? callbacks->size : known);
    }
    if (!target->callbacks.read || !target->callbacks.module)
        return error_new(TPK_INVALID, "the read and module callbacks are required");
    return NULL;
}

void target_deinit(struct target *target)
{
    target_refresh(target);
    core_map_close(target->core);
}

void target_refresh(struct target *target)
{
    arena_free(&target->arena);
    target->modules = NULL;
    target->modules_listed = false;
    target->classes = NULL;
}

static tpk_error *not_in_core(uint64_t address)
{
    return error_new(TPK_UNREADABLE, "memory at 0x%" PRIx64 " is not in the core", address);
}

/* Many times quicker than through a debugger, and it fails where the process itself would. */
static bool read_directly(const struct target *target, int space, uint64_t address, void *buffer,
                          size_t length)
{
    if (target->core && space == TPK_SPACE_HOST)
        return core_map_read(target->core, address, buffer, length);
    struct iovec local = {buffer, length}, remote = {(void *)address, length};
    return target->pid && space == TPK_SPACE_HOST &&
           process_vm_readv(target->pid, &local, 1, &remote, 1, 0) == (ssize_t)length;
}

static tpk_error *read_from(struct target *target, int space, uint64_t address, void *buffer,
                            size_t length, bool files_will_do)
{
    if (length == 0 || read_directly(target, space, address, buffer, length))
        return NULL;
    const struct tpk_callbacks *callbacks = &target->callbacks;
    bool host = space == TPK_SPACE_HOST;
    bool held_by_debugger = address >> 48 == DEBUGGER_VALUES;
    if (host && target->core && !files_will_do && !held_by_debugger &&
        !core_map_holds(target->core, address, length))
        return not_in_core(address);

    enum tpk_origin origin = TPK_FROM_NOWHERE;
    enum tpk_answer answer = TPK_NO;
    bool wraps = address + length < address;
    if (!wraps && host && callbacks->bulk_read && length >= BULK_READ_MINIMUM) {
        answer = TPK_ABORT;
        callbacks->bulk_read(target->context, address, buffer, length, &origin, &answer);
    }
    if (!wraps && answer == TPK_NO) {
        answer = TPK_ABORT;
        callbacks->read(target->context, space, address, buffer, length, &origin, &answer);
    }
    if (answer == TPK_ABORT)
        return error_cancelled();
    if (answer != TPK_YES && held_by_debugger)
        return error_new(TPK_UNREADABLE, "optimized out");
    if (answer != TPK_YES)
        return error_new(TPK_UNREADABLE, "cannot read memory at 0x%" PRIx64, address);
    if (origin == TPK_FROM_NOWHERE || (origin == TPK_FROM_FILE && !files_will_do))
        return not_in_core(address);
    return NULL;
}

tpk_error *target_read(struct target *target, uint64_t address, void *buffer, size_t length)
{
    return read_from(target, TPK_SPACE_HOST, address, buffer, length, false);
}

tpk_error *target_read_word(struct target *target, uint64_t address, uint64_t *ret)
{
    return target_read(target, address, ret, sizeof(*ret));
}

tpk_error *target_read_constant(struct target *target, uint64_t address, void *buffer,
                                size_t length)
{
    return read_from(target, TPK_SPACE_HOST, address, buffer, length, true);
}

tpk_error *target_read_name(struct target *target, uint64_t address, char *buffer, size_t capacity)
{
    for (size_t length = 0; length < capacity;) {
        /* The page after the string's end may be unmapped. */
        size_t piece = PAGE - (address + length) % PAGE;
        piece = piece < 128 ? piece : 128;
        piece = piece < capacity - length ? piece : capacity - length;
        TRY(target_read_constant(target, address + length, buffer + length, piece));
        for (size_t end = length + piece; length < end; length++) {
            unsigned char byte = (unsigned char)buffer[length];
            if (byte == '\0' && length > 0)
                return NULL;
            if (byte < ' ' || byte == 0x7f)
                return error_new(TPK_CORRUPT, "no name at 0x%" PRIx64, address);
        }
    }
    return error_new(TPK_CORRUPT, "the name at 0x%" PRIx64 " is too long", address);
}

/* A GPU driver reserves host addresses for device memory; through ptrace they read as zeros. */
static tpk_error *check_readable(struct target *target, uint64_t address, size_t length)
{
    if (target->core && core_map_may_be_filler(target->core, address)) {
        static const char zeros[PAGE];
        char page[PAGE];
        TRY(target_read(target, address - address % PAGE, page, PAGE));
        if (memcmp(page, zeros, PAGE) == 0)
            return error_new(TPK_UNREADABLE,
                             "the core's zeros at 0x%" PRIx64 " may be filler: a device pointer?",
                             address);
    }
    for (uint64_t end = address + length; target->callbacks.mapping && address < end;) {
        struct tpk_mapping mapping = {0};
        enum tpk_answer answer = TPK_ABORT;
        target->callbacks.mapping(target->context, address, &mapping, &answer);
        if (answer == TPK_ABORT)
            return error_cancelled();
        if (answer != TPK_YES || mapping.start >= end || mapping.end <= address)
            break;
        if (!mapping.readable)
            return error_new(TPK_UNREADABLE,
                             "the process cannot read 0x%" PRIx64 " itself: a device pointer?",
                             mapping.start > address ? mapping.start : address);
        address = mapping.end;
    }
    return NULL;
}

tpk_error *target_read_values(struct target *target, int space, uint64_t address, void *buffer,
                              size_t length)
{
    if (read_directly(target, space, address, buffer, length))
        return NULL;
    if (space == TPK_SPACE_HOST)
        TRY(check_readable(target, address, length));
    return read_from(target, space, address, buffer, length, false);
}

bool target_reads_on_any_thread(const struct target *target)
{
    return target->pid || target->core || target->callbacks.bulk_read;
}

bool target_read_on_any_thread(const struct target *target, int space, uint64_t address,
                               void *buffer, size_t length)
{
    enum tpk_origin origin = TPK_FROM_NOWHERE;
    enum tpk_answer answer = TPK_ABORT;
    if (target->pid || target->core || !target->callbacks.bulk_read || space != TPK_SPACE_HOST)
        return read_directly(target, space, address, buffer, length);
    target->callbacks.bulk_read(target->context, address, buffer, length, &origin, &answer);
    return answer == TPK_YES && (origin == TPK_FROM_PROCESS || origin == TPK_FROM_CORE);
}

tpk_error *target_poll(struct target *target, uint64_t done, uint64_t total)
{
    if (!target || !target->callbacks.poll)
        return NULL;
    enum tpk_answer answer = TPK_ABORT;
    target->callbacks.poll(target->context, done, total, &answer);
    return answer == TPK_YES ? NULL : error_cancelled();
}
