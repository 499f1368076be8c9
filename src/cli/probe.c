#include "cli/probe.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "cli/process.h"
#include "layout/resolve.h"

enum {
    MAX_ARGUMENTS = 64,
    MAX_DIAGNOSTIC = 240,
    MAX_HEADER_SIZE = 16 << 20,
};

/* A command line. It always ends in NULL, as words beyond its capacity are dropped. */
struct arguments {
    const char *words[MAX_ARGUMENTS];
    size_t count;
};

static void push(struct arguments *line, const char *word)
{
    if (line->count < MAX_ARGUMENTS - 1)
        line->words[line->count++] = word;
}

/* Splits a string such as $CXX at blanks, and pushes each word. `words` may be NULL. */
static void push_words(struct arguments *line, const char *words, struct arena *arena)
{
    while (words && *(words += strspn(words, " \t"))) {
        int length = (int)strcspn(words, " \t");
        push(line, arena_printf(arena, "%.*s", length, words));
        words += length;
    }
}

const char *probe_compiler(struct arena *arena)
{
    static const char *const usual[] = {"c++", "g++", "clang++"};
    const char *chosen = setting("CXX");
    for (size_t i = 0; i < COUNT(usual) && !chosen; i++)
        chosen = find_program(usual[i], arena) ? usual[i] : NULL;
    return chosen;
}

static tpk_error *choose_compiler(struct arguments *line, struct arena *arena)
{
    push_words(line, probe_compiler(arena), arena);
    if (line->count == 0)
        return error_new(TPK_NOT_FOUND, "no C++ compiler on PATH; install g++, or set $CXX");
    struct arguments query = *line;
    push(&query, "--version");
    AUTO_TEXT version = {0};
    bool answered;
    TRY(run_program(query.words, &version, &answered));
    /* Without this flag, the DWARF only declares a class whose vtable is in the library. */
    push(line, strstr(text_string(&version), "clang") ? "-fstandalone-debug"
                                                      : "-femit-class-debug-always");
    return NULL;
}

/* Gives the folder of a Python.h, or NULL. It prefers the very Python that the library was built
 * for. Any other will do as a rule, since releases agree on the object header. Where they do not,
 * as in a free-threaded build, the layout is refused when it is checked against the process. */
static const char *find_python_headers(const struct probe *probe)
{
    struct arena *arena = probe->arena;
    const struct installation *install = probe->install;
    const char *python = probe->python ? probe->python : find_program("python3", arena);
    const char *packages = strstr(install->library, "/lib/python3");
    const char *prefixes[] = {
        python ? path_directory(arena, path_directory(arena, path_resolve(arena, python))) : NULL,
        path_directory(arena, install->include_dir),
        "/usr",
        packages ? arena_printf(arena, "%.*s", (int)(packages - install->library), install->library)
                 : NULL,
    };
    const char *folders[] = {install->python_headers, "python3*"};
    for (size_t i = 0; i < COUNT(folders); i++) {
        for (size_t j = 0; folders[i] && j < COUNT(prefixes); j++) {
            const char *pattern = arena_printf(arena, "include/%s/Python.h", folders[i]);
            const char *header = prefixes[j] ? path_glob(arena, prefixes[j], pattern) : NULL;
            if (header)
                return path_directory(arena, header);
        }
    }
    return NULL;
}

static tpk_error *prepare_compiler(const struct probe *probe, struct arguments *line)
{
    struct arena *arena = probe->arena;
    const struct installation *install = probe->install;
    if (!install->include_dir)
        return error_new(TPK_NOT_FOUND, "the headers of %s are not installed", install->library);
    TRY(choose_compiler(line, arena));
    push_words(line, "-g -w -fPIC", arena);
    if (install->has_string_abi)
        push(line, arena_printf(arena, "-D_GLIBCXX_USE_CXX11_ABI=%d", install->cxx11));
    push(line, arena_printf(arena, "-I%s", install->include_dir));
    if (probe->recipe->extra_include_dir)
        push(line, arena_printf(arena, "-I%s/%s", install->include_dir,
                                probe->recipe->extra_include_dir));
    const char *python = probe->recipe->python_package ? find_python_headers(probe) : NULL;
    if (python)
        push(line, arena_printf(arena, "-I%s", python));
    return arena_check(arena);
}

/* Includes only the headers that this installation has. The compiler would silently take a missing
 * one from another installation on its search path, and so describe another release. */
static tpk_error *write_includes(const struct probe *probe, unsigned part, struct text *source)
{
    struct arguments headers = {0};
    push_words(&headers, probe->recipe->parts[part].headers, probe->arena);
    for (size_t i = 0; i < headers.count; i++) {
        const char *header = headers.words[i];
        if (file_exists(arena_printf(probe->arena, "%s/%s", probe->install->include_dir, header)))
            text_printf(source, "#include <%s>\n", header);
        else if (i == 0)
            return error_new(TPK_NO_LAYOUT, "%s is not installed", header);
    }
    return NULL;
}

