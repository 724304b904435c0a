"""The check of a structured covariance between times, by likelihood ratio against no structure."""

from dataclasses import replace
from typing import Any, ClassVar, Self

from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.checks.base import UNTESTED, Check, Status
from reportgen.errors import ReportError
from reportgen.immutable import immutable
from reportgen.inference.estimates import JointTest
from reportgen.models.repeated.base import HasRepeatedMeasures

_MAX_TIMES = 12
_MIN_SUBJECTS_PER_TIME = 3  # with fewer, the χ² approximation rejects far too often
_MIN_ERROR_RATIO = 1.1  # between the two fits' standard errors, for the departure to matter


@immutable
class CovarianceFit:
    """The test on `df`. Its effect size is the largest factor by which a standard error changes."""

    check: Check = UNTESTED
    df: int = 0

    name: ClassVar[str] = "covariance"
    summary_module: ClassVar[str] = "grouped_checks"

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Run the check, if the model of `diagnostics` has a structured covariance over times."""
        model = diagnostics.model
        if not isinstance(model, HasRepeatedMeasures):
            return None
        setting, time_count = model.schedule.setting, len(model.schedule.times)
        if setting.covariance == "unstructured":
            return None
        has_few_subjects = model.schedule.subject_count < _MIN_SUBJECTS_PER_TIME * time_count
        if time_count > _MAX_TIMES or has_few_subjects:
            return cls()
        options = replace(model.options, repeated=replace(setting, covariance="unstructured"))
        try:
            full = model.fit(model.family, model.design, options)
        except ReportError:
            return cls()
        df = full.covariance_parameter_count - model.covariance_parameter_count
        full_value, value = (fit.fit_statistics["log_likelihood"] for fit in (full, model))
        test = JointTest(df, None, max(2 * (full_value - value), 0.0))
        return cls(Check(test.statistic, test.p_value, model.compare_precision(full)), df)

    @property
    def status(self) -> Status:
        return self.check.get_status(self.check.effect_size >= _MIN_ERROR_RATIO)

    def serialize(self) -> dict[str, Any]:
        """Return the test, for the results JSON."""
        return {"covariance_structure": {**self.check.serialize(), "df": self.df}}


CHECK = CovarianceFit
