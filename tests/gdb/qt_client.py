"""The commands that Qt Creator sends to its bridge in gdb, and the trees that come back."""

from clients import parse_mi


def load(bridge):
    return [
        f"python sys.path.insert(1, '{bridge}')",
        "python from gdbbridge import *",
        "python theDumper.loadDumpers({})",
    ]


def fetch(*unfolded, watches=(), **options):
    """The command that refreshes the view. An item is unfolded by its path, as in `local.x.0`."""
    paths = {path.rsplit(".", up)[0] for path in unfolded for up in range(path.count(".") + 1)}
    arguments = {
        "fancy": 1,
        "dyntype": 1,
        "autoderef": 1,
        "passexceptions": 1,
        "expanded": sorted(paths),
        "watchers": [
            {"iname": f"watch.{index}", "exp": watch.encode().hex()}
            for index, watch in enumerate(watches)
        ],
        **options,
    }
    return f"python theDumper.fetchVariables({arguments})"


def _decoded(item, field):
    text, encoding = item.get(field, ""), item.get(f"{field}encoded", "")
    if encoding.startswith(("utf8", "latin1")):
        return bytes.fromhex(text).decode(errors="replace")
    return f"<{text} items>" if encoding == "itemcount" else text


def _by_label(items):
    labelled = {}
    for index, item in enumerate(items):
        label = _decoded(item, "key") or item.get("name") or item.get("iname") or f"[{index}]"
        labelled[label] = {
            **item,
            "value": _decoded(item, "value"),
            "children": _by_label(item.get("children", [])),
        }
    return labelled


def view(answer):
    """The items in the answer to `fetch`, by the labels that the user sees."""
    assert answer.startswith("result={"), answer
    return _by_label(parse_mi(answer.partition(",counts=")[0] + "}")["result"]["data"])
