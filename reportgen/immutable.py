"""The `immutable` decorator: a read-only dataclass that is cheap to define.

`dataclass(frozen=True)` compiles six methods for each class, and a report imports about 300 such
classes. Here `dataclass` compiles only `__init__`. All classes share `__eq__`, `__hash__` and
`__repr__`, and it is mypy that rejects an assignment to a field.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cache
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform, overload

_T = TypeVar("_T")


@overload
def immutable(cls: type[_T], /) -> type[_T]: ...
@overload
def immutable(*, eq: bool = True, kw_only: bool = False) -> Callable[[type[_T]], type[_T]]: ...
@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def immutable(cls: type[_T] | None = None, /, *, eq: bool = True, kw_only: bool = False) -> Any:
    """Make `cls` a hashable, read-only dataclass. `eq` and `kw_only` are those of `dataclass`.

    Its dataclass bases and subclasses must use this decorator too.
    """
    methods = {"__repr__": _format_fields, **(_EQUALITY_METHODS if eq else {})}

    def decorate(cls: type[_T]) -> type[_T]:
        for name, method in methods.items():
            if name not in vars(cls):
                setattr(cls, name, method)
        return dataclass(cls, repr=False, eq=False, kw_only=kw_only)

    return decorate(cls) if cls else decorate


def _format_fields(self: Any) -> str:
    values = (f"{item.name}={getattr(self, item.name)!r}" for item in fields(self) if item.repr)
    return f"{type(self).__qualname__}({', '.join(values)})"


@cache
def _build_key_getter(cls: type) -> Callable[[object], object]:
    """Return a function that gives the class and the compared fields of an instance of `cls`."""
    return attrgetter("__class__", *(item.name for item in fields(cls) if item.compare))


def _compare_fields(self: Any, other: Any) -> Any:
    if type(other) is not type(self):
        return NotImplemented
    get_key = _build_key_getter(self.__class__)
    return get_key(self) == get_key(other)


def _hash_fields(self: Any) -> int:
    return hash(_build_key_getter(self.__class__)(self))


_EQUALITY_METHODS: dict[str, Callable[..., object]] = {
    "__eq__": _compare_fields,
    "__hash__": _hash_fields,
}
