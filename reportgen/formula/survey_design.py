"""The strata and clusters of a survey sample, which include the rows that a model leaves out."""

import numpy as np

from reportgen.arrays import FloatArray, IntArray
from reportgen.data.dataset import Dataset, to_categorical
from reportgen.errors import ReportError
from reportgen.formula.sample import Sample, format_masked_rows
from reportgen.immutable import immutable


@immutable
class SurveyColumns:
    """The columns that describe a survey's design, by exact name. Each is optional."""

    weights: str | None = None
    strata: str | None = None
    clusters: str | None = None
    fpc: str | None = None

    @property
    def groupings(self) -> list[str]:
        return [name for name in (self.strata, self.clusters) if name]

    @property
    def names(self) -> list[str]:
        return [name for name in (self.weights, *self.groupings, self.fpc) if name]


@immutable(eq=False)
class SurveyDesign:
    """The sampling units of a whole table, before `where`, `by` or missing values remove any.

    A unit is a cluster within its stratum or, without clusters, a row.

    Attributes:
        unit_by_row_number: The unit of each row number; -1 for a row that has none.
        stratum_by_unit: The stratum of each unit, as an index into `stratum_names`.
        sampling_fractions: The share of each stratum's units that was sampled; 0 without `fpc`.
    """

    columns: SurveyColumns
    unit_by_row_number: IntArray
    stratum_by_unit: IntArray
    stratum_names: tuple[str, ...]
    sampling_fractions: FloatArray

    @property
    def unit_counts(self) -> IntArray:
        """The number of sampled units in each stratum."""
        return np.bincount(self.stratum_by_unit, minlength=len(self.stratum_names))

    def get_units(self, sample: Sample) -> IntArray:
        """Return the unit of each row of `sample`."""
        return self.unit_by_row_number[sample.row_numbers]


def build_survey_design(dataset: Dataset, columns: SurveyColumns) -> SurveyDesign:
    """Return the design that `columns` describe, from each row of `dataset` that has a unit."""
    sample = Sample(dataset).drop_missing(columns.groupings)
    if not len(sample):
        raise ReportError(
            "no row has a value in every column of the design. Check the columns that it names.",
            key=("survey",),
        )
    strata: IntArray = np.zeros(len(sample), np.intp)
    names: tuple[str, ...] = ("",)
    if columns.strata:
        column = to_categorical(sample.get_column(columns.strata))
        strata, names = column.codes, column.levels
    units: IntArray = np.arange(len(sample))
    if columns.clusters:
        units = sample.compute_crossed_codes(columns.groupings)
    stratum_by_unit = np.zeros(units.max() + 1, np.int32)
    stratum_by_unit[units] = strata
    unit_by_row_number = np.full(dataset.row_numbers.max() + 1, -1, np.int32)
    unit_by_row_number[sample.row_numbers] = units
    fractions: FloatArray = np.zeros(len(names))
    if columns.fpc:
        unit_counts = np.bincount(stratum_by_unit, minlength=len(names))
        fractions = _compute_sampling_fractions(sample, columns, strata, unit_counts)
    return SurveyDesign(columns, unit_by_row_number, stratum_by_unit, names, fractions)


def _compute_sampling_fractions(
    sample: Sample, columns: SurveyColumns, strata: IntArray, unit_counts: IntArray
) -> FloatArray:
    """Return each stratum's sampling fraction, from a column of fractions or population counts."""
    assert columns.fpc
    values = sample.get_numeric_values(columns.fpc)
    is_given = ~np.isnan(values)
    by_stratum = np.zeros(len(unit_counts))
    by_stratum[strata[is_given][::-1]] = values[is_given][::-1]  # each stratum's first value
    has_counts = bool((by_stratum > 1).any())
    units = "clusters" if columns.clusters else "rows"
    problems = {
        "is negative": values < 0,
        "varies within a stratum": is_given & ~np.isclose(values, by_stratum[strata], atol=0),
        f"is less than the number of sampled {units}": has_counts & (values < unit_counts[strata]),
    }
    for problem, mask in problems.items():
        if mask.any():
            raise ReportError(
                f'"{columns.fpc}" {problem}, in {format_masked_rows(sample, mask)}. Give each '
                f"stratum one value: its number of {units} in the population, or the fraction of "
                "them that was sampled.",
                key=("survey", "fpc"),
            )
    return unit_counts / np.maximum(by_stratum, 1) if has_counts else by_stratum