/* Defines a pointer to each wanted type, which makes the compiler describe that type. An optional
 * type is declared first, so that the line also compiles in a release that lacks it. A
 * template must also be instantiated, which a pointer does not do. */
static void write_anchors(const struct schema *schema, unsigned parts, struct text *source)
{
    for (struct group group = {0}; schema_next_group(schema, parts, &group);) {
        const struct want *want = &schema->wants[group.first];
        const char *last = strrchr(want->type, ':');
        if (want->flags & OPTIONAL && last)
            text_printf(source, "namespace %.*s { struct %s; }\n", (int)(last - 1 - want->type),
                        want->type, last + 1);
        text_printf(source, "%s *tensorpeek_anchor_%zu;\n", want->type, group.first);
        if (strchr(want->type, '<'))
            text_printf(source, "static_assert(sizeof(%s), \"\");\n", want->type);
    }
}

/* Anchors every class of a catalogue. Their names are known only from the first header of its part,
 * where each is defined by a line such as "struct EXPORT Name : public Base {". */
static tpk_error *write_catalogue_anchors(const struct probe *probe, const struct want *want,
                                          struct text *source)
{
    const char *headers = probe->recipe->parts[want->part].headers;
    AUTO_TEXT header = {0};
    TRY(file_read(arena_printf(probe->arena, "%s/%.*s", probe->install->include_dir,
                               (int)strcspn(headers, " "), headers),
                  MAX_HEADER_SIZE, &header));
    text_printf(source, "namespace %.*s {\n", (int)(strrchr(want->type, ':') - 1 - want->type),
                want->type);
    size_t count = 0;
    for (const char *line = text_string(&header); (line = strstr(line, "\nstruct "));) {
        line += strlen("\nstruct ");
        const char *end = memmem(line, strcspn(line, "\n"), " : ", strlen(" : ")), *name = end;
        while (name && name[-1] != ' ')
            name--;
        if (name != end)
            text_printf(source, "struct %.*s *tensorpeek_class_%zu;\n", (int)(end - name), name,
                        count++);
    }
    text_add(source, "}\n");
    return NULL;
}

static tpk_error *write_probe(const struct probe *probe, unsigned parts, struct text *source)
{
    const struct probe_recipe *recipe = probe->recipe;
    text_add(source, recipe->preamble ? recipe->preamble : "");
    for (unsigned part = 0; part < recipe->part_count; part++)
        if (parts & PART_BIT(part))
            TRY(write_includes(probe, part, source));
    if (probe->install->headers_match)
        text_printf(source, "static_assert(%s, \"the headers are those of another version\");\n",
                    probe->install->headers_match);
    write_anchors(recipe->schema, parts, source);
    for (size_t i = 0; i < recipe->schema->count; i++) {
        const struct want *want = &recipe->schema->wants[i];
        if (parts & PART_BIT(want->part) && want->flags & CATALOGUE)
            TRY(write_catalogue_anchors(probe, want, source));
    }
    return text_check(source);
}

static tpk_error *first_diagnostic(const char *output)
{
    const char *line = strstr(output, "error: ");
    /* After a failed link, the "error:" only gives the linker's status. The first line has the
     * cause. */
    line = line && !strstr(line, "exit ") ? line + strlen("error: ") : output;
    size_t length = strcspn(line, "\n");
    return error_new(TPK_NO_LAYOUT, "%.*s", length < MAX_DIAGNOSTIC ? (int)length : MAX_DIAGNOSTIC,
                     length ? line : "the compiler failed");
}

static tpk_error *compile(const struct arguments *compiler, const char *source, const char *object)
{
    /* Recent releases need C++20, which older compilers lack and older releases can trip over. */
    static const char *const standards[] = {"-std=c++20", "-std=c++17"};
    AUTO_TEXT complaint = {0};
    for (size_t i = 0; i < COUNT(standards); i++) {
        struct arguments line = *compiler;
        push(&line, standards[i]);
        push(&line, source);
        push(&line, "-o");
        push(&line, object);
        AUTO_TEXT output = {0};
        bool succeeded = false;
        TRY(run_program(line.words, &output, &succeeded));
        if (succeeded)
            return NULL;
        if (i == 0 || strstr(text_string(&complaint), standards[0] + 1)) {
            text_free(&complaint);
            text_add(&complaint, text_string(&output));
        }
        if (strstr(text_string(&output), "fatal error: ") &&
            !strstr(text_string(&output), "too many errors"))
            break;
    }
    return first_diagnostic(text_string(&complaint));
}

/* The same headers give other layouts on another processor, where a mutex has another size. */
static tpk_error *check_machine(const struct probe *probe, const char *object)
{
    AUTO_ELF file = ELF_FILE_CLOSED;
    TRY(elf_file_open(&file, object, ELF_C_READ));
    const char *machine = machine_name(&file, probe->arena);
    if (strcmp(machine, probe->install->machine) == 0)
        return NULL;
    return error_new(TPK_NOT_FOUND, "the library is for %s, but the compiler for %s; set $CXX",
                     probe->install->machine, machine);
}

