"""A report's summary statistics, for the terminal, a batch's index and the next run."""

import math
from dataclasses import field
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from reportgen.immutable import immutable

CHECK_NAMES = {
    "linearity": "Linearity",
    "constant_variance": "Constant variance",
    "normality": "Normality",
    "calibration": "Calibration",
    "dispersion": "Dispersion",
    "zeros": "Zeros",
    "instrument_strength": "Instrument strength",
    "overidentification": "Over-identification",
    "clusters": "Number of clusters",
    "independence": "Independence",
    "separation": "Separation",
    "collinearity": "Collinearity",
    "influence": "Influence",
    "amount_of_data": "Amount of data",
    "random_effects": "Random effects",
    "group_influence": "Influential groups",
    "groups": "Number of groups",
    "covariance": "Covariance structure",
    "subject_influence": "Influential subjects",
    "proportional_odds": "Proportional odds",
    "proportional_hazards": "Proportional hazards",
    "log_linearity": "Linearity",
    "row_influence": "Influence",
}
GLM_MEASURE_NAMES = {
    "r_squared_mcfadden": "McFadden’s R²",
    "auc": "AUC",
    "concordance": "concordance",
    "deviance_explained": "deviance explained",
    "dispersion": "dispersion",
    "icc": "ICC",
    "r_squared_marginal": "marginal R²",
    "r_squared_conditional": "conditional R²",
}
STATUS_NAMES = {
    "ok": "Fine",
    "slight": "Slight",
    "handled": "Allowed for",
    "concern": "Concern",
    "unchecked": "Not checked",
}
# A model's main measure of fit is the first of these that it has.
FIT_MEASURE_NAMES = {
    "r_squared_within": "Within R²",
    "r_squared": "R²",
    "r_squared_marginal": "Marginal R²",
    "auc": "AUC",
    "deviance_explained": "Deviance explained",
    "concordance": "Concordance",
}
_MAX_MEASURE = 1e100


def _filter_known_verdicts(verdicts: dict[str, str]) -> dict[str, str]:
    return {
        check: status
        for check, status in verdicts.items()
        if check in CHECK_NAMES and status in STATUS_NAMES
    }


# A float in history. JSON null, and any value of implausible magnitude, is read as NaN.
Measure = Annotated[
    float,
    BeforeValidator(lambda value: math.nan if value is None else value),
    AfterValidator(lambda value: value if abs(value) < _MAX_MEASURE else math.nan),
]
RowCount = Annotated[int, Field(ge=0, lt=2**31)]


@immutable
class Coefficient:
    """A coefficient's estimate, standard error and confidence limits."""

    name: str
    estimate: Measure
    std_error: Measure
    ci_low: Measure
    ci_high: Measure
    term: str = ""  # absent from older history


@immutable
class Difference:
    """The contrast of `level` minus `versus`, or a slope if both are empty; on the link scale."""

    level: str
    versus: str
    estimate: Measure
    margin: Measure  # the half-width of the confidence interval


@immutable
class VariableEffect:
    """A predictor's test and effects, in a form that is comparable across groups."""

    name: str
    label: str
    p_value: Measure  # the joint test of all terms that contain the variable
    clear: bool  # whether p_value is below alpha
    kind: Literal["slope", "doubling", "factor"]
    differences: tuple[Difference, ...]
    unit: str = ""
    reference: str = ""
    at_mean_of: tuple[str, ...] = ()  # the labels of numeric moderators, held at their means
    averaged_over: tuple[str, ...] = ()  # the levels of categorical moderators
    to_natural_log: float | None = None  # if set, the reported ratio is exp(difference × this)
    ratio_of: str = ""  # such as "odds", or the argument of a log response


@immutable
class Statement:
    """The text of a finding, and the part of the first page that has it, such as "warning"."""

    topic: str
    text: str


@immutable
class Timeline:
    """The latest times of a report that has `time`."""

    last_time: str  # of its last usable row
    mean_errors: tuple[Measure, ...]  # actual minus expected at each of the latest times, in S
    stale_at: str = ""  # the last time of any group, if this group is stale


@immutable
class RecentMeans:
    """The mean response of the rows that were tested for drift, and the baseline's prediction."""

    actual: Measure
    expected: Measure
    row_count: int
    kind: Literal["ratio", "probability", "difference"]  # how the two are compared


@immutable
class Snapshot:
    """The summary statistics of one run of one report.

    History stores it by field name, so a field may be added, with a default, but never renamed or
    changed.
    """

    date: Annotated[str, Field(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$")]
    response: str
    rows_read: RowCount
    rows_used: RowCount
    s: Measure
    r_squared: Measure
    r_squared_adj: Measure
    p_value: Measure
    coefficients: tuple[Coefficient, ...]
    # Empty when no output needed the checks.
    verdicts: Annotated[dict[str, str], AfterValidator(_filter_known_verdicts)]
    rows_wanted: RowCount = 0  # the row count after `where` and `exclude_rows`
    # The fit statistics, and the validation metrics as "validation.NAME".
    measures: dict[str, Measure] = field(default_factory=dict)
    response_label: str = ""
    by_labels: tuple[str, ...] = ()
    effects: tuple[VariableEffect, ...] | None = None  # computed only for a batch's index
    statements: tuple[Statement, ...] = ()  # the findings that the terminal and the index repeat
    timeline: Timeline | None = None
    recent_means: RecentMeans | None = None

    @property
    def is_stale(self) -> bool:
        return bool(self.timeline and self.timeline.stale_at)

    def list_statements(self, *topics: str) -> list[str]:
        """Return the text of each statement whose topic is one of `topics`."""
        return [statement.text for statement in self.statements if statement.topic in topics]

    def get_measure(self, name: str) -> float:
        """Return the statistic called `name`, or NaN if the model has none."""
        format_1_measures = {
            "s": self.s,
            "r_squared": self.r_squared,
            "r_squared_adj": self.r_squared_adj,
        }
        return (format_1_measures | self.measures).get(name, math.nan)

    @property
    def fit_measure_name(self) -> str:
        return next((name for name in FIT_MEASURE_NAMES if name in self.measures), "r_squared")

    @property
    def concerns(self) -> list[str]:
        """The lower-case display names of the assumption checks whose status is "concern"."""
        names = (name for name, status in self.verdicts.items() if status == "concern")
        return [CHECK_NAMES[name].lower() for name in names]
