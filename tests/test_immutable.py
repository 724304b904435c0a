"""`immutable` compares and prints as `dataclass(frozen=True)`, so each test runs on both."""

import copy
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial

import pytest

from reportgen.immutable import immutable


@pytest.fixture(params=[immutable, partial(dataclass, frozen=True)], ids=["ours", "standard"])
def decorate(request):
    return request.param


@pytest.fixture
def point_class(decorate):
    @decorate
    class Point:
        x: float
        y: float = 0
        note: str = field(default="", compare=False, repr=False)

        @cached_property
        def total(self):
            return self.x + self.y

    return Point


def test_equality_and_hash_use_class_and_compared_fields(point_class, decorate):
    subclass = decorate(type("Subclass", (point_class,), {}))
    point = point_class(1, 2)
    assert point.total == 3
    assert {point, point_class(1, 2, "a note")} == {point}
    assert point not in (point_class(1, 3), subclass(1, 2), (1, 2))


def test_dataclass_functions_and_repr(point_class):
    point = copy.deepcopy(replace(point_class(1, note="a note"), y=2))
    assert asdict(point) == {"x": 1, "y": 2, "note": "a note"}
    assert repr(point).endswith("Point(x=1, y=2)")


def test_options(decorate):
    @decorate(eq=False, kw_only=True)
    class Handle:
        index: int

    assert Handle(index=1) != Handle(index=1)
    with pytest.raises(TypeError, match="positional"):
        Handle(1)
