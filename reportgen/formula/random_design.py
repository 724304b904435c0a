"""A random term evaluated on the fitted rows."""

from functools import cached_property

import numpy as np

from reportgen.arrays import FloatArray, IntArray
from reportgen.data.dataset import to_categorical
from reportgen.errors import ReportError
from reportgen.formula.coding import Coding
from reportgen.formula.sample import Sample
from reportgen.formula.terms import RandomTerm
from reportgen.immutable import immutable

MAX_EFFECTS_PER_TERM = 30  # each pair has a covariance, and the time is about cubic in those


def check_effect_count(term: RandomTerm, coding: Coding) -> None:
    """Raise a ReportError if `term`, whose slopes have this `coding`, has too many effects."""
    if (count := term.intercept + len(coding.columns)) > MAX_EFFECTS_PER_TERM:
        raise ReportError(
            f"{term.text} has {count:,} effects for each group, over the limit of "
            f"{MAX_EFFECTS_PER_TERM}. Use fewer random slopes or, for a factor with many levels, a "
            f"random intercept for each combination, as in (1 | {term.group.name}:FACTOR)."
        )


@immutable
class RandomDesign:
    """The groups and columns of one random term.

    Attributes:
        codes: The group of each fitted row, as consecutive integers from 0.
        columns: A row for each fitted row and a column for each effect, the intercept first.
    """

    term: RandomTerm
    coding: Coding
    sample: Sample
    codes: IntArray
    columns: FloatArray

    @property
    def group_name(self) -> str:
        return self.term.group.name

    @cached_property
    def level_count(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def effect_names(self) -> list[str]:
        """The name of each column: "Intercept", or the name that its coefficient would have."""
        names = [column.name for column in self.coding.columns]
        return ["Intercept", *names] if self.term.intercept else names

    @cached_property
    def level_labels(self) -> list[str]:
        """The id of each group. The ids of an interaction's columns are joined with colons."""
        example_rows = np.zeros(self.level_count, np.intp)
        example_rows[self.codes] = np.arange(len(self.codes))
        examples = self.sample.take(example_rows)
        columns = (to_categorical(examples.get_column(name)) for name in self.term.group.columns)
        ids = ([column.levels[code] for code in column.codes] for column in columns)
        return [":".join(parts) for parts in zip(*ids, strict=True)]
