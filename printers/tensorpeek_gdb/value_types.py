"""Questions about gdb's types that need no help from the library."""

from __future__ import annotations

import gdb

from . import issued

TENSOR_TYPES = ("at::Tensor", "at::TensorBase")
NAMESPACES = ("at::", "c10::", "torch::", "caffe2::")
INTEGERS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_ENUM, gdb.TYPE_CODE_CHAR)
REFERENCES = (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)


def plain_type(value: gdb.Value) -> gdb.Type:
    """Returns the type of a value, or of what it refers to, without typedefs."""
    type_ = value.type.strip_typedefs()
    return type_.target().strip_typedefs() if type_.code in REFERENCES else type_


def is_written(type_: gdb.Type) -> bool:
    """Whether a type is from the debug info that we have written, and only the library can read it.

    A tensor there is like any other. So are plain numbers, and a struct with no namespace.
    """
    if not issued.debug_files or "::" not in (type_.name or "") or type_.name in TENSOR_TYPES:
        return False
    return bool(type_.sizeof and type_.objfile and type_.objfile.filename in issued.debug_files)


def is_operator(function: gdb.Symbol | None) -> bool:
    """Whether a function is from the debug info that we have written."""
    return function is not None and function.symtab.objfile.filename in issued.debug_files


def address_in_memory(value: gdb.Value) -> gdb.Value | None:
    """Returns value.address, safely.

    For an array that is not in memory, gdb would call malloc in the debuggee to give it an address.
    """
    while plain_type(value).code == gdb.TYPE_CODE_ARRAY:
        value = value[plain_type(value).range()[0]]
    return None if plain_type(value).code == gdb.TYPE_CODE_STRING else value.address


def name_of(type_: gdb.Type) -> str | None:
    """Returns the name of a struct, or of one that is referred to. In C it may be a typedef's."""
    name = None
    while type_.code == gdb.TYPE_CODE_TYPEDEF or type_.code in REFERENCES:
        name, type_ = type_.name, type_.target()
    return type_.tag or (name if type_.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_ENUM) else None)


_python_objects: dict[str, bool] = {"_object": True}


def is_python_object(type_: gdb.Type) -> bool:
    """Whether a type is PyObject, or a struct that starts with one."""
    name = type_.tag
    if name is None or type_.code != gdb.TYPE_CODE_STRUCT:
        return False
    if name not in _python_objects:
        _python_objects[name] = [each.name for each in type_.fields()[:1]] == ["ob_base"]
    return _python_objects[name]


_module_access: dict[str, str] = {}


def module_access(type_: gdb.Type) -> str:
    """Whether a type is a torch::nn "module", a "holder" of one, or neither ("")."""
    name = type_.tag or ""
    if name not in _module_access:
        access = ""
        if name.startswith("torch::nn::ModuleHolder<") and name.endswith(">"):
            access = "holder"
        elif name == "torch::nn::Module" or (
            # These are often only declared, so that their bases cannot be seen.
            name.startswith("torch::nn::")
            and (name.endswith("Impl") or name.startswith("torch::nn::Cloneable<"))
        ):
            access = "module"
        elif type_.code == gdb.TYPE_CODE_STRUCT and not name.startswith("std::"):
            for field in type_.fields():
                if field.is_base_class and field.type is not None:
                    access = access or module_access(field.type.strip_typedefs())
            if not type_.sizeof:
                return access  # It is only declared here, so do not cache this answer.
        _module_access[name] = access
    return _module_access[name]


def is_found_by_address(type_: gdb.Type) -> bool:
    """Whether a pointer to a type is taken as a bare address, for the library to look at.

    That is so for a TensorImpl, a Python object, void, and a struct that a C interface keeps
    opaque.
    """
    is_opaque = type_.code == gdb.TYPE_CODE_VOID or (
        type_.code == gdb.TYPE_CODE_STRUCT and not type_.sizeof
    )
    return (
        is_opaque
        or (type_.tag or "").endswith(("TensorImpl", "THPVariable"))
        or is_python_object(type_)
    )
