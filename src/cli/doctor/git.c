/* A checkout's submodules, and the settings of git that break fetching them. */
#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "cli/doctor/checkup.h"
#include "cli/process.h"

struct repository {
    struct checkup *checkup;
    const char *path;
    const char *git;       /* how a cure starts: "git -C PATH" */
    struct array declared; /* the settings in .gitmodules */
};

struct setting {
    const char *scope, *origin, *key, *value;
};

/* It takes no lock and refreshes no index, and runs no hook of the checkout's. */
#define GIT(repository, ...)                                                                       \
    TRY_PROGRAM((repository)->checkup, "git", "--no-optional-locks", "-c", "core.fsmonitor=false", \
                "-C", (repository)->path, __VA_ARGS__)
#define LISTING "--null", "--show-scope", "--show-origin", "--get-regexp"

/* "SCOPE\0ORIGIN\0KEY\nVALUE\0", again and again. */
static void parse_settings(struct checkup *checkup, struct outcome listing, struct array *settings)
{
    for (const char *at = listing.output, *end = at + listing.length;
         listing.succeeded && at < end;) {
        const char *fields[3];
        for (size_t i = 0; i < COUNT(fields); i++) {
            fields[i] = at < end ? at : "";
            at += at < end ? strlen(at) + 1 : 0;
        }
        const char *key = value_after(checkup, fields[2], ""), *value = fields[2] + strlen(key);
        const char *origin = fields[1] + (starts_with(fields[1], "file:") ? strlen("file:") : 0);
        if (ARRAY_PUSH(settings, struct setting, fields[0], origin, key, value + (*value == '\n')))
            checkup->fatal = error_no_memory();
    }
}

static const char *file_of(const struct repository *repository, const struct setting *setting)
{
    return *setting->origin == '/' ? setting->origin
                                   : arena_printf(repository->checkup->arena, "%s/%s",
                                                  repository->path, setting->origin);
}

static void cure_by_unsetting(const struct repository *repository, const struct setting *setting)
{
    struct checkup *checkup = repository->checkup;
    if (strcmp(setting->scope, "command") == 0)
        cure(checkup, "unset GIT_CONFIG_COUNT GIT_CONFIG_PARAMETERS");
    else
        cure(checkup, "git config --file %s --unset-all %s",
             shell_word(checkup, file_of(repository, setting)), shell_word(checkup, setting->key));
}

static bool is_empty(const char *path)
{
    DIR *directory = opendir(path);
    bool empty = true;
    for (const struct dirent *entry; directory && empty && (entry = readdir(directory));)
        empty = entry->d_name[0] == '.'; /* `rm -r *` leaves those */
    if (directory)
        closedir(directory);
    return empty;
}

static size_t check_submodules(const struct repository *parent, const char *prefix, int depth,
                               size_t *count);

static size_t check_submodule(const struct repository *parent, const char *path, const char *commit,
                              const char *prefix, int depth, size_t *count)
{
    struct checkup *checkup = parent->checkup;
    struct repository inner = {checkup,
                               .path = arena_printf(checkup->arena, "%s/%s", parent->path, path)};
    inner.git = arena_printf(checkup->arena, "git -C %s", shell_word(checkup, inner.path));
    const char *name = arena_printf(checkup->arena, "%s%s", prefix, path),
               *word = shell_word(checkup, path);
    bool has_git = file_exists(arena_printf(checkup->arena, "%s/.git", inner.path)),
         empty = is_empty(inner.path);
    struct outcome head =
        has_git ? GIT(&inner, "rev-parse", "HEAD") : (struct outcome){false, "it has no .git", 0};
    if (empty && (!has_git || head.succeeded)) {
        found(checkup, FAILURE, "submodules", "%s is empty", name);
        cure(checkup, "%s submodule update --init --recursive --checkout%s -- %s", parent->git,
             has_git ? " --force" : "", word);
    } else if (!head.succeeded) {
        found(checkup, FAILURE, "submodules", "%s is not a git checkout: %s", name,
              complaint_in(checkup, head.output));
        cure(checkup, "rm -rf %s", shell_word(checkup, inner.path));
        cure(checkup, "%s submodule update --init --recursive --checkout --force -- %s",
             parent->git, word);
        deletes(checkup, "all that is in that folder");
    } else if (!starts_with(head.output, commit)) {
        bool dirty =
            *GIT(&inner, "status", "--porcelain", "--untracked-files=no", "--ignore-submodules")
                 .output;
        bool unsaved = !*GIT(&inner, "for-each-ref", "--count=1", "--contains", "HEAD").output;
        found(checkup, FAILURE, "submodules",
              "%s is out of step: it is at %.10s, but the checkout records %.10s", name,
              head.output, commit);
        cure(checkup, "%s submodule update --init --recursive --checkout%s -- %s", parent->git,
             dirty ? " --force" : "", word);
        if (dirty || unsaved)
            deletes(checkup, dirty ? "the uncommitted changes in it; stash them first"
                                   : "the way to its commit, which is on no branch; make one first "
                                     "if it is yours");
    } else {
        return check_submodules(&inner, arena_printf(checkup->arena, "%s/", name), depth + 1,
                                count);
    }
    return 1;
}

