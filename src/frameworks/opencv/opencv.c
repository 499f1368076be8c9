/* cv::Mat, of OpenCV 3 and 4. The arrays of a fixed size are in matx.c. */
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "frameworks/framework.h"
#include "frameworks/opencv/matx.h"
#include "target/type_name.h"

#define CORE_LIBRARY "libopencv_core.so"
#define MAIN_HEADER "opencv2/core/mat.hpp"

/* What its macros put in `flags`. */
enum {
    MAGIC = 0x42ff,
    DEPTHS = 8,
    MAX_CHANNELS = 512,
    MAX_DIMS = 32,
};

enum {
    MAT,
    FLAGS,
    DIMS,
    DATA,
    DATA_START,
    DATA_LIMIT,
    SIZES,
    STEPS
};

static const struct want wants[] = {
    [MAT] = {0, "cv::Mat", ".", REQUIRED},
    [FLAGS] = {0, "cv::Mat", "flags", REQUIRED},
    [DIMS] = {0, "cv::Mat", "dims", REQUIRED},
    [DATA] = {0, "cv::Mat", "data", REQUIRED},
    [DATA_START] = {0, "cv::Mat", "datastart", REQUIRED},
    [DATA_LIMIT] = {0, "cv::Mat", "datalimit", REQUIRED},
    [SIZES] = {0, "cv::Mat", "size.p", REQUIRED},
    [STEPS] = {0, "cv::Mat", "step.p", REQUIRED},
};

static const struct library layouts = {
    "opencv", {wants, COUNT(wants), (const char *const[]){"cv", NULL}}, "matrix", NULL};

struct version {
    long major, minor, revision;
};

static bool parse_version(const char *text, struct version *ret)
{
    long *numbers[] = {&ret->major, &ret->minor, &ret->revision};
    for (size_t i = 0; i < COUNT(numbers); i++) {
        char *end;
        *numbers[i] = strtol(text, &end, 10);
        if (end == text || (i + 1 < COUNT(numbers) && *end != '.'))
            return false;
        text = end + 1;
    }
    return true;
}

/* The library holds the text of cv::getBuildInformation(), which begins with its version. That is
 * more reliable than its file's name, which may have no version or only a part of one. */
static bool find_version(const struct elf_file *file, struct version *ret)
{
    static const char marker[] = "General configuration for OpenCV ";
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(file, ".rodata", &header);
    const Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    if (!data || !data->d_buf)
        return false;
    const char *start = data->d_buf, *found = memmem(start, data->d_size, marker, strlen(marker));
    char text[32] = "";
    if (!found || data->d_size - (size_t)(found - start) < strlen(marker) + sizeof(text))
        return false;
    memcpy(text, found + strlen(marker), sizeof(text) - 1);
    return parse_version(text, ret);
}

/* The library is in PREFIX/lib or PREFIX/lib/TRIPLET. The headers are in PREFIX/include/opencvN
 * since release 4, and were directly in PREFIX/include before. */
static const char *find_headers(const char *library, long major, struct arena *arena)
{
    const char *prefix = path_directory(arena, path_directory(arena, library));
    if (strcmp(path_base(prefix), "lib") == 0)
        prefix = path_directory(arena, prefix);
    const char *folders[] = {arena_printf(arena, "%s/include/opencv%ld", prefix, major),
                             arena_printf(arena, "%s/include", prefix)};
    for (size_t i = 0; i < COUNT(folders); i++)
        if (file_exists(arena_printf(arena, "%s/" MAIN_HEADER, folders[i])))
            return folders[i];
    return NULL;
}

static tpk_error *describe(struct installation *install, const struct elf_file *file,
                           bool is_replaced, struct arena *arena)
{
    struct version version;
    if (!find_version(file, &version))
        return error_new(TPK_NOT_FOUND, "%s does not say which OpenCV it is", install->library);
    install->release = arena_printf(arena, "%ld", version.major);
    install->include_dir =
        is_replaced ? NULL : find_headers(install->library, version.major, arena);
    /* A system may have several versions of the library, and the headers of only one. */
    install->headers_match = arena_printf(
        arena, "CV_VERSION_MAJOR == %ld && CV_VERSION_MINOR == %ld && CV_VERSION_REVISION == %ld",
        version.major, version.minor, version.revision);
    return NULL;
}

static const struct probe_recipe recipe = {
    .name = "opencv",
    .title = "OpenCV",
    .schema = &layouts.schema,
    .main_class = MAT,
    .parts =
        &(const struct part_info){"core", true, MAIN_HEADER " opencv2/core/version.hpp", "matrix"},
    .part_count = 1,
    .file_prefix = CORE_LIBRARY,
    .file_patterns = (const char *const[]){CORE_LIBRARY "*", "lib*/" CORE_LIBRARY "*",
                                           "lib/*-linux-gnu/" CORE_LIBRARY "*", NULL},
    .describe = describe,
};

