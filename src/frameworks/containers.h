/* Lists and optionals whose items may belong to any framework, such as std::vector<cv::Mat>. */
#pragma once

#include "frameworks/reader.h"

bool is_standard_container(const char *type_name);
/* The type must be one that is_standard_container accepts. */
tpk_error *read_standard_container(const struct reader *reader, struct lent value,
                                   struct object *ret);

/* Reads one item of a list. `context` is what was given to make_list. */
typedef tpk_error *item_reader(void *context, uint64_t address, struct object *ret);

/* A list of items that lie `item_size` apart, headed "TITLE(length=N)". Items are read only when
 * they are asked for, so `context` must live as long as the arena. */
tpk_error *make_list(struct arena *arena, const char *title, struct span items, uint64_t item_size,
                     item_reader *read_item, void *context, struct object *ret);

/* A list of `count` items at `data`, of the type that is the first template argument of `list`. */
tpk_error *read_typed_list(const struct reader *reader, const char *title, struct lent list,
                           uint64_t data, uint64_t count, struct object *ret);
/* A list of `count` longs at `data`. */
tpk_error *read_long_list(const struct reader *reader, uint64_t data, uint64_t count,
                          struct object *ret);
/* Checks the count, and that the last item can be read. Otherwise one bad pointer would be reported
 * once for each item. */
tpk_error *check_items(struct target *target, uint64_t data, uint64_t count, uint64_t item_size,
                       struct span *ret);
tpk_error *read_long_at(struct target *target, struct arena *arena, uint64_t address,
                        struct object *ret);

/* The contents of an optional, which are at `path` in it if its flag `engaged` is 1. */
tpk_error *read_optional_contents(const struct reader *reader, struct lent optional,
                                  uint64_t engaged, const char *path, struct object *ret);
/* Finds the items of a std::vector, whatever its allocator. */
tpk_error *read_vector_span(const struct reader *reader, struct lent vector, uint64_t item_size,
                            struct span *ret);
