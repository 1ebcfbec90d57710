"""The ctypes declarations agree with the header."""

import ctypes
import re

import numpy as np
import pytest
from support import ROOT, run

from bufferkdtree import KDTree
from bufferkdtree._dynamic_index import DynamicIndex
from bufferkdtree._index import Placement
from bufferkdtree._native import abi, codes

HEADER = ROOT / "include" / "bufferkdtree.h"
CODE = re.sub(r"(?s)/\*.*?\*/|//[^\n]*", "", HEADER.read_text())
# IndexOptions stands for bkd_index_options.
STRUCTS = {
    "bkd" + re.sub("[A-Z]", r"_\g<0>", name).lower(): kind
    for name, kind in vars(abi).items()
    if isinstance(kind, type) and ctypes.Structure in kind.__bases__
}


def test_every_function_and_struct_is_declared():
    assert set(STRUCTS) == set(re.findall(r"struct (bkd_\w+) {", CODE))
    for name in re.findall(r"\b(bkd_\w+)\(", CODE):
        assert getattr(abi.library, name).argtypes is not None, name


def test_a_handle_of_another_kind_is_refused():
    dynamic = DynamicIndex.build(np.zeros((1, 1)), Placement())
    with pytest.raises(ctypes.ArgumentError, match="DynamicHandle"):
        abi.library.bkd_index_copy_box(dynamic.handle, None, 0)


def test_sizes_offsets_and_constants(tmp_path):
    claims = [f"sizeof({struct}) == {ctypes.sizeof(kind)}" for struct, kind in STRUCTS.items()]
    claims += [
        f"offsetof({struct}, {name}) == {getattr(kind, name).offset}"
        for struct, kind in STRUCTS.items()
        for name, _ in kind._fields_
    ]
    claims += [
        f"BKD_{name} == {value}" for name, value in vars(abi).items() if isinstance(value, int)
    ]
    claims += [f"BKD_METRIC_{name.upper()} == {code}" for code, name in enumerate(codes.METRICS)]
    claims += [f"BKD_KERNEL_{name.upper()} == {code}" for code, name in enumerate(codes.KERNELS)]
    claims += [
        f"BKD_SIGHT_{way.upper()} == {code}" for code, way in enumerate(codes.LINES_OF_SIGHT)
    ]
    claims += [f"BKD_SELECT_LEAF == {codes.SELECTIONS.index('leaf')}"]
    claims += [f"BKD_FIND_{name.upper()} == {code}" for code, name in enumerate(codes.FINDS)]
    splits = {"cyclic": "BKD_SPLIT_CYCLIC", "longest": "BKD_SPLIT_LONGEST_SIDE"}
    claims += [f"{splits[name]} == {code}" for code, name in enumerate(codes.SPLITTINGS)]
    source = tmp_path / "claims.c"
    source.write_text("".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims))
    run("cc", "-std=c11", "-fsyntax-only", "-include", HEADER, source)


def test_the_limits_are_the_librarys():
    for limit, shape in (
        (codes.MAX_POINTS, (codes.MAX_POINTS + 1, 1)),
        (codes.MAX_COLUMNS, (1, codes.MAX_COLUMNS + 1)),
    ):
        with pytest.raises(ValueError, match=f" to {limit} "):
            KDTree(np.broadcast_to(0, shape))
