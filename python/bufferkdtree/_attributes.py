"""Computed attributes that, unlike a property, an instance may set for itself."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

Value = TypeVar("Value")


class overridable(Generic[Value]):
    """Calls the method on each read, unless the instance has an attribute of that name."""

    def __init__(self, method: Callable[[Any], Value]) -> None:
        self._method = method
        self.__doc__ = method.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> Value:
        return cast(Value, self) if instance is None else self._compute(instance)

    def _compute(self, instance: object) -> Value:
        return self._method(instance)


class cached(overridable[Value]):
    """Keeps the first result.

    Before Python 3.12 `functools.cached_property` takes a lock, which a forked child can inherit
    while it is held. Here, threads that race each compute the value.
    """

    def _compute(self, instance: object) -> Value:
        return cast(Value, vars(instance).setdefault(self._method.__name__, self._method(instance)))
