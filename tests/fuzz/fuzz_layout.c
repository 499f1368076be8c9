/* Layout files, and what is done with one before it is believed. The checksum is put right. */
#include <string.h>
#include <zlib.h>

#include "frameworks/torch/build/fit.h"
#include "frameworks/torch/tensor/names.h"
#include "fuzz.h"
#include "layout/layout_file.h"

static void read_ones(void *context, int space, uint64_t address, void *buffer, size_t length,
                      enum tpk_origin *origin, enum tpk_answer *answer)
{
    (void)context, (void)space, (void)address;
    memset(buffer, 1, length);
    *origin = TPK_FROM_PROCESS;
    *answer = TPK_YES;
}

static void use(const struct layout *layout)
{
    struct target target = {.callbacks.read = read_ones};
    struct record record;
    AUTO_ARENA arena = {0};
    tpk_error *error = record_read(&record, &target, layout, IMPL, PAGE);
    for (size_t want = 0; !error && want < WANT_COUNT; want++)
        record_signed(&record, want);
    tpk_error_free(error);
    tpk_error_free(torch_layout_fits(layout, &target,
                                     (struct witness_tensor){PAGE, layout_size(layout, IMPL)}));
    /* It borrows the layout, and has no library in which to look for a device's own name. */
    struct torch_build build = {.target = &target, .layout = *layout, .sought_device_name = true};
    for (int i = 0; i < 8; i++) {
        tpk_error_free(torch_dtype(layout, (uint64_t)i, &arena, &(const struct dtype *){NULL}));
        tpk_error_free(torch_device(&build, i, 0, &arena, &(const char *){NULL}));
    }
    torch_key_set(layout, UINT64_MAX, &arena);
    torch_key_bit(layout, "Conjugate");
    target_deinit(&target);
}

static tpk_error *parse(struct layout *layout, struct text *text)
{
    TRY(layout_init(layout, &torch_schema));
    return layout_parse(layout, text->data, text->length);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_TEXT text = {0};
    AUTO_LAYOUT layout = {0};
    text_add_bytes(&text, (const char *)data, size);
    text_printf(&text, "crc32 %08lx\n", crc32_z(0, data, size));
    tpk_error *error = parse(&layout, &text);
    if (!error) {
        use(&layout);
        AUTO_TEXT printed = {0};
        AUTO_LAYOUT again = {0};
        layout_print(&layout, ALL_PARTS, &printed);
        REQUIRE(!parse(&again, &printed) && layouts_agree(&layout, &again));
    }
    tpk_error_free(error);
    return 0;
}
