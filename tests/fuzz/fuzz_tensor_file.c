/* .npz and .safetensors files. A tensor that is accepted can be read to its end and equals itself;
 * an error starts with the path and is printable. */
#include <string.h>

#include "base/file.h"
#include "fuzz.h"
#include "import/tensor_file.h"
#include "scans.h"

static void check(const char *path, const char *key, const char *likely_key)
{
    AUTO_ARENA arena = {0};
    AUTO_CLOSE int descriptor = -1;
    const tpk_tensor *tensor;
    tpk_error *error = tensor_file_read(path, key, likely_key, &(tpk_tensor){.arena = &arena},
                                        &descriptor, &tensor);
    if (error) {
        const char *message = tpk_error_message(error);
        REQUIRE(tpk_error_code(error) == TPK_INVALID && starts_with(message, path));
        REQUIRE(strcmp(message, printable(&arena, message)) == 0);
    } else if (tensor->dtype->kind != DTYPE_OPAQUE) {
        require_consistent_scans(tensor);
    }
    tpk_error_free(error);
}

static void check_whole(const char *path)
{
    AUTO_ARENA arena = {0};
    CLEANUP(tensor_file_close) struct tensor_file file = TENSOR_FILE_CLOSED;
    tpk_error *error = tensor_file_open(path, &arena, NULL, &file);
    for (size_t i = 0; !error && i < file.entries.count; i++) {
        const tpk_tensor *tensor;
        error = tensor_file_get(&file, i, &tensor);
        if (!error && tensor->dtype->kind != DTYPE_OPAQUE)
            require_consistent_scans(tensor);
    }
    REQUIRE(!error || starts_with(tpk_error_message(error), path));
    tpk_error_free(error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* The name tells the format, so the input gets a link of each kind in the current directory. */
    static const char *const names[] = {"fuzz-input.npz", "fuzz-input.safetensors"};
    const char *input = input_as_file(data, size);
    for (size_t i = 0; i < COUNT(names); i++) {
        unlink(names[i]);
        REQUIRE(symlink(input, names[i]) == 0);
        check(names[i], "a", NULL);
        check(names[i], NULL, "b");
        check_whole(names[i]);
        unlink(names[i]);
    }
    return 0;
}
