#include "target/target.h"

#include <inttypes.h>
#include <string.h>
#include <sys/uio.h>

#include "base/printable.h"
#include "target/core_memory.h"

enum {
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
    core_close(target->core);
}

void target_refresh(struct target *target)
{
    arena_free(&target->arena);
    target->modules = NULL;
    target->modules_listed = false;
    target->classes = NULL;
    target->mapped_files = NULL;
    target->page.is_held = false;
}

/* Many times quicker than through a debugger, and it fails where the process itself would. */
static bool read_directly(const struct target *target, int space, uint64_t address, void *buffer,
                          size_t length)
{
    if (target->core && space <= TPK_SPACE_HOST)
        return core_read_quietly(target, address, buffer, length, space == SPACE_WITH_FILES);
    struct iovec local = {buffer, length}, remote = {(void *)address, length};
    return target->pid && space == TPK_SPACE_HOST &&
           process_vm_readv(target->pid, &local, 1, &remote, 1, 0) == (ssize_t)length;
}

/* Tells a fault from a wild pointer. */
static tpk_error *note_if_mapped(struct target *target, uint64_t address, size_t length)
{
    struct tpk_mapping mapping;
    for (uint64_t end = address + length; address < end; address = mapping.end) {
        TRY(target_mapping(target, address, &mapping));
        if (!mapping.readable || mapping.start > address)
            return NULL;
    }
    *target->lost_a_read = true;
    return NULL;
}

static tpk_error *ask_debugger(struct target *target, int space, uint64_t address, void *buffer,
                               size_t length, bool files_will_do)
{
    const struct tpk_callbacks *callbacks = &target->callbacks;
    enum tpk_origin origin = TPK_FROM_NOWHERE;
    enum tpk_answer answer = TPK_NO;
    bool wraps = address + length < address;
    if (!wraps && space == TPK_SPACE_HOST && callbacks->bulk_read && length >= BULK_READ_MINIMUM) {
        answer = TPK_ABORT;
        callbacks->bulk_read(target->context, address, buffer, length, &origin, &answer);
    }
    if (!wraps && answer == TPK_NO) {
        answer = TPK_ABORT;
        callbacks->read(target->context, space, address, buffer, length, &origin, &answer);
    }
    if (answer == TPK_ABORT)
        return error_cancelled();
    if (answer != TPK_YES && is_held_by_debugger(address))
        return error_new(TPK_UNREADABLE, "optimized out");
    if (answer != TPK_YES && target->lost_a_read && !wraps && space == TPK_SPACE_HOST)
        TRY(note_if_mapped(target, address, length));
    if (answer != TPK_YES)
        return error_new(TPK_UNREADABLE, "cannot read %smemory at 0x%" PRIx64,
                         space == TPK_SPACE_HOST ? "" : "device ", address);
    if (origin == TPK_FROM_NOWHERE || (origin == TPK_FROM_FILE && !files_will_do))
        return error_new(TPK_UNREADABLE, "memory at 0x%" PRIx64 " is not in the core", address);
    return NULL;
}

static tpk_error *read_ahead(struct target *target, uint64_t address, void *buffer, size_t length)
{
    struct lookahead *ahead = &target->ahead;
    if (length > ahead->length || address - ahead->address > ahead->length - length) {
        size_t room = PAGE - address % PAGE;
        room = room < sizeof(ahead->bytes) ? room : sizeof(ahead->bytes);
        if (length > room)
            return ask_debugger(target, TPK_SPACE_HOST, address, buffer, length, false);
        ahead->length = 0;
        TRY(ask_debugger(target, TPK_SPACE_HOST, address, ahead->bytes, room, false));
        ahead->address = address;
        ahead->length = room;
    }
    memcpy(buffer, ahead->bytes + (address - ahead->address), length);
    return NULL;
}

/* A list reads tens of thousands of small objects, in the order of their addresses. */
static bool read_from_core_page(struct target *target, uint64_t address, void *buffer,
                                size_t length)
{
    struct core_page *page = &target->page;
    uint64_t offset = address % PAGE;
    if (!target->core || length > PAGE - offset)
        return false;
    if (!page->is_held || page->address != address - offset) {
        page->address = address - offset;
        page->is_held = core_read_quietly(target, page->address, page->bytes, PAGE, false);
    }
    if (page->is_held)
        memcpy(buffer, page->bytes + offset, length);
    return page->is_held;
}

