/* tensorpeek layout */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/locate.h"
#include "cli/probe.h"
#include "frameworks/frameworks.h"
#include "layout/layout_file.h"
#include "layout/resolve.h"

struct layout_request {
    const char *torch, *output, *abi, *python, *dwarf;
    const struct library *library; /* NULL for PyTorch */
    unsigned parts;
    bool force, quiet, types;
};

static tpk_error *parse_parts(const char *list, unsigned *ret)
{
    *ret = PART_BIT(PART_CORE);
    for (size_t length; *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        unsigned part = 0;
        while (part < PART_COUNT && (strlen(torch_parts[part].name) != length ||
                                     memcmp(torch_parts[part].name, list, length) != 0))
            part++;
        if (part == PART_COUNT)
            return usage_error("no part '%.*s'; see `tensorpeek help layout`", (int)length, list);
        *ret |= PART_BIT(part);
    }
    return NULL;
}

static tpk_error *parse_library(const char *name, const struct library **ret)
{
    *ret = library_with_layouts(name);
    return *ret ? NULL : usage_error("no library '%s'; see `tensorpeek help layout`", name);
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
    for (int option; (option = getopt_long(argc, argv, ":o:fq", options, NULL)) != -1;) {
        if (option == 'o')
            request->output = optarg;
        else if (option == 'p')
            TRY(parse_parts(optarg, &request->parts));
        else if (option == 'a')
            request->abi = optarg;
        else if (option == 'y')
            request->python = optarg;
        else if (option == 'd')
            request->dwarf = optarg;
        else if (option == 'l')
            TRY(parse_library(optarg, &request->library));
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
    if (request->library && !request->dwarf)
        return usage_error("--library needs --dwarf");
    request->torch = argv[optind];
    return NULL;
}

static tpk_error *read_install(struct layout_request *request, struct arena *arena,
                               struct torch_install *install)
{
    TRY(locate_torch(request->torch, &request->python, arena, install));
    if (request->abi && strcmp(request->abi, abi_name(install)) != 0) {
        install->cxx11 = !install->cxx11;
        install->build_id = NULL; /* the layout will not be that of this library */
    }
    return NULL;
}

/* Probes the parts, or if `types` is set, makes that file. */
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

static tpk_error *save_part(const char *entry, const struct probe *probe, enum torch_part part)
{
    const char *layout = store_part_path(entry, part, ".layout", probe->arena);
    const char *failed = store_part_path(entry, part, ".failed", probe->arena);
    const char *failure = probe->failures[part];
    TRY(arena_check(probe->arena));
    TRY(failure ? file_write(failed, failure, strlen(failure))
                : layout_save(probe->layout, PART_BIT(part), layout));
    unlink(failure ? layout : failed);
    return NULL;
}

/* Probes the parts that the cache lacks, or holds damaged. */
static tpk_error *fill_cache(const struct layout_request *request, struct probe *probe,
                             const char *entry)
{
    unsigned missing = 0;
    for (unsigned part = 0; part < PART_COUNT; part++) {
        if (!(request->parts & PART_BIT(part)))
            continue;
        if (!request->force)
            TRY(error_keep_fatal(store_load_probed(probe->layout, entry, part)));
        if (!layout_has_parts(probe->layout, PART_BIT(part)))
            missing |= PART_BIT(part);
    }
    if (!missing)
        return NULL;
    TRY(probe_in(entry, probe, missing, NULL));
    for (unsigned part = 0; part < PART_COUNT; part++)
        if (missing & PART_BIT(part))
            TRY(save_part(entry, probe, part));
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
    struct resolve_request resolve = {
        .source = {.path = request->dwarf, .directories = "/usr/lib/debug"},
        .parts = request->parts,
        .unit_hints = request->library ? request->library->units : torch_parts[PART_CORE].units,
        .budget = UINT64_MAX,
    };
    const char *shortfall;
    TRY(layout_resolve(layout, &resolve, &shortfall));
    if (request->library ? !layout_has_parts(layout, request->parts) : !layout_has(layout, IMPL))
        return error_new(TPK_NO_LAYOUT, "%s: %s", request->dwarf, shortfall);
    return write_output(layout, request->parts, request->output ? request->output : "-");
}

static void report(const struct layout_request *request, const struct probe *probe,
                   const char *entry)
{
    const struct torch_install *install = probe->install;
    bool talk = !request->quiet && !request->output;
    if (talk)
        printf("library:  %s\nrelease:  %s\nabi:      %s\ncache:    %s\n", install->library,
               install->release ? install->release : install->why_no_release, abi_name(install),
               entry);
    for (unsigned part = 0; part < PART_COUNT; part++) {
        const char *name = torch_parts[part].name, *failure = probe->failures[part];
        if (talk && request->parts & PART_BIT(part))
            printf("  %-10s %s%s\n", name, failure ? "failed: " : "ready", failure ? failure : "");
        else if (failure && !probe->failures[PART_CORE])
            fprintf(stderr, "tensorpeek: the %s part failed: %s\n", name, failure);
    }
}

static tpk_error *check_headers(const struct probe *probe)
{
    if (layout_size(probe->layout, IMPL) == probe->install->impl_size)
        return NULL;
    return error_new(TPK_NO_LAYOUT, "the headers in %s are not those of %s",
                     probe->install->include_dir, probe->install->library);
}

static tpk_error *make_types(const struct layout_request *request, struct probe *probe,
                             const char *entry)
{
    const char *path = arena_printf(probe->arena, "%s/types.debug", entry), *shortfall;
    struct resolve_request check = {
        .source = {.path = path}, .parts = PART_BIT(PART_CORE), .budget = UINT64_MAX};
    if (!request->force)
        TRY(error_keep_fatal(layout_resolve(probe->layout, &check, &shortfall)));
    if (!layout_has(probe->layout, IMPL)) {
        TRY(probe_in(entry, probe, 0, path));
        TRY(layout_resolve(probe->layout, &check, &shortfall));
    }
    TRY(check_headers(probe));
    puts(path);
    return NULL;
}

static tpk_error *run(int argc, char **argv, struct arena *arena)
{
    struct layout_request request = {.parts = ALL_PARTS};
    TRY(parse_request(argc, argv, &request));
    AUTO_LAYOUT layout = {0};
    TRY(layout_init(&layout, request.library ? &request.library->schema : &torch_schema));
    if (request.dwarf)
        return from_dwarf(&request, &layout);

    struct torch_install install;
    TRY(read_install(&request, arena, &install));
    TRY(store_label(&layout, &install));
    const char *entry = store_cache_entry(&install, store_default_cache(arena), arena);
    if (!entry)
        return error_new(TPK_NOT_FOUND, "the cache needs $XDG_CACHE_HOME or $HOME");
    struct probe probe = {
        .install = &install, .python = request.python, .arena = arena, .layout = &layout};
    if (request.types)
        return make_types(&request, &probe, entry);
    TRY(fill_cache(&request, &probe, entry));
    report(&request, &probe, entry);
    if (probe.failures[PART_CORE])
        return error_new(TPK_NO_LAYOUT, "the probe failed: %s", probe.failures[PART_CORE]);
    TRY(check_headers(&probe));
    if (!request.output)
        return NULL;
    if (!layout_has_parts(&layout, request.parts))
        return error_new(TPK_NO_LAYOUT, "nothing was written; --parts can leave out what failed");
    return write_output(&layout, request.parts, request.output);
}

const struct subcommand layout_command = {
    "layout",
    "Work out the struct layouts of a PyTorch build.",
    "usage: tensorpeek layout [OPTIONS] [TORCH]\n\n"
    "Compiles a probe against the headers of a PyTorch build, and caches the layouts where gdb\n"
    "will find them. TORCH is its libc10.so, its folder, or a Python that can import it; the\n"
    "default is python3's, or else the system's. $CXX names the compiler.\n\n"
    "  -o, --output FILE  also write the layout to FILE; - is standard output\n"
    "  -f, --force        probe again even if the cache has the answer\n"
    "  -q, --quiet        report failures only\n"
    "  --parts LIST       only these, joined by commas:\n   "
#define PART(id, name, ...) " " name
#define WANT(...)
#include "frameworks/torch/build/members.def"
    "\n"
    "  --types            instead, make debug info for all of PyTorch's types and print its path\n"
    "  --python PROGRAM   take Python.h from beside this interpreter\n"
    "  --abi ABI          cxx11 or precxx11, in place of the library's own string ABI\n"
    "  --dwarf FILE       compile nothing: print the layout in FILE's debug info\n"
    "  --library NAME     with --dwarf, that of python, numpy or opencv instead\n",
    run,
};
