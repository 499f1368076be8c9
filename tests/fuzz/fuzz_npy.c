/* .npy files. One that is accepted can be read to its end, and equals itself. */
#include "base/file.h"
#include "export/npy.h"
#include "fuzz.h"
#include "scans.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA arena = {0};
    AUTO_CLOSE int descriptor = -1;
    const tpk_tensor *tensor;
    REQUIRE(!file_open(input_as_file(data, size), &descriptor));
    tpk_error *error = npy_read(descriptor, &(tpk_tensor){.arena = &arena}, &tensor);
    if (!error)
        require_consistent_scans(tensor);
    tpk_error_free(error);
    return 0;
}