/* Returns how many are at fault. The index is asked, since `git submodule` gives up at the first.
 */
static size_t check_submodules(const struct repository *parent, const char *prefix, int depth,
                               size_t *count)
{
    enum {
        MAX_DEPTH = 16
    };
    static const char gitlink[] = "160000 ";
    struct checkup *checkup = parent->checkup;
    size_t faults = 0;
    AUTO_ARRAY paths = {0};
    parse_settings(
        checkup, GIT(parent, "config", "--file", ".gitmodules", LISTING, "^submodule\\..*\\.path$"),
        &paths);
    FOR_EACH (struct setting, path, &paths) {
        const char *entry =
            GIT(parent, "--literal-pathspecs", "ls-files", "--stage", "--", path->value).output;
        if (!starts_with(entry, gitlink) || depth == MAX_DEPTH)
            continue;
        entry += strlen(gitlink);
        ++*count;
        faults +=
            check_submodule(parent, path->value,
                            arena_printf(checkup->arena, "%.*s", (int)strcspn(entry, " "), entry),
                            prefix, depth, count);
    }
    return faults;
}

static const char *declared_value(const struct repository *repository, const char *key)
{
    FOR_EACH (struct setting, setting, &repository->declared)
        if (strcmp(setting->key, key) == 0)
            return setting->value;
    return NULL;
}

/* `git submodule init` writes a url, an `active`, and a copy of `update`; nothing else belongs. */
static bool check_setting(const struct repository *repository, const struct setting *setting)
{
    struct checkup *checkup = repository->checkup;
    const char *key = setting->key, *variable = strrchr(key, '.'),
               *declared = declared_value(repository, key);
    bool is_local = strcmp(setting->scope, "local") == 0, is_general = variable == strchr(key, '.');
    bool is_known = declared_value(
        repository, arena_printf(checkup->arena, "%.*s.path", (int)(variable - key), key));
    bool is_active =
        strcmp(variable, ".active") == 0 && strcmp(setting->value, is_general ? "." : "true") == 0;
    bool is_url = strcmp(variable, ".url") == 0;
    /* A relative address is written out in full. */
    if (is_local &&
        ((is_active && (is_general || is_known)) ||
         (declared && (strcmp(declared, setting->value) == 0 || (is_url && *declared == '.')))))
        return false;
    bool harmless = is_general && strcmp(variable, ".active") != 0;
    found(checkup, harmless ? WARNING : FAILURE, "git config", "%s has %s=%s, %s",
          file_of(repository, setting), key, setting->value,
          is_local && is_url && declared
              ? arena_printf(checkup->arena, "but .gitmodules says %s", declared)
          : is_local && !is_known && !is_general ? "for a submodule that .gitmodules does not have"
                                                 : "which changes how submodules are fetched");
    if (is_local && is_url && declared)
        cure(checkup, "%s submodule sync --recursive", repository->git);
    else
        cure_by_unsetting(repository, setting);
    return true;
}

