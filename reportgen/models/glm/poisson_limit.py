"""A negative binomial fit without overdispersion is the Poisson fit, and is reported as one."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from typing import Self

import numpy as np

from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.models.base import Family, FitStatistics
from reportgen.models.capabilities import HasWarnings
from reportgen.models.glm.base import GLMFamily
from reportgen.models.options import ModelOptions


@immutable(kw_only=True)
class NegativeBinomialFamily(GLMFamily):
    """`likelihood` gives the starting fit, and `limit` is the family when θ is infinite."""

    limit: Family


@immutable
class HasPoissonLimit(HasWarnings):
    """Estimates θ, and takes the Poisson family if that is infinite.

    It must precede the class that makes the fit among a model's bases.
    """

    # Set where `family` is the Poisson limit.
    requested_family: Family | None = field(default=None, kw_only=True)

    @property
    @abstractmethod
    def theta(self) -> float: ...

    @classmethod
    def fit(
        cls,
        family: Family,
        design: Design,
        options: ModelOptions,
        companions: Sequence[Design] = (),
    ) -> Self:
        """Fit `design` and its `companions` with `options`, as `family` or as its limit."""
        assert isinstance(family, NegativeBinomialFamily)
        model = super().fit(family, design, options, companions)
        if np.isfinite(model.theta):
            return model
        return replace(model, family=family.limit, requested_family=family)

    @property
    def refit_family(self) -> Family:
        return self.requested_family or self.family

    @property
    def fit_statistics(self) -> FitStatistics:
        statistics = super().fit_statistics  # type: ignore[safe-super]
        return statistics if self.requested_family else {**statistics, "theta": self.theta}

    def iter_warnings(self) -> Iterator[tuple[str, str]]:
        """Yield the identifier and text of each warning, first that θ is infinite if it is."""
        if self.requested_family:
            subject = "Given the random effects, the" if self.design.formula.random else "The"
            yield (
                "no_overdispersion",
                f"{subject} counts show no overdispersion, so the negative binomial’s θ is "
                "infinite, and this is the Poisson fit.",
            )
        yield from super().iter_warnings()  # type: ignore[safe-super]
