/* A tensor in our own words: the summary line, the full text and the list of facts. */
#pragma once

#include "base/json.h"
#include "tensor/tensor.h"

/* Fills in what the caller's options lack, and checks their ranges. `given` may be NULL. */
tpk_error *print_options_settle(const struct tpk_print_options *given,
                                struct tpk_print_options *ret);

/* Adds a shape such as "[2, 3]", cut short after `most_dims` dimensions. */
void describe_shape(const tpk_tensor *tensor, int most_dims, struct text *out);

/* Adds the tensor as a JSON object, without its values; or only the members of that object. */
void describe_json(const tpk_tensor *tensor, struct json *json, const char *key);
void describe_json_members(const tpk_tensor *tensor, struct json *json);
/* Adds the member "shape", which is null if the tensor has none. */
void describe_shape_json(const tpk_tensor *tensor, struct json *json);
/* Adds a JSON array of sizes, with null for each that is unknown. */
void describe_symbolic_shape_json(const struct symbolic_shape *shape, struct text *out);
/* Adds the member "values_from", if the values come from a mapped file and not from the core. */
void describe_source_json(const tpk_tensor *tensor, struct json *json);

/* Adds a line with DEVICE_CAVEAT, if the values come from a device. */
void describe_device_caveat(const tpk_tensor *tensor, struct text *out);

/* Adds the tensor in one of the styles that tensorpeek.h lists. */
tpk_error *describe_tensor(const tpk_tensor *tensor, enum tpk_style style,
                           const struct tpk_print_options *options, struct text *out);
/* Adds the tensor in TPK_STYLE_FULL. Sets *lacks_values if a cause stands in the place of any
 * values. */
tpk_error *describe_in_full(const tpk_tensor *tensor, const struct tpk_print_options *options,
                            struct text *out, bool *lacks_values);