static bool knows(const char *type_name)
{
    return type_matches(type_name, "cv::Mat") || type_matches(type_name, "cv::Mat_<") ||
           matx_knows(type_name);
}

/* The major release, from a name that goes on with ".406" or ".4.6.0"; or NULL. */
static const char *find_release(const struct module *core, struct arena *arena)
{
    const char *suffix = strstr(path_base(path_resolve(arena, core->path)), ".so.");
    return suffix ? arena_printf(arena, "%.1s", suffix + strlen(".so.")) : NULL;
}

static tpk_error *refuse_release_5(void)
{
    return error_new(TPK_NO_LAYOUT, "OpenCV 5 numbers its types anew, and is not decoded");
}

/* Reads the cv::Mat itself. The layout is borrowed from the debugger if the program's debug info
 * has it. Clang only declares the class, so a shipped or probed layout is needed there. */
static tpk_error *read_header(const struct reader *reader, struct lent value,
                              struct layout *borrowed, struct record *ret)
{
    const struct module *core = NULL;
    TRY(target_module_named(reader->target, CORE_LIBRARY, &core));
    const char *release = core ? find_release(core, reader->arena) : NULL;
    if (release && *release > '4')
        return refuse_release_5();
    TRY(layout_init(borrowed, &layouts.schema));
    tpk_error *error = layout_borrow(borrowed, reader->target, value);
    const struct layout *layout = error ? &reader->own->layout : borrowed;
    if (error && !core)
        return error;
    TRY(error_drop_unless_fatal(error));
    if (layout != borrowed)
        TRY(reader_need_layout(
            reader, &layouts,
            (struct library_instance){.module = core, .release = release, .recipe = &recipe}));
    /* In release 5, size.p is an array and no longer a pointer. */
    if (layout_size(layout, SIZES) != sizeof(uint64_t))
        return refuse_release_5();
    return record_read(ret, reader->target, layout, MAT, value.address);
}

static tpk_error *read_mat(const struct reader *reader, struct lent value, struct object *ret)
{
    static const struct family family = {.name = "cv::Mat"};
    static const char *const depths[DEPTHS] = {"uint8", "int8",    "uint16",  "int16",
                                               "int32", "float32", "float64", "float16"};
    AUTO_LAYOUT borrowed = {0};
    struct record mat;
    TRY(read_header(reader, value, &borrowed, &mat));
    uint64_t flags = record_unsigned(&mat, FLAGS), dims = record_unsigned(&mat, DIMS);
    if (flags >> 16 != MAGIC || dims > MAX_DIMS || dims == 1)
        return error_new(TPK_CORRUPT, "no matrix there: not constructed yet, or destroyed");
    tpk_tensor like = {.family = &family,
                       .dtype = dtype_named(depths[flags % DEPTHS]),
                       .data = record_unsigned(&mat, DATA)},
               *tensor = NULL;
    int64_t channels = (int64_t)(flags / DEPTHS % MAX_CHANNELS) + 1, *shape = NULL, *strides = NULL;
    int rank = dims ? (int)dims : 2; /* an empty one has 0 rows and columns */
    TRY(reader_dims(reader, record_unsigned(&mat, SIZES), rank, sizeof(int32_t), &shape));
    TRY(reader_dims(reader, record_unsigned(&mat, STEPS), rank, sizeof(int64_t), &strides));
    if (like.data && strides[rank - 1] != channels * like.dtype->size)
        return error_new(TPK_CORRUPT, "its steps do not suit its type");
    shape[rank] = channels;
    strides[rank] = like.dtype->size;
    TRY(reader_make(reader, like,
                    &(struct strided){rank + (channels > 1), shape, strides, true, NULL}, ret,
                    &tensor));
    struct extent extent;
    uint64_t start = record_unsigned(&mat, DATA_START), limit = record_unsigned(&mat, DATA_LIMIT);
    if (tensor->numel && start && limit && tensor_extent(tensor, &extent) &&
        (extent.low < 0 || like.data < start || like.data > limit ||
         (uint64_t)extent.high > limit - like.data))
        tensor_lacks_values(tensor, "it reaches outside its buffer");
    return NULL;
}

static tpk_error *read(const struct reader *reader, struct lent value, struct object *ret)
{
    return matx_knows(value.name) ? matx_read(reader, value, ret) : read_mat(reader, value, ret);
}

const struct framework opencv_framework = {
    .name = "opencv",
    .title = "OpenCV",
    .type_prefixes = (const char *const[]){"cv::Mat", "cv::Vec<", "cv::Scalar_<", NULL},
    .knows = knows,
    .read = read,
    .layouts = &layouts,
    .probe = &recipe,
};
