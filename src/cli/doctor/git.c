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
    struct array links;    /* the submodules in the index */
};

struct link {
    const char *path, *commit;
};

struct setting {
    const char *scope, *origin, *key, *value;
};

/* It takes no lock and refreshes no index, and runs no hook of the checkout's. */
#define GIT(repository, ...)                                                                       \
    TRY_PROGRAM((repository)->checkup, "git", "--no-optional-locks", "-c", "core.fsmonitor=false", \
                "-C", (repository)->path, __VA_ARGS__)
#define LISTING "--null", "--show-scope", "--show-origin", "--get-regexp"

static struct repository repository_at(struct checkup *checkup, const char *path)
{
    return (struct repository){
        checkup, path, .git = arena_printf(checkup->arena, "git -C %s", shell_word(checkup, path))};
}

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

/* `rm -r *` leaves the hidden files. */
static bool is_empty(const char *path, bool but_for_hidden_files)
{
    DIR *directory = opendir(path);
    bool empty = true;
    for (const struct dirent *entry; directory && empty && (entry = readdir(directory));)
        empty = but_for_hidden_files ? entry->d_name[0] == '.'
                                     : !entry->d_name[strspn(entry->d_name, ".")];
    if (directory)
        closedir(directory);
    return empty;
}

/* Whether an update to the commit would lose changes, or leave a commit that is on no branch. */
static bool holds_work(const struct repository *submodule, const char *commit)
{
    static const char script[] =
        "ask='"
        /* Changes, staged or not, other than deletions. */
        "git -c core.fsmonitor=false status --porcelain -uno --ignore-submodules |"
        " grep -v -e \"^ D\" -e \"^D \";"
        /* Untracked files that the commit has too. */
        "git -c core.quotepath=off diff-tree -r --name-only --diff-filter=A HEAD $sha1"
        " 2>/dev/null | while read -r file; do [ ! -f \"$file\" ] || echo \"$file\"; done;"
        "[ $(git rev-parse HEAD) = $sha1 ] || [ -n \"$(git for-each-ref --contains HEAD)\" ] ||"
        " echo lone';"
        "export GIT_OPTIONAL_LOCKS=0 sha1=$1; cd \"$0\" && eval \"$ask\";"
        "git submodule --quiet foreach --recursive \"$ask\" 2>/dev/null";
    return *TRY_PROGRAM(submodule->checkup, "/bin/sh", "-c", script, submodule->path, commit)
                .output;
}

struct submodule {
    const char *name, *path, *commit;
    const char *full_path; /* from the top of the checkout */
};

static void check_repository(struct repository *repository, const char *prefix, int depth);

static void check_submodule(struct repository *parent, struct submodule module, int depth)
{
    struct checkup *checkup = parent->checkup;
    struct repository inner =
        repository_at(checkup, arena_printf(checkup->arena, "%s/%s", parent->path, module.path));
    bool has_git = file_exists(arena_printf(checkup->arena, "%s/.git", inner.path)),
         empty = is_empty(inner.path, has_git);
    struct outcome head = has_git ? GIT(&inner, "rev-parse", "HEAD")
                                  : (struct outcome){false, "it has files, but no .git", 0};
    if (!head.succeeded && (has_git || !empty)) {
        const char *store = GIT(parent, "rev-parse", "--path-format=absolute", "--git-path",
                                arena_printf(checkup->arena, "modules/%s", module.name))
                                .output;
        found(checkup, FAILURE, "submodules", "%s is not a git checkout: %s", module.full_path,
              complaint_in(checkup, head.output));
        cure(checkup, "rm -rf %s", shell_word(checkup, inner.path));
        if (has_git && *store == '/' && !strstr(module.name, ".."))
            cure(checkup, "rm -rf %s", shell_word(checkup, value_after(checkup, store, "")));
        deletes(checkup, has_git
                             ? "all that is in that folder, and its commits that were not pushed"
                             : "all that is in that folder");
    } else if (empty) {
        found(checkup, FAILURE, "submodules", "%s is empty", module.full_path);
    } else if (!starts_with(head.output, module.commit)) {
        found(checkup, FAILURE, "submodules",
              "%s is out of step: it is at %.10s, but the checkout records %.10s", module.full_path,
              head.output, module.commit);
    } else {
        check_repository(&inner, arena_printf(checkup->arena, "%s/", module.full_path), depth + 1);
        return;
    }
    bool loses_work = head.succeeded && holds_work(&inner, module.commit);
    cure(checkup, "%s submodule update --init --recursive --checkout%s -- %s", parent->git,
         loses_work || empty || !head.succeeded ? " --force" : "",
         shell_word(checkup, module.path));
    if (loses_work)
        deletes(
            checkup,
            "changes, or commits on no branch, in it or in its own submodules; save them first");
}

