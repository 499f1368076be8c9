"""`tensor args` and `print` against the values really passed, for each type of parameter."""

import json
import re
from collections import defaultdict
from typing import NamedTuple

import pytest
from harness import SOURCES, run
from operators import libtorch_cpu

INTEGER_REGISTERS = 6
# Python cannot reach every operator, so each situation gets a few to choose from.
CANDIDATES = 2


class Operator(NamedTuple):
    name: str
    symbol: str
    types: list  # of its `call`; `redispatch` takes a DispatchKeySet before them


def split_parameters(text):
    types, depth = [""], 0
    for character in text:
        depth += (character == "<") - (character == ">")
        if character == "," and depth == 0:
            types.append("")
        else:
            types[-1] += character
    return [each.strip() for each in types if each]


def operators_of(library):
    """The library's `redispatch` functions, and every parameter type of its at::_ops."""
    command = ("nm", "--dynamic", "--defined-only", "--no-sort", "--format=just-symbols", library)
    symbols = [line for line in run(*command).stdout.split() if line.startswith("_ZN2at4_ops")]
    names = run("c++filt", input="\n".join(symbols)).stdout.splitlines()
    operators, all_types = [], set()
    for symbol, name in sorted(zip(symbols, names)):
        found = re.fullmatch(r"at::_ops::(\w+)::(call|redispatch)\((.*)\)", name)
        if found:
            types = split_parameters(found[3])
            all_types.update(types)
            if found[2] == "redispatch":
                operators.append(Operator(found[1], symbol, types[1:]))
    return operators, all_types


def is_optional(cxx_type):
    return re.match(r"\w+::[oO]ptional", cxx_type) is not None


def may_never_take_a_register(cxx_type):
    """These are three words in some releases."""
    return is_optional(cxx_type) and re.search("ArrayRef|string_view", cxx_type) is not None


def situations(types):
    """Each parameter's type, how far along it comes, and whether another follows it. Only one that
    follows can show that a parameter took the right amount of room."""
    for index, each in enumerate(types):
        # The least number of integer registers in use; the key set has the first.
        taken = 1 + sum(t != "double" and not may_never_take_a_register(t) for t in types[:index])
        position = "early" if index < 2 else "middle" if taken < INTEGER_REGISTERS else "spilled"
        yield each, position, "followed" if index + 1 < len(types) else "last"


def variants(types):
    chosen = ["set"]
    if any("optional" in each.lower() for each in types):
        chosen.append("unset")
    if any(is_optional(each) and "ArrayRef" in each for each in types):
        chosen.append("empty")
    return chosen


def a_few_per_situation(operators):
    chosen, counts = [], defaultdict(int)
    for operator in sorted(operators, key=lambda each: -len(set(each.types))):
        own = set(situations(operator.types))
        if any(counts[situation] < CANDIDATES for situation in own):
            chosen.append(operator)
            for situation in own:
                counts[situation] += 1
    return chosen


def every_signature(operators):
    one_each = {tuple(operator.types): operator for operator in operators}
    return [*one_each.values(), *a_few_per_situation(operators)]


def summary(value):
    if isinstance(value, dict):
        return {"shape": value.get("shape")}
    return [summary(item) for item in value] if isinstance(value, list) else value


def true_reading(answer):
    """The arguments of the reading that shows what was passed, or None."""
    for reading in answer["readings"]:
        keys, *values = [summary(each["value"]) for each in reading["arguments"]]
        # The mode of operator_calls.py adds the key Python, and the tracer takes its own away.
        names = re.findall(r"\w+", keys)
        if "Python" in names and "Tracer" not in names and repr(values) == repr(answer["passed"]):
            return reading["arguments"]
    return None


def is_same_text(printed, shown, cxx_type):
    """gdb writes plain numbers in its own way."""
    if cxx_type in ("double", "signed char"):
        return float(printed.split()[0]) == float(shown)
    return printed.lower().split() == shown.lower().split()


def ask_gdb(gdb, python, library, operators):
    records = [{**each._asdict(), "variants": variants(each.types)} for each in operators]
    (gdb.home / "operators.json").write_text(json.dumps(records))
    out = gdb.run(
        [f"source {SOURCES / 'operator_calls_gdb.py'}"],
        *("--args", python, SOURCES / "operator_calls.py", library, "operators.json"),
    )
    assert (gdb.home / "answers.json").exists(), out.text[-4000:]
    return json.loads((gdb.home / "answers.json").read_text())


@pytest.mark.library_symbols(False)
@pytest.mark.parametrize(
    "choose", [a_few_per_situation, pytest.param(every_signature, marks=pytest.mark.slow)]
)
def test_every_parameter_type(gdb, python, choose):
    library = libtorch_cpu(python)
    operators, all_types = operators_of(library)
    assert len(operators) > 1000
    answers = ask_gdb(gdb, python, library, choose(operators))

    covered, places, unset = set(), defaultdict(set), set()
    for answer in answers:
        arguments = true_reading(answer)
        assert arguments, answer
        assert len(answer["readings"]) == 1
        assert [each["name"] for each in arguments[1:]] == answer["names"]
        texts = re.split(r"\n  \w+ \(\w+\): ", answer["text"])[1:]
        assert list(answer["printed"]) == [each["name"] for each in arguments]
        for each, text in zip(arguments, texts):
            assert is_same_text(answer["printed"][each["name"]], text, each["type"]), answer
        covered.update(situations([each["type"] for each in arguments[1:]]))
        for each in arguments:
            if each["value"] is None:
                unset.add(each["type"])
            else:
                places[each["type"]].add("stack" if each["place"] == "stack" else "register")

    assert set(places) == all_types
    assert unset == {each for each in all_types if is_optional(each)}
    wanted = {each for operator in operators for each in situations(operator.types)}
    assert wanted - covered == set()
    for cxx_type, position, _ in wanted:
        if position == "spilled" and cxx_type != "double":
            assert "stack" in places[cxx_type], cxx_type
        if position == "early" and not may_never_take_a_register(cxx_type):
            assert "register" in places[cxx_type], cxx_type
