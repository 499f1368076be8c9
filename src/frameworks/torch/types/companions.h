/* Companions are the PyTorch types that are found beside tensors, such as IValue, IntArrayRef and
 * torch::nn::Module. Each is read as an object. Its children are read later through the decoder, so
 * the decoder must live as long as the object. */
#pragma once

#include "frameworks/torch/tensor/decode.h"
#include "object/object.h"
#include "target/lent.h"

bool companion_is_known(const char *type_name);
/* Returns the subprinter of a known type, or NULL if `print` should leave that type alone. */
const char *companion_printer(const char *type_name);
/* Reads a value of a known type. */
tpk_error *companion_read(struct decoder *decoder, struct lent value, struct object *ret);

/* Reads a type that is no template. Its members are in the layout, so the debugger need not
 * describe it. */
typedef tpk_error *plain_reader(struct decoder *decoder, uint64_t address, struct object *ret);

plain_reader read_handle, read_stable_handle, read_long, read_symint; /* companions.c */
plain_reader read_scalar, read_options, read_device, read_type_meta, read_key_set,
    read_storage;                               /* values.c */
plain_reader read_ivalue, read_list, read_dict; /* ivalue.c */
plain_reader read_iterator;                     /* iterator.c */
plain_reader read_context, read_saved_variable; /* context.c */

plain_reader read_module; /* module.c */
/* script.c: a c10::ivalue::Object, and a class whose first member points to one. */
plain_reader read_script_object, read_script_handle;

/* Reads the tensor whose TensorImpl is at `impl`. */
tpk_error *read_impl(struct decoder *decoder, uint64_t impl, struct object *ret);
/* Reads an IValue as the item of a list, which is shown without "IValue(...)" around it. */
plain_reader read_bare_ivalue;
/* Gives the name of an IValue's tag, such as "Tensor". */
tpk_error *read_ivalue_tag(struct decoder *decoder, uint64_t address, const char **ret);
/* Checks the class of an object that an IValue points to, and that it has references. */
tpk_error *expect_alive(struct decoder *decoder, uint64_t object, const char *class);

/* Makes a list of items that lie `item_size` bytes apart, headed "TITLE(length=N)". */
tpk_error *list_object(struct decoder *decoder, const char *title, struct span items,
                       uint64_t item_size, plain_reader *read_item, struct object *ret);

tpk_error *read_complex(struct decoder *decoder, uint64_t address, struct object *ret);
/* Gives the name of a device, such as "cuda:0", whose type and index are two members of the object
 * at `address`. */
tpk_error *read_device_members(struct decoder *decoder, size_t type_want, size_t index_want,
                               uint64_t address, const char **ret);

/* Reads the saved_data of the AutogradContext at `context`. The caller has needed PART_CONTEXT. */
tpk_error *read_saved_data(struct decoder *decoder, uint64_t context, struct object *ret);
