/* The decoders, on real objects whose memory is changed. An input is a subject, an operation, and
 * patches. A patch takes effect at some read, and from then on stays at that address. */
#include <string.h>

#include "fuzz.h"
#include "image.h"

enum {
    MAX_PATCHES = 8,
    MAX_READS = 4000,
    MAX_READS_OF_PYTHON = 30000,
    MAX_BYTES = 16 << 20,
};

struct patch {
    uint8_t read, word;
    uint8_t how; /* a byte, a word, a small addition, or the address of another read */
    uint8_t value[8];
};

static struct {
    struct patch patches[MAX_PATCHES];
    uint64_t addresses[MAX_PATCHES], words[MAX_PATCHES], seen[256];
    size_t count, reads, bytes;
    bool is_of_python;
} run;

static void settle(size_t nth, uint64_t address, const char *buffer, size_t length)
{
    const struct patch *patch = &run.patches[nth];
    size_t offset = 8 * (patch->word % ((length + 7) / 8));
    uint64_t word = 0;
    memcpy(&word, buffer + offset, length - offset < 8 ? length - offset : 8);
    if (patch->how % 4 == 0)
        ((uint8_t *)&word)[patch->value[1] % 8] = patch->value[0];
    else if (patch->how % 4 == 1)
        memcpy(&word, patch->value, sizeof(word));
    else if (patch->how % 4 == 2)
        word += (uint64_t)(int8_t)patch->value[0];
    else
        word = run.seen[patch->value[0] % (run.reads + 1)];
    run.addresses[nth] = address + offset;
    run.words[nth] = word;
}

static enum tpk_answer tamper(uint64_t address, void *buffer, size_t length, bool succeeded)
{
    if (run.reads > (run.is_of_python ? MAX_READS_OF_PYTHON : MAX_READS) ||
        (run.bytes += length) > MAX_BYTES)
        return TPK_ABORT;
    run.seen[run.reads % COUNT(run.seen)] = address;
    for (size_t i = 0; succeeded && i < run.count; i++) {
        /* Python's readers make many more reads before they come to the end. */
        size_t page = run.patches[i].how / (run.is_of_python ? 4U : 64U);
        if (run.reads == run.patches[i].read + 256 * page)
            settle(i, address, buffer, length);
        for (size_t byte = 0; run.addresses[i] && byte < sizeof(run.words[i]); byte++)
            if (run.addresses[i] + byte - address < length)
                ((uint8_t *)buffer)[run.addresses[i] + byte - address] =
                    (uint8_t)(run.words[i] >> 8 * byte);
    }
    run.reads++;
    return succeeded ? TPK_YES : TPK_NO;
}

static void ask(struct image *image, size_t subject, enum operation operation)
{
    AUTO_FREE char *text = NULL;
    image->polls_left = operation >= GRAPH ? 1000 : 3;
    tpk_error *error = image_ask(image, subject, operation, &text);
    check_answer(operation, error, text);
    tpk_error_free(error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct image *images;
    static size_t count;
    if (!images) {
        images = images_open(&count);
        /* So that what a session remembers is true. */
        for (struct image *image = images; image < images + count; image++->tamper = tamper)
            for (size_t subject = 0; subject < image->subjects.count; subject++)
                ask(image, subject, subject ? SHOW_FULL : image->paths.count ? STACK : LIST);
    }
    if (size < 4)
        return 0;
    memset(&run, 0, sizeof(run));
    run.count = (size - 4) / sizeof(struct patch);
    run.count = run.count < MAX_PATCHES ? run.count : MAX_PATCHES;
    memcpy(run.patches, data + 4, run.count * sizeof(struct patch));
    struct image *image = &images[data[0] % count];
    if ((run.is_of_python = image->paths.count)) {
        enum operation operation = data[3] < 128   ? NAMED
                                   : data[3] < 200 ? STACK
                                   : data[3] < 240 ? BACKTRACE
                                                   : MEMORY + data[3] % 2;
        ask(image, operation == NAMED ? data[1] % image->paths.count : 0, operation);
        return 0;
    }
    ask(image, (data[1] + 256U * data[2]) % image->subjects.count,
        data[3] < 8    ? LIST + data[3] % 2
        : data[3] < 11 ? GRAPH
                       : data[3] % SAVE);
    return 0;
}
