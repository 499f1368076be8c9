#include "frameworks/torch/build/members.h"

const struct part_info torch_parts[PART_COUNT] = {
#define PART(id, ...) {__VA_ARGS__},
#define WANT(...)
#include "frameworks/torch/build/members.def"
};

static const struct want wants[WANT_COUNT] = {
#define PART(...)
#define WANT(id, part, ...) {PART_##part, __VA_ARGS__},
#include "frameworks/torch/build/members.def"
};

static const char *const scopes[] = {
    "c10",         "at",
    "torch",       "caffe2",
    "ska_ordered", "c10::VariableVersion",
    "c10::IValue", "c10::InternedStrings",
    NULL,
};

const struct schema torch_schema = {wants, WANT_COUNT, scopes};
