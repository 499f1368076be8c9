#include "cli/catch/native.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "frameworks/frameworks.h"
#include "target/type_name.h"

enum {
    MOST_FRAMES = 64,
};

struct unwinder {
    struct arena *arena;
    struct array lines;
    size_t frames;
    tpk_error *error;
};

/* The framework's libraries, its headers, and what runs `main` or a thread. */
static bool is_not_the_users(const char *library, const char *file)
{
    static const char *const headers[] = {"/ATen/", "/c10/", "/torch/csrc/", "/include/c++/"};
    const char *name = path_base(library);
    bool is_not = starts_with(name, "libc.so") || starts_with(name, "libstdc++");
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++)
        for (const char *const *prefix = frameworks[i]->library_prefixes; prefix && *prefix;
             prefix++)
            is_not |= starts_with(name, *prefix);
    for (size_t i = 0; i < COUNT(headers); i++)
        is_not |= strstr(file, headers[i]) != NULL;
    return is_not;
}

static tpk_error *add_line(struct unwinder *unwinder, const char *function, const char *library,
                           const char *file, int line)
{
    struct arena *arena = unwinder->arena;
    const char *plain = function ? demangle(function, arena) : NULL;
    function = plain ? plain : function ? function : "??";
    if (strcmp(function, "_start") == 0)
        return NULL;
    return ARRAY_PUSH(&unwinder->lines, struct code_line, printable(arena, function),
                      printable(arena, file ? file : library), file ? line : 0, NULL,
                      is_not_the_users(library, file ? file : ""));
}

/* An optimised program has the framework's wrappers inlined, so the user's line is that of a call
 * in a scope further out. Moves *file and *line there, and adds a line for each scope on the way.
 */
static tpk_error *add_inlined(struct unwinder *unwinder, Dwfl_Module *module, Dwarf_Addr pc,
                              const char *library, const char **file, int *line)
{
    Dwarf_Addr bias;
    Dwarf_Files *files;
    Dwarf_Die *unit = dwfl_module_addrdie(module, pc, &bias);
    AUTO_FREE Dwarf_Die *innermost = NULL;
    AUTO_FREE Dwarf_Die *scopes = NULL;
    if (!unit || dwarf_getsrcfiles(unit, &files, NULL) != 0 ||
        dwarf_getscopes(unit, pc - bias, &innermost) <= 0)
        return NULL;
    for (int i = 0, count = dwarf_getscopes_die(innermost, &scopes); i < count; i++) {
        Dwarf_Attribute attribute;
        Dwarf_Word number, call_line;
        if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine ||
            dwarf_formudata(dwarf_attr(&scopes[i], DW_AT_call_file, &attribute), &number) != 0 ||
            dwarf_formudata(dwarf_attr(&scopes[i], DW_AT_call_line, &attribute), &call_line) != 0)
            continue;
        TRY(add_line(unwinder, dwarf_diename(&scopes[i]), library, *file, *line));
        *file = dwarf_filesrc(files, number, NULL, NULL);
        *line = (int)call_line;
    }
    return NULL;
}

static int on_frame(Dwfl_Frame *frame, void *context)
{
    struct unwinder *unwinder = context;
    Dwarf_Addr pc;
    int line = 0;
    if (!dwfl_frame_pc(frame, &pc, NULL) || unwinder->frames++ == MOST_FRAMES)
        return DWARF_CB_ABORT;
    /* Even the innermost frame is just after a call. */
    Dwfl_Module *module = dwfl_addrmodule(dwfl_thread_dwfl(dwfl_frame_thread(frame)), --pc);
    if (!module)
        return DWARF_CB_OK;
    const char *library = dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
               *file = NULL;
    Dwfl_Line *row = is_not_the_users(library, "") ? NULL : dwfl_module_getsrc(module, pc);
    if (row) {
        file = dwfl_lineinfo(row, NULL, &line, NULL, NULL, NULL);
        unwinder->error = add_inlined(unwinder, module, pc, library, &file, &line);
    }
    if (!unwinder->error)
        unwinder->error = add_line(unwinder, dwfl_module_addrname(module, pc), library, file, line);
    return unwinder->error ? DWARF_CB_ABORT : DWARF_CB_OK;
}

/* Only the debug info within each file is used, so that nothing is fetched from a server. */
static int find_no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                              const char *file, const char *link, GElf_Word checksum, char **ret)
{
    (void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)checksum,
        (void)ret;
    return -1;
}

tpk_error *native_place(int pid, int thread, struct arena *arena, const struct place **ret)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf,
                                             .find_debuginfo = find_no_debug_file};
    struct unwinder unwinder = {.arena = arena};
    struct place *place = ARENA_NEW(arena, struct place, 1);
    Dwfl *process = place ? dwfl_begin(&callbacks) : NULL;
    if (!process)
        return error_no_memory();
    if (dwfl_linux_proc_report(process, pid) == 0 && dwfl_report_end(process, NULL, NULL) == 0 &&
        dwfl_linux_proc_attach(process, pid, true) == 0)
        dwfl_getthread_frames(process, thread, on_frame, &unwinder);
    dwfl_end(process);
    *place =
        (struct place){ARRAY_KEEP(&unwinder.lines, struct code_line, arena), unwinder.lines.count};
    array_free(&unwinder.lines);
    *ret = place;
    return unwinder.error ? unwinder.error : arena_check(arena);
}