/* Probes some parts in one run of the compiler. TPK_NO_LAYOUT means that the headers are at fault,
 * which is worth remembering. Any other error says nothing about them. */
static tpk_error *probe_together(struct probe *probe, const struct arguments *compiler,
                                 unsigned parts)
{
    AUTO_TEXT source = {0};
    TRY(write_probe(probe, parts, &source));
    const char *source_path = arena_printf(probe->arena, "%s/probe.cpp", probe->work);
    const char *object = arena_printf(probe->arena, "%s/probe.so", probe->work);
    TRY(file_write(source_path, source.data, source.length));
    TRY(compile(compiler, source_path, object));
    TRY(check_machine(probe, object));

    struct resolve_request request = {
        .source = {.path = object}, .parts = parts, .budget = UINT64_MAX};
    const char *shortfall;
    TRY(layout_resolve(probe->layout, &request, &shortfall));
    if (!layout_has_parts(probe->layout, parts))
        return error_new(TPK_NO_LAYOUT, "%s", shortfall ? shortfall : "a type is missing");
    return NULL;
}

tpk_error *probe_run(struct probe *probe, unsigned parts)
{
    struct arguments compiler = {0};
    TRY(prepare_compiler(probe, &compiler));
    push(&compiler, "-shared");
    /* Most of the time goes into headers that all parts share, so they are first compiled together.
     * If that fails, the likely culprits are left out. What is still missing is tried alone. */
    const unsigned *suspects = probe->recipe->suspects;
    const unsigned attempts[] = {parts, parts & ~suspects[0], parts & ~(suspects[0] | suspects[1])};
    for (size_t i = 0; i < COUNT(attempts); i++) {
        if (__builtin_popcount(attempts[i]) < 2 || (i > 0 && attempts[i] == attempts[i - 1]))
            continue;
        tpk_error *error = probe_together(probe, &compiler, attempts[i]);
        if (!error)
            break;
        if (tpk_error_code(error) != TPK_NO_LAYOUT)
            return error;
        tpk_error_free(error);
    }
    for (unsigned part = 0; part < probe->recipe->part_count; part++) {
        if (!(parts & PART_BIT(part)) || layout_has_parts(probe->layout, PART_BIT(part)))
            continue;
        /* Every other part includes the first one's headers, and would fail in the same way. */
        probe->failures[part] = probe->failures[FIRST_PART];
        tpk_error *error =
            probe->failures[part] ? NULL : probe_together(probe, &compiler, PART_BIT(part));
        if (error && tpk_error_code(error) != TPK_NO_LAYOUT)
            return error;
        TRY(arena_keep_cause(probe->arena, error, &probe->failures[part]));
    }
    return NULL;
}

tpk_error *probe_types(struct probe *probe, const char *path)
{
    /* This linker script keeps only the debug info. If the file had code or data, gdb could put a
     * breakpoint in it or take a variable from it, though the debuggee has never loaded it. */
    static const char script[] =
        "__dso_handle = 0;\n"
        "SECTIONS { .debug_info 0 : { *(.debug_info) } .debug_abbrev 0 : { *(.debug_abbrev) }\n"
        ".debug_str 0 : { *(.debug_str) } .debug_line 0 : { *(.debug_line) } .debug_ranges 0 : { "
        "*(.debug_ranges) }\n"
        ".debug_loc 0 : { *(.debug_loc) } .shstrtab 0 : { *(.shstrtab) } .symtab 0 : { *(.symtab) "
        "} .strtab 0 : { *(.strtab) } /DISCARD/ : { *(*) } }\n";
    struct arena *arena = probe->arena;
    struct arguments compiler = {0};
    TRY(prepare_compiler(probe, &compiler));
    AUTO_TEXT source = {0};
    const struct probe_recipe *recipe = probe->recipe;
    text_add(&source, recipe->preamble ? recipe->preamble : "");
    for (unsigned part = 0; part < recipe->part_count; part++)
        if (!(PART_BIT(part) & (recipe->suspects[0] | recipe->suspects[1])))
            TRY(error_drop_unless_fatal(write_includes(probe, part, &source)));
    text_printf(&source, "#include <%s>\n", recipe->all_types_header);
    const char *source_path = arena_printf(arena, "%s/types.cpp", probe->work);
    const char *script_path = arena_printf(arena, "%s/types.ld", probe->work);
    const char *object = arena_printf(arena, "%s/types.debug", probe->work);
    push_words(
        &compiler,
        "-gdwarf-4 -fno-eliminate-unused-debug-types -nostdlib -static -Wl,-e,0,--build-id=none -T",
        arena);
    push(&compiler, script_path);
    TRY(text_check(&source));
    TRY(file_write(source_path, source.data, source.length));
    TRY(file_write(script_path, script, strlen(script)));
    TRY(compile(&compiler, source_path, object));
    TRY(check_machine(probe, object));
    return rename(object, path) == 0 ? NULL : error_from_errno("cannot write %s", path);
}
