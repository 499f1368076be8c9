/* members.def as enums and tables. */
#pragma once

#include "layout/record.h"

enum torch_part {
#define PART(id, ...) PART_##id,
#define WANT(...)
#include "frameworks/torch/build/members.def"
    PART_COUNT,
};

enum torch_want {
#define PART(...)
#define WANT(id, ...) id,
#include "frameworks/torch/build/members.def"
    WANT_COUNT,
};

#define PART_BIT(part) (1U << (part))
#define ALL_PARTS (PART_BIT(PART_COUNT) - 1)

struct part_info {
    const char *name;
    bool automatic;
    const char *headers, *units;
};

extern const struct part_info torch_parts[PART_COUNT];
extern const struct schema torch_schema;
