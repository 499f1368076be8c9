/* The functions that `catch` stops at. */
#include "base/file.h"
#include "catch/judge.h"

bool has_operators(const char *path)
{
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++)
        if (frameworks[i]->operators &&
            starts_with(path_base(path), frameworks[i]->operators->library))
            return true;
    return false;
}

static tpk_error *find_catcher(struct target *target, uint64_t *ret)
{
    const struct module *module;
    struct definitions found = {0};
    TRY(target_module_named(target, "libstdc++", &module));
    if (module)
        TRY(target_symbol(target, module, "__cxa_begin_catch", &found));
    *ret = found.count ? found.symbols[0].address : 0;
    return NULL;
}

tpk_error *catalogue_read(const struct reader *reader, struct catalogue *ret)
{
    for (size_t i = 0; i < FRAMEWORK_COUNT && !ret->framework; i++)
        ret->framework = frameworks[i]->operators ? frameworks[i] : NULL;
    struct reader own = reader_for(reader, ret->framework);
    own.arena = &ret->arena;
    TRY(ret->framework->operators->list(&own, &ret->operators));
    ARRAY_SORT(&ret->operators, struct operator_info);
    return error_drop_unless_fatal(find_catcher(reader->target, &ret->catcher));
}

void catalogue_free(struct catalogue *catalogue)
{
    array_free(&catalogue->operators);
    arena_free(&catalogue->arena);
    *catalogue = (struct catalogue){0};
}
