#include "target/target.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/printable.h"
#include "target/core_memory.h"
#include "target/journal.h"
#include "target/module.h"
#include "target/process.h"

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
    process_close(target->process);
}

void target_refresh(struct target *target)
{
    arena_free(&target->arena);
    target->modules = NULL;
    target->modules_listed = false;
    target->classes = NULL;
    target->mapped_files = NULL;
    page_cache_free(&target->cache);
}

/* Reads an array's elements without the debugger, which is many times quicker. It fails where the
 * process itself would. */
static bool read_values_directly(const struct target *target, int space, uint64_t address,
                                 void *buffer, size_t length)
{
    if (target->is_replaying)
        return false;
    if (target->core && space <= TPK_SPACE_HOST)
        return core_read_quietly(target, address, buffer, length, space == SPACE_WITH_FILES);
    return target->process && space == TPK_SPACE_HOST &&
           process_read_values(target->process, address, buffer, length);
}

/* Sets *target->lost_a_read if a read has failed although all of its bytes are mapped. */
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
        if (length > room || target->threads_are_running)
            return ask_debugger(target, TPK_SPACE_HOST, address, buffer, length, false);
        ahead->length = 0;
        TRY(ask_debugger(target, TPK_SPACE_HOST, address, ahead->bytes, room, false));
        ahead->address = address;
        ahead->length = room;
    }
    memcpy(buffer, ahead->bytes + (address - ahead->address), length);
    return NULL;
}

/* The core decides whether the bytes are known at all. During a replay, the debugger knows how the
 * recording has changed them since the core was written. */
static tpk_error *read_core(struct target *target, uint64_t address, void *buffer, size_t length,
                            bool files_will_do)
{
    TRY(core_read(target, address, buffer, length, files_will_do && !target->is_replaying));
    return target->is_replaying
               ? ask_debugger(target, TPK_SPACE_HOST, address, buffer, length, false)
               : NULL;
}

static tpk_error *read_struct(struct target *target, uint64_t address, void *buffer, size_t length,
                              bool is_constant)
{
    if (length == 0)
        return NULL;
    if (is_held_by_debugger(address))
        return ask_debugger(target, TPK_SPACE_HOST, address, buffer, length, is_constant);
    if ((is_constant || !target->is_replaying) &&
        (page_cache_read(target, address, buffer, length) ||
         (target->process && process_read_struct(target->process, address, buffer, length))))
        return NULL;
    if (target->core && !is_constant)
        return read_core(target, address, buffer, length, false);
    /* A core that does not name its files leaves their constants to the debugger. */
    if (target->core && target->core->file_count)
        return core_read(target, address, buffer, length, true);
    return target->is_distant
               ? read_ahead(target, address, buffer, length)
               : ask_debugger(target, TPK_SPACE_HOST, address, buffer, length, is_constant);
}

tpk_error *target_read(struct target *target, uint64_t address, void *buffer, size_t length)
{
    TRY(read_struct(target, address, buffer, length, false));
    journal_note(target->journal, address, buffer, length, false);
    return NULL;
}

tpk_error *target_read_word(struct target *target, uint64_t address, uint64_t *ret)
{
    return target_read(target, address, ret, sizeof(*ret));
}

