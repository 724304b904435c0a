"""The interface that every fitted model implements, and the record that declares a family.

A model supplies point estimates. Standard errors and tests come from `reportgen.inference`, and
what only some models can supply is declared in `capabilities.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from pkgutil import resolve_name
from typing import ClassVar, Literal, Self

import numpy as np

from reportgen.arrays import FloatArray, IntArray
from reportgen.config.schema import Estimation
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.models.linear_map import LinearMap
from reportgen.models.mean_function import InverseLink, MeanFunction
from reportgen.models.options import ModelOptions
from reportgen.models.parameters import ParameterIndex
from reportgen.models.response_types import ResponseType
from reportgen.models.scale import EffectScale

FitStatistics = Mapping[str, float]
"""Measures of a fit, under their names in the results JSON. One that a model lacks is absent."""

FormulaStructure = Literal[
    "plain", "absorbed", "random", "repeated", "instrumented", "instrumented_absorbed"
]
"""The kinds of formula that need different model classes."""


@immutable
class Engine:
    """What made a fit, for the results JSON and for Methods."""

    name: str  # such as "statsmodels.OLS"
    estimator: str  # completes "The model was fitted by ..."
    description: str  # one or more sentences


def _propose_nothing(_: Design, __: Collection[str]) -> Sequence[str]:
    return ()


@immutable(kw_only=True)
class Family:
    """Everything that code outside `models/` needs to know about a value of the `family` key.

    Attributes:
        name: The value in the config and the results JSON.
        label: The words before "regression".
        model_classes: The class that fits each supported structure of formula, or its import
            path, so that a report loads only the class that it uses.
        build_scale: Returns the scale on which the effects of a design are reported.
        checks: The names of modules in `diagnostics/checks/`, in the order of the report card.
        propose_alternatives: Given a design and the names of its failed checks, returns the
            families that may suit it better. Each is tried before it is recommended.
    """

    name: str
    label: str
    response_type: ResponseType
    model_classes: Mapping[FormulaStructure, type["FittedModel"] | str]
    build_scale: Callable[[Design], EffectScale]
    checks: tuple[str, ...] = ()
    propose_alternatives: Callable[[Design, Collection[str]], Sequence[str]] = _propose_nothing

    def get_model_class(self, structure: FormulaStructure) -> type["FittedModel"]:
        """Return the class that fits formulas of `structure`, importing it on first use."""
        entry = self.model_classes[structure]
        model_class: type[FittedModel] = resolve_name(entry) if isinstance(entry, str) else entry
        return model_class


@immutable
class FittedModel(ABC):
    """Point estimates for one design."""

    family: Family
    design: Design
    options: ModelOptions

    description: ClassVar[str] = "a fit"  # of a capability, for the error that it is missing

    @classmethod
    @abstractmethod
    def fit(
        cls,
        family: Family,
        design: Design,
        options: ModelOptions,
        companions: Sequence[Design] = (),
    ) -> Self:
        """Fit `design`, whose response `family` has validated, with `options`.

        `companions` are other designs of the same rows that will be tested for nesting in this
        one. A model may ignore them.
        """

    @property
    @abstractmethod
    def parameters(self) -> ParameterIndex: ...

    @property
    @abstractmethod
    def coef(self) -> FloatArray:
        """The estimates; NaN for a parameter that is aliased or not finite."""

    @property
    def parameter_estimates(self) -> FloatArray:
        """`coef`, and then any auxiliary parameters that the report estimates, as thresholds."""
        return self.coef

    @property
    @abstractmethod
    def linear_map(self) -> LinearMap: ...

    @property
    @abstractmethod
    def fit_statistics(self) -> FitStatistics: ...

    @property
    @abstractmethod
    def engine(self) -> Engine: ...

    @property
    def dispersion(self) -> float:
        """The classical variance of each of the linear map's effects; NaN for an exact fit."""
        return 1.0

    @property
    def test_df(self) -> int | None:
        """The df of classical t and F tests; None where the tests are z and χ²."""
        return None

    @property
    def comparable_statistics(self) -> FitStatistics:
        """`fit_statistics`, with a likelihood that can rank models of different terms."""
        return self.fit_statistics

    @property
    def estimation(self) -> Estimation | None:
        """How the variance parameters were estimated; None if the model has none."""
        return None

    @property
    def label(self) -> str:
        """The words before "model" or "regression"."""
        return self.family.label

    @property
    def defining_setting(self) -> str:
        """The part of the config that selects this kind of model, for error messages."""
        return f"`family: {self.family.name}`"

    @property
    def drift_unavailable_reason(self) -> str:
        """Why the coefficients alone cannot score new rows, as a clause; empty if they can."""
        return ""

    @property
    def check_names(self) -> tuple[str, ...]:
        """The modules in `diagnostics/checks/` that apply, in the order of the report card."""
        return self.family.checks

    @cached_property
    def scale(self) -> EffectScale:
        return self.family.build_scale(self.design)

    @property
    def row_measures(self) -> Mapping[str, FloatArray | Sequence[str]]:
        """The model's own columns of the table of fitted rows, under their stored names."""
        return {}

    @property
    def has_means(self) -> bool:
        """Whether a design row gives a mean. If not, only differences of rows are reported."""
        return not self.parameters.absorbed_rank

    @property
    def has_contrasts(self) -> bool:
        """Whether a difference of design rows is one estimate. If not, terms have only tests."""
        return not self.design.equations

    @property
    def mean_function(self) -> MeanFunction:
        """The response's mean given the linear predictor; used only if `scale` has a link."""
        return InverseLink(self.scale.link)

    @property
    def n(self) -> int:
        return len(self.design)

    @property
    def df_residual(self) -> int:
        return self.n - self.parameters.rank - self.parameters.nonfinite_rank

    @property
    def is_exact(self) -> bool:
        """Whether the residuals are only rounding error, so that nothing can be tested."""
        return bool(np.isnan(self.dispersion))

    @property
    def refit_family(self) -> Family:
        """The family of a refit, which is not `family` if that is only this fit's limiting case."""
        return self.family

    def refit(self, design: Design) -> Self:
        """Fit the same family and options to `design`, which has other rows or terms."""
        family = self.refit_family
        return self.fit(family, family.response_type.prepare_design(design), self.options)

    def refit_without_rows(self, row_indices: IntArray) -> Self:
        """Refit without the fitted rows at `row_indices`, keeping the coding of the terms."""
        row_mask = np.ones(self.n, bool)
        row_mask[row_indices] = False
        return self.refit(self.design.filter_rows(row_mask))
