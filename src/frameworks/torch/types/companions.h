/* The types that travel with tensors, as objects. Their readers keep the decoder. */
#pragma once

#include "frameworks/torch/tensor/decode.h"
#include "object/object.h"
#include "target/lent.h"

bool companion_is_known(const char *type_name);
/* The type must be a known one. Its subprinter is NULL if `print` should leave it alone. */
const char *companion_printer(const char *type_name);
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

tpk_error *read_complex(struct decoder *decoder, uint64_t address, struct object *ret);
tpk_error *read_device_members(struct decoder *decoder, size_t type_want, size_t index_want,
                               uint64_t address, const char **ret);
