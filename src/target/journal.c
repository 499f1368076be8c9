#include "target/journal.h"

#include <zlib.h>

enum {
    MAX_ENTRIES = 1 << 21,
};

void journal_clear(struct journal *journal)
{
    array_free(&journal->entries);
    journal->is_incomplete = false;
}

void journal_note(struct journal *journal, uint64_t address, const void *bytes, size_t length,
                  bool is_values)
{
    if (!journal || length == 0)
        return;
    struct journal_entry entry = {address, length, crc32_z(0, bytes, length), is_values};
    pthread_mutex_lock(&journal->lock);
    tpk_error *error = journal->entries.count < MAX_ENTRIES
                           ? array_append(&journal->entries, &entry, 1, sizeof(entry))
                           : error_no_memory();
    journal->is_incomplete |= error != NULL;
    pthread_mutex_unlock(&journal->lock);
    tpk_error_free(error);
}

void journal_excuse(struct journal *journal, const void *bytes, size_t offset, size_t length)
{
    if (!journal || journal->is_incomplete || !journal->entries.count)
        return;
    struct journal_entry last =
        ((const struct journal_entry *)journal->entries.items)[journal->entries.count - 1];
    size_t end = offset + length;
    if (end > last.length)
        return;
    journal->entries.count--;
    journal_note(journal, last.address, bytes, offset, false);
    journal_note(journal, last.address + end, (const char *)bytes + end, last.length - end, false);
}

bool journal_entry_matches(const struct journal_entry *entry, const void *bytes)
{
    return crc32_z(0, bytes, entry->length) == entry->checksum;
}
