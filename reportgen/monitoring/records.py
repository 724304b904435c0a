"""The stored records of drift monitoring: a baseline model, and the results of testing it.

History stores them by field name, so a field may be added, with a default, but never renamed or
changed. `RunComparison` and `PreviousRun` are not stored.
"""

import math
from dataclasses import field
from typing import Any, Literal

from reportgen.document.snapshot import Measure, Snapshot
from reportgen.immutable import immutable

FAMILYWISE_ALPHA = 0.05  # the maximum probability of any false alert in a run
TESTS_PER_REPORT = 4  # mean error, coefficients, error variance and row count
MIN_MEAN_SHIFT = 0.5  # the mean prediction error, in units of S
MIN_ROWS_FOR_MEAN_TEST = 3
MIN_PREDICTION_CHANGE = 0.25  # RMS change in the predictions, in units of S
MIN_ERROR_RATIO = 1.5  # new residual SD over old

# "too_few": too few new rows. "no_model": no baseline, and no comparable coefficient.
# "unsupported": the kind of model has no drift test. "no_reference": the rows up to
# `baseline.until` cannot be fitted.
UntestedReason = Literal[
    "", "too_few", "too_few_clusters", "no_model", "unsupported", "no_reference"
]


def compute_test_level(report_count: int) -> float:
    """Return the Bonferroni level of each drift test in a run of `report_count` reports."""
    return FAMILYWISE_ALPHA / (TESTS_PER_REPORT * report_count)


@immutable
class ResidualStats:
    """Residual statistics. `mean` and `variance` are of absolute deviations from the median."""

    df: int
    units: int  # the number of independent units: the smaller of df and the cluster count
    rms: Measure
    mean: Measure
    variance: Measure


@immutable
class ErrorDistribution:
    """The shape and the correlations of a model's residuals, in units of S."""

    quantiles: tuple[Measure, ...]  # at evenly spaced normal scores, up to ±`max_score`
    max_score: float
    df: int  # one less than the smallest of the numbers of rows, times and clusters
    time_correlation: float = 0  # of two rows with the same time
    serial_correlation: float = 0  # of the totals of successive times
    cluster_correlation: float = 0  # of two rows in the same cluster
    design_effect: float = 1  # by which the correlations in time multiply the variance of the mean


@immutable
class Fingerprints:
    """A truncated hash of each fitted row, without the rows' order."""

    columns: tuple[str, ...]  # those that were hashed
    bit_count: int
    gaps: str  # between the sorted values; compressed, in Base64


@immutable
class Baseline:
    """A fitted model in stored form. It contains no data row.

    Matrices are Base64-encoded doubles, with one row for each coefficient.
    """

    date: str
    family: str
    recipe: dict[str, Any]  # the serialised DesignInfo
    coefficients: tuple[float, ...]  # 0 for an aliased coefficient
    covariance_root: str  # L, where L L′ is the coefficients' covariance
    ties: str  # a basis of the design's null space; an estimable row is orthogonal to it
    df: int
    errors: ResidualStats
    rows: int  # the number of complete rows
    rows_sha256: str  # of the rows' hashes, in their order
    theta: float | None = None  # of a negative binomial model
    event: str | None = None  # the event level of a binary categorical response
    fingerprints: Fingerprints | None = None  # None in the history of release 2.0.0
    had_removed_rows: bool = False  # whether any run up to this one lacked rows of its baseline
    error_distribution: ErrorDistribution | None = None  # None if effects are absorbed
    until: str = ""  # the `baseline.until` of a fixed baseline
    start: float = 0  # the first time of a fixed baseline; for dates, in days since 1970


@immutable
class CoefficientShift:
    """One coefficient's value in the baseline and on the new rows, with the change's z score."""

    name: str
    term: str
    before: Measure
    after: Measure
    z: Measure


@immutable
class ChangedVariable:
    """A variable whose coefficients changed significantly.

    `before` and `after` are its slope, or the difference of `level` from `versus`; NaN if no single
    coefficient describes it.
    """

    name: str
    before: Measure = math.nan
    after: Measure = math.nan
    level: str = ""
    versus: str = ""


