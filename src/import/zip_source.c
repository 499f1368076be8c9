#include "import/zip_source.h"

#include "base/file.h"

#define UNUSED __attribute__((unused))

static void *open_source(void *source, UNUSED const void *name, UNUSED int mode)
{
    return source;
}

static uLong read_source(UNUSED void *opaque, void *stream, void *buffer, uLong length)
{
    struct zip_source *source = stream;
    if (!file_read_at(source->descriptor, source->position, buffer, length))
        return 0;
    source->position += length;
    return length;
}

static ZPOS64_T tell_source(UNUSED void *opaque, void *stream)
{
    return ((const struct zip_source *)stream)->position;
}

static long seek_source(UNUSED void *opaque, void *stream, ZPOS64_T offset, int origin)
{
    struct zip_source *source = stream;
    if (origin != ZLIB_FILEFUNC_SEEK_SET) {
        offset += origin == ZLIB_FILEFUNC_SEEK_END ? source->size : source->position;
    } else if (offset == ZIP_PLACEHOLDER) {
        offset += source->placeholder_shift;
        source->was_shifted = true;
    }
    if (offset > source->size)
        return -1;
    source->position = offset;
    return 0;
}

static int close_source(UNUSED void *opaque, UNUSED void *stream)
{
    return 0;
}

/* Minizip asks this after a short read, and would take a field beyond the end for 0 otherwise. */
static int has_failed(UNUSED void *opaque, UNUSED void *stream)
{
    return 1;
}

unzFile zip_source_open(struct zip_source *source)
{
    return unzOpen2_64("", &(zlib_filefunc64_def){.zopen64_file = open_source,
                                                  .zread_file = read_source,
                                                  .ztell64_file = tell_source,
                                                  .zseek64_file = seek_source,
                                                  .zclose_file = close_source,
                                                  .zerror_file = has_failed,
                                                  .opaque = source});
}

void zip_close_indirect(const unzFile *archive)
{
    if (*archive)
        unzClose(*archive);
}
