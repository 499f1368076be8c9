/* Our walk over DWARF. An input is an ELF file. */
#include "frameworks/torch/build/members.h"
#include "fuzz.h"
#include "layout/resolve.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_LAYOUT layout = {0};
    struct resolve_request request = {.source.path = input_as_file(data, size),
                                      .parts = PART_BIT(PART_CORE),
                                      .unit_hints = "miniature",
                                      .budget = UINT64_MAX};
    REQUIRE(!layout_init(&layout, &torch_schema));
    tpk_error_free(layout_resolve(&layout, &request, &(const char *){NULL}));
    return 0;
}
