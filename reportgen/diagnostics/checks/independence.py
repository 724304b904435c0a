"""The independence check: serial correlation and within-group correlation of the residuals."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from reportgen.arrays import FloatArray, IntArray, is_nested
from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.checks.base import (
    SEVERITY,
    UNTESTED,
    Check,
    Status,
    downgrade_if_handled,
    get_worst_status,
    has_testable_residuals,
)
from reportgen.diagnostics.durbin_watson import check_durbin_watson, check_score_residuals
from reportgen.diagnostics.residual_groupings import GroupingCheck, find_worst_grouping
from reportgen.formula.terms import Term
from reportgen.immutable import immutable
from reportgen.models.base import FittedModel
from reportgen.models.capabilities import HasResiduals, HasScoreResiduals
from reportgen.models.qr_model import QRModel

MIN_CORRELATION = 0.1
_MIN_RUN_LENGTH = 5
_MIN_REPEATING_RUN_LENGTH = 50
_MIN_SORTED_STEPS, _MAX_REVERSED_SHARE = 15, 0.1


@immutable
class Independence:
    """Results of the serial correlation and grouping tests."""

    durbin_watson: Check = UNTESTED  # effect size: the lag-one correlation
    is_order_known: bool = True  # false when the rows are sorted by the response, or repeated
    serial_status: Status = "unchecked"
    grouping: GroupingCheck | None = None  # the worst whose status is "concern" or "handled"
    unit: Term | None = None  # the absorbed factor within whose levels the rows were ordered

    name: ClassVar[str] = "independence"

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> "Independence | None":
        """Run the check, if the model of `diagnostics` has residuals.

        With a mean, the serial test also needs a basis, for the moments of its statistic.
        """
        model, inference = diagnostics.model, diagnostics.inference
        if not isinstance(model, HasResiduals | HasScoreResiduals):
            return None
        if not has_testable_residuals(model):
            return cls()
        test: Check | None
        if isinstance(model, HasScoreResiduals):
            residuals = model.compute_score_residuals()
            test = check_score_residuals(residuals, len(model.coef) // len(residuals) + 1)
        else:
            residuals = model.pearson_residuals[None]
            test = check_durbin_watson(model) if isinstance(model, QRModel) else None
        grouping = find_worst_grouping(inference, residuals)
        if test is None:
            return cls(serial_status="ok", grouping=grouping)
        return replace(_test_row_order(model, test, inference.clustering.codes), grouping=grouping)

    @property
    def has_serial_test(self) -> bool:
        """Whether the check covers the order of the rows, as well as their groupings."""
        return self.durbin_watson != UNTESTED or self.serial_status != "ok"

    def serialize(self) -> dict[str, Any]:
        """Return the Durbin–Watson test and any grouping that was found, for the results JSON."""
        entries: dict[str, Any] = {"durbin_watson": self.durbin_watson.serialize()}
        if grouping := self.grouping:
            entries["grouping"] = {
                "column": ":".join(grouping.columns),
                "columns": list(grouping.columns),
                **grouping.check.serialize(),
                "intraclass_correlation": grouping.check.effect_size,
            }
        return entries

    @property
    def status(self) -> Status:
        if self.grouping is None:
            return self.serial_status
        return get_worst_status(self.serial_status, self.grouping.status)


CHECK = Independence


def _test_row_order(model: FittedModel, test: Check, clusters: Sequence[IntArray]) -> Independence:
    """Classify the serial `test` of the residuals of `model`, which `clusters` may allow for."""
    has_order = model.options.time is not None or not (
        _is_sorted(model.design.y) or _is_sorted_within_cells(model)
    )
    is_order_known = has_order and bool(model.design.sample.first_occurrence_mask.all())
    serial, test, unit = max(
        _iter_serial_checks(model, test, clusters), key=lambda result: SEVERITY.index(result[0])
    )
    return Independence(test, is_order_known, serial if is_order_known else "unchecked", unit=unit)


def _is_sorted(y: FloatArray) -> bool:
    """Return whether `y` is monotonic, or consists of a few long runs of equal values.

    A value can recur only among very long runs, as when sorted batches were concatenated.
    """
    differences = np.diff(y)
    if not differences.min() < 0 < differences.max():
        return True
    mean_run_length = len(y) / np.count_nonzero(differences)
    if mean_run_length < _MIN_RUN_LENGTH:
        return False
    if mean_run_length >= _MIN_REPEATING_RUN_LENGTH:
        return True
    run_values = np.append(y[:-1][differences != 0], y[-1])
    return len(np.unique(run_values)) == len(run_values)


def _is_sorted_within_cells(model: FittedModel) -> bool:
    """Return whether the response of `model` is monotonic among adjacent rows of equal fit.

    It must also restart at most boundaries between those cells, which a trend in time does not.
    """
    if not isinstance(model, HasResiduals):
        return False
    fitted = model.fitted
    is_same_cell = np.abs(np.diff(fitted)) <= 1e-9 * np.ptp(fitted)
    if is_same_cell.mean() < 0.5:
        return False
    signs = np.sign(np.diff(model.design.y))
    signs *= np.sign(signs[is_same_cell].sum())  # +1 is the direction of the sort
    within, between = signs[is_same_cell], signs[~is_same_cell]
    sorted_count, reversed_count = np.sum(within > 0), np.sum(within < 0)
    is_sorted = sorted_count >= max(_MIN_SORTED_STEPS, reversed_count / _MAX_REVERSED_SHARE)
    return bool(is_sorted and between.sum() < 0)


def _iter_serial_checks(
    model: FittedModel, test: Check, clusters: Sequence[IntArray]
) -> Iterator[tuple[Status, Check, Term | None]]:
    """Yield the status, Durbin–Watson test and panel unit for each row order that is tested.

    The orders are that of `test`, which is by `time` or else by the file, and for a panel sorted by
    period that within each unit.
    """
    design, cov_type = model.design, model.options.cov_type
    factors = zip(design.formula.absorbed, design.absorbed, strict=True)
    units = sorted(factors, key=lambda factor: -factor[1].max())

    def get_status(test: Check, is_handled: bool) -> Status:
        is_large = abs(test.effect_size) >= MIN_CORRELATION
        # Beside a lag of the response, serial correlation biases the coefficients themselves.
        is_handled &= not design.formula.response_lags
        return downgrade_if_handled(test.get_status(is_large), is_handled)

    is_handled = cov_type.lags > 0 or any(map(_is_contiguous, clusters))
    contiguous_unit = next((term for term, codes in units if _is_contiguous(codes)), None)
    yield get_status(test, is_handled), test, contiguous_unit
    for term, codes in units[:1]:
        if isinstance(model, QRModel) and not _is_contiguous(codes):
            test = check_durbin_watson(model, np.argsort(codes, kind="stable"))
            is_handled = any(is_nested(codes, cluster_codes) for cluster_codes in clusters)
            yield get_status(test, is_handled), test, term


def _is_contiguous(codes: IntArray) -> bool:
    """Return whether at least half of the adjacent pairs of `codes` are equal."""
    return bool(np.mean(codes[1:] == codes[:-1]) >= 0.5)
