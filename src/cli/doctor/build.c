/* What a build of PyTorch depends on: the compilers, CMake, its directory and its environment. */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/doctor/checkup.h"
#include "cli/process.h"

static const struct language {
    const char *variable, *usual, *flags, *file, *program, *cached;
} languages[] = {
    {"CC", "cc", "CFLAGS", "hello.c",
     "#include <stdio.h>\nint main(void) { return puts(\"hello\") < 0; }\n", "CMAKE_C_COMPILER"},
    {"CXX", "c++", "CXXFLAGS", "hello.cpp",
     "#include <iostream>\nint main() { std::cout << \"hello\\n\"; }\n", "CMAKE_CXX_COMPILER"},
};

static const char *under(struct checkup *checkup, const char *directory, const char *name)
{
    return arena_printf(checkup->arena, "%s/%s", directory, name);
}

static void put_file(struct checkup *checkup, const char *directory, const char *name,
                     const char *text)
{
    tpk_error_free(file_write(under(checkup, directory, name), text, strlen(text)));
}

static bool check_compiler(struct checkup *checkup, const struct language *language,
                           const char *work)
{
    const char *compiler =
        setting(language->variable) ? setting(language->variable) : language->usual;
    put_file(checkup, work, language->file, language->program);
    /* The shell splits these variables into words, as a build does. */
    struct outcome built = TRY_PROGRAM(
        checkup, "/bin/sh", "-c",
        arena_printf(checkup->arena, "$0 $%s \"$1\" $LDFLAGS -o \"$1.out\" && \"$1.out\"",
                     language->flags),
        compiler, under(checkup, work, language->file));
    if (built.succeeded && strstr(built.output, "hello")) {
        found(checkup, FINE, "compiler", "%s builds a hello-world that runs", compiler);
        return true;
    }
    found(checkup, FAILURE, "compiler", "%s%s%s cannot build and run a hello-world: %s",
          setting(language->variable) ? language->variable : "",
          setting(language->variable) ? "=" : "", compiler, complaint_in(checkup, built.output));
    if (setting(language->variable) || setting(language->flags) || setting("LDFLAGS"))
        cure(checkup, "unset %s %s LDFLAGS", language->variable, language->flags);
    else
        cure(checkup, "sudo apt-get install build-essential  # or your system's compilers");
    return false;
}