static const char *recorded_commit(const struct repository *repository, const char *path)
{
    FOR_EACH (struct link, link, &repository->links)
        if (strcmp(link->path, path) == 0)
            return link->commit;
    return NULL;
}

static void check_submodules(struct repository *parent, const char *prefix, int depth)
{
    static const char section[] = "submodule.", suffix[] = ".path";
    struct arena *arena = parent->checkup->arena;
    FOR_EACH (struct setting, setting, &parent->declared) {
        const char *name = setting->key + strlen(section),
                   *commit = recorded_commit(parent, setting->value);
        if (!ends_with(name, suffix) || !commit)
            continue;
        check_submodule(parent,
                        (struct submodule){
                            arena_printf(arena, "%.*s", (int)(strlen(name) - strlen(suffix)), name),
                            setting->value, commit,
                            arena_printf(arena, "%s%s", prefix, setting->value)},
                        depth);
    }
}

static const char *declared_value(const struct repository *repository, const char *key)
{
    FOR_EACH (struct setting, setting, &repository->declared)
        if (strcmp(setting->key, key) == 0)
            return setting->value;
    return NULL;
}

/* Whether .gitmodules has the variable, such as "url", for the submodule that the key is of. */
static bool declares_beside(const struct repository *repository, const char *key,
                            const char *variable)
{
    return declared_value(repository, arena_printf(repository->checkup->arena, "%.*s.%s",
                                                   (int)(strrchr(key, '.') - key), key, variable));
}

/* `git submodule init` writes a url, an `active`, and a copy of `update`; nothing else belongs. */
static void check_setting(const struct repository *repository, const struct setting *setting)
{
    struct checkup *checkup = repository->checkup;
    const char *key = setting->key, *variable = strrchr(key, '.'),
               *declared = declared_value(repository, key);
    bool is_local = strcmp(setting->scope, "local") == 0, is_general = variable == strchr(key, '.');
    bool is_known = declares_beside(repository, key, "path");
    bool is_active =
        strcmp(variable, ".active") == 0 && strcmp(setting->value, is_general ? "." : "true") == 0;
    bool is_url = strcmp(variable, ".url") == 0;
    /* A relative address is written out in full. */
    if (is_local &&
        ((is_active && (is_general || is_known)) ||
         (declared && (strcmp(declared, setting->value) == 0 || (is_url && *declared == '.')))))
        return;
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
}

static bool declares_path(const struct repository *repository, const char *path)
{
    FOR_EACH (struct setting, setting, &repository->declared)
        if (ends_with(setting->key, ".path") && strcmp(setting->value, path) == 0)
            return true;
    return false;
}

/* The first submodule in the index that .gitmodules does not name, or NULL. */
static const char *find_undeclared(const struct repository *repository)
{
    FOR_EACH (struct link, link, &repository->links)
        if (!declares_path(repository, link->path))
            return link->path;
    return NULL;
}

static void cure_by_restoring(const struct repository *repository)
{
    cure(repository->checkup, "%s checkout HEAD -- .gitmodules", repository->git);
    deletes(repository->checkup, "your changes to that file");
}

/* The index is asked, since `git submodule` gives up at the first fault. Returns whether the other
 * checks can go by it. */
static bool read_links(struct repository *repository)
{
    /* "MODE COMMIT STAGE\tPATH\0" for each submodule, and for the first file as a sign of life. */
    static const char script[] =
        "git -C \"$0\" -c core.fsmonitor=false ls-files -z --stage 2>/dev/null |"
        " sed -z '1b; /^160000 /!d'";
    static const char gitlink[] = "160000 ";
    struct checkup *checkup = repository->checkup;
    struct outcome index = TRY_PROGRAM(checkup, "/bin/sh", "-c", script, repository->path);
    for (const char *at = index.output; at < index.output + index.length; at += strlen(at) + 1) {
        if (!starts_with(at, gitlink) || !strchr(at, '\t'))
            continue;
        const char *commit = at + strlen(gitlink);
        if (ARRAY_PUSH(&repository->links, struct link, strchr(at, '\t') + 1,
                       arena_printf(checkup->arena, "%.*s", (int)strcspn(commit, " "), commit)))
            checkup->fatal = error_no_memory();
    }
    if (index.length || !GIT(repository, "rev-parse", "--verify", "HEAD").succeeded)
        return true;
    found(checkup, FAILURE, "submodules", "%s has an index that is empty or cannot be read",
          repository->path);
    cure(checkup, "%s read-tree HEAD", repository->git);
    deletes(checkup, "the record of what you had staged; your files stay");
    return false;
}