@immutable
class RelationshipTest:
    """The test of equal coefficients in the old and new rows, and the size of the change."""

    p_value: Measure
    gap: Measure  # the RMS change in the predictions, in units of S
    gap_in_units: Measure  # the same, in the response's units
    excess: Measure = math.nan  # the mean of observed minus predicted
    variables: tuple[ChangedVariable, ...] = ()
    shifts: tuple[CoefficientShift, ...] = ()
    expected: Measure = math.nan  # the mean of the predictions
    is_nonnegative: bool = False  # whether every tested response is at least 0


@immutable
class MeanShiftTest:
    """The test of the mean prediction error on the latest `row_count` rows."""

    p_value: Measure
    size: Measure  # the mean error, in units of S
    excess: Measure  # the mean of observed minus predicted
    expected: Measure  # the mean of the predictions
    row_count: int
    is_nonnegative: bool  # whether every tested response is at least 0


@immutable
class ErrorVarianceTest:
    """The one-sided test of an increase in the residual SD from `before` to `after`."""

    p_value: Measure
    before: Measure
    after: Measure


@immutable
class DriftResult:
    """The drift tests of one report. An alert needs p < `level` and a minimum effect size."""

    since: str
    level: float
    new_rows: int
    appended: bool = False  # whether the new rows were told from the old; if not, all count as new
    tested_rows: int = 0
    left_out: int = 0  # the number of new rows that the baseline cannot predict
    relationship: RelationshipTest | None = None
    untested: UntestedReason = ""
    growth: ErrorVarianceTest | None = None
    # 1 unless the number or the proportion of usable rows has at least halved.
    fewer_rows_p_value: float = 1
    new_levels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    from_headlines: bool = False  # history had no baseline, only a snapshot
    slopes_only: bool = False  # the model absorbs effects, which a baseline does not store
    mean_test: MeanShiftTest | None = None
    needs_more_rows: bool = False  # whether `mean_test` had little power
    is_fixed: bool = False  # whether the config fixes the baseline, at the time `since`

    @property
    def mean_shift(self) -> MeanShiftTest | None:
        """The test of the mean error, if it is significant and the shift large enough to alert."""
        test = self.mean_test
        if test and test.p_value < self.level and abs(test.size) >= MIN_MEAN_SHIFT:
            return test
        return None

    @property
    def relationship_change(self) -> RelationshipTest | None:
        """The coefficient test, if it is significant and the change is large enough to alert."""
        test = self.relationship
        if test and test.p_value < self.level and test.gap >= MIN_PREDICTION_CHANGE:
            return test
        return None

    @property
    def error_increase(self) -> ErrorVarianceTest | None:
        """The variance test, if it is significant and the increase is large enough to alert."""
        test = self.growth
        if test and test.p_value < self.level and test.after >= MIN_ERROR_RATIO * test.before:
            return test
        return None

    @property
    def has_row_count_drop(self) -> bool:
        return self.fewer_rows_p_value < self.level

    @property
    def has_alert(self) -> bool:
        changes = (self.mean_shift, self.relationship_change, self.error_increase)
        return any(changes) or self.has_row_count_drop

    @property
    def should_keep_baseline(self) -> bool:
        """Whether to keep the baseline until enough new rows have accumulated for a test."""
        too_few = self.needs_more_rows or self.untested in ("too_few", "too_few_clusters")
        return too_few and self.appended and not (self.has_alert or self.new_levels)


@immutable
class RunComparison:
    """The comparison with the last run on different data. Format 1 history has no `drift`."""

    before: Snapshot | None  # None in the first run against a fixed baseline
    after: Snapshot
    drift: DriftResult | None

    @property
    def verdict_changes(self) -> list[tuple[str, str, str]]:
        """The name, old status and new status of each assumption check whose status changed."""
        before, after = self.before.verdicts if self.before else {}, self.after.verdicts
        return [
            (name, before[name], status)
            for name, status in after.items()
            if name in before and before[name] != status
        ]


@immutable
class PreviousRun:
    """The stored run that a report is compared with."""

    snapshot: Snapshot
    baseline: Baseline | None = None
    # Whether the data are unchanged since the last run, so that its `drift` result is reused.
    same_data: bool = False
    drift: DriftResult | None = None
