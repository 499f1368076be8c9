/* `tensorpeek layout` probes a library and fills the cache, or prints the layout in a file's DWARF.
 */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/locate.h"
#include "cli/probe.h"
#include "frameworks/frameworks.h"
#include "layout/cache.h"
#include "layout/layout_file.h"
#include "layout/resolve.h"

struct layout_request {
    /* These are as the user typed them, or NULL. */
    const char *place, *library_name, *part_names, *output, *abi, *python, *dwarf;
    bool force, quiet, types;

    /* A library that cannot be probed has no recipe, and one such as PyTorch has only a recipe. */
    const struct probe_recipe *recipe;
    const struct library *library;
    unsigned parts;
};

/* The first part is always included, since the headers are checked by it. */
static tpk_error *parse_parts(const struct probe_recipe *recipe, const char *list, unsigned *ret)
{
    *ret = PART_BIT(FIRST_PART);
    for (size_t length; *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        unsigned part = 0;
        while (part < recipe->part_count && (strlen(recipe->parts[part].name) != length ||
                                             memcmp(recipe->parts[part].name, list, length) != 0))
            part++;
        if (part == recipe->part_count)
            return usage_error("no part '%.*s'; see `tensorpeek help layout`", (int)length, list);
        *ret |= PART_BIT(part);
    }
    return NULL;
}

/* Without --library, the name of the operand tells which library is meant. Failing that, it is the
 * first that can be probed. */
static const char *default_library(const char *place)
{
    const char *first = NULL;
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++) {
        const struct probe_recipe *recipe = frameworks[i]->probe;
        if (recipe && place && recipe_names_library(recipe, place))
            return recipe->name;
        if (recipe && !first)
            first = recipe->name;
    }
    return first ? first : "";
}

static tpk_error *choose_library(struct layout_request *request)
{
    const char *name =
        request->library_name ? request->library_name : default_library(request->place);
    const struct framework *framework = framework_with_probe(name);
    const struct probe_recipe *recipe = request->recipe = framework ? framework->probe : NULL;
    request->library = library_with_layouts(name);
    request->parts = recipe ? recipe_all_parts(recipe) : ~0U;
    if (!recipe && !request->library)
        return usage_error("no library '%s'; see `tensorpeek help layout`", name);
    if (!recipe)
        return request->dwarf ? NULL : usage_error("--library %s needs --dwarf", name);
    if (request->types && !request->dwarf && !recipe->all_types_header)
        return usage_error("--types does not apply to %s", recipe->title);
    return request->part_names ? parse_parts(recipe, request->part_names, &request->parts) : NULL;
}

static tpk_error *parse_request(int argc, char **argv, struct layout_request *request)
{
    static const struct option options[] = {
        {"output", required_argument, NULL, 'o'}, {"parts", required_argument, NULL, 'p'},
        {"abi", required_argument, NULL, 'a'},    {"python", required_argument, NULL, 'y'},
        {"dwarf", required_argument, NULL, 'd'},  {"library", required_argument, NULL, 'l'},
        {"force", no_argument, NULL, 'f'},        {"quiet", no_argument, NULL, 'q'},
        {"types", no_argument, NULL, 't'},        {0},
    };
    for (int option; (option = getopt_long_only(argc, argv, ":o:fq", options, NULL)) != -1;) {
        if (option == 'o')
            request->output = optarg;
        else if (option == 'p')
            request->part_names = optarg;
        else if (option == 'a')
            request->abi = optarg;
        else if (option == 'y')
            request->python = optarg;
        else if (option == 'd')
            request->dwarf = optarg;
        else if (option == 'l')
            request->library_name = optarg;
        else if (option == 'f')
            request->force = true;
        else if (option == 't')
            request->types = true;
        else if (option == 'q')
            request->quiet = true;
        else
            return bad_option(option, argv);
    }
    if (argc - optind > (request->dwarf ? 0 : 1))
        return usage_error("too many arguments; see `tensorpeek help layout`");
    if (request->abi && strcmp(request->abi, "cxx11") != 0 && strcmp(request->abi, "precxx11") != 0)
        return usage_error("the ABI must be cxx11 or precxx11");
    request->place = argv[optind];
    return choose_library(request);
}

