/* The types that travel with tensors, as objects. Their readers keep the decoder. */
#pragma once

#include "frameworks/torch/tensor/decode.h"
#include "object/object.h"
#include "target/lent.h"

/* The group of printers that a type belongs to, or NULL if we do not know the type. */
const char *companion_group(const char *type_name);
/* A type that we do not know gives a foreign object. */
tpk_error *companion_read(struct decoder *decoder, struct lent value, struct object *ret);

/* Readers of what needs no lent type. */
typedef tpk_error *plain_reader(struct decoder *decoder, uint64_t address, struct object *ret);

plain_reader read_handle, read_long, read_symint; /* companions.c */
plain_reader read_scalar, read_options, read_device, read_type_meta, read_key_set,
    read_storage;                               /* values.c */
plain_reader read_ivalue, read_list, read_dict; /* ivalue.c */
plain_reader read_iterator;                     /* iterator.c */
plain_reader read_context, read_saved_variable; /* context.c */

plain_reader read_module; /* module.c */

tpk_error *read_impl(struct decoder *decoder, uint64_t impl, struct object *ret);
/* An IValue as a list's item: without the "IValue(...)" around it. */
plain_reader read_bare_ivalue;

/* A list of items that lie `item_size` apart, headed "TITLE(length=N)". */
tpk_error *list_object(struct decoder *decoder, const char *title, struct span items,
                       uint64_t item_size, plain_reader *read_item, struct object *ret);

/* As Python writes them. */
struct object integer_object(struct arena *arena, int64_t value);
struct object double_object(struct arena *arena, double value);
struct object bool_object(bool value);
tpk_error *read_complex(struct decoder *decoder, uint64_t address, struct object *ret);
tpk_error *read_device_members(struct decoder *decoder, size_t type_want, size_t index_want,
                               uint64_t address, const char **ret);
