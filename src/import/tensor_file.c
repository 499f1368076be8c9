#include "import/tensor_file.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "export/npy.h"
#include "import/npz.h"
#include "import/safetensors.h"

#define TORCH_CURE "load it and save it with safetensors.torch.save_file or numpy.save"
#define NUMPY_CURE(loader) "load it with " loader " and save the tensor with numpy.save"

static const struct format {
    const char *suffix;
    enum {
        FORMAT_UNREAD,
        FORMAT_NPY,
        FORMAT_NPZ,
        FORMAT_SAFETENSORS
    } kind;
    const char *name, *cure; /* These are set for a format that we do not read. */
} formats[] = {
    {".npy", .kind = FORMAT_NPY},
    {".npz", .kind = FORMAT_NPZ},
    {".safetensors", .kind = FORMAT_SAFETENSORS},
    {".pt", FORMAT_UNREAD, "PyTorch's pickle format", TORCH_CURE},
    {".pth", FORMAT_UNREAD, "PyTorch's pickle format", TORCH_CURE},
    {".pth.tar", FORMAT_UNREAD, "PyTorch's pickle format", TORCH_CURE},
    {".ckpt", FORMAT_UNREAD, "a PyTorch or TensorFlow checkpoint", TORCH_CURE},
    {".bin", FORMAT_UNREAD, "PyTorch's pickle format, or raw data,", TORCH_CURE},
    {".pt2", FORMAT_UNREAD, "PyTorch's export format", TORCH_CURE},
    {".pkl", FORMAT_UNREAD, "Python's pickle format", TORCH_CURE},
    {".pickle", FORMAT_UNREAD, "Python's pickle format", TORCH_CURE},
    {".gguf", FORMAT_UNREAD, "the GGUF format", NUMPY_CURE("gguf.GGUFReader")},
    {".onnx", FORMAT_UNREAD, "the ONNX format", NUMPY_CURE("onnx.load")},
    {".h5", FORMAT_UNREAD, "the HDF5 format", NUMPY_CURE("h5py")},
    {".hdf5", FORMAT_UNREAD, "the HDF5 format", NUMPY_CURE("h5py")},
    {".keras", FORMAT_UNREAD, "the Keras format", NUMPY_CURE("Keras")},
    {".tflite", FORMAT_UNREAD, "the TensorFlow Lite format", NUMPY_CURE("tf.lite.Interpreter")},
    {".msgpack", FORMAT_UNREAD, "the MessagePack format", NUMPY_CURE("flax.serialization")},
};

/* `suffix` is in lower case. This avoids strcasecmp, whose answer depends on the locale. */
static bool ends_in_any_case(const char *path, const char *suffix)
{
    if (strlen(path) < strlen(suffix))
        return false;
    for (path += strlen(path) - strlen(suffix); *suffix; path++, suffix++)
        if ((*path >= 'A' && *path <= 'Z' ? *path - 'A' + 'a' : *path) != *suffix)
            return false;
    return true;
}

static const struct format *format_of(const char *path)
{
    for (size_t i = 0; i < COUNT(formats); i++)
        if (ends_in_any_case(path, formats[i].suffix))
            return &formats[i];
    return NULL;
}

bool is_tensor_file_name(const char *path)
{
    return format_of(path) != NULL;
}

/* A snapshot's file is named .npy, even if it holds many tensors and so is in the other format. */
static const struct format *format_of_open(const char *path, int descriptor)
{
    struct {
        uint64_t length;
        char json[8];
    } start;
    bool is_many = ends_with(path, ".npy") && file_read_at(descriptor, 0, &start, sizeof(start)) &&
                   start.length <= UINT32_MAX && memcmp(start.json, "{\"", 2) == 0;
    return format_of(is_many ? ".safetensors" : path);
}

static tpk_error *about_file(const char *path, tpk_error *error)
{
    if (!error)
        return NULL;
    enum tpk_code code = tpk_error_code(error) == TPK_SYSTEM ? TPK_SYSTEM : TPK_INVALID;
    return error_replace(error, code, "%s: %s", path, tpk_error_message(error));
}

/* A name that tells no format is taken for that of a .npy file. */
static tpk_error *read_format(const struct format *format, struct key_search *search,
                              const tpk_tensor *like, int *descriptor, const tpk_tensor **ret)
{
    switch (format ? format->kind : FORMAT_NPY) {
    case FORMAT_NPY:
        if (search->key)
            return error_new(TPK_INVALID, "a .npy file holds one tensor, which has no key");
        return npy_read(*descriptor, like, ret);
    case FORMAT_NPZ:
        return npz_read(descriptor, search, like, ret);
    case FORMAT_SAFETENSORS:
        return safetensors_read(*descriptor, search, like, ret);
    default:
        return error_new(TPK_INVALID, "%s cannot be read; %s", format->name, format->cure);
    }
}

tpk_error *tensor_file_read(const char *path, const char *key, const char *likely_key,
                            const tpk_tensor *like, int *descriptor, const tpk_tensor **ret)
{
    TRY(file_open(path, descriptor));
    AUTO_KEY_SEARCH search = {.key = key, .likely_key = likely_key};
    TRY(about_file(path,
                   read_format(format_of_open(path, *descriptor), &search, like, descriptor, ret)));
    return arena_check(like->arena);
}

bool tensor_file_has_keys(const char *path)
{
    AUTO_CLOSE int descriptor = -1;
    tpk_error_free(file_open(path, &descriptor));
    const struct format *format = format_of_open(path, descriptor);
    return format && (format->kind == FORMAT_NPZ || format->kind == FORMAT_SAFETENSORS);
}

tpk_error *tensor_file_open(const char *path, struct arena *arena, struct target *target,
                            struct tensor_file *file)
{
    tpk_tensor like = {.arena = arena, .target = target};
    file->path = path;
    file->arena = arena;
    file->target = target;
    TRY(file_open(path, &file->descriptor));
    TRY(about_file(path, (ends_in_any_case(path, ".npz") ? npz_list : safetensors_list)(
                             file->descriptor, &like, &file->entries)));
    return file->entries.count ? NULL : error_new(TPK_INVALID, "%s: it holds no tensors", path);
}

void tensor_file_close(struct tensor_file *file)
{
    array_free(&file->entries);
    close_indirect(&file->descriptor);
    close_indirect(&file->of_last);
}

tpk_error *tensor_file_get(struct tensor_file *file, size_t index, const tpk_tensor **ret)
{
    const struct file_entry *entry = (const struct file_entry *)file->entries.items + index;
    if (entry->problem)
        return error_new(TPK_INVALID, "%s: %s", file->path, entry->problem);
    if ((*ret = entry->tensor))
        return NULL;
    close_indirect(&file->of_last);
    file->of_last = fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0);
    if (file->of_last < 0)
        return error_from_errno("cannot read %s", file->path);
    tpk_tensor like = {.arena = file->arena, .target = file->target};
    return about_file(file->path, npz_read_entry(&file->of_last, entry, &like, ret));
}