static tpk_error *read_install(struct layout_request *request, struct arena *arena,
                               struct installation *install)
{
    TRY(locate_library(request->recipe, request->place, &request->python, arena, install));
    if (request->abi && !abi_name(install))
        return usage_error("--abi does not apply to %s", request->recipe->title);
    if (request->abi && strcmp(request->abi, abi_name(install)) != 0) {
        install->cxx11 = !install->cxx11;
        install->build_id = NULL; /* The layout will not be that of this very file. */
    }
    return NULL;
}

/* Probes the parts, or makes the file `types` if that is not NULL. The work is done in a temporary
 * folder inside the cache entry, which is removed whatever the outcome. */
static tpk_error *probe_in(const char *entry, struct probe *probe, unsigned parts,
                           const char *types)
{
    TRY(make_directories(entry));
    AUTO_FREE char *work = NULL;
    if (asprintf(&work, "%s/work.XXXXXX", entry) < 0) {
        work = NULL;
        return error_no_memory();
    }
    if (!mkdtemp(work))
        return error_from_errno("cannot write in %s", entry);
    probe->work = work;
    tpk_error *error = types ? probe_types(probe, types) : probe_run(probe, parts);
    probe->work = NULL;
    for (const char *file; (file = path_glob(probe->arena, work, "*")) && unlink(file) == 0;)
        continue;
    rmdir(work);
    return error;
}

/* Loads the requested parts from the cache, and probes and saves those that it cannot supply. */
static tpk_error *fill_cache(const struct layout_request *request, struct probe *probe,
                             const char *entry)
{
    unsigned missing = 0;
    for (unsigned part = 0; part < probe->recipe->part_count; part++) {
        if (!(request->parts & PART_BIT(part)))
            continue;
        if (!request->force)
            TRY(error_drop_unless_fatal(
                cache_load_part(probe->recipe, probe->install, entry, part, probe->layout)));
        if (!layout_has_parts(probe->layout, PART_BIT(part)))
            missing |= PART_BIT(part);
    }
    if (!missing)
        return NULL;
    TRY(probe_in(entry, probe, missing, NULL));
    for (unsigned part = 0; part < probe->recipe->part_count; part++)
        if (missing & PART_BIT(part))
            TRY(cache_save_part(probe->recipe, entry, part, probe->layout, probe->failures[part]));
    return NULL;
}

static tpk_error *write_output(const struct layout *layout, unsigned parts, const char *path)
{
    if (strcmp(path, "-") != 0)
        return layout_save(layout, parts, path);
    AUTO_TEXT text = {0};
    layout_print(layout, parts, &text);
    fputs(text_string(&text), stdout);
    return text_check(&text);
}

static tpk_error *from_dwarf(const struct layout_request *request, struct layout *layout)
{
    const struct probe_recipe *recipe = request->recipe;
    struct resolve_request resolve = {
        .source = {.path = request->dwarf, .directories = "/usr/lib/debug"},
        .parts = request->parts,
        .unit_hints = recipe ? recipe->parts[FIRST_PART].units : request->library->units,
        .budget = UINT64_MAX,
    };
    const char *shortfall;
    TRY(layout_resolve(layout, &resolve, &shortfall));
    /* A layout of several parts is spread over several files, so its main class is enough. */
    bool is_enough = recipe && recipe->part_count > 1 ? layout_has(layout, recipe->main_class)
                                                      : layout_has_parts(layout, request->parts);
    if (!is_enough)
        return error_new(TPK_NO_LAYOUT, "%s: %s", request->dwarf, shortfall);
    return write_output(layout, request->parts, request->output ? request->output : "-");
}

static void report(const struct layout_request *request, const struct probe *probe,
                   const char *entry)
{
    const struct installation *install = probe->install;
    bool talk = !request->quiet && !request->output;
    if (talk) {
        printf("library:  %s\nrelease:  %s\n", install->library,
               install->release ? install->release : install->why_no_release);
        if (abi_name(install))
            printf("abi:      %s\n", abi_name(install));
        printf("cache:    %s\n", entry);
    }
    for (unsigned part = 0; part < probe->recipe->part_count; part++) {
        const char *name = probe->recipe->parts[part].name, *failure = probe->failures[part];
        if (talk && request->parts & PART_BIT(part))
            printf("  %-10s %s%s\n", name, failure ? "failed: " : "ready", failure ? failure : "");
        else if (failure && !probe->failures[FIRST_PART])
            fprintf(stderr, "tensorpeek: the %s part failed: %s\n", name, failure);
    }
}

