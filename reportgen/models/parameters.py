"""The parameters of a fit: their names and terms, and which of them the data identify."""

from collections.abc import Collection
from dataclasses import field
from functools import cached_property

from reportgen.formula.design import Design
from reportgen.immutable import immutable


@immutable
class ParameterIndex:
    """The parameters of a fit. Indices refer to `names`, and terms to the formula.

    Attributes:
        rank: The number of finite estimates, counting absorbed effects.
        has_constant: Whether the model spans a constant, as `0 + g` does without an intercept.
        aliased_indices: Parameters whose column is a linear combination of earlier columns.
        absorbed_indices: The aliased parameters that absorbed factors alone account for.
        nonfinite_indices: Parameters that separation leaves with no finite estimate.
        absorbed_rank: The number of absorbed effects, counting the constant that they span.
        nonfinite_rank: The number of dimensions that separation removes from `rank`.
        mixture_terms: Terms that only together span the constant, as shares of a total do.
    """

    design: Design
    rank: int
    has_constant: bool
    aliased_indices: list[int] = field(default_factory=list)
    absorbed_indices: list[int] = field(default_factory=list)
    nonfinite_indices: list[int] = field(default_factory=list)
    absorbed_rank: int = 0
    nonfinite_rank: int = 0
    mixture_terms: list[int] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return self.design.coefficient_names

    @property
    def df_model(self) -> int:
        """The number of identified parameters that are neither absorbed nor the constant."""
        constant_rank = self.has_constant and not self.design.formula.implicit_constant
        constant_count = constant_rank * self.design.equation_count
        return self.rank + self.nonfinite_rank - (self.absorbed_rank or constant_count)

    @cached_property
    def non_aliased_terms(self) -> list[int]:
        """The terms that have at least one parameter that is not aliased."""
        aliased, groups = set(self.aliased_indices), self.design.term_coefficients
        return [i for i, group in enumerate(groups) if not aliased.issuperset(group)]

    def get_indices(self, terms: Collection[int]) -> list[int]:
        """Return the indices of the parameters of `terms` that are not aliased."""
        aliased, groups = set(self.aliased_indices), self.design.term_coefficients
        indices = [index for term in terms for index in groups[term] if index not in aliased]
        width = self.design.matrix_width
        return [k * width + index for k in range(self.design.equation_count) for index in indices]

    def has_nonfinite_estimate(self, terms: Collection[int]) -> bool:
        """Return whether any parameter of `terms` has no finite estimate."""
        nonfinite = set(self.nonfinite_indices)
        return bool(nonfinite) and not nonfinite.isdisjoint(self.get_indices(terms))
