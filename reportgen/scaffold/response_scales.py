"""Heuristics that recognise a response of ordered or unordered categories."""

import re
from collections.abc import Sequence

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.data.dataset import CategoricalColumn

_MAX_CATEGORIES, _MAX_RATING_VALUES, _MIN_ROWS_PER_CATEGORY = 12, 7, 5
_RATING_NAME = re.compile(
    r"rating|grade|stage|severity|likert|satisf|agree|stars|rank|scale", re.IGNORECASE
)
# Each scale lists its steps from the lowest. Synonyms share a step.
_WORD_SCALES = (
    "none|absent|no, minimal|slight, mild, moderate, severe|marked, very severe|extreme|critical",
    "none, very low, low, medium|middle|moderate|mid|average, high, very high",
    "very small, small, medium, large, very large",
    "very poor|very bad, poor|bad, fair|average, good, very good, excellent",
    "never, rarely|seldom, occasionally, sometimes, often|frequently, very often|usually, always",
    "strongly disagree, disagree, somewhat disagree, neutral|neither|neither agree nor disagree|"
    "undecided, somewhat agree, agree, strongly agree",
    "very dissatisfied, dissatisfied, neutral|neither, satisfied, very satisfied",
    "very unlikely, unlikely, neutral|somewhat likely, likely, very likely",
    "much worse, worse, same|unchanged|no change, better|improved, much better",
    "too little, about right, too much",
)


def has_few_categories(column: CategoricalColumn) -> bool:
    """Return whether `column` has few enough levels, each with enough rows, to be a response."""
    row_count = np.count_nonzero(~column.missing)
    return len(column.levels) <= min(_MAX_CATEGORIES, row_count / _MIN_ROWS_PER_CATEGORY)


def sort_scale_levels(levels: Sequence[str]) -> list[str] | None:
    """Return `levels` from the lowest, if they are distinct steps of a common scale; else None."""
    words = [re.sub(r"[\s_.-]+", " ", level).strip().casefold() for level in levels]
    for scale in _WORD_SCALES:
        steps = {w: i for i, step in enumerate(scale.split(", ")) for w in step.split("|")}
        if steps.keys() >= set(words) and len({steps[word] for word in words}) == len(words):
            return [level for _, level in sorted(zip(map(steps.get, words), levels, strict=True))]
    return None


def is_rating(name: str, values: FloatArray) -> bool:
    """Return whether the whole numbers `values` of the column `name` look like a rating.

    They are a few consecutive numbers from 1. Since counts start at 0, so may only a column whose
    `name` suggests a rating.
    """
    distinct = np.unique(values)
    has_few_values = (
        2 < len(distinct) <= min(_MAX_RATING_VALUES, len(values) / _MIN_ROWS_PER_CATEGORY)
    )
    if _RATING_NAME.search(name):
        return has_few_values
    return has_few_values and distinct.tolist() == list(range(1, len(distinct) + 1))
