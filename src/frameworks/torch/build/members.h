/* The list in members.def, expanded into enums that index the tables below. */
#pragma once

#include "layout/recipe.h"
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

#define ALL_PARTS (PART_BIT(PART_COUNT) - 1)

extern const struct part_info torch_parts[PART_COUNT];
extern const struct schema torch_schema;
