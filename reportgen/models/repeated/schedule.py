"""Which subject and time each fitted row belongs to, and the validation of that layout."""

from collections.abc import Iterable
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Self

import numpy as np

from reportgen.arrays import FloatArray, IntArray, is_nested
from reportgen.data.dataset import CategoricalColumn, NumericColumn, to_categorical
from reportgen.errors import ReportError
from reportgen.formatting import format_list
from reportgen.formula.sample import Sample, format_masked_rows
from reportgen.immutable import immutable
from reportgen.models.options import RepeatedMeasures


@immutable
class Schedule:
    """The subject and time of each row of `sample`, as consecutive codes from 0.

    Attributes:
        times: The label of each time that occurs, in order.
        time_values: Their numbers, or None if they are not numbers or dates.
    """

    setting: RepeatedMeasures
    sample: Sample
    subject_codes: IntArray
    time_codes: IntArray
    times: tuple[str, ...]
    time_values: FloatArray | None

    @property
    def structure_name(self) -> str:
        """The name of the covariance structure over the times, such as "ar1"."""
        return self.setting.covariance

    @classmethod
    def from_sample(cls, sample: Sample, setting: RepeatedMeasures) -> Self:
        """Read the columns that `setting` names from `sample`; raise a ReportError if unusable."""
        column = sample.get_column(setting.time)
        time = to_categorical(column)
        observed, time_codes = np.unique(time.codes, return_inverse=True)
        labels = tuple(time.levels[code] for code in observed)
        values = None if time.level_values is None else time.level_values[observed]
        if isinstance(column, NumericColumn) and column.origin and values is not None:
            dates = np.datetime64(column.origin, "s") + np.round(values * 86_400).astype("m8[s]")
            labels = tuple(np.datetime_as_string(dates, unit="auto").tolist())
        subject_codes = sample.compute_crossed_codes([setting.subject])
        schedule = cls(setting, sample, subject_codes, time_codes, labels, values)
        schedule._reject_duplicates()
        if schedule.subject_count == len(sample):
            raise ReportError(
                f'no "{setting.subject}" has more than one usable row, so nothing is repeated. '
                "If the table has one column for each visit, reshape it to one row for each "
                "subject and visit, with pandas’ melt or R’s pivot_longer. Otherwise remove this "
                "key.",
                key=("repeated",),
            )
        return schedule

    @cached_property
    def subject_count(self) -> int:
        return int(self.subject_codes.max()) + 1

    @cached_property
    def pair_counts(self) -> FloatArray:
        """For each two times, the number of subjects that have a row at both."""
        observed = np.zeros((self.subject_count, len(self.times)))
        observed[self.subject_codes, self.time_codes] = 1
        return observed.T @ observed

    @property
    def missing_count(self) -> int:
        """The number of combinations of a subject and a time that have no row."""
        return self.subject_count * len(self.times) - len(self.sample)

    @property
    def incomplete_subject_count(self) -> int:
        return int(np.count_nonzero(np.bincount(self.subject_codes) < len(self.times)))

    def list_time_columns(self, names: Iterable[str]) -> list[str]:
        """Return the columns in `names` that have one value at each time, as the time has."""
        return [n for n in names if is_nested(self.time_codes, self.sample.get_group_codes(n))]

    def get_subject_label(self, code: int) -> str:
        """Return the id of the subject whose code is `code`."""
        subjects = to_categorical(self.sample.get_column(self.setting.subject))
        return subjects.levels[int(subjects.codes[np.argmax(self.subject_codes == code)])]

    def _reject_duplicates(self) -> None:
        if self.sample.distinct_row_count < len(self.sample):
            raise ReportError(
                "`repeated` takes one row for each subject and time, so it cannot be combined "
                "with frequencies. Remove one of the two.",
                key=("repeated",),
            )
        cells = self.subject_codes.astype(np.int64) * len(self.times) + self.time_codes
        distinct, counts = np.unique(cells, return_counts=True)
        if not len(duplicates := distinct[counts > 1]):
            return
        subject_code, time_code = divmod(int(duplicates[0]), len(self.times))
        setting, rows = self.setting, format_masked_rows(self.sample, cells == duplicates[0])
        count_clause = f" (one of {len(duplicates):,} such cases)" if len(duplicates) > 1 else ""
        raise ReportError(
            f'{setting.subject} "{self.get_subject_label(subject_code)}" has more than one row at '
            f'{setting.time} "{self.times[time_code]}": {rows}{count_clause}. Correct or exclude '
            "the extra rows. If different subjects share an id, give each its own.",
            key=("repeated",),
        )

    def describe_order_conflict(self) -> str:
        """Return a sentence if every subject's rows follow another order than `times`, else "".

        Text is sorted alphabetically by default, which may not be chronological.
        """
        column = self.sample.dataset.columns[self.setting.time]
        is_text = isinstance(column, CategoricalColumn) and column.level_values is None
        if self.setting.has_declared_order or not is_text:
            return ""
        order = np.argsort(self.subject_codes, kind="stable")
        times, is_successive = self.time_codes[order], np.diff(self.subject_codes[order]) == 0
        steps = np.unique(np.array([times[:-1], times[1:]])[:, is_successive], axis=1)
        sorter = TopologicalSorter[int]()
        for earlier, later in steps.T.tolist():
            sorter.add(later, earlier)
        try:
            file_order = [self.times[code] for code in sorter.static_order()]
        except CycleError:
            return ""
        is_monotonic = len(np.unique(np.sign(steps[1] - steps[0]))) == 1
        if is_monotonic or all(a < b for a, b in pairwise(file_order)):
            return ""
        return (
            f"The levels of {self.setting.time} are sorted as {format_list(self.times, 8)}, but "
            f"each subject’s rows run {format_list(file_order, 8)}. List the times in "
            f"chronological order, as the levels of {self.setting.time} under variables."
        )
