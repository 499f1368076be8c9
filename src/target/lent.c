#include "target/lent.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>

tpk_error *lent_find(struct target *target, struct arena *arena, struct lent owner,
                     const char *path, struct lent *ret)
{
    if (!target->callbacks.member)
        return error_new(TPK_NOT_FOUND, "the debugger lends no types");
    do {
        int length = (int)strcspn(path, ".");
        const char *name = arena_printf(arena, "%.*s", length, path);
        struct tpk_member member = {0};
        enum tpk_answer answer = TPK_ABORT;
        TRY(arena_check(arena));
        target->callbacks.member(target->context, owner.type, name, &member, &answer);
        if (answer == TPK_ABORT)
            return error_cancelled();
        if (answer != TPK_YES || !member.type_name || member.bit_offset % 8)
            return error_new(TPK_NOT_FOUND, "the debug info has no %s in %s", name, owner.name);
        owner = (struct lent){member.type, printable(arena, member.type_name),
                              owner.address + member.bit_offset / 8, member.bit_size / 8};
        path += length + (path[length] == '.');
    } while (*path);
    *ret = owner;
    return arena_check(arena);
}

tpk_error *lent_read(struct target *target, struct arena *arena, struct lent owner,
                     const char *path, uint64_t *ret)
{
    struct lent member;
    TRY(lent_find(target, arena, owner, path, &member));
    if (member.size == 0 || member.size > sizeof(*ret))
        return error_new(TPK_NOT_FOUND, "%s in %s is not a word", path, owner.name);
    *ret = 0;
    return target_read(target, member.address, ret, member.size);
}

tpk_error *lent_enumerator(struct target *target, struct arena *arena, struct lent owner,
                           const char *path, const char **ret)
{
    uint64_t value;
    TRY(lent_read(target, arena, owner, path, &value));
    tpk_error *error =
        lent_find(target, arena, owner, arena_printf(arena, "%s.=%" PRIu64, path, value), &owner);
    if (error)
        return error_replace(error, TPK_CORRUPT, "its %s has the unknown value %" PRIu64, path,
                             value);
    *ret = owner.name;
    return NULL;
}