/* Compares the size of the main class with the library's symbols, if they tell it. */
static tpk_error *check_headers(const struct probe *probe)
{
    const struct installation *install = probe->install;
    if (!install->class_size ||
        layout_size(probe->layout, probe->recipe->main_class) == install->class_size)
        return NULL;
    return error_new(TPK_NO_LAYOUT, "the headers in %s are not those of %s", install->include_dir,
                     install->library);
}

/* Prints the path of the debug info for all types, which is compiled unless the cache has it. */
static tpk_error *make_types(const struct layout_request *request, struct probe *probe,
                             const char *entry)
{
    const char *path = arena_printf(probe->arena, "%s/types.debug", entry), *shortfall;
    struct resolve_request check = {
        .source = {.path = path}, .parts = PART_BIT(FIRST_PART), .budget = UINT64_MAX};
    if (!request->force)
        TRY(error_drop_unless_fatal(layout_resolve(probe->layout, &check, &shortfall)));
    if (!layout_has(probe->layout, probe->recipe->main_class)) {
        TRY(probe_in(entry, probe, 0, path));
        TRY(layout_resolve(probe->layout, &check, &shortfall));
    }
    TRY(check_headers(probe));
    puts(path);
    return NULL;
}

static tpk_error *run(int argc, char **argv, struct arena *arena)
{
    struct layout_request request = {0};
    TRY(parse_request(argc, argv, &request));
    AUTO_LAYOUT layout = {0};
    TRY(layout_init(&layout, request.recipe ? request.recipe->schema : &request.library->schema));
    if (request.dwarf)
        return from_dwarf(&request, &layout);

    struct installation install;
    TRY(read_install(&request, arena, &install));
    TRY(installation_label(&install, &layout));
    const char *entry = cache_entry(request.recipe, &install, cache_default_folder(arena), arena);
    if (!entry)
        return error_new(TPK_NOT_FOUND, "the cache needs $XDG_CACHE_HOME or $HOME");
    struct probe probe = {.recipe = request.recipe,
                          .install = &install,
                          .python = request.python,
                          .arena = arena,
                          .layout = &layout};
    if (request.types)
        return make_types(&request, &probe, entry);
    TRY(fill_cache(&request, &probe, entry));
    report(&request, &probe, entry);
    if (probe.failures[FIRST_PART])
        return error_new(TPK_NO_LAYOUT, "the probe failed: %s", probe.failures[FIRST_PART]);
    TRY(check_headers(&probe));
    if (!request.output)
        return NULL;
    if (!layout_has_parts(&layout, request.parts))
        return error_new(TPK_NO_LAYOUT, "nothing was written; --parts can leave out what failed");
    return write_output(&layout, request.parts, request.output);
}

const struct subcommand layout_command = {
    "layout",
    "Work out the struct layouts of a build of PyTorch, NumPy or OpenCV.",
    "usage: tensorpeek layout [OPTIONS] [PLACE]\n\n"
    "Compiles a probe against the headers of a library, and caches the layouts where gdb will\n"
    "find them. PLACE is its file (such as libc10.so), its folder, or a Python that can import\n"
    "it; the default is python3's, or else the system's. $CXX names the compiler.\n\n"
    "  --library NAME     torch, numpy or opencv; with --dwarf also python. The default is\n"
    "                     torch, unless PLACE is the file of one of the others\n"
    "  -o, --output FILE  also write the layout to FILE; - is standard output\n"
    "  -f, --force        probe again even if the cache has the answer\n"
    "  -q, --quiet        report failures only\n"
    "  --parts LIST       only these parts of PyTorch, joined by commas:\n   "
#define PART(id, name, ...) " " name
#define WANT(...)
#include "frameworks/torch/build/members.def"
    "\n"
    "  --types            instead, make debug info for all of PyTorch's types and print its path\n"
    "  --python PROGRAM   take Python.h from beside this interpreter\n"
    "  --abi ABI          cxx11 or precxx11, in place of the library's own string ABI\n"
    "  --dwarf FILE       compile nothing: print the layout in FILE's debug info\n",
    run,
};