static void check_submodule_settings(struct repository *repository)
{
    struct checkup *checkup = repository->checkup;
    AUTO_ARRAY settings = {0};
    bool any = false;
    parse_settings(checkup,
                   GIT(repository, "config", "--file", ".gitmodules", LISTING, "^submodule\\."),
                   &repository->declared);
    parse_settings(checkup, GIT(repository, "config", LISTING, "^submodule\\."), &settings);
    FOR_EACH (struct setting, setting, &settings)
        any |= check_setting(repository, setting);
    if (!any)
        found(checkup, FINE, "git config", "no stray submodule.* settings");
    array_free(&repository->declared);
}

/* Returns whether it is at fault. `source` names what set it. */
static bool check_certificate(const struct repository *repository, const char *path,
                              const char *source)
{
    struct checkup *checkup = repository->checkup;
    if (starts_with(path, "~/") && setting("HOME"))
        path = arena_printf(checkup->arena, "%s%s", setting("HOME"), path + 1);
    else if (*path != '/')
        path = arena_printf(checkup->arena, "%s/%s", repository->path, path);
    if (!contents_of(checkup, path)) {
        found(checkup, FAILURE, "proxy cert", "%s %s; it is set by %s", path,
              file_exists(path) ? "cannot be read" : "is missing", source);
        return true;
    }
    if (!find_program("openssl", checkup->arena)) {
        found(checkup, WARNING, "proxy cert", "%s is there, but its date was not checked", path);
        cure(checkup, "install openssl");
        return false;
    }
    struct outcome dated = TRY_PROGRAM(checkup, "openssl", "x509", "-noout", "-enddate",
                                       "-checkend", "0", "-in", path);
    const char *end = value_after(checkup, dated.output, "notAfter=");
    if (!end)
        found(checkup, FAILURE, "proxy cert", "%s is not a certificate; it is set by %s", path,
              source);
    else
        found(checkup, dated.succeeded ? FINE : FAILURE, "proxy cert", "%s %s %s; it is set by %s",
              path, dated.succeeded ? "is valid until" : "expired on", end, source);
    return !end || !dated.succeeded;
}

static void check_certificates(const struct repository *repository)
{
    static const char renew[] = "# put a valid certificate there; or, if you use no proxy:";
    struct checkup *checkup = repository->checkup;
    AUTO_ARRAY settings = {0};
    parse_settings(checkup, GIT(repository, "config", LISTING, "^http\\.(.*\\.)?proxysslcert$"),
                   &settings);
    FOR_EACH (struct setting, each, &settings) {
        if (*each->value && check_certificate(repository, each->value,
                                              arena_printf(checkup->arena, "%s in %s", each->key,
                                                           file_of(repository, each)))) {
            cure(checkup, renew);
            cure_by_unsetting(repository, each);
        }
    }
    const char *variable = setting("GIT_PROXY_SSL_CERT");
    if (variable && check_certificate(repository, variable, "GIT_PROXY_SSL_CERT")) {
        cure(checkup, renew);
        cure(checkup, "unset GIT_PROXY_SSL_CERT");
    }
    if (!has_checked(checkup, "proxy cert"))
        found(checkup, FINE, "proxy cert", "http.proxysslcert is not set");
}

void check_git(struct checkup *checkup, const char *checkout)
{
    struct repository repository = {
        checkup,
        checkout,
        arena_printf(checkup->arena, "git -C %s", shell_word(checkup, checkout)),
        {0}};
    struct outcome top = GIT(&repository, "rev-parse", "--show-toplevel");
    if (!top.succeeded || strcmp(value_after(checkup, top.output, ""), checkout) != 0) {
        found(checkup, FAILURE, "checkout", "%s is not the top of a git checkout: %s", checkout,
              complaint_in(checkup, top.output));
        cure(checkup, "name the folder that `git clone --recursive` made, and see that git is "
                      "installed and may use it");
        return;
    }
    size_t count = 0;
    if (check_submodules(&repository, "", 0, &count) == 0)
        found(checkup, FINE, "submodules", "all %zu are present and in step", count);
    check_submodule_settings(&repository);
    check_certificates(&repository);
}
