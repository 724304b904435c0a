"""The contributions of a model or method to the short layouts: Methods clauses and exhibits."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY
from enum import IntEnum, auto

from reportgen.document.report import Block
from reportgen.document.text import Text
from reportgen.immutable import immutable
from reportgen.report.context import ReportContext


class MethodsSlot(IntEnum):
    """A subject of the Methods paragraph, in the order of that paragraph."""

    MODEL = auto()  # the family, response, predictors and estimator
    DESIGN = auto()  # weights, groupings, strata and instruments
    ESTIMATES = auto()  # the scale and the averaging of the reported effects
    ERRORS = auto()
    ANALYSES = auto()  # further analyses, such as subgroups or validation
    MISSING_DATA = auto()
    MULTIPLICITY = auto()
    SOFTWARE = auto()


@immutable
class MethodsClause:
    """Sentences of Methods, in the past tense. `is_override` removes the slot's earlier clauses."""

    slot: MethodsSlot
    text: Text
    is_override: bool = False


class Priority(IntEnum):
    """The order in which exhibits are admitted to a layout, lowest value first."""

    ESSENTIAL = auto()  # Table 1 and the estimates
    ANSWER = auto()  # it shows the answer to the study's question
    REQUESTED = auto()  # a config key asks for it; the report says so if it is omitted
    DEFAULT = auto()  # the fallback for any model
    OPTIONAL = auto()  # omitted without a notice


class Position(IntEnum):
    """The order of the tables, and that of the figures, which follow all the tables."""

    SAMPLE = auto()
    ANSWER = auto()
    ESTIMATES = auto()
    FURTHER = auto()


@immutable
class Exhibit:
    """A candidate table or figure.

    Attributes:
        key: Its identifier. It replaces an exhibit of an earlier part that has the same key.
        build: Yields blocks, of which the first table or figure is used. It may yield none.
        content: The phrase that completes "Table 2 gives" or "Figure 1 shows".
        block_name: If set, only a block with this name is used, so `build` can be a section's.
        in_paper: Whether it is a candidate for `paper`.
        in_brief: Whether it is a candidate for the one figure or the one short table of `brief`.
    """

    key: str
    build: Callable[[ReportContext], Iterable[Block]]
    content: str
    priority: Priority = Priority.REQUESTED
    position: Position = Position.FURTHER
    _: KW_ONLY
    block_name: str = ""
    in_paper: bool = True
    in_brief: bool = False


def omit_exhibit(key: str) -> Exhibit:
    """Return an exhibit that removes the one with `key`, which an earlier part contributed."""
    return Exhibit(key, lambda _: (), "")
