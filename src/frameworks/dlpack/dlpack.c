/* DLPack's tensors. The numbers of its dtypes and devices are fixed by its specification. */
#include <inttypes.h>
#include <string.h>

#include "frameworks/framework.h"
#include "tensor/place.h"

static const struct family families[] = {
    {.name = "DLTensor"}, {.name = "DLManagedTensor"}, {.name = "DLManagedTensorVersioned"}};

static const struct family *family_of(const char *type_name)
{
    for (size_t i = 0; i < COUNT(families); i++)
        if (strcmp(type_name, families[i].name) == 0)
            return &families[i];
    return NULL;
}

static bool knows(const char *type_name)
{
    return family_of(type_name) != NULL;
}

static tpk_error *read_dtype(const struct reader *reader, struct lent tensor,
                             const struct dtype **ret)
{
    static const char *const names[] = {"int",
                                        "uint",
                                        "float",
                                        "handle",
                                        "bfloat",
                                        "complex",
                                        "bool",
                                        "float8_e3m4",
                                        "float8_e4m3",
                                        "float8_e4m3b11fnuz",
                                        "float8_e4m3fn",
                                        "float8_e4m3fnuz",
                                        "float8_e5m2",
                                        "float8_e5m2fnuz",
                                        "float8_e8m0fnu",
                                        "float6_e2m3fn",
                                        "float6_e3m2fn",
                                        "float4_e2m1fn"};
    enum {
        FIRST_OF_ONE_SIZE = 6
    };
    uint64_t code, bits;
    TRY(reader_unsigned(reader, tensor, "dtype.code", &code));
    TRY(reader_unsigned(reader, tensor, "dtype.bits", &bits));
    if (code >= COUNT(names) || bits == 0)
        return error_new(TPK_CORRUPT, "unknown dtype code %" PRIu64 " of %" PRIu64 " bits", code,
                         bits);
    bool named_whole = code >= FIRST_OF_ONE_SIZE && (bits == 8 || !dtype_named(names[code]));
    *ret = dtype_or_undecoded(
        named_whole ? names[code] : arena_printf(reader->arena, "%s%" PRIu64, names[code], bits),
        reader->arena);
    return NULL;
}

static tpk_error *read_device(const struct reader *reader, struct lent tensor, const char **device,
                              const char **memory)
{
    static const struct {
        const char *name, *memory;
    } devices[] = {
        [1] = {"cpu", NULL},     [2] = {"cuda", NULL},       [3] = {"cpu", "pinned"},
        [4] = {"opencl", NULL},  [7] = {"vulkan", NULL},     [8] = {"metal", NULL},
        [9] = {"vpi", NULL},     [10] = {"rocm", NULL},      [11] = {"cpu", "pinned"},
        [12] = {"ext", NULL},    [13] = {"cuda", "managed"}, [14] = {"oneapi", NULL},
        [15] = {"webgpu", NULL}, [16] = {"hexagon", NULL},   [17] = {"maia", NULL},
        [18] = {"trn", NULL},
    };
    uint64_t type;
    int64_t index;
    TRY(reader_unsigned(reader, tensor, "device.device_type", &type));
    TRY(reader_signed(reader, tensor, "device.device_id", &index));
    if (type >= COUNT(devices) || !devices[type].name)
        return error_new(TPK_CORRUPT, "unknown device type %" PRIu64, type);
    *memory = devices[type].memory;
    *device = strcmp(devices[type].name, "cpu") == 0
                  ? "cpu"
                  : arena_printf(reader->arena, "%s:%" PRId64, devices[type].name, index);
    return NULL;
}

/* The lanes of a vector type become a last dimension. */
static tpk_error *read_dims(const struct reader *reader, struct lent tensor, struct strided *layout)
{
    uint64_t shape_at, strides_at, lanes;
    int64_t rank, *shape = NULL, *strides = NULL;
    TRY(reader_signed(reader, tensor, "ndim", &rank));
    TRY(reader_unsigned(reader, tensor, "shape", &shape_at));
    TRY(reader_unsigned(reader, tensor, "strides", &strides_at));
    TRY(reader_unsigned(reader, tensor, "dtype.lanes", &lanes));
    TRY(reader_dims(reader, shape_at, rank, sizeof(int64_t), &shape));
    if (strides_at)
        TRY(reader_dims(reader, strides_at, rank, sizeof(int64_t), &strides));
    if (lanes == 0)
        return error_new(TPK_CORRUPT, "its dtype has no lanes");
    shape[rank] = (int64_t)lanes;
    for (int64_t dim = 0; strides && dim < rank; dim++)
        if (__builtin_mul_overflow(strides[dim], lanes, &strides[dim]))
            return error_new(TPK_CORRUPT, "its strides overflow");
    if (strides)
        strides[rank] = 1;
    *layout = (struct strided){(int)rank + (lanes > 1), shape, .strides = strides};
    return NULL;
}

static tpk_error *read(const struct reader *reader, struct lent value, struct object *ret)
{
    tpk_tensor like = {.family = family_of(value.name)}, *tensor = NULL;
    uint64_t major = 1, offset;
    if (like.family == &families[2])
        TRY(reader_unsigned(reader, value, "version.major", &major));
    if (major != 1)
        return error_new(TPK_NO_LAYOUT, "it is of DLPack %" PRIu64 ", not 1", major);
    if (like.family != &families[0])
        TRY(reader_find(reader, value, "dl_tensor", &value));
    struct strided layout = {0};
    const char *memory = NULL;
    TRY(read_dims(reader, value, &layout));
    TRY(read_dtype(reader, value, &like.dtype));
    TRY(read_device(reader, value, &layout.device, &memory));
    TRY(reader_unsigned(reader, value, "data", &like.data));
    TRY(reader_unsigned(reader, value, "byte_offset", &offset));
    like.data += like.data ? offset : 0;
    TRY(reader_make(reader, like, &layout, ret, &tensor));
    if (memory)
        tensor_add_memory(tensor, memory);
    return NULL;
}

const struct framework dlpack_framework = {
    .name = "dlpack",
    .title = "DLPack",
    .type_prefixes = (const char *const[]){"DLTensor", "DLManagedTensor", NULL},
    .knows = knows,
    .read = read,
};