tpk_error *target_read_constant(struct target *target, uint64_t address, void *buffer,
                                size_t length)
{
    return read_struct(target, address, buffer, length, true);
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

static tpk_error *mapping_of_process(struct process *process, uint64_t address,
                                     struct tpk_mapping *ret)
{
    const struct array *regions;
    TRY(error_drop_unless_fatal(process_regions(process, &regions)));
    const struct region *region = region_ending_after(regions, address);
    if (!region)
        return NULL;
    /* A sanitizer reserves terabytes for its own bookkeeping, and keeps them out of cores. */
    bool is_shadow = region->left_out_of_cores && region->end - region->start >= VAST_MAPPING;
    *ret = (struct tpk_mapping){region->start, region->end, region->accessible,
                                .no_heap = !region->writable || region->shared || is_shadow,
                                .path = region->name[0] == '/' ? region->name : NULL};
    return NULL;
}

tpk_error *target_mapping(struct target *target, uint64_t address, struct tpk_mapping *ret)
{
    *ret = (struct tpk_mapping){0};
    if (target->process)
        return mapping_of_process(target->process, address, ret);
    enum tpk_answer answer = target->callbacks.mapping ? TPK_ABORT : TPK_NO;
    if (target->callbacks.mapping)
        target->callbacks.mapping(target->context, address, ret, &answer);
    if (answer != TPK_YES || ret->end <= address || ret->end <= ret->start)
        *ret = (struct tpk_mapping){0};
    return answer == TPK_ABORT ? error_cancelled() : NULL;
}

static tpk_error *closed_to_process(struct target *target, uint64_t address)
{
    static const char *const guesses[] = {
        [NO_GPU] = "",
        [NVIDIA_GPU] = ": a device pointer? cuda-gdb reads those",
        [AMD_GPU] = ": a device pointer?",
    };
    TRY(target_modules(target, &(const struct module *){NULL}));
    return error_new(TPK_UNREADABLE, "the process cannot read 0x%" PRIx64 " itself%s", address,
                     guesses[target->gpu]);
}

/* A debugger can read pages that are closed to the process, such as those that a GPU driver
 * reserves for device memory, and gets zeros. */
static tpk_error *check_readable(struct target *target, uint64_t address, size_t length)
{
    struct tpk_mapping mapping;
    for (uint64_t end = address + length; address < end; address = mapping.end) {
        TRY(target_mapping(target, address, &mapping));
        if (!mapping.end || mapping.start > address)
            break;
        if (!mapping.readable)
            return closed_to_process(target, address);
    }
    return NULL;
}

static tpk_error *read_values_once(struct target *target, int space, uint64_t address, void *buffer,
                                   size_t length)
{
    if (length == 0 || read_values_directly(target, space, address, buffer, length))
        return NULL;
    bool in_host_memory = space <= TPK_SPACE_HOST && !is_held_by_debugger(address);
    if (in_host_memory && target->core)
        return read_core(target, address, buffer, length, space == SPACE_WITH_FILES);
    if (in_host_memory)
        TRY(check_readable(target, address, length));
    if (in_host_memory && target->is_distant)
        return read_ahead(target, address, buffer, length);
    return ask_debugger(target, space, address, buffer, length, false);
}

/* If a read of several pages fails, its halves are tried in turn, so that the error names the first
 * page that is missing. */
static tpk_error *read_values(struct target *target, int space, uint64_t address, void *buffer,
                              size_t length)
{
    tpk_error *error = read_values_once(target, space, address, buffer, length);
    size_t to_next_page = PAGE - address % PAGE;
    if (!error || error_is_fatal(error) || space != TPK_SPACE_HOST || length <= to_next_page)
        return error;
    tpk_error_free(error);
    size_t half = to_next_page + (length - to_next_page) / 2 / PAGE * PAGE;
    TRY(read_values(target, space, address, buffer, half));
    return read_values(target, space, address + half, (char *)buffer + half, length - half);
}

tpk_error *target_read_values(struct target *target, int space, uint64_t address, void *buffer,
                              size_t length)
{
    TRY(read_values(target, space, address, buffer, length));
    if (space == TPK_SPACE_HOST)
        journal_note(target->journal, address, buffer, length, true);
    return NULL;
}

bool target_reads_on_any_thread(const struct target *target)
{
    return !target->is_replaying &&
           (target->process || target->core || target->callbacks.bulk_read);
}

bool target_read_on_any_thread(const struct target *target, int space, uint64_t address,
                               void *buffer, size_t length)
{
    bool is_read;
    if (target->process || target->core || !target->callbacks.bulk_read ||
        space != TPK_SPACE_HOST) {
        is_read = read_values_directly(target, space, address, buffer, length);
    } else {
        enum tpk_origin origin = TPK_FROM_NOWHERE;
        enum tpk_answer answer = TPK_ABORT;
        target->callbacks.bulk_read(target->context, address, buffer, length, &origin, &answer);
        is_read = answer == TPK_YES && (origin == TPK_FROM_PROCESS || origin == TPK_FROM_CORE);
    }
    if (is_read)
        journal_note(target->journal, address, buffer, length, true);
    return is_read;
}

tpk_error *error_changed_while_read(void)
{
    return error_new(TPK_UNREADABLE, "threads are running, and the tensor changed while it was "
                                     "read; `interrupt -a` stops them");
}

tpk_error *target_read_again(struct target *target, bool is_values, uint64_t address, void *buffer,
                             size_t length)
{
    return is_values ? read_values_once(target, TPK_SPACE_HOST, address, buffer, length)
                     : read_struct(target, address, buffer, length, false);
}

tpk_error *target_confirm_reads(struct target *target)
{
    tpk_error *error = target && target->journal ? journal_confirm(target->journal, target) : NULL;
    target_forget_reads(target);
    return error;
}

void target_forget_reads(struct target *target)
{
    if (target && target->journal)
        journal_clear(target->journal);
}

tpk_error *target_poll(struct target *target, uint64_t done, uint64_t total)
{
    if (!target || !target->callbacks.poll)
        return NULL;
    enum tpk_answer answer = TPK_ABORT;
    target->callbacks.poll(target->context, done, total, &answer);
    return answer == TPK_YES ? NULL : error_cancelled();
}
