#include "cpython/python.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"

enum {
    OLDEST_MINOR = 8,
    NEWEST_MINOR = 15,
};

static tpk_error *expect_type(const struct layout *layout, struct target *target, uint64_t type,
                              const char *name, uint64_t least_size)
{
    uint64_t address, size;
    char own[32];
    TRY(member_read(target, layout, PY_TYPE_NAME, type, &address));
    TRY(member_read(target, layout, PY_TYPE_SIZE, type, &size));
    TRY(target_read_name(target, address, own, sizeof(own)));
    /* A str that is not compact has one word more. */
    if (strcmp(own, name) != 0 || size - least_size > sizeof(uint64_t))
        return error_new(TPK_NO_LAYOUT, "it disagrees with the process about %s", name);
    return NULL;
}

static tpk_error *fits(const struct layout *layout, void *context)
{
    const struct python *python = context;
    TRY(expect_type(layout, python->target, python->dict_type, "dict",
                    layout_size(layout, PY_DICT)));
    return expect_type(layout, python->target, python->string_type, "str",
                       layout_size(layout, PY_WIDE));
}

static const struct want wants[] = {
#define WANT(id, ...) {0, __VA_ARGS__},
#include "cpython/members.def"
};

const struct library python_library = {
    "python", {wants, COUNT(wants), (const char *const[]){NULL}}, "dictobject", fits};

void python_begin_request(struct python *python)
{
    arena_free(&python->arena);
    map_free(&python->classes);
    map_free(&python->codes);
}

void python_reset(struct python *python)
{
    python_begin_request(python);
    layout_deinit(&python->layout);
    tpk_error_free(python->problem);
    *python = (struct python){.target = python->target, .paths = python->paths};
}

/* An executable's copy, if there is one, is the live one. */
static tpk_error *find_symbol(struct target *target, const struct module *module, const char *name,
                              uint64_t *ret)
{
    struct definitions found;
    TRY(target_symbol(target, module, name, &found));
    *ret = found.count ? found.symbols[0].address : 0;
    return NULL;
}

/* Before 3.11 only the file's name tells. A letter after the number marks another ABI. */
static tpk_error *find_release(struct target *target, const struct module *module,
                               struct arena *arena, const char **ret)
{
    const char *name = strstr(path_base(path_resolve(arena, module->path)), "python3.");
    uint64_t address, version;
    TRY(find_symbol(target, module, "Py_Version", &address));
    if (name) {
        name += strlen("python");
        *ret = arena_printf(arena, "%.*s", (int)strcspn(name + 2, ".") + 2, name);
    } else if (address) {
        TRY(target_read_constant(target, address, &version, sizeof(version)));
        *ret = arena_printf(arena, "%u.%u", (uint8_t)(version >> 24), (uint8_t)(version >> 16));
    }
    return arena_check(arena);
}

/* The file's name need not have the "t" of such a build. Its objects have a longer head, so that
 * the second word of a type is not its type. */
static tpk_error *note_free_threading(struct python *python, struct arena *arena,
                                      const char **release)
{
    struct python_types types = {python->target, .type_offset = sizeof(uint64_t)};
    uint64_t extra_head = 0;
    TRY(error_drop_unless_fatal(python_expect_object(&types, python->dict_type, &extra_head)));
    python->is_free_threaded = extra_head != 0;
    if (extra_head && *release && !strchr(*release, 't'))
        *release = arena_printf(arena, "%st", *release);
    return arena_check(arena);
}

static tpk_error *identify(struct python *python)
{
    struct library_instance instance = {python->target, python->paths, .context = python};
    TRY(target_module_named(python->target, "libpython3.", &instance.module));
    if (!instance.module)
        TRY(target_modules(python->target, &instance.module));
    if (instance.module) {
        tpk_error *error =
            find_symbol(python->target, instance.module, "PyDict_Type", &python->dict_type);
        if (error && strstr(instance.module->name, "python"))
            return error_replace(error, TPK_NO_LAYOUT, "%s", tpk_error_message(error));
        TRY(error_drop_unless_fatal(error));
    }
    if (!python->dict_type)
        return error_new(TPK_NOT_FOUND, "the process has no Python");
    AUTO_ARENA arena = {0};
    TRY(find_symbol(python->target, instance.module, "PyUnicode_Type", &python->string_type));
    TRY(find_release(python->target, instance.module, &arena, &instance.release));
    TRY(note_free_threading(python, &arena, &instance.release));
    TRY(error_drop_unless_fatal(
        find_symbol(python->target, instance.module, "_PyRuntime", &python->runtime)));
    if (instance.release && starts_with(instance.release, "3."))
        python->minor = (int)strtol(instance.release + strlen("3."), NULL, 10);
    TRY(library_layout(&python_library, &instance, &python->layout));
    const struct layout *layout = &python->layout;
    python->types = (struct python_types){python->target, layout_offset(layout, PY_TYPE),
                                          layout_offset(layout, PY_TYPE_NAME),
                                          layout_offset(layout, PY_TYPE_BASE)};
    return NULL;
}

tpk_error *python_need(struct python *python)
{
    tpk_error *error = python->layout.fields || python->problem ? NULL : identify(python);
    if (error)
        python_reset(python);
    if (error_is_fatal(error))
        return error;
    python->problem = error ? error : python->problem;
    return python->problem ? error_new(tpk_error_code(python->problem), "%s",
                                       tpk_error_message(python->problem))
                           : NULL;
}

tpk_error *python_need_known(struct python *python)
{
    TRY(python_need(python));
    if (python->minor < OLDEST_MINOR || python->minor > NEWEST_MINOR)
        return error_new(TPK_NO_LAYOUT, "only the frames of Python 3.%d to 3.%d can be read",
                         OLDEST_MINOR, NEWEST_MINOR);
    if (!python->runtime)
        return error_new(TPK_NO_LAYOUT, "this Python has no symbol _PyRuntime");
    if (!layout_has(&python->layout, PY_THREAD_NEXT))
        return error_new(TPK_NO_LAYOUT, "this Python's layout has no threads");
    return NULL;
}