static void check_cmake(struct checkup *checkup, const char *work, bool compilers_work)
{
    struct outcome step = TRY_PROGRAM(checkup, "cmake", "--version");
    const char *version = value_after(checkup, step.output, "version "),
               *build = under(checkup, work, "build");
    bool is_installed = step.succeeded;
    put_file(checkup, work, "CMakeLists.txt",
             "cmake_minimum_required(VERSION 3.10)\nproject(hello C CXX)\nadd_executable(hello "
             "hello.cpp)\n");
    /* PyTorch prefers Ninja. */
    bool ninja = !setting("CMAKE_GENERATOR") && find_program("ninja", checkup->arena);
    if (step.succeeded)
        step = TRY_PROGRAM(checkup, "cmake", "-S", work, "-B", build, ninja ? "-GNinja" : NULL);
    if (step.succeeded)
        step = TRY_PROGRAM(checkup, "cmake", "--build", build);
    if (step.succeeded) {
        found(checkup, FINE, "cmake", "release %s builds a hello-world", version ? version : "?");
        return;
    }
    found(checkup, FAILURE, "cmake", "it cannot build a hello-world: %s",
          complaint_in(checkup, step.output));
    if (is_installed && !compilers_work)
        cure(checkup, "# mend the compiler first");
    else if (is_installed && (setting("CMAKE_GENERATOR") || setting("CMAKE_TOOLCHAIN_FILE")))
        cure(checkup, "unset CMAKE_GENERATOR CMAKE_TOOLCHAIN_FILE");
    else
        cure(checkup, "python3 -m pip install --upgrade cmake ninja");
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

void check_toolchain(struct checkup *checkup)
{
    AUTO_TEXT work = {0};
    text_printf(&work, "%s/tensorpeek-XXXXXX", setting("TMPDIR") ? setting("TMPDIR") : "/tmp");
    if (work.failed || !mkdtemp(work.data)) {
        found(checkup, FAILURE, "compiler", "no temporary directory can be made as %s",
              text_string(&work));
        cure(checkup, "export TMPDIR=/var/tmp");
        return;
    }
    bool compilers_work = true;
    for (size_t i = 0; i < COUNT(languages); i++)
        compilers_work &= check_compiler(checkup, &languages[i], work.data);
    check_cmake(checkup, work.data, compilers_work);
    nftw(work.data, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

/* "NAME:TYPE=VALUE"; NULL if it is absent or empty. */
static const char *cached(struct checkup *checkup, const char *cache, const char *name)
{
    const char *line = value_after(checkup, cache, arena_printf(checkup->arena, "\n%s:", name));
    line = line ? strchr(line, '=') : NULL;
    return line && line[1] && !ends_with(line, "-NOTFOUND") ? line + 1 : NULL;
}

/* 1 or 0 for the words that a build takes for on and off; else -1. */
static int truth_of(const char *word)
{
    static const char *const words[] = {"0",   "1",     "off",  "on", "no",
                                        "yes", "false", "true", "n",  "y"};
    for (size_t i = 0; word && i < COUNT(words); i++)
        if (strcasecmp(word, words[i]) == 0)
            return (int)(i % 2);
    return -1;
}

static bool same_file(struct checkup *checkup, const char *a, const char *b)
{
    return strcmp(path_resolve(checkup->arena, a), path_resolve(checkup->arena, b)) == 0;
}

static const char *why_stale(struct checkup *checkup, const char *checkout, const char *cache)
{
    static const char *const tools[] = {"CMAKE_C_COMPILER",   "CMAKE_CXX_COMPILER",
                                        "CMAKE_MAKE_PROGRAM", "CMAKE_COMMAND",
                                        "Python_EXECUTABLE",  "PYTHON_EXECUTABLE"};
    struct arena *arena = checkup->arena;
    const char *active = setting("VIRTUAL_ENV") ? setting("VIRTUAL_ENV") : setting("CONDA_PREFIX");
    const char *home = cached(checkup, cache, "CMAKE_HOME_DIRECTORY");
    if (!home || !same_file(checkup, home, checkout))
        return home ? arena_printf(arena, "it was configured for %s", home) : "it is incomplete";
    for (size_t i = 0; i < COUNT(tools); i++) {
        const char *tool = cached(checkup, cache, tools[i]);
        const char *path = tool ? find_program(tool, arena) : NULL;
        if (tool && !path)
            return arena_printf(arena, "its %s, %s, is gone", tools[i], tool);
        /* By its folder, since an environment's Python is a link to another. */
        if (path && active && ends_with(tools[i], "_EXECUTABLE") &&
            !same_file(checkup, path_directory(arena, path), under(checkup, active, "bin")))
            return arena_printf(arena, "it uses %s, but the active environment is %s", tool,
                                active);
    }
    for (size_t i = 0; i < COUNT(languages); i++) {
        const char *wanted = setting(languages[i].variable),
                   *used = cached(checkup, cache, languages[i].cached);
        const char *path = wanted ? find_program(wanted, arena) : NULL;
        if (path && used && !same_file(checkup, path, used))
            return arena_printf(arena, "it uses %s, but %s is now %s", used, languages[i].variable,
                                wanted);
    }
    for (char **variable = environ; *variable; variable++) {
        const char *name = arena_printf(arena, "%.*s", (int)strcspn(*variable, "="), *variable);
        if (!starts_with(name, "USE_") && !starts_with(name, "BUILD_"))
            continue;
        int was = truth_of(cached(checkup, cache, name)), is = truth_of(setting(name));
        if (was >= 0 && is >= 0 && was != is)
            return arena_printf(arena, "it has %s %s, but the environment now has %s", name,
                                was ? "on" : "off", *variable);
    }
    return NULL;
}

static bool is_newer(const char *path, const char *than)
{
    struct stat a, b;
    return stat(path, &a) == 0 && (stat(than, &b) != 0 || a.st_mtime > b.st_mtime);
}

static void check_build_type(struct checkup *checkup, const char *build, const char *cache)
{
    const char *type = cached(checkup, cache, "CMAKE_BUILD_TYPE"),
               *flags = cached(checkup, cache, "CMAKE_CXX_FLAGS");
    flags = arena_printf(checkup->arena, " %s ", flags ? flags : "");
    bool asked = strstr(flags, " -g ") || strstr(flags, " -g2 ") || strstr(flags, " -g3 ") ||
                 strstr(flags, " -ggdb");
    if (asked ||
        (type && (strcasecmp(type, "Debug") == 0 || strcasecmp(type, "RelWithDebInfo") == 0))) {
        found(checkup, FINE, "build", "%s has debug info (%s)", build, asked ? "-g" : type);
        return;
    }
    found(checkup, FAILURE, "build",
          "%s/CMakeCache.txt is configured without debug info (CMAKE_BUILD_TYPE=%s)", build,
          type ? type : "");
    cure(checkup, "rm -rf %s", shell_word(checkup, build));
    cure(checkup, "export DEBUG=1  # or REL_WITH_DEB_INFO=1; then build again");
    deletes(checkup, "all that was compiled so far, and any file of yours in that folder");
}

void check_build_directory(struct checkup *checkup, const char *checkout)
{
    const char *build = under(checkup, checkout, "build"),
               *path = under(checkup, build, "CMakeCache.txt"), *cache = contents_of(checkup, path),
               *lists = under(checkup, checkout, "CMakeLists.txt");
    if (!cache) {
        found(checkup, FINE, "build", "%s is not configured yet", build);
        return;
    }
    const char *stale = why_stale(checkup, checkout, cache);
    /* CMake catches up with this by itself, though not always well. */
    bool behind = is_newer(lists, path) &&
                  is_newer(lists, under(checkup, build, "CMakeFiles/cmake.check_cache"));
    if (stale || behind) {
        found(checkup, stale ? FAILURE : WARNING, "build", "%s is stale: %s", path,
              stale ? stale : "CMakeLists.txt has changed since");
        cure(checkup, "rm -rf %s", shell_word(checkup, build));
        deletes(checkup, "all that was compiled so far, and any file of yours in that folder");
    }
    check_build_type(checkup, build, cache);
}

static bool concerns_the_build(const char *name)
{
    static const char *const prefixes[] = {"USE_",        "BUILD_",         "CMAKE_",
                                           "TORCH_CUDA_", "PYTORCH_BUILD_", "CUDNN_"};
    static const char *const names[] = {
        "CC",       "CXX",       "CFLAGS",  "CXXFLAGS", "LDFLAGS",     "DEBUG", "REL_WITH_DEB_INFO",
        "MAX_JOBS", "CUDA_HOME", "CUDACXX", "BLAS",     "CONDA_PREFIX"};
    bool concerns = false;
    for (size_t i = 0; i < COUNT(prefixes); i++)
        concerns |= starts_with(name, prefixes[i]);
    for (size_t i = 0; i < COUNT(names); i++)
        concerns |= strcmp(name, names[i]) == 0;
    return concerns;
}

static const char *fault_of(struct checkup *checkup, const char *name, const char *value)
{
    if (strcmp(name, "MAX_JOBS") == 0 &&
        (value[strspn(value, "0123456789")] || strtol(value, NULL, 10) < 1))
        return "is not a number of jobs";
    if ((strcmp(name, "DEBUG") == 0 || strcmp(name, "REL_WITH_DEB_INFO") == 0) &&
        truth_of(value) < 0)
        return "is neither 1 nor 0";
    if (strcmp(name, "REL_WITH_DEB_INFO") == 0 && truth_of(value) == 1 &&
        truth_of(setting("DEBUG")) == 1)
        return "contradicts DEBUG";
    if (strcmp(name, "USE_CUDA") == 0 && truth_of(value) == 1 && !setting("CUDA_HOME") &&
        !setting("CUDACXX") && !find_program("nvcc", checkup->arena) &&
        !file_exists("/usr/local/cuda"))
        return "asks for CUDA, but there is no nvcc";
    bool is_path = strcmp(name, "CUDA_HOME") == 0 || strcmp(name, "CMAKE_PREFIX_PATH") == 0 ||
                   strcmp(name, "CONDA_PREFIX") == 0 || strcmp(name, "CMAKE_TOOLCHAIN_FILE") == 0;
    bool any_exists = false;
    for (size_t length; is_path && *value; value += length + (value[length] != '\0')) {
        length = strcspn(value, ":;");
        any_exists |= file_exists(arena_printf(checkup->arena, "%.*s", (int)length, value));
    }
    return is_path && !any_exists ? "names nothing that exists" : NULL;
}

void check_environment(struct checkup *checkup)
{
    struct text listing = {0};
    for (char **variable = environ; *variable; variable++) {
        const char *name = arena_printf(checkup->arena, "%.*s", (int)strcspn(*variable, "="),
                                        *variable),
                   *value = setting(name);
        if (!value || !concerns_the_build(name))
            continue;
        const char *fault = fault_of(checkup, name, value);
        if (fault) {
            found(checkup, FAILURE, "environment", "%s=%s %s", name, shell_word(checkup, value),
                  fault);
            cure(checkup, "unset %s", name);
        } else {
            text_printf(&listing, "%s%s=%s", listing.length ? " " : "", name,
                        shell_word(checkup, value));
        }
    }
    const char *sound = text_move(&listing, checkup->arena);
    if (*sound || !has_checked(checkup, "environment"))
        found(checkup, FINE, "environment", "%s",
              *sound ? sound : "none of the build's variables is set");
}
