/* .npy files. One that is accepted can be read to its end, and equals itself. */
#include "base/file.h"
#include "export/npy.h"
#include "fuzz.h"
#include "scan/diff.h"
#include "scan/stats.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA arena = {0};
    AUTO_CLOSE int descriptor = -1;
    const tpk_tensor *tensor;
    REQUIRE(!file_open(input_as_file(data, size), &descriptor));
    tpk_error *error = npy_read(descriptor, &(tpk_tensor){.arena = &arena}, &tensor);
    if (!error) {
        struct tally tally;
        struct difference difference;
        REQUIRE(!tensor_stats(tensor, (struct scan_options){.threads = 1}, &tally));
        REQUIRE(tally.finite + tally.nan + tally.inf == tensor->numel);
        REQUIRE(!tensor_diff(tensor, tensor, (struct tolerance){0, 0}, &difference,
                             (struct scan_options){1, false}));
        REQUIRE(difference.count == 0);
    }
    tpk_error_free(error);
    return 0;
}
