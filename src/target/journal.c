#include "target/journal.h"

#include <stdlib.h>
#include <time.h>
#include <zlib.h>

enum {
    MAX_ENTRIES = 1 << 21,
    /* Values are noted in pieces of at most this many bytes, which take microseconds to read. */
    PIECE = 1 << 16,
    COST_OF_A_READ = 1 << 10, /* the bytes that could be copied in the time of a system call */
    /* A tensor that keeps being replaced is in its old place at about every second check. */
    FEWEST_CHECKS = 16,
    LONGEST_PAUSE_NS = 4000, /* a few times what it takes to make and free a small tensor */
    READS_BETWEEN_POLLS = 256,
};

struct entry {
    uint64_t address;
    size_t length;
    unsigned long checksum;
};

void journal_clear(struct journal *journal)
{
    array_free(&journal->values);
    array_free(&journal->structs);
    journal->is_incomplete = false;
}

static void add_entry(struct journal *journal, struct array *entries, struct entry entry)
{
    pthread_mutex_lock(&journal->lock);
    tpk_error *error = entries->count < MAX_ENTRIES
                           ? array_append(entries, &entry, 1, sizeof(entry))
                           : error_no_memory();
    journal->is_incomplete |= error != NULL;
    pthread_mutex_unlock(&journal->lock);
    tpk_error_free(error);
}

void journal_note(struct journal *journal, uint64_t address, const void *bytes, size_t length,
                  bool is_values)
{
    for (size_t done = 0, piece; journal && done < length; done += piece) {
        piece = is_values && length - done > PIECE ? PIECE : length - done;
        add_entry(
            journal, is_values ? &journal->values : &journal->structs,
            (struct entry){address + done, piece, crc32_z(0, (const Bytef *)bytes + done, piece)});
    }
}

void journal_excuse(struct journal *journal, const void *bytes, size_t offset, size_t length)
{
    if (!journal || journal->is_incomplete || !journal->structs.count)
        return;
    struct entry last = ((const struct entry *)journal->structs.items)[journal->structs.count - 1];
    size_t end = offset + length;
    if (end > last.length)
        return;
    journal->structs.count--;
    journal_note(journal, last.address, bytes, offset, false);
    journal_note(journal, last.address + end, (const char *)bytes + end, last.length - end, false);
}

size_t journal_mark(const struct journal *journal)
{
    return journal ? journal->structs.count : 0;
}

void journal_forget(struct journal *journal, size_t mark, uint64_t address, size_t length)
{
    if (!journal || mark >= journal->structs.count)
        return;
    struct entry *entries = journal->structs.items;
    size_t kept = mark;
    for (size_t i = mark; i < journal->structs.count; i++)
        if (entries[i].length > length || entries[i].address - address > length - entries[i].length)
            entries[kept++] = entries[i];
    journal->structs.count = kept;
}

struct confirmation {
    const struct journal *journal;
    struct target *target;
    size_t reads;  /* that have been repeated */
    size_t checks; /* of all the structs */
    unsigned seed;
};

static tpk_error *repeat_read(struct confirmation *state, const struct entry *entry, bool is_values)
{
    if (state->reads++ % READS_BETWEEN_POLLS == 0)
        TRY(target_poll(state->target, 0, 0));
    AUTO_FREE void *bytes = malloc(entry->length);
    if (!bytes)
        return error_no_memory();
    tpk_error *error =
        target_read_again(state->target, is_values, entry->address, bytes, entry->length);
    bool is_same = !error && crc32_z(0, bytes, entry->length) == entry->checksum;
    TRY(error_drop_unless_fatal(error));
    return is_same ? NULL : error_changed_while_read();
}

static int64_t nanoseconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Checks at an even pace can fall into step with a thread's loop, and see the same moment of it
 * every time. This spins, since the shortest sleep would be many times too long. */
static void pause_at_random(struct confirmation *state)
{
    int64_t end = nanoseconds_now() + rand_r(&state->seed) % LONGEST_PAUSE_NS;
    while (nanoseconds_now() < end)
        continue;
}

/* The latest first, so that the variable that led to them all comes last. */
static tpk_error *check_structs(struct confirmation *state)
{
    const struct entry *entries = state->journal->structs.items;
    pause_at_random(state);
    for (size_t i = state->journal->structs.count; i-- > 0;)
        TRY(repeat_read(state, &entries[i], false));
    state->checks++;
    enum tpk_answer has_moved = state->journal->has_moved ? TPK_ABORT : TPK_NO;
    if (state->journal->has_moved)
        state->journal->has_moved(state->journal->context, &has_moved);
    return has_moved == TPK_NO    ? NULL
           : has_moved == TPK_YES ? error_changed_while_read()
                                  : error_cancelled();
}

/* Checks the structs after each stretch of values. A stretch is one piece, or longer if there are
 * so many structs that checking them would take most of the time. */
static tpk_error *check_values(struct confirmation *state)
{
    size_t unchecked = 0;
    FOR_EACH (struct entry, entry, &state->journal->values) {
        if (unchecked >= PIECE && unchecked >= state->journal->structs.count * COST_OF_A_READ) {
            TRY(check_structs(state));
            unchecked = 0;
        }
        TRY(repeat_read(state, entry, true));
        unchecked += COST_OF_A_READ + entry->length;
    }
    return check_structs(state);
}

tpk_error *journal_confirm(const struct journal *journal, struct target *target)
{
    if (journal->is_incomplete)
        return error_new(TPK_UNREADABLE, "threads are running, and there is too much to check for "
                                         "changes; `interrupt -a` stops them");
    if (!journal->structs.count && !journal->values.count)
        return NULL;
    struct confirmation state = {journal, target, .seed = (unsigned)nanoseconds_now()};
    TRY(check_structs(&state));
    while (state.checks < FEWEST_CHECKS)
        TRY(check_values(&state));
    return NULL;
}
