/* Which PyTorch this is, and where its layout will come from. */
#include <string.h>

#include "cli/cli.h"
#include "cli/debug_cache.h"
#include "cli/doctor/checkup.h"
#include "cli/locate.h"
#include "cli/probe.h"
#include "cli/process.h"
#include "frameworks/torch/build/shipped.h"
#include "layout/cache.h"
#include "layout/resolve.h"

static bool check_debug_info(struct checkup *checkup, const struct installation *install)
{
    AUTO_LAYOUT layout = {0};
    struct resolve_request request = {
        .source = {.path = install->library, .directories = "/usr/lib/debug"},
        .parts = PART_BIT(PART_CORE),
        .unit_hints = torch_parts[PART_CORE].units,
        .budget = UINT64_MAX,
    };
    const char *shortfall = NULL;
    tpk_error *error = layout_init(&layout, &torch_schema);
    error = error ? error : layout_resolve(&layout, &request, &shortfall);
    bool complete = !error && layout_has_parts(&layout, request.parts);
    if (error && tpk_error_code(error) == TPK_NOT_FOUND)
        found(checkup, FINE, "debug info", "none, as in any release; tensors print without it");
    else if (complete)
        found(checkup, FINE, "debug info", "yes");
    else
        found(checkup, FINE, "debug info", "some, but of no use for layouts: %s",
              error       ? tpk_error_message(error)
              : shortfall ? shortfall
                          : "incomplete");
    tpk_error_free(error);
    return complete;
}

/* Tries to load the layout in a cache entry, or the shipped one if `entry` is NULL. Gives NULL on
 * success, and otherwise the reason, whose code goes to *code. */
static const char *lack_of_layout(struct checkup *checkup, const struct installation *install,
                                  const char *entry, enum tpk_code *code)
{
    AUTO_LAYOUT layout = {0};
    const char *shipped = "", *cause = NULL;
    tpk_error *error = layout_init(&layout, &torch_schema);
    if (!error && !entry)
        error = find_data("layouts", checkup->arena, &shipped);
    if (!error)
        error = entry ? cache_load_part(&torch_recipe, install, entry, PART_CORE, &layout)
                      : torch_load_shipped(&layout, install, shipped);
    if (error) {
        *code = tpk_error_code(error);
        cause = arena_copy(checkup->arena, tpk_error_message(error));
    }
    tpk_error_free(error);
    return cause;
}

static void check_probe(struct checkup *checkup, const struct installation *install,
                        const char *not_shipped)
{
    const char *entry = cache_entry(&torch_recipe, install, cache_default_folder(checkup->arena),
                                    checkup->arena),
               *library = shell_word(checkup, install->library),
               *compiler = probe_compiler(checkup->arena);
    enum tpk_code code = TPK_NOT_FOUND;
    const char *not_cached = entry ? lack_of_layout(checkup, install, entry, &code) : "";
    if (!not_cached) {
        found(checkup, FINE, "layout", "from an earlier probe, in %s", entry);
    } else if (!install->include_dir) {
        found(checkup, FAILURE, "layout",
              "none is shipped (%s), and the headers for a probe are not installed", not_shipped);
        cure(checkup, "install this build's headers beside it, or its debug info");
    } else if (!compiler ||
               !TRY_PROGRAM(checkup, "/bin/sh", "-c", "$0 --version", compiler).succeeded) {
        found(checkup, FAILURE, "layout",
              "none is shipped (%s), and there is no C++ compiler for a probe", not_shipped);
        cure(checkup, "install g++, or set CXX; then: tensorpeek layout %s", library);
    } else if (!entry || code == TPK_NO_LAYOUT) {
        found(checkup, FAILURE, "layout", "none is shipped (%s), and %s", not_shipped,
              entry ? not_cached : "the cache needs $HOME");
        cure(checkup, "mend that; then: tensorpeek layout --force %s", library);
    } else {
        found(checkup, WARNING, "layout",
              "none is shipped (%s); gdb will probe its headers, but not unasked for a core",
              not_shipped);
        cure(checkup, "tensorpeek layout %s", library);
    }
}

static void check_operators(struct checkup *checkup, const struct installation *install)
{
    const char *library = libtorch_cpu_beside(install->library, checkup->arena);
    struct written_info info;
    if (!library)
        return;
    if (strcmp(install->machine, "x86_64") != 0) {
        found(checkup, WARNING, "operators",
              "on %s they get no names for their parameters, and `catch` is refused",
              install->machine);
        cure(checkup, "use `tensor args` at an operator's breakpoint");
        return;
    }
    tpk_error *error = debug_info_for(library, WRITE_NEVER, checkup->arena, &info);
    if (error) {
        found(checkup, WARNING, "operators", "their parameters get no names: %s",
              tpk_error_message(error));
        cure(checkup, "mend that, or set XDG_CACHE_HOME to a folder that you can write");
    } else if (info.shortfall) {
        found(checkup, WARNING, "operators",
              "only those of at::_ops get names for their parameters: %s", info.shortfall);
        cure(checkup, "install this build's headers beside it");
    } else {
        found(checkup, FINE, "operators", "%zu functions get names for their parameters",
              info.function_count);
    }
    tpk_error_free(error);
}

void check_pytorch(struct checkup *checkup, const char *given)
{
    struct installation install;
    tpk_error *error =
        locate_library(&torch_recipe, given, &(const char *){NULL}, checkup->arena, &install);
    if (error) {
        found(checkup, given ? FAILURE : WARNING, "pytorch", "%s", tpk_error_message(error));
        cure(checkup, "activate its environment, or: tensorpeek doctor PATH/TO/python");
        tpk_error_free(error);
        return;
    }
    found(checkup, FINE, "pytorch", "%s%s, %s ABI, at %s", install.release ? "release " : "",
          install.release ? install.release : install.why_no_release, abi_name(&install),
          install.library);
    bool has_dwarf = check_debug_info(checkup, &install);
    const char *not_shipped =
        has_dwarf ? NULL : lack_of_layout(checkup, &install, NULL, &(enum tpk_code){0});
    if (not_shipped)
        check_probe(checkup, &install, not_shipped);
    else
        found(checkup, FINE, "layout",
              has_dwarf ? "from its own debug info" : "shipped with tensorpeek");
    check_operators(checkup, &install);
}
