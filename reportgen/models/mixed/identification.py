"""Errors for random terms whose variances the data cannot identify."""

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.errors import ReportError
from reportgen.formatting import format_list
from reportgen.formula.design import Design
from reportgen.models.linalg.basis import Basis
from reportgen.models.mixed.groupings import Grouping

_TOLERANCE = 1e-11


def check_grouping(design: Design, grouping: Grouping) -> None:
    """Raise a ReportError unless the parameters of `grouping` and σ² are all identified.

    They are when the matrices by which each enters the covariance of the response are linearly
    independent. The inner products of those matrices need only each group's Z′Z.
    """
    terms = [design.random[slot.index] for slot in grouping.slots]
    name, texts = terms[0].group_name, format_list(random.term.text for random in terms)
    if grouping.group_count == len(design):
        raise ReportError(
            f"each level of {name} has one row, so its variance cannot be separated from the "
            f"residual variance. Remove {texts}, or group by a column whose values repeat."
        )
    group_products = grouping.sum_products(grouping.columns)
    rows, columns = np.nonzero(grouping.free_mask)
    moments = np.tensordot(group_products, group_products, (0, 0))
    i, j = rows[:, None], columns[:, None]
    gram = 2 * (moments[i, rows, j, columns] + moments[i, columns, j, rows])
    if _is_rank_deficient(gram):
        raise ReportError(
            f"the variances in {texts} cannot be separated. Either a slope does not vary within "
            f"the levels of {name}, or two terms group the rows identically. Remove one effect."
        )
    traces = 2 * group_products.sum(axis=0)[rows, columns]
    if _is_rank_deficient(np.block([[gram, traces[:, None]], [traces, len(design)]])):
        raise ReportError(
            f"{texts} has an effect for every row of each {name}, so its variances cannot be "
            f"separated from the residual variance. Use (1 | {name}) or, for a free covariance "
            "between occasions, `repeated`."
        )


def check_fixed_overlap(basis: Basis, design: Design) -> None:
    """Raise a ReportError if the fixed columns of `basis` span a random effect of `design`."""
    root_weights = 1.0 if design.weights is None else np.sqrt(design.weights)
    for random in design.random:
        if random.level_count > basis.rank:
            continue
        # Random values for the groups are in the span only if every group's column is.
        values = np.random.default_rng(0).normal(size=random.level_count)[random.codes]
        if _spans_any(basis, random.columns.T * (values * root_weights)):
            raise ReportError(
                f"the fixed terms already fit each level of {random.group_name}, which leaves no "
                f"variance for {random.term.text}. Remove the random term, or the fixed terms "
                f"that distinguish the levels of {random.group_name}."
            )


def _spans_any(basis: Basis, columns: FloatArray) -> bool:
    projections = basis.project(lambda rows: columns[:, rows])
    return bool((np.sum(projections**2, axis=0) > (1 - 1e-9) * np.sum(columns**2, axis=1)).any())


def _is_rank_deficient(gram: FloatArray) -> bool:
    norms = np.sqrt(gram.diagonal())
    if not (norms > 0).all():
        return True
    return bool(np.linalg.eigvalsh(gram / np.outer(norms, norms))[0] < _TOLERANCE)
