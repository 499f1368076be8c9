#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

void close_indirect(const int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
}

tpk_error *file_open(const char *path, int *ret)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return error_from_errno("%s", path);
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
        close(descriptor);
        return error_new(TPK_INVALID, "%s is not a regular file", path);
    }
    *ret = descriptor;
    return NULL;
}

tpk_error *file_read(const char *path, size_t limit, struct text *contents)
{
    AUTO_CLOSE int descriptor = -1;
    TRY(file_open(path, &descriptor));
    char buffer[8192];
    for (size_t total = 0;;) {
        ssize_t length = TEMP_FAILURE_RETRY(read(descriptor, buffer, sizeof(buffer)));
        if (length < 0)
            return error_from_errno("%s", path);
        if (length == 0)
            return text_check(contents);
        total += (size_t)length;
        if (total > limit)
            return error_new(TPK_CORRUPT, "%s is longer than %zu bytes", path, limit);
        text_add_bytes(contents, buffer, (size_t)length);
    }
}

bool file_read_at(int descriptor, uint64_t offset, void *buffer, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t got = TEMP_FAILURE_RETRY(
            pread(descriptor, (char *)buffer + done, length - done, (off_t)(offset + done)));
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

tpk_error *output_open(struct output *output, const char *path, uint64_t size)
{
    output->path = path;
    output->target = path_resolve(&output->arena, path);
    const char *temporary =
        arena_printf(&output->arena, "%s.%d.tmp", output->target, (int)getpid());
    TRY(arena_check(&output->arena));
    struct stat old;
    bool replaces = stat(output->target, &old) == 0;
    if (replaces && !S_ISREG(old.st_mode))
        return error_new(TPK_SYSTEM, "cannot write %s: it is not a regular file", path);
    unlink(temporary);
    output->descriptor = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (output->descriptor < 0)
        return error_from_errno("cannot write %s", path);
    output->temporary = temporary;
    struct statvfs disk;
    if (fstatvfs(output->descriptor, &disk) == 0 && disk.f_blocks && disk.f_frsize &&
        size / disk.f_frsize > disk.f_bavail)
        return error_new(TPK_SYSTEM, "cannot write %s: no space on the disk for %ju bytes", path,
                         (uintmax_t)size);
    if (replaces && fchmod(output->descriptor, old.st_mode & 07777) != 0)
        return error_from_errno("cannot write %s", path);
    return NULL;
}

tpk_error *output_write_at(struct output *output, uint64_t offset, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t written = TEMP_FAILURE_RETRY(pwrite(output->descriptor, (const char *)bytes + done,
                                                    length - done, (off_t)(offset + done)));
        if (written < 0)
            return error_from_errno("cannot write %s", output->path);
        done += (size_t)written;
    }
    return NULL;
}

tpk_error *output_commit(struct output *output)
{
    if (fsync(output->descriptor) != 0 || rename(output->temporary, output->target) != 0)
        return error_from_errno("cannot write %s", output->path);
    output->temporary = NULL;
    return NULL;
}

void output_close(struct output *output)
{
    close_indirect(&output->descriptor);
    if (output->temporary)
        unlink(output->temporary);
    arena_free(&output->arena);
}

tpk_error *file_write(const char *path, const char *contents, size_t length)
{
    AUTO_OUTPUT output = OUTPUT_CLOSED;
    TRY(output_open(&output, path, length));
    TRY(output_write_at(&output, 0, contents, length));
    return output_commit(&output);
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

tpk_error *make_directories(const char *path)
{
    AUTO_FREE char *prefix = strdup(path);
    if (!prefix)
        return error_no_memory();
    for (size_t i = 1; path[i - 1]; i++) {
        if (path[i] && path[i] != '/')
            continue;
        prefix[i] = '\0';
        if (mkdir(prefix, 0700) != 0 && errno != EEXIST)
            return error_from_errno("cannot create %s", prefix);
        prefix[i] = path[i];
    }
    return NULL;
}

const char *path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_directory(struct arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return ".";
    return slash == path ? "/" : arena_printf(arena, "%.*s", (int)(slash - path), path);
}

const char *path_resolve(struct arena *arena, const char *path)
{
    AUTO_FREE char *resolved = realpath(path, NULL);
    /* The link /proc/PID/root reads as "/" even if it leads to a container's root. So the resolved
     * path is used only if it names the same file. */
    struct stat given, found;
    bool same = resolved && stat(path, &given) == 0 && stat(resolved, &found) == 0 &&
                given.st_dev == found.st_dev && given.st_ino == found.st_ino;
    return arena_copy(arena, same ? resolved : path);
}

const char *path_glob(struct arena *arena, const char *directory, const char *pattern)
{
    AUTO_TEXT escaped = {0};
    for (; *directory; directory++)
        text_printf(&escaped, "%s%c", strchr("*?[\\", *directory) ? "\\" : "", *directory);
    text_printf(&escaped, "/%s", pattern);
    glob_t matches = {0};
    const char *first = NULL;
    if (glob(text_move(&escaped, arena), 0, NULL, &matches) == 0)
        first = arena_copy(arena, matches.gl_pathv[0]);
    globfree(&matches);
    return first;
}
