/* What the libFuzzer targets share. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : (fputs(#condition "\n", stderr), abort()))

/* The path of a file that holds the input. */
static inline const char *input_as_file(const uint8_t *data, size_t size)
{
    static int descriptor;
    static char path[32];
    if (!descriptor) {
        descriptor = memfd_create("input", 0);
        snprintf(path, sizeof(path), "/proc/self/fd/%d", descriptor);
    }
    REQUIRE(ftruncate(descriptor, (off_t)size) == 0 &&
            pwrite(descriptor, data, size, 0) == (ssize_t)size);
    return path;
}
