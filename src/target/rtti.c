#include "target/rtti.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "target/type_name.h"

enum {
    MAX_MANGLED = 512,
    MAX_BASES = 16,
};

struct type_info {
    uint64_t vtable, name;
};

struct base_info {
    uint64_t type_info;
    int64_t offset_and_flags; /* the offset is above bit 8; bit 0 marks a virtual base */
};

static tpk_error *read_mangled_name(struct target *target, uint64_t type_info, char *name)
{
    struct type_info info;
    TRY(target_read_constant(target, type_info, &info, sizeof(info)));
    return target_read_name(target, info.name, name, MAX_MANGLED);
}

static tpk_error *read_name(struct target *target, uint64_t type_info, struct arena *arena,
                            const char **ret)
{
    char mangled[MAX_MANGLED];
    TRY(read_mangled_name(target, type_info, mangled));
    /* GCC marks types of internal linkage with a star. */
    *ret = demangle(mangled + (mangled[0] == '*'), arena);
    TRY(arena_check(arena));
    return *ret ? NULL : error_new(TPK_CORRUPT, "not a type name");
}

struct bases {
    uint32_t count;
    struct base_info items[MAX_BASES];
};

/* A type_info is polymorphic too, and its own class tells how its bases are listed. */
static tpk_error *read_bases(struct target *target, uint64_t type_info, struct bases *ret)
{
    uint64_t vtable, kind_info;
    char kind[MAX_MANGLED];
    TRY(target_read_constant(target, type_info, &vtable, sizeof(vtable)));
    TRY(target_read_constant(target, vtable - 8, &kind_info, sizeof(kind_info)));
    TRY(read_mangled_name(target, kind_info, kind));
    uint64_t tail = type_info + sizeof(struct type_info);
    *ret = (struct bases){.count = strcmp(kind, "N10__cxxabiv120__si_class_type_infoE") == 0};
    if (ret->count)
        return target_read_constant(target, tail, &ret->items[0].type_info, sizeof(uint64_t));
    if (strcmp(kind, "N10__cxxabiv117__class_type_infoE") == 0)
        return NULL;
    if (strcmp(kind, "N10__cxxabiv121__vmi_class_type_infoE") != 0)
        return error_new(TPK_CORRUPT, "not the type information of a class");
    TRY(target_read_constant(target, tail + sizeof(uint32_t), &ret->count, sizeof(ret->count)));
    ret->count = ret->count < MAX_BASES ? ret->count : MAX_BASES;
    return target_read_constant(target, tail + 8, ret->items, ret->count * sizeof(ret->items[0]));
}

static tpk_error *read_first_base(struct target *target, uint64_t type_info, uint64_t *ret)
{
    struct bases bases;
    TRY(read_bases(target, type_info, &bases));
    *ret = 0;
    for (uint32_t i = 0; i < bases.count && !*ret; i++)
        if (bases.items[i].offset_and_flags >> 8 == 0 && !(bases.items[i].offset_and_flags & 1))
            *ret = bases.items[i].type_info;
    return NULL;
}

static tpk_error *read_class(struct target *target, struct cxx_class *class)
{
    uint64_t prefix[2]; /* the offset of this subobject, and its type_info */
    TRY(target_read_constant(target, class->vtable - sizeof(prefix), prefix, sizeof(prefix)));
    if (prefix[0] != 0 || prefix[1] == 0)
        return error_new(TPK_CORRUPT, "not a primary vtable");
    for (uint64_t info = prefix[1], base = 0; info && class->depth < MAX_LINEAGE; info = base) {
        TRY(read_first_base(target, info, &base));
        class->type_infos[class->depth] = info;
        TRY(read_name(target, info, &target->arena, &class->lineage[class->depth++]));
    }
    return NULL;
}

tpk_error *rtti_class_of(struct target *target, uint64_t object, const struct cxx_class **ret)
{
    struct cxx_class found = {0};
    TRY(target_read_word(target, object, &found.vtable));
    for (const struct cxx_class *known = target->classes; known; known = known->next) {
        if (known->vtable == found.vtable) {
            *ret = known;
            return NULL;
        }
    }
    tpk_error *error = read_class(target, &found);
    if (error && tpk_error_code(error) == TPK_NO_LAYOUT) /* a library is missing */
        return error;
    if (error)
        return error_replace(error, TPK_CORRUPT, "no C++ object at 0x%" PRIx64, object);
    struct cxx_class *class = ARENA_NEW(&target->arena, struct cxx_class, 1);
    if (!class)
        return error_no_memory();
    *class = found;
    class->next = target->classes;
    *ret = target->classes = class;
    return NULL;
}

struct cast {
    struct target *target;
    const char *base;
    int visits;
    uint64_t found;
};

static tpk_error *search_bases(struct cast *cast, uint64_t type_info, uint64_t object)
{
    AUTO_ARENA arena = {0};
    const char *name = "";
    struct bases bases;
    if (++cast->visits > MAX_LINEAGE * MAX_BASES)
        return error_new(TPK_CORRUPT, "its bases form a cycle");
    TRY(read_name(cast->target, type_info, &arena, &name));
    if (strcmp(name, cast->base) == 0)
        cast->found = object;
    TRY(read_bases(cast->target, type_info, &bases));
    for (uint32_t i = 0; i < bases.count && !cast->found; i++) {
        uint64_t offset = (uint64_t)(bases.items[i].offset_and_flags >> 8), vtable;
        /* For a virtual base, that says where in the vtable the offset is. */
        if (bases.items[i].offset_and_flags & 1) {
            TRY(target_read_word(cast->target, object, &vtable));
            TRY(target_read_constant(cast->target, vtable + offset, &offset, sizeof(offset)));
        }
        TRY(search_bases(cast, bases.items[i].type_info, object + offset));
    }
    return NULL;
}

static tpk_error *cast_from(struct cast *cast, uint64_t object, const struct cxx_class **class)
{
    uint64_t vtable, prefix[2];
    TRY(target_read_word(cast->target, object, &vtable));
    TRY(target_read_constant(cast->target, vtable - sizeof(prefix), prefix, sizeof(prefix)));
    TRY(rtti_class_of(cast->target, object + prefix[0], class));
    return search_bases(cast, prefix[1], object + prefix[0]);
}

tpk_error *rtti_cast(struct target *target, uint64_t object, const char *base,
                     const struct cxx_class **class, uint64_t *ret)
{
    struct cast cast = {target, base, 0, 0};
    TRY(error_drop_unless_fatal(cast_from(&cast, object, class)));
    *ret = cast.found;
    return cast.found ? NULL : error_new(TPK_CORRUPT, "no live %s at 0x%" PRIx64, base, object);
}

bool class_is(const struct cxx_class *class, const char *name)
{
    return strcmp(class_name(class), name) == 0;
}

bool class_derives_from(const struct cxx_class *class, const char *name)
{
    for (size_t i = 0; i < class->depth; i++)
        if (strcmp(class->lineage[i], name) == 0)
            return true;
    return false;
}

const char *unqualified(const char *name)
{
    const char *last = name;
    for (const char *at = name; *at && *at != '<'; at++)
        if (at[0] == ':' && at[1] == ':')
            last = at + 2;
    return last;
}
