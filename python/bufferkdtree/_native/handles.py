"""Pointers to the library's objects. Each kind has its own type, which ctypes checks in a call."""

# mypy: allow-subclassing-any
from collections.abc import Callable
from ctypes import POINTER, c_char, string_at
from typing import Any, ClassVar, TypeVar

from . import abi
from .abi import library
from .calls import check

_Kind = TypeVar("_Kind", bound="Handle")
_Characters: Any = POINTER(c_char)


class Handle:
    """Owns the object that `make` creates, and frees it with the last reference."""

    free: ClassVar[Any]

    def __init__(self, make: Callable[..., int], *arguments: object) -> None:
        if status := make(*arguments, self):
            check(status)

    @classmethod
    def null(cls: type[_Kind]) -> _Kind:
        return cls.__new__(cls)

    def __del__(self) -> None:
        self.free(self)


class IndexHandle(Handle, abi.Index):
    _type_ = abi.Index._type_
    free = library.bkd_index_free


class DynamicHandle(Handle, abi.Dynamic):
    _type_ = abi.Dynamic._type_
    free = library.bkd_dynamic_free


class IdsHandle(Handle, abi.Ids):
    _type_ = abi.Ids._type_
    free = library.bkd_ids_free


class MatchesHandle(Handle, abi.Matches):
    _type_ = abi.Matches._type_
    free = library.bkd_matches_free


class NeighborsHandle(Handle, abi.Neighbors):
    _type_ = abi.Neighbors._type_
    free = library.bkd_neighbors_free


class PairsHandle(Handle, abi.Pairs):
    _type_ = abi.Pairs._type_
    free = library.bkd_pairs_free


class PlanHandle(Handle, abi.Plan):
    _type_ = abi.Plan._type_
    free = library.bkd_plan_free


class Progress(Handle, abi.Progress):
    _type_ = abi.Progress._type_
    free = library.bkd_progress_free


class StatsHandle(Handle, abi.Stats):
    _type_ = abi.Stats._type_
    free = library.bkd_stats_free


class _Text(Handle, _Characters):
    _type_ = c_char
    free = library.bkd_text_free


def text_from(function: Callable[..., int], *arguments: object) -> str:
    text = _Text(function, *arguments)
    return string_at(text).decode(errors="replace")
