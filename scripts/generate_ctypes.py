"""Prints the ctypes declarations of a header that cbindgen wrote. `make header` runs this."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SCALARS = {
    "void": "None",
    "char": "c.c_char",
    "double": "c.c_double",
    "size_t": "c.c_size_t",
    "ptrdiff_t": "c.c_ssize_t",
    "int32_t": "c.c_int32",
    "uint32_t": "c.c_uint32",
    "int64_t": "c.c_int64",
    "uint64_t": "c.c_uint64",
}
PREAMBLE = '''\
"""include/bufferkdtree.h in ctypes. `make header` writes this file, so do not edit it."""

import ctypes as c
from pathlib import Path
from typing import Any

# The build gives the library this name on every system.
library = c.CDLL(str(Path(__file__).parents[1] / "libbufferkdtree.so"))


def _handle(name: str) -> Any:
    """A pointer type of its own, so that ctypes refuses a handle of another kind."""
    return c.POINTER(type(name, (c.Structure,), {}))


def _declare(name: str, returns: Any, *arguments: Any) -> None:
    function = getattr(library, name)
    function.restype = returns
    function.argtypes = arguments

'''


def class_name(c_name: str) -> str:
    """bkd_index_options becomes IndexOptions."""
    return c_name.removeprefix("bkd_").title().replace("_", "")


def declarations(text: str, separator: str) -> Iterator[tuple[str, str]]:
    """The type and the name of each field or parameter."""
    for part in map(str.strip, text.split(separator)):
        if part in ("", "void"):
            continue
        found = re.fullmatch(r"(?s)(.*?)(\w+)", part)
        if found is None:
            raise ValueError(f"cannot translate {part!r}")
        yield found[1], found[2]


class Header:
    def __init__(self, text: str) -> None:
        self.code = re.sub(r"(?s)/\*.*?\*/|//[^\n]*", "", text)
        self.handles = re.findall(r"typedef struct (bkd_\w+) \1;", self.code)

    def ctype(self, c_type: str) -> str:
        base = re.sub(r"\b(const|struct)\b|\*", "", c_type).strip()
        stars = c_type.count("*")
        if base == "char" and "const" in c_type:
            return "c.c_char_p"
        if stars and base not in ("char", "void") and not base.startswith("bkd_"):
            return "c.c_void_p"  # an array's address
        if base == "void" and stars:
            name = "c.c_void_p"
            stars -= 1
        elif base in self.handles:
            name = class_name(base)
            stars -= 1
        else:
            name = class_name(base) if base.startswith("bkd_") else SCALARS[base]
        return "c.POINTER(" * stars + name + ")" * stars

    def signature(self, result: str, parameters: str) -> str:
        arguments = [self.ctype(c_type) for c_type, _ in declarations(parameters, ",")]
        return ", ".join([self.ctype(result), *arguments])

    def lines(self) -> Iterator[str]:
        yield PREAMBLE
        for name, value in re.findall(r"#define BKD_(\w+) (.+)", self.code):
            yield f"{name} = {value}"
        yield ""
        for name in self.handles:
            yield f'{class_name(name)} = _handle("{name}")'
        callbacks = re.findall(r"typedef ([\w *]+)\(\*(bkd_\w+)\)\(([^()]*)\);", self.code)
        for result, name, parameters in callbacks:
            yield f"{class_name(name)} = c.CFUNCTYPE({self.signature(result, parameters)})"
        for name, body in re.findall(r"struct (bkd_\w+) {([^}]*)}", self.code):
            yield f"\n\nclass {class_name(name)}(c.Structure):\n    _fields_ = ("
            for c_type, field in declarations(body, ";"):
                yield f'        ("{field}", {self.ctype(c_type)}),'
            yield "    )"
        yield "\n"
        functions = re.findall(r"(?m)^([\w *]+?)\b(bkd_\w+)\(([^()]*)\);", self.code)
        for result, name, parameters in functions:
            yield f'_declare("{name}", {self.signature(result, parameters)})'


if __name__ == "__main__":
    print(*Header(Path(sys.argv[1]).read_text()).lines(), sep="\n")
