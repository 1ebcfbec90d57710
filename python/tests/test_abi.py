"""The ctypes declarations agree with the header."""

import ctypes
import re

import numpy as np
import pytest
from support import ROOT, run

from bufferkdtree import KDTree, _abi

HEADER = ROOT / "include" / "bufferkdtree.h"
CODE = re.sub(r"(?s)/\*.*?\*/|//[^\n]*", "", HEADER.read_text())
SCALARS = {
    "void": None,
    "double": ctypes.c_double,
    "size_t": ctypes.c_size_t,
    "ptrdiff_t": ctypes.c_ssize_t,
    "uint8_t": ctypes.c_uint8,
    "int32_t": ctypes.c_int32,
    "uint32_t": ctypes.c_uint32,
    "int64_t": ctypes.c_int64,
    "uint64_t": ctypes.c_uint64,
    "bkd_row_reader": _abi.RowReader,
}
# IndexOptions stands for bkd_index_options.
STRUCTS = {
    "bkd" + re.sub("[A-Z]", r"_\g<0>", name).lower(): kind
    for name, kind in vars(_abi).items()
    if isinstance(kind, type) and ctypes.Structure in kind.__bases__
}
# The header has no macro for these.
NOT_IN_THE_HEADER = {"LIST_ROWS_ONLY", "MAX_COLUMNS", "MAX_POINTS"}


def allowed_types(c_type):
    """The ctypes that may stand for a C type. A handle or an array is a plain address."""
    base = re.sub(r"\b(const|struct)\b|\*", "", c_type).strip()
    match c_type.count("*"):
        case 0:
            return [SCALARS[base]]
        case 2:
            return [ctypes.POINTER(ctypes.c_void_p)]
    if base in STRUCTS:
        return [ctypes.POINTER(STRUCTS[base])]
    if base == "char" and "const" in c_type:
        return [ctypes.c_char_p]
    return [ctypes.c_void_p, *([ctypes.POINTER(SCALARS[base])] if SCALARS.get(base) else [])]


def declarations(text, separator):
    """The (type, name) of each field or parameter."""
    parts = (part.strip() for part in text.split(separator))
    return [re.fullmatch(r"(?s)(.*?)(\w+)", p).groups() for p in parts if p not in ("", "void")]


def agree(ours, theirs):
    return len(ours) == len(theirs) and all(
        kind in allowed_types(c_type) for kind, (c_type, _) in zip(ours, theirs, strict=True)
    )


def mismatches(code):
    """The structs and functions that the package declares otherwise than this header."""
    for struct, kind in STRUCTS.items():
        fields = declarations(re.search(rf"struct {struct} {{([^}}]*)}}", code)[1], ";")
        names, types = zip(*kind._fields_, strict=True)
        if list(names) != [name for _, name in fields] or not agree(types, fields):
            yield struct
    sources = "".join(path.read_text() for path in ROOT.glob("python/bufferkdtree/**/*.py"))
    for name in set(re.findall(r'(?:library\.|declare\(\s*")(bkd_\w+)', sources)):
        returned, parameters = re.search(rf"(?m)^([\w *]+?)\b{name}\(([^()]*)\);", code).groups()
        call = getattr(_abi.library, name)
        expected = [(returned, name), *declarations(parameters, ",")]
        if call.argtypes is None or not agree([call.restype, *call.argtypes], expected):
            yield name


def test_fields_arguments_and_return_types():
    assert set(STRUCTS) == set(re.findall(r"struct (bkd_\w+) {", CODE))
    assert list(mismatches(CODE)) == []


@pytest.mark.parametrize(
    ("old", "new", "culprit"),
    [
        ("double bound;", "int64_t bound;", "bkd_query_options"),
        ("} bkd_candidate;", "int32_t more; } bkd_candidate;", "bkd_candidate"),
        ("uint64_t bkd_progress_done", "double bkd_progress_done", "bkd_progress_done"),
        ("uint64_t amount", "int32_t amount", "bkd_stats_add"),
        ("struct bkd_index_info *info", "struct bkd_matrix *info", "bkd_index_get_info"),
    ],
)
def test_a_changed_header_is_noticed(old, new, culprit):
    assert culprit in set(mismatches(CODE.replace(old, new)))


def test_sizes_offsets_and_constants(tmp_path):
    claims = [f"sizeof({struct}) == {ctypes.sizeof(kind)}" for struct, kind in STRUCTS.items()]
    claims += [
        f"offsetof({struct}, {name}) == {getattr(kind, name).offset}"
        for struct, kind in STRUCTS.items()
        for name, _ in kind._fields_
    ]
    claims += [
        f"BKD_{name} == {value}"
        for name, value in vars(_abi).items()
        if isinstance(value, int) and name not in NOT_IN_THE_HEADER
    ]
    claims += [f"BKD_METRIC_{name.upper()} == {code}" for code, name in enumerate(_abi.METRICS)]
    claims += [f"BKD_KERNEL_{name.upper()} == {code}" for code, name in enumerate(_abi.KERNELS)]
    claims += [f"BKD_SIGHT_{way.upper()} == {code}" for code, way in enumerate(_abi.LINES_OF_SIGHT)]
    claims += [f"BKD_SELECT_LEAF == {_abi.SELECTIONS.index('leaf')}"]
    claims += [f"BKD_FIND_{name.upper()} == {code}" for code, name in enumerate(_abi.FINDS)]
    splits = {"cyclic": "BKD_SPLIT_CYCLIC", "longest": "BKD_SPLIT_LONGEST_SIDE"}
    claims += [f"{splits[name]} == {code}" for code, name in enumerate(_abi.SPLITTINGS)]
    source = tmp_path / "claims.c"
    source.write_text("".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims))
    run("cc", "-std=c11", "-fsyntax-only", "-include", HEADER, source)


def test_the_row_reader():
    parameters = re.search(r"typedef int32_t \(\*bkd_row_reader\)\(([^()]*)\);", CODE)[1]
    assert _abi.RowReader._restype_ is ctypes.c_int32
    assert agree(_abi.RowReader._argtypes_, declarations(parameters, ","))


def test_the_limits_are_the_librarys():
    for limit, shape in (
        (_abi.MAX_POINTS, (_abi.MAX_POINTS + 1, 1)),
        (_abi.MAX_COLUMNS, (1, _abi.MAX_COLUMNS + 1)),
    ):
        with pytest.raises(ValueError, match=f" to {limit} "):
            KDTree(np.broadcast_to(0, shape))
