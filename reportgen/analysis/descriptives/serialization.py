"""Serialisation of correlations and descriptive statistics for the results JSON."""

import numpy as np

from reportgen.analysis.descriptives.descriptive_statistics import (
    EMPTY_STATISTICS,
    GroupDescriptives,
)
from reportgen.analysis.descriptives.incomplete_rows import IncompleteRows
from reportgen.analysis.records import Json, build_records
from reportgen.diagnostics.correlations import Correlations, SummaryStatistics
from reportgen.formula.design import Design


def serialize_correlations(correlations: Correlations, design: Design) -> Json:
    """Return the "correlations" key: each pair in `correlations`, with the response of `design`."""
    names = np.array([design.formula.response.name, *correlations.columns], object)
    a, b = np.triu_indices(len(names), 1)
    r = correlations.r[a, b]
    p_values = correlations.compute_p_values(r)
    return {"correlations": build_records(a=names[a], b=names[b], r=r, p_value=p_values)}


def serialize_descriptives(descriptives: GroupDescriptives | None) -> Json:
    """Return the "descriptives" key, unless `descriptives` is None."""
    return {} if descriptives is None else {"descriptives": _serialize_groups(descriptives)}


def serialize_incomplete_rows(incomplete: IncompleteRows | None) -> Json:
    """Return the "incomplete_rows" key, unless `incomplete` is None."""
    if incomplete is None:
        return {}
    variables = [
        {
            "variable": column.name,
            "p_value": p,
            "differs": column.name in incomplete.differing_columns,
        }
        for column, p in zip(incomplete.descriptives.columns, incomplete.p_values, strict=True)
    ]
    return {
        "incomplete_rows": {
            "n": incomplete.n,
            "share": incomplete.proportion,
            "variables": variables,
            "descriptives": _serialize_groups(incomplete.descriptives),
        }
    }


def _serialize_groups(descriptives: GroupDescriptives) -> list[Json]:
    """Serialise `descriptives`, with one record for each variable, level and group.

    A record whose "group" is None covers all rows, and holds the standardised difference.
    """
    result = []
    for column in descriptives.columns:
        differences = column.std_differences
        for i, group in enumerate((*descriptives.groups, None)):
            n, is_overall = column.nonmissing_counts[i], group is None
            common = {"variable": column.name, "level": None, "group": group, "n": n}
            common |= {"missing": column.sizes[i] - n, "share": None, "std_difference": None}
            common |= {"unit": ":".join(column.unit_columns) or None}
            common |= _serialize_statistics(EMPTY_STATISTICS)
            if column.statistics:
                difference_field = {"std_difference": differences[-1] if is_overall else None}
                result.append(
                    common | _serialize_statistics(column.statistics[i]) | difference_field
                )
            rows = zip(column.levels, column.counts, column.proportions, differences, strict=False)
            result += [
                common
                | {"level": level, "n": counts[i], "share": proportions[i]}
                | {"std_difference": difference if is_overall else None}
                for level, counts, proportions, difference in rows
            ]
    return result


def _serialize_statistics(statistics: SummaryStatistics) -> Json:
    quartiles = {"q1": statistics.lower_quartile, "q3": statistics.upper_quartile}
    return {"mean": statistics.mean, "sd": statistics.sd, "median": statistics.median, **quartiles}