/* Why `git submodule update` would refuse a setting of .gitmodules, or NULL. */
static const char *flaw_in(const struct repository *repository, const struct setting *setting)
{
    struct arena *arena = repository->checkup->arena;
    const char *key = setting->key, *value = setting->value, *variable = strrchr(key, '.');
    if (strcmp(variable, ".path") == 0 &&
        file_exists(arena_printf(arena, "%s/%s", repository->path, value)) &&
        !declares_beside(repository, key, "url"))
        return arena_printf(arena, "gives no url for %s", value);
    if (strcmp(variable, ".update") == 0 &&
        !strstr(" checkout rebase merge none ", arena_printf(arena, " %s ", value)))
        return arena_printf(arena, "has %s=%s, which git refuses", key, value);
    return NULL;
}

/* Whether the other checks can go by .gitmodules. */
static bool read_declarations(struct repository *repository, const char *prefix)
{
    struct checkup *checkup = repository->checkup;
    struct outcome declared =
        GIT(repository, "config", "--file", ".gitmodules", LISTING, "^submodule\\.");
    if (!declared.succeeded && declared.length) {
        found(checkup, FAILURE, "submodules", "%s/.gitmodules cannot be read: %s", repository->path,
              complaint_in(checkup, declared.output));
        cure_by_restoring(repository);
        return false;
    }
    parse_settings(checkup, declared, &repository->declared);
    FOR_EACH (struct setting, setting, &repository->declared) {
        const char *flaw = flaw_in(repository, setting);
        if (!flaw)
            continue;
        found(checkup, FAILURE, "submodules", "%s/.gitmodules %s", repository->path, flaw);
        cure(checkup, "# correct that; or, if the last commit has it right:");
        cure_by_restoring(repository);
        return false;
    }
    const char *undeclared = find_undeclared(repository);
    if (!undeclared)
        return true;
    found(checkup, FAILURE, "submodules", "%s%s is a submodule that %s/.gitmodules does not name",
          prefix, undeclared, repository->path);
    if (strstr(GIT(repository, "cat-file", "blob", "HEAD:.gitmodules").output,
               arena_printf(checkup->arena, "= %s\n", undeclared)))
        cure_by_restoring(repository);
    else
        cure(checkup, "%s update-index --force-remove -- %s", repository->git,
             shell_word(checkup, undeclared));
    return false;
}

static void check_repository(struct repository *repository, const char *prefix, int depth)
{
    enum {
        MAX_DEPTH = 16
    };
    AUTO_ARRAY settings = {0};
    if (read_links(repository) && read_declarations(repository, prefix)) {
        if (depth < MAX_DEPTH)
            check_submodules(repository, prefix, depth);
        parse_settings(repository->checkup, GIT(repository, "config", LISTING, "^submodule\\."),
                       &settings);
    }
    FOR_EACH (struct setting, setting, &settings)
        if (depth == 0 || strcmp(setting->scope, "local") == 0)
            check_setting(repository, setting);
    array_free(&repository->declared);
    array_free(&repository->links);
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
        bool overridden = false;
        FOR_EACH (struct setting, later, &settings)
            overridden |= later > each && strcmp(later->key, each->key) == 0;
        if (*each->value && !overridden &&
            check_certificate(
                repository, each->value,
                arena_printf(checkup->arena, "%s in %s", each->key, file_of(repository, each)))) {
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
    struct repository repository = repository_at(checkup, checkout);
    struct outcome top = GIT(&repository, "rev-parse", "--show-toplevel");
    if (!top.succeeded || strcmp(value_after(checkup, top.output, ""), checkout) != 0) {
        found(checkup, FAILURE, "checkout", "%s is not the top of a git checkout: %s", checkout,
              complaint_in(checkup, top.output));
        cure(checkup, "name the folder that `git clone --recursive` made, and see that git is "
                      "installed and may use it");
        return;
    }
    check_repository(&repository, "", 0);
    if (has_checked(checkup, "submodules")) {
        found(checkup, WARNING, "git config",
              "submodule.* settings were not checked where the submodules are at fault");
        cure(checkup, "# mend those as above, then run this again");
    } else {
        found(checkup, FINE, "submodules", "all are present and in step");
    }
    if (!has_checked(checkup, "git config"))
        found(checkup, FINE, "git config", "no stray submodule.* settings");
    check_certificates(&repository);
}