static tpk_error *read_host(struct target *target, uint64_t address, void *buffer, size_t length,
                            bool files_will_do)
{
    if (length == 0 || read_from_core_page(target, address, buffer, length) ||
        read_directly(target, TPK_SPACE_HOST, address, buffer, length))
        return NULL;
    if (!is_held_by_debugger(address)) {
        /* A core that does not name its files leaves them to the debugger. */
        if (target->core && (target->core->file_count || !files_will_do))
            return core_read(target, address, buffer, length, files_will_do);
        if (target->is_distant)
            return read_ahead(target, address, buffer, length);
    }
    return ask_debugger(target, TPK_SPACE_HOST, address, buffer, length, files_will_do);
}

tpk_error *target_read(struct target *target, uint64_t address, void *buffer, size_t length)
{
    return read_host(target, address, buffer, length, false);
}

tpk_error *target_read_word(struct target *target, uint64_t address, uint64_t *ret)
{
    return target_read(target, address, ret, sizeof(*ret));
}

tpk_error *target_read_constant(struct target *target, uint64_t address, void *buffer,
                                size_t length)
{
    return read_host(target, address, buffer, length, true);
}

tpk_error *target_read_name(struct target *target, uint64_t address, char *buffer, size_t capacity)
{
    for (size_t length = 0, piece; length < capacity; length += piece) {
        /* The page after the string's end may be unmapped. */
        piece = PAGE - (address + length) % PAGE;
        piece = piece < 128 ? piece : 128;
        piece = piece < capacity - length ? piece : capacity - length;
        TRY(target_read_constant(target, address + length, buffer + length, piece));
        if (memchr(buffer + length, '\0', piece)) {
            make_printable(buffer);
            return buffer[0] ? NULL : error_new(TPK_CORRUPT, "no name at 0x%" PRIx64, address);
        }
    }
    return error_new(TPK_CORRUPT, "the name at 0x%" PRIx64 " is too long", address);
}

tpk_error *target_mapping(struct target *target, uint64_t address, struct tpk_mapping *ret)
{
    enum tpk_answer answer = target->callbacks.mapping ? TPK_ABORT : TPK_NO;
    *ret = (struct tpk_mapping){0};
    if (target->callbacks.mapping)
        target->callbacks.mapping(target->context, address, ret, &answer);
    if (answer != TPK_YES || ret->end <= address || ret->end <= ret->start)
        *ret = (struct tpk_mapping){0};
    return answer == TPK_ABORT ? error_cancelled() : NULL;
}

/* A GPU driver reserves host addresses for device memory; through ptrace they read as zeros. */
static tpk_error *check_readable(struct target *target, uint64_t address, size_t length)
{
    struct tpk_mapping mapping;
    for (uint64_t end = address + length; address < end; address = mapping.end) {
        TRY(target_mapping(target, address, &mapping));
        if (!mapping.end || mapping.start >= end)
            break;
        if (!mapping.readable)
            return error_new(TPK_UNREADABLE,
                             "the process cannot read 0x%" PRIx64
                             " itself: a device pointer? cuda-gdb reads those",
                             mapping.start > address ? mapping.start : address);
    }
    return NULL;
}

tpk_error *target_read_values(struct target *target, int space, uint64_t address, void *buffer,
                              size_t length)
{
    if (length == 0 || read_directly(target, space, address, buffer, length))
        return NULL;
    bool in_host_memory = space <= TPK_SPACE_HOST && !is_held_by_debugger(address);
    if (in_host_memory && target->core) {
        TRY(core_check_filler(target, address));
        return core_read(target, address, buffer, length, space == SPACE_WITH_FILES);
    }
    if (in_host_memory)
        TRY(check_readable(target, address, length));
    if (in_host_memory && target->is_distant)
        return read_ahead(target, address, buffer, length);
    return ask_debugger(target, space, address, buffer, length, false);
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
