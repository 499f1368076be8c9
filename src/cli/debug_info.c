/* `tensorpeek debug-info` writes the debug info for PyTorch's operators. gdb runs it unasked. */
#include <stdio.h>

#include "base/json.h"
#include "cli/cli.h"
#include "cli/debug_cache.h"
#include "cli/locate.h"
#include "frameworks/torch/build/install.h"

/* `given` is one of the libraries, or anything that leads to an installed PyTorch, or NULL. */
static tpk_error *find_library(const char *given, struct arena *arena, const char **ret)
{
    if (given && starts_with(path_base(given), "libtorch_")) {
        *ret = given;
        return NULL;
    }
    struct installation install;
    TRY(locate_library(&torch_recipe, given, &(const char *){NULL}, arena, &install));
    *ret = libtorch_cpu_beside(install.library, arena);
    return *ret ? NULL
                : error_new(TPK_NOT_FOUND, "no libtorch_cpu.so is beside %s", install.library);
}

/* What the user should be told, in a line; or NULL. */
static const char *remark_on(const struct written_info *info, struct arena *arena)
{
    if (info->shortfall)
        return arena_printf(arena, "only PyTorch's at::_ops functions get debug info, because %s",
                            info->shortfall);
    return info->was_damaged
               ? "the cached debug info for PyTorch was damaged, and has been made again"
               : NULL;
}

static tpk_error *print_json(const struct written_info *info, const char *remark)
{
    AUTO_TEXT out = {0};
    struct json json = {.out = &out};
    json_begin_object(&json, NULL);
    json_put_string(&json, "path", info->path);
    json_put_unsigned(&json, "functions", info->function_count);
    json_put_string(&json, "remark", remark);
    json_end_object(&json);
    puts(text_string(&out));
    return text_check(&out);
}

static tpk_error *run(int argc, char **argv, struct arena *arena)
{
    static const struct option options[] = {
        {"force", no_argument, NULL, 'f'}, {"json", no_argument, NULL, 'j'}, {0}};
    bool force = false, as_json = false;
    for (int option; (option = next_option(argc, argv, options, NULL)) != -1;) {
        if (option != 'f' && option != 'j')
            return bad_option(option, argv);
        *(option == 'f' ? &force : &as_json) = true;
    }
    if (argc - optind > 1)
        return usage_error("name one PyTorch; see `tensorpeek help debug-info`");
    const char *library = NULL;
    struct written_info info;
    TRY(find_library(argv[optind], arena, &library));
    TRY(debug_info_for(library, force ? WRITE_ALWAYS : WRITE_IF_NEEDED, arena, &info));
    const char *remark = remark_on(&info, arena);
    if (as_json)
        return print_json(&info, remark);
    if (remark)
        fprintf(stderr, "tensorpeek: %s\n", remark);
    printf("%zu functions of %s are described in %s\n", info.function_count, path_base(library),
           info.path);
    return NULL;
}

const struct subcommand debug_info_command = {
    "debug-info",
    "Write the debug info that gives names to the operators' parameters.",
    "usage: tensorpeek debug-info [--force] [--json] [PYTORCH]\n\n"
    "gdb runs this by itself when PyTorch is loaded, once for each build. Run it yourself to\n"
    "fill a cache that will be read-only later. PYTORCH is a Python, a folder, or a library\n"
    "such as libtorch_cuda.so. The default is the libtorch_cpu.so of python3.\n\n"
    "  --force  write the file again, even if the cache has it\n"
    "  --json   print its path, its number of functions and any remark as JSON\n",
    run,
};
