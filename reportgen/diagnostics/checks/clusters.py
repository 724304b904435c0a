"""The cluster count check: cluster-robust standard errors are unreliable with few clusters."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from reportgen.arrays import IntArray
from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.checks.base import Status
from reportgen.formula.design import Design
from reportgen.formula.variables import FormulaVariable
from reportgen.immutable import immutable

MIN_CLUSTERS = 30
MIN_CLUSTERS_PER_VALUE = 5


@immutable
class RareValue:
    """A two-valued predictor that takes one of its values in only `cluster_count` clusters."""

    variable: FormulaVariable
    cluster_count: int


@immutable
class ClusterCount:
    """The number of clusters that the standard errors rest on."""

    count: int
    rare_value: RareValue | None = None  # the rarest, if it is under `MIN_CLUSTERS_PER_VALUE`

    name: ClassVar[str] = "clusters"

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Count the clusters, if the inference of `diagnostics` has any."""
        clustering = diagnostics.inference.clustering
        if not clustering.count:
            return None
        rare_values = _iter_rare_values(diagnostics.model.design, clustering.codes)
        return cls(clustering.count, min(rare_values, key=lambda v: v.cluster_count, default=None))

    @property
    def status(self) -> Status:
        return "concern" if self.count < MIN_CLUSTERS or self.rare_value else "ok"

    def serialize(self) -> dict[str, Any]:
        """Return no entries: this check has no test."""
        return {}


CHECK = ClusterCount


def _iter_rare_values(design: Design, clusterings: Sequence[IntArray]) -> Iterator[RareValue]:
    """Yield the two-valued predictors of `design` that have a value in too few clusters.

    A value that occurs in every cluster is not rare: the total count covers that case.
    """
    for variable in design.formula.variables:
        values = design.values[variable.key][design.sample.locate()]
        is_first_value = values == values[0]
        if values.ndim > 1 or is_first_value.all() or np.ptp(values[~is_first_value]):
            continue
        for codes in clusterings:
            count = min(
                int(np.count_nonzero(np.bincount(codes[mask])))
                for mask in (is_first_value, ~is_first_value)
            )
            if count < min(MIN_CLUSTERS_PER_VALUE, codes.max() + 1):
                yield RareValue(variable, count)
