#include "import/zip_member.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_INFLATION = 1032, /* Deflate cannot shrink data by more than this factor. */
    METHOD_STORED = 0,
    FLAG_ENCRYPTED = 1,
    ZIP64_TAG = 1,
};

static tpk_error *damaged(const struct zip_member *member, const char *why)
{
    return error_new(TPK_CORRUPT, "'%s' is damaged: %s", member->name, why);
}

/* The zip64 field has 64 bits for each of these values that is a placeholder, in this order. */
static void apply_zip64(const unsigned char *extra, size_t length, uint64_t *const values[3])
{
    struct {
        uint16_t tag, length;
    } field;
    for (size_t at = 0; at + sizeof(field) <= length; at += field.length) {
        memcpy(&field, extra + at, sizeof(field));
        at += sizeof(field);
        if (field.tag != ZIP64_TAG || at + field.length > length)
            continue;
        for (size_t i = 0, used = 0; i < 3 && used + sizeof(uint64_t) <= field.length; i++) {
            if (*values[i] == ZIP_PLACEHOLDER) {
                memcpy(values[i], extra + at + used, sizeof(uint64_t));
                used += sizeof(uint64_t);
            }
        }
    }
}

/* Has minizip check the member's own header, and tell where the bytes after it start. */
static tpk_error *find_start(unzFile archive, struct zip_source *source, uint64_t zip64_offset,
                             struct zip_member *member)
{
    source->placeholder_shift = zip64_offset - ZIP_PLACEHOLDER;
    source->was_shifted = false;
    errno = 0;
    if (unzOpenCurrentFile2(archive, NULL, NULL, true) != UNZ_OK)
        return errno == ENOMEM ? error_no_memory() : damaged(member, "its zip header is wrong");
    member->start = unzGetCurrentFileZStreamPos64(archive);
    member->start += source->was_shifted ? source->placeholder_shift : 0;
    unzCloseCurrentFile(archive);
    return NULL;
}

tpk_error *zip_member_locate(unzFile archive, struct zip_source *source, const char *name,
                             struct zip_member *ret)
{
    struct zip_member member = {name, .descriptor = source->descriptor};
    AUTO_FREE unsigned char *extra = malloc(UINT16_MAX);
    if (!extra)
        return error_no_memory();
    unz_file_info64 info;
    if (unzGetCurrentFileInfo64(archive, &info, NULL, 0, extra, UINT16_MAX, NULL, 0) != UNZ_OK)
        return damaged(&member, "its zip header is wrong");
    if (info.flag & FLAG_ENCRYPTED)
        return error_new(TPK_INVALID, "'%s' is encrypted", name);
    member.is_deflated = info.compression_method == Z_DEFLATED;
    if (!member.is_deflated && info.compression_method != METHOD_STORED)
        return error_new(TPK_INVALID, "'%s' is compressed with zip method %lu, not with deflate",
                         name, info.compression_method);
    member.crc = info.crc;
    member.size = info.uncompressed_size;
    member.packed_size = info.compressed_size;
    uint64_t offset = ZIP_PLACEHOLDER;
    apply_zip64(extra, info.size_file_extra,
                (uint64_t *const[]){&member.size, &member.packed_size, &offset});
    TRY(find_start(archive, source, offset, &member));
    if (member.start > source->size || member.packed_size > source->size - member.start ||
        (member.is_deflated ? member.size / MAX_INFLATION > member.packed_size
                            : member.size != member.packed_size))
        return damaged(&member, "its size is impossible");
    *ret = member;
    return NULL;
}

/* The state of one pass over a member. `read` counts packed bytes, and `done` unpacked ones. */
struct unpacking {
    const struct zip_member *member;
    z_stream stream;
    unsigned char *input, *output;
    uint64_t read, done;
};

static void unpacking_free(struct unpacking *pass)
{
    inflateEnd(&pass->stream);
    free(pass->input);
    free(pass->output);
}

static tpk_error *read_packed(struct unpacking *pass, unsigned char *buffer, uInt *length)
{
    const struct zip_member *member = pass->member;
    uint64_t left = member->packed_size - pass->read;
    *length = left < ZIP_CHUNK ? (uInt)left : ZIP_CHUNK;
    if (!file_read_at(member->descriptor, member->start + pass->read, buffer, *length))
        return damaged(member, "it is cut short");
    pass->read += *length;
    return NULL;
}

/* Each call consumes some input or gives some output, or else fails. */
static tpk_error *inflate_some(struct unpacking *pass, uInt *length)
{
    z_stream *stream = &pass->stream;
    if (!stream->avail_in) {
        TRY(read_packed(pass, pass->input, &stream->avail_in));
        stream->next_in = pass->input;
    }
    uint64_t left = pass->member->size - pass->done;
    uInt room = left < ZIP_CHUNK ? (uInt)left : ZIP_CHUNK;
    stream->next_out = pass->output;
    stream->avail_out = room;
    int status = inflate(stream, Z_NO_FLUSH);
    *length = room - stream->avail_out;
    if (status == Z_OK || (status == Z_STREAM_END && *length == left))
        return NULL;
    return status == Z_MEM_ERROR ? error_no_memory()
                                 : damaged(pass->member, "it cannot be inflated to its end");
}

tpk_error *zip_member_unpack(const struct zip_member *member, struct target *target,
                             struct output *copy)
{
    CLEANUP(unpacking_free) struct unpacking pass = {.member = member};
    pass.input = malloc(ZIP_CHUNK);
    pass.output = malloc(ZIP_CHUNK);
    if (!pass.input || !pass.output || inflateInit2(&pass.stream, -MAX_WBITS) != Z_OK)
        return error_no_memory();
    uLong crc = 0;
    while (pass.done < member->size) {
        TRY(target_poll(target, pass.done, member->size));
        uInt length = 0;
        TRY(member->is_deflated ? inflate_some(&pass, &length)
                                : read_packed(&pass, pass.output, &length));
        if (member->is_deflated || pass.done == 0)
            TRY(output_write_at(copy, pass.done, pass.output, length));
        crc = crc32(crc, pass.output, length);
        pass.done += length;
    }
    return crc == member->crc ? NULL : damaged(member, "it fails its CRC check");
}
