/* A core's headers and notes, and reading memory by them. */
#include "cli/debuggee.h"
#include "fuzz.h"
#include "session.h"
#include "target/core_memory.h"
#include "target/search.h"

static void read_around(struct target *target, uint64_t address)
{
    char buffer[64];
    tpk_error_free(target_read_constant(target, address - 32, buffer, sizeof(buffer)));
    tpk_error_free(target_read_values(target, SPACE_WITH_FILES, address, buffer, sizeof(buffer)));
    tpk_error_free(core_survey(target, address, UINT64_C(1) << 40, &(const char *){NULL}));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* The sysroot keeps the files that an input names within the working directory. */
    AUTO_DEBUGGEE debuggee = {.core = input_as_file(data, size), .sysroot = "."};
    tpk_error *error = debuggee_open(&debuggee);
    if (error) {
        tpk_error_free(error);
        return 0;
    }
    struct target *target = &debuggee.session->target;
    for (size_t i = 0; i < target->core->segment_count && i < 16; i++) {
        read_around(target, target->core->segments[i].start);
        read_around(target, target->core->segments[i].held_end);
    }
    for (size_t i = 0; i < target->core->file_count && i < 16; i++)
        read_around(target, target->core->files[i].start);
    tpk_error_free(core_check_libraries(target, "lib"));
    AUTO_SEARCH search = {.target = target, .threads = 1};
    AUTO_ARRAY heaps = {0};
    error = heap_ranges(target, PAGE, &heaps);
    REQUIRE(!ARRAY_PUSH(&search.words, uint64_t, 1));
    tpk_error_free(error ? error : search_ranges(&search, heaps.items, heaps.count));
    return 0;
}
