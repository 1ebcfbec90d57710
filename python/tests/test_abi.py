"""The ctypes declarations agree with the header."""

import re

from support import ROOT, run

from bufferkdtree import _abi

HEADER = ROOT / "include" / "bufferkdtree.h"
STRUCTS = {
    "bkd_matrix": _abi.Matrix,
    "bkd_index_options": _abi.IndexOptions,
    "bkd_index_info": _abi.IndexInfo,
    "bkd_query_options": _abi.QueryOptions,
    "bkd_radius_options": _abi.RadiusOptions,
}


def test_fields_and_constants(tmp_path):
    claims = [
        f"offsetof({struct}, {name}) == {getattr(kind, name).offset} && "
        f"sizeof((({struct} *)0)->{name}) == {getattr(kind, name).size}"
        for struct, kind in STRUCTS.items()
        for name, _ in kind._fields_
    ]
    constants = set(re.findall(r"#define BKD_(\w+)", HEADER.read_text())) & set(vars(_abi))
    assert len(constants) > 10
    claims += [f"BKD_{name} == {getattr(_abi, name)}" for name in constants]
    source = tmp_path / "claims.c"
    source.write_text("".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims))
    run("cc", "-std=c11", "-fsyntax-only", "-include", HEADER, source)


def test_argument_counts():
    prototypes = dict(re.findall(r"(bkd_\w+)\(([^()]*)\);", HEADER.read_text()))
    declared = {name: call for name, call in vars(_abi.library).items() if name.startswith("bkd_")}
    assert len(declared) > 40
    for name, call in declared.items():
        arguments = prototypes[name]
        assert len(call.argtypes) == (0 if arguments == "void" else arguments.count(",") + 1), name
