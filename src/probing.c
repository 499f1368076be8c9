/* What a front end needs in order to probe the debuggee's libraries. The library itself never runs
 * a compiler: the front end runs `tensorpeek layout`, and then refreshes the session. */
#include "base/file.h"
#include "request.h"
#include "session.h"

const char *tpk_private_probed_framework(size_t index, const char **title, bool *makes_types)
{
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++) {
        const struct probe_recipe *recipe = frameworks[i]->probe;
        if (recipe && index-- == 0) {
            *title = recipe->title;
            *makes_types = recipe->all_types_header != NULL;
            return recipe->name;
        }
    }
    return NULL;
}

static tpk_error *find_library(const struct reader *reader, const struct framework *framework,
                               const char **ret)
{
    if (framework->loaded_library)
        return framework->loaded_library(reader, ret);
    const struct module *module = NULL;
    TRY(target_module_named(reader->target, framework->probe->file_prefix, &module));
    *ret = module ? path_resolve(reader->arena, module->path) : NULL;
    return NULL;
}

tpk_error *tpk_private_loaded_library(tpk_session *session, const char *framework, char **ret)
{
    const struct framework *named = framework_with_probe(framework);
    if (!named)
        return error_new(TPK_INVALID, "%s cannot be probed", framework);
    REQUEST(request, session);
    struct reader reader = reader_for(&request.reader, named);
    const char *path = NULL;
    TRY(find_library(&reader, named, &path));
    TRY(arena_check(&request.arena));
    *ret = NULL;
    if (!path)
        return NULL;
    AUTO_TEXT copy = {0};
    text_add(&copy, path);
    return text_take(&copy, ret);
}

tpk_error *tpk_private_check_library(tpk_session *session, const char *path)
{
    REQUEST(request, session);
    const struct module *module = NULL;
    TRY(target_module_named(request.reader.target, path_base(path), &module));
    if (!module)
        return NULL;
    if (module->is_replaced)
        return error_new(TPK_CORRUPT, "%s was replaced after the process loaded it", path);
    AUTO_ELF file = ELF_FILE_CLOSED;
    tpk_error *error = module_open(request.reader.target, module, &file, &(uint64_t){0});
    return error && tpk_error_code(error) == TPK_CORRUPT ? error : error_drop_unless_fatal(error);
}

const char *tpk_private_missed_part(const tpk_session *session, size_t index,
                                    const char **framework)
{
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++) {
        const struct probe_recipe *recipe = frameworks[i]->probe;
        const struct framework_state *state = &session->frameworks[i];
        unsigned missed = state->details && frameworks[i]->missed_parts
                              ? frameworks[i]->missed_parts(state->details)
                              : state->missed_parts;
        if (!recipe || !missed)
            continue;
        if (missed & PART_BIT(FIRST_PART))
            missed |= recipe->probed_with_first;
        for (unsigned part = 0; part < recipe->part_count; part++) {
            if (missed & PART_BIT(part) && recipe->parts[part].automatic && index-- == 0) {
                *framework = recipe->name;
                return recipe->parts[part].name;
            }
        }
    }
    return NULL;
}
