#include "holders/accounts.h"

#include <stdlib.h>
#include <string.h>

struct ledger {
    const struct holders *holders;
    struct array *accounts;
    struct array devices; /* of const char * */
    struct map places;    /* from an owner and a device to an index in `accounts`, plus one */
    struct map roots;     /* from a group to the kind of its root, plus one */
};

static void ledger_free(struct ledger *ledger)
{
    array_free(&ledger->devices);
    map_free(&ledger->places);
    map_free(&ledger->roots);
}

static tpk_error *find_owner(struct ledger *ledger, uint32_t index, struct account *ret)
{
    const struct holder *holder = holder_at(ledger->holders, index),
                        *group = holder_at(ledger->holders, holder->group);
    uint64_t known = map_get(&ledger->roots, holder->group);
    enum root_kind root =
        known ? (enum root_kind)(known - 1) : root_of(ledger->holders, index)->kind;
    TRY(map_put(&ledger->roots, holder->group, root + 1));
    bool is_bare = group->sort == HOLDER_ARRAY && group->link == AS_ROOT;
    ret->kind = root == ROOT_GARBAGE   ? OWNER_GARBAGE
                : root != ROOT_OUTSIDE ? OWNER_VARIABLE
                : is_bare              ? OWNER_UNKNOWN
                                       : OWNER_OUTSIDE;
    ret->group = ret->kind == OWNER_VARIABLE || ret->kind == OWNER_OUTSIDE ? holder->group : 0;
    return NULL;
}

/* The result is valid until the next call. */
static tpk_error *open_account(struct ledger *ledger, struct account wanted, struct account **ret)
{
    const char **devices = ledger->devices.items;
    size_t device = 0;
    while (device < ledger->devices.count && strcmp(devices[device], wanted.device) != 0)
        device++;
    if (device == ledger->devices.count)
        TRY(ARRAY_PUSH(&ledger->devices, const char *, wanted.device));
    uint64_t key = (device + 1) << 40 | (uint64_t)wanted.kind << 32 | wanted.group,
             place = map_get(&ledger->places, key);
    if (!place) {
        TRY(array_append(ledger->accounts, &wanted, 1, sizeof(wanted)));
        TRY(map_put(&ledger->places, key, place = ledger->accounts->count));
    }
    *ret = (struct account *)ledger->accounts->items + place - 1;
    return NULL;
}

static tpk_error *account_of(struct ledger *ledger, const struct entry *entry, struct account **ret)
{
    struct account wanted = {OWNER_UNKNOWN, .device = entry->memory_device};
    if (entry->holder)
        TRY(find_owner(ledger, entry->holder, &wanted));
    if (wanted.kind == OWNER_UNKNOWN && entry->names) {
        wanted.kind = OWNER_MODEL;
        wanted.group = (uint32_t)entry->names->module;
    }
    return open_account(ledger, wanted, ret);
}

static bool is_saved(const struct ledger *ledger, const struct entry *entry)
{
    const struct holder *holder = entry->holder ? holder_at(ledger->holders, entry->holder) : NULL;
    while (holder && holder->anchor && holder->link != AS_SAVED && holder->link != AS_LEAF &&
           holder->link != AS_CONTEXT)
        holder = holder_at(ledger->holders, holder->parent);
    return holder && holder->anchor && holder->link != AS_LEAF;
}

static int by_place(const void *left, const void *right)
{
    const struct entry *a = *(const struct entry *const *)left,
                       *b = *(const struct entry *const *)right;
    int order = strcmp(a->memory_device, b->memory_device);
    return order ? order
                 : (a->memory.start > b->memory.start) - (a->memory.start < b->memory.start);
}

/* Of the arrays on one piece of memory, that which was reached first pays for it. */
static uint64_t rank_as_owner(const struct entry *entry)
{
    return entry->holder ? entry->holder : (uint64_t)UINT32_MAX + !entry->names;
}

/* A view's base has all of the storage, but it is only the view that anybody can use. */
static bool is_in_use(const struct ledger *ledger, const struct entry *entry)
{
    return !entry->holder || holder_at(ledger->holders, entry->holder)->link != AS_BASE;
}

/* A view frees nothing by going away while a variable leads to its base, so then the base pays. */
static const struct entry *base_or_itself(const struct ledger *ledger, const struct entry *view,
                                          const struct entry *const *piece, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (piece[i]->address == view->base && piece[i]->holder && is_in_use(ledger, piece[i]) &&
            !holder_at(ledger->holders, piece[i]->holder)->anchor)
            return piece[i];
    return view;
}

/* Charges for the arrays from `first` on whose memory overlaps, and gives the index after them. */
static tpk_error *charge_piece(struct ledger *ledger, const struct array *entries, size_t first,
                               size_t *end)
{
    const struct entry *const *all = entries->items, *owner = all[first];
    struct account *account;
    uint64_t top = owner->memory.end, used = 0;
    for (*end = first; *end < entries->count && all[*end]->memory.start < top &&
                       strcmp(all[*end]->memory_device, owner->memory_device) == 0;
         ++*end) {
        const struct entry *entry = all[*end];
        top = entry->memory.end > top ? entry->memory.end : top;
        owner = rank_as_owner(entry) < rank_as_owner(owner) ? entry : owner;
        if (!is_in_use(ledger, entry))
            continue;
        if (__builtin_add_overflow(used, (uint64_t)entry->bytes, &used))
            used = UINT64_MAX;
        TRY(account_of(ledger, entry, &account));
        account->arrays++;
        account->saved_arrays += is_saved(ledger, entry);
    }
    uint64_t bytes = top - all[first]->memory.start;
    owner = base_or_itself(ledger, owner, all + first, *end - first);
    TRY(account_of(ledger, owner, &account));
    account->bytes += bytes;
    account->pinned_bytes += used < bytes ? bytes - used : 0;
    account->saved_bytes += is_saved(ledger, owner) ? bytes : 0;
    return NULL;
}

static tpk_error *charge_nodes(struct ledger *ledger)
{
    for (uint32_t i = 0; i < ledger->holders->all.count; i++) {
        const struct holder *holder = holder_at(ledger->holders, i);
        struct account wanted = {.device = "cpu"}, *account;
        if (holder->sort != HOLDER_NODE)
            continue;
        TRY(find_owner(ledger, i, &wanted));
        TRY(open_account(ledger, wanted, &account));
        account->nodes++;
        account->node_bytes += holder->key;
        account->bytes += holder->key;
    }
    return NULL;
}

tpk_error *settle_accounts(const struct holders *holders, struct array *accounts)
{
    CLEANUP(ledger_free) struct ledger ledger = {holders, .accounts = accounts};
    AUTO_ARRAY entries = {0};
    FOR_EACH (struct entry, entry, &holders->inventory->entries)
        if (entry->memory.start < entry->memory.end)
            TRY(ARRAY_PUSH(&entries, const struct entry *, entry));
    if (entries.count)
        qsort(entries.items, entries.count, sizeof(const struct entry *), by_place);
    for (size_t first = 0; first < entries.count;)
        TRY(charge_piece(&ledger, &entries, first, &first));
    return charge_nodes(&ledger);
}
