"""Findings that limit trust in the results: warnings about the model, and caveats on its rows."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from reportgen.analysis.core import Analysis
from reportgen.analysis.descriptives.imputable_rows import count_imputable_rows
from reportgen.analysis.descriptives.incomplete_rows import IncompleteRows
from reportgen.analysis.findings.base import Finding
from reportgen.analysis.notices.general import list_exact_fit_notices
from reportgen.analysis.notices.model_warnings import iter_identified_warnings
from reportgen.formula.sample import DroppedRows
from reportgen.immutable import immutable
from reportgen.models.capabilities import HasSeparation

if TYPE_CHECKING:
    from reportgen.analysis.selection.stepwise import SelectionPath

ANALYST_DROP_REASONS = ("excluded", "filtered")
_MIN_IMPUTABLE_SHARE = 0.1  # of the incomplete rows


@immutable
class ExcludedRows(Finding):
    """Rows that `exclude_rows` or `where` left out."""

    dropped: DroppedRows

    kind = "excluded_rows"
    is_warning = True


@immutable
class ModelWarning(Finding):
    """A warning that the model has worded itself, with a stable `identifier`."""

    identifier: str
    text: str

    is_warning = True

    @property
    def kind(self) -> str:
        return self.identifier


@immutable
class Separation(Finding):
    """`model` predicts some rows perfectly, so that some coefficients are not finite."""

    model: HasSeparation

    kind = "separation"
    is_warning = True


@immutable
class Selection(Finding):
    """The terms were selected from the data along `path`, so their tests are optimistic."""

    path: "SelectionPath"

    kind = "selection"
    is_warning = True


@immutable
class IncompleteRowsDiffer(Finding):
    """The rows that were left out as incomplete differ from the others in `columns`."""

    columns: Sequence[str]

    kind = "incomplete_rows"
    is_warning = True

    @property
    def variables(self) -> Sequence[str]:
        return self.columns


@immutable
class ImputableRows(Finding):
    """The `imputation` key would keep `row_count` of the rows that are left out as `incomplete`."""

    incomplete: IncompleteRows
    row_count: int

    kind = "imputable_rows"


def find_excluded_rows(analysis: Analysis) -> Iterator[Finding]:
    """Yield the rows that the config of `analysis` leaves out, by reason."""
    for dropped in analysis.sample.dropped:
        if dropped.reason in ANALYST_DROP_REASONS:
            yield ExcludedRows(dropped)


def find_model_warnings(analysis: Analysis) -> Iterator[Finding]:
    """Yield an exact fit, separation and the model's own warnings, if `analysis` has them."""
    model = analysis.model
    for text in list_exact_fit_notices(model):
        yield ModelWarning("exact_fit", text)
    if isinstance(model, HasSeparation) and model.separated_mask.any():
        yield Separation(model)
    for identifier, text in iter_identified_warnings(model):
        yield ModelWarning(identifier, text)


def find_stale_group(analysis: Analysis) -> Iterator[Finding]:
    """Yield a warning if the group of `analysis` has no recent rows, although others have."""
    if latest_time := analysis.inputs.stale_at:
        text = f"This group has no recent rows, although other groups go on to {latest_time}."
        yield ModelWarning("stale_group", text)


def find_selection(analysis: Analysis) -> Iterator[Finding]:
    """Yield the selection of terms, if `analysis` made one."""
    if analysis.selection:
        yield Selection(analysis.selection)


def find_incomplete_rows(analysis: Analysis) -> Iterator[Finding]:
    """Yield a finding if the incomplete rows of `analysis` differ from the complete rows."""
    if (incomplete := analysis.incomplete_rows) and incomplete.differing_columns:
        yield IncompleteRowsDiffer(incomplete.differing_columns)


def find_imputable_rows(analysis: Analysis) -> Iterator[Finding]:
    """Yield a finding if `analysis` leaves out many rows, and `imputation` would keep some."""
    if (incomplete := analysis.incomplete_rows) and not analysis.model.is_exact:
        row_count = count_imputable_rows(analysis.inputs, analysis.model)
        if row_count >= _MIN_IMPUTABLE_SHARE * incomplete.n:
            yield ImputableRows(incomplete, row_count)
