"""The diagnostics of one fitted model, each computed on first use."""

from dataclasses import field
from functools import cached_property
from importlib import import_module
from typing import Any, ClassVar, Protocol, Self, TypeVar

from reportgen.diagnostics.checks.base import Status
from reportgen.diagnostics.press import add_press_statistics, compute_press
from reportgen.immutable import immutable
from reportgen.inference.base import Inference
from reportgen.inference.registry import build_inference
from reportgen.models.base import FitStatistics, FittedModel
from reportgen.models.capabilities import HasConditionalFit
from reportgen.models.qr_model import HasSumsOfSquares
from reportgen.threads import map_in_threads


class Diagnostic(Protocol):
    """A table, measure or check that only some models have."""

    @classmethod
    def from_diagnostics(cls, diagnostics: "Diagnostics") -> Self | None:
        """Compute it for the model of `diagnostics`; None if that lacks a capability it needs."""


class CheckResult(Diagnostic, Protocol):
    """One line of the report card. Its module in `checks/` names the class as `CHECK`."""

    name: ClassVar[str]  # the key under "verdicts" in the results JSON

    @property
    def status(self) -> Status: ...

    def serialize(self) -> dict[str, Any]:
        """Return its entries under "checks" in the results JSON."""


_DiagnosticT = TypeVar("_DiagnosticT", bound=Diagnostic)


@immutable
class CheckResults:
    """The results of a family's checks, by name, in the order of the report card."""

    results: dict[str, CheckResult]

    @property
    def statuses(self) -> dict[str, Status]:
        return {name: result.status for name, result in self.results.items()}

    @property
    def concerns(self) -> list[str]:
        return [name for name, status in self.statuses.items() if status == "concern"]


@immutable
class Diagnostics:
    """A model with its inference, and a cache of the diagnostics computed for it."""

    inference: Inference
    _cache: dict[type, Any] = field(default_factory=dict, init=False)

    @property
    def model(self) -> FittedModel:
        return self.inference.model

    def find(self, diagnostic_class: type[_DiagnosticT]) -> _DiagnosticT | None:
        """Return the model's instance of `diagnostic_class`, or None if it does not apply."""
        if diagnostic_class not in self._cache:
            self._cache.setdefault(diagnostic_class, diagnostic_class.from_diagnostics(self))
        diagnostic: _DiagnosticT | None = self._cache[diagnostic_class]
        return diagnostic

    def get(self, diagnostic_class: type[_DiagnosticT]) -> _DiagnosticT:
        """Return the instance of `diagnostic_class`, which the caller knows to apply."""
        diagnostic = self.find(diagnostic_class)
        assert diagnostic is not None
        return diagnostic

    @cached_property
    def conditional(self) -> "Diagnostics":
        """The diagnostics given any random effects or earlier rows, for checks of residuals."""
        if not isinstance(self.model, HasConditionalFit):
            return self
        return build_diagnostics(self.model.fit_conditional_model())

    @cached_property
    def summary(self) -> FitStatistics:
        """The fit statistics, with PRESS and predicted R² for least squares."""
        model, statistics = self.model, self.inference.fit_statistics
        omitted = self.inference.traits.omitted_statistics
        if "press" in omitted or not isinstance(model, HasSumsOfSquares):
            return statistics
        return add_press_statistics(statistics, compute_press(model), model.null_model.sst)

    @cached_property
    def checks(self) -> list[CheckResult]:
        """The results of those of the family's checks that apply to this model."""
        omitted = self.inference.traits.omitted_checks
        names = [name for name in self.model.check_names if name not in omitted]
        _ = self.conditional  # fit it once, not in each thread
        classes = [import_module(f"{__package__}.checks.{name}").CHECK for name in names]
        return [result for result in map_in_threads(self.find, classes, self.model.n) if result]

    @cached_property
    def check_results(self) -> CheckResults | None:
        """The report card; None for an exact fit, which has no residuals to check."""
        if self.model.is_exact:
            return None
        return CheckResults({result.name: result for result in self.checks})


def build_diagnostics(model: FittedModel) -> Diagnostics:
    """Return the diagnostics of `model`, with the inference that its options ask for."""
    return Diagnostics(build_inference(model))
