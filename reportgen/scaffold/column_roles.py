"""Heuristics that choose a starter model's response, family and predictors."""

import re
from collections.abc import Mapping

import numpy as np

from reportgen.arrays import BoolArray, FloatArray
from reportgen.data.dataset import CategoricalColumn, Column, NumericColumn
from reportgen.scaffold.response_scales import has_few_categories, is_rating, sort_scale_levels

_MAX_PREDICTORS, _MAX_LEVELS, _MAX_CODES, _MIN_ROWS_PER_CODE = 20, 20, 8, 3
WEAKER_ASSOCIATION_REASON = "the model is large enough, and others predict the response better"
_RESPONSE_NAMES = ("y", "response", "outcome", "target")
_YEAR_RANGE = (1800, 2100)
_MIN_LONG_ID = 1e14  # integers with 15 digits are identifiers, not measurements
# _ID_WORD and _ROW_WORD match a name's last word. _ROW_WORD can also name a measurement, so it
# marks an id only if the values are unique.
_ID_WORD = re.compile(
    r"(case|subj|user|resp|person|hh|[psu])?id|subject|participant|respondent|code|zip|no|nr"
)
_COUNT_NAME = re.compile(r"(?i)(^|[\W_])counts?$|^(n|num|number)[\W_]+\w")
_MIN_COUNT_SKEWNESS = 0.5
_ROW_WORD = re.compile(r"row|index|obs|case|record|serial|key|num|number|patient|seqn?")
_AMOUNT_WORD = re.compile(
    r"dos(e|es|age)|conc(entration)?|[mnkuµ]g|ml|ppm|age|counts?|amount|duration|tenure"
    r"|temp(erature)?|(year|month|week|day|hour|minute|second|time)s|yrs|hrs|mins"
)
_TIME_WORD = re.compile(r"year|month|week|day|hour|minute|time")
_CATEGORY_WORD = re.compile(r"group|type|class|category|site|region|dept|department|block|batch")
_MIN_CODE_DENSITY = 0.7  # the share of the integers in their range that category codes use
_MIN_EXPECTED_TIES = 7  # no tie then has a probability below 0.001
_MIN_AMOUNT_ROWS, _MIN_TAIL_RATIO = 50, 2.0
_MIN_SERIAL_ROWS, _MIN_SERIAL_NUMBER = 20, 1000


def can_be_response(column: Column) -> bool:
    """Return whether `column` is numeric or has few categories, and is not constant."""
    has_valid_type = isinstance(column, NumericColumn) or (
        len(column.levels) == 2 or has_few_categories(column)
    )
    return has_valid_type and _has_variation(column, ~column.missing)


def guess_family(name: str, column: Column) -> tuple[str, str] | None:
    """Return the family for the response `column` and the reason, or None for a linear model.

    Scores and ages are integers too, so a count must start at 0 and be right-skewed, or have a
    `name` that suggests a count.
    """
    if isinstance(column, CategoricalColumn) and len(column.levels) > 2:
        if column.has_stated_order or sort_scale_levels(column.levels):
            return "ordinal", "the categories seem to be ordered. If not, write multinomial."
        return "multinomial", (
            "the response has several categories. If they are ordered, write ordinal, and list "
            "them from the lowest as its levels under variables."
        )
    if isinstance(column, CategoricalColumn):
        return "logistic", "the response has two categories. Its reference level is no event."
    if _is_skewed_amount(name, column):
        return "gamma", "the response is positive and skewed, as costs are. If not, write linear."
    values = _get_integer_values(column)
    if not len(values) or values.min() < 0:
        return None
    if values.max() == 1:
        return "logistic", "the response is 0 or 1."
    if is_rating(name, values) and not _is_amount(name, values):
        return "ordinal", "the response seems to be a rating. If it is an amount, write linear."
    is_skewed = np.mean((values - values.mean()) ** 3) > _MIN_COUNT_SKEWNESS * values.std() ** 3
    if not ((values.min() == 0 and is_skewed) or _COUNT_NAME.search(name)):
        return None
    # The negative binomial fit reduces to the Poisson fit if there is no overdispersion.
    return "negative_binomial", "the response seems to count events. If it does not, write linear."


def _is_skewed_amount(name: str, column: NumericColumn) -> bool:
    """Return whether `column` is positive and strongly right-skewed, and `name` is no count's."""
    values = column.values[~column.missing]
    if len(values) < _MIN_AMOUNT_ROWS or values.min() <= 0 or _COUNT_NAME.search(name):
        return False
    # Quantiles decide, so that one extreme value or a few distinct scores cannot.
    low, median, high = np.quantile(values, [0.1, 0.5, 0.9])
    is_skewed = high - median > _MIN_TAIL_RATIO * (median - low) and high > 3 * low
    return bool(is_skewed) and len(np.unique(values[:1000])) >= _MIN_AMOUNT_ROWS // 2


def guess_response(columns: Mapping[str, Column]) -> str | None:
    """Choose from `columns` one that is named like a response, or else the last continuous one."""

    first_name = next(iter(columns), None)

    def rank_candidate(name: str) -> tuple[bool, ...]:
        column = columns[name]
        return (
            name.lower() in _RESPONSE_NAMES,
            not (_is_id(name, column, name == first_name) or _is_row_counter(column)),
            isinstance(column, NumericColumn) and not column.origin,
            isinstance(column, NumericColumn) or len(column.levels) == 2,
            column.missing.mean() < 0.3,
            isinstance(column, NumericColumn) and len(np.unique(column.values)) > _MAX_CODES,
        )

    candidates = [name for name, column in columns.items() if can_be_response(column)]
    return max(reversed(candidates), key=rank_candidate, default=None)


def select_initial_predictors(
    columns: Mapping[str, Column], response: str
) -> tuple[list[str], dict[str, str]]:
    """Choose predictors of `response` from `columns`, while enough complete rows remain.

    Columns are tried in order of their association with the response. Return the chosen names in
    file order, and the reason for excluding each other column.
    """
    selected: list[str] = []
    reasons = {}
    complete, coefficient_count = ~columns[response].missing, 1
    response_count, first_name = complete.sum(), next(iter(columns))
    candidates = [name for name in columns if name != response]
    candidates.sort(key=lambda name: -_measure_association(columns[name], columns[response]))
    for name in candidates:
        column = columns[name]
        rows = complete & ~column.missing
        level_count = (
            len(column.levels)
            if isinstance(column, CategoricalColumn)
            else count_category_codes(name, column)
        )
        width = max(level_count - 1, 1)
        if _is_id(name, column, name == first_name):
            reasons[name] = "it seems to be an id"
        elif _is_row_counter(column) and len(columns) > 2:  # a sole predictor may be 1, 2, 3
            reasons[name] = "it only counts the rows"
        elif rows.sum() < 0.6 * response_count:
            reasons[name] = "it would lose too many rows to missing values"
        elif not (_has_variation(column, rows) and _has_variation(columns[response], rows)):
            reasons[name] = "it does not vary"
        elif width >= _MAX_LEVELS:
            reasons[name] = f"it has {width + 1:,} levels"
        elif len(selected) == _MAX_PREDICTORS or rows.sum() < 2 * (coefficient_count + width):
            reasons[name] = WEAKER_ASSOCIATION_REASON
        else:
            selected.append(name)
            complete, coefficient_count = rows, coefficient_count + width
    return [name for name in columns if name in selected], reasons


def _measure_association(column: Column, response: Column) -> float:
    """Return the z-score of n R² for `response` on `column`, as a chi-square statistic.

    This makes numbers and factors with any number of levels comparable.
    """
    rows = ~(column.missing | response.missing)
    if not (_has_variation(column, rows) and _has_variation(response, rows)):
        return -np.inf
    y = _standardize(_get_values(response)[rows])
    if isinstance(column, CategoricalColumn):
        counts, sums = np.bincount(column.codes[rows]), np.bincount(column.codes[rows], y)
        statistic = float(np.sum(sums**2 / np.maximum(counts, 1)))
        df = int(np.count_nonzero(counts)) - 1
    else:
        statistic, df = float(_standardize(column.values[rows]) @ y) ** 2 / len(y), 1
    # The Wilson-Hilferty approximation.
    return float((np.cbrt(statistic / df) - 1 + 2 / (9 * df)) / np.sqrt(2 / (9 * df)))


def _standardize(values: FloatArray) -> FloatArray:
    scaled = values / np.abs(values).max()  # so that squares neither overflow nor underflow
    return np.asarray((scaled - scaled.mean()) / scaled.std())


def count_category_codes(name: str, column: Column) -> int:
    """Return the number of distinct values in `column` if they look like category codes, else 0.

    Codes are a few repeated integers, other than just 0 and 1. They are nearly consecutive, unlike
    doses, unless `name` indicates a category. A `name` that indicates an amount rules codes out.
    """
    values = _get_integer_values(column)
    codes = np.unique(values)
    are_few = 2 <= len(codes) <= min(_MAX_CODES, len(values) / _MIN_ROWS_PER_CODE)
    if not are_few or codes.tolist() == [0, 1]:
        return 0
    last_word = _get_last_word(name)
    if _ID_WORD.fullmatch(last_word) or _CATEGORY_WORD.fullmatch(last_word):
        return len(codes)
    if _is_amount(name, codes):
        return 0
    # In 1, 2, 3, 9 the last code stands for "other".
    scale = codes[:-1] if codes[-1] == 9 and codes[-2] <= len(codes) - 1 else codes
    is_dense = len(scale) >= _MIN_CODE_DENSITY * (np.ptp(scale) + 1)
    return len(codes) if is_dense or len(codes) == 2 else 0


def _is_amount(name: str, values: FloatArray) -> bool:
    """Return whether `name` indicates a quantity. A time unit does if `values` start at 0."""
    words = split_words(name)
    is_elapsed_time = values.min() == 0 and any(map(_TIME_WORD.fullmatch, words[-1:]))
    return (
        is_elapsed_time or any(map(_AMOUNT_WORD.fullmatch, words)) or bool(_COUNT_NAME.search(name))
    )


def can_be_compact_dates(name: str, column: Column) -> bool:
    """Return whether `column` has integers such as 20240114, and `name` does not suggest an id.

    Only parsing the column as dates can confirm it.
    """
    values = _get_integer_values(column)
    in_range = len(values) and values.min() > 19000100 and values.max() < 21000000
    return bool(in_range) and not _ID_WORD.fullmatch(_get_last_word(name))


def _is_id(name: str, column: Column, is_first_column: bool) -> bool:
    if isinstance(column, CategoricalColumn):
        return len(column.levels) == len(column.codes)
    values, word = _get_integer_values(column), _get_last_word(name)
    if len(values) and values.min() >= _MIN_LONG_ID:
        return True
    if not len(values) or count_category_codes(name, column) or np.ptp(values) <= 1:
        return False
    if _ID_WORD.fullmatch(word):
        return True
    if len(np.unique(values)) < len(values):
        return False
    if _ROW_WORD.fullmatch(word):
        return True
    is_measured = _is_amount(name, values) or _TIME_WORD.fullmatch(word) or _are_years(values)
    return not is_measured and _are_serial_numbers(values, is_first_column)


def _are_serial_numbers(values: FloatArray, is_first_column: bool) -> bool:
    """Return whether the distinct integers `values` look like serial numbers with gaps.

    They do if measurements in their range would have had ties, or if they are large, ascending and
    in the table's first column. Evenly spaced values are the settings of a design.
    """
    steps = np.diff(np.sort(values))
    if len(values) < _MIN_SERIAL_ROWS or np.ptp(steps) == 0 or np.ptp(values) > _MIN_LONG_ID:
        return False
    possible_count = np.ptp(values) / np.gcd.reduce(steps.astype(np.int64))
    expected_ties = len(values) ** 2 / (2 * possible_count)
    is_ascending = (np.diff(values) > 0).all() and values[0] >= _MIN_SERIAL_NUMBER
    return bool(expected_ties >= _MIN_EXPECTED_TIES or (is_first_column and is_ascending))


def _are_years(values: FloatArray) -> bool:
    return bool(_YEAR_RANGE[0] <= values.min() <= values.max() <= _YEAR_RANGE[1])


def _is_row_counter(column: Column) -> bool:
    """Return whether `column` is a permutation of consecutive integers, other than years."""
    values = np.sort(_get_integer_values(column))
    if len(values) < 3 or _are_years(values):
        return False
    return bool((np.diff(values) == 1).all())


def _get_integer_values(column: Column) -> FloatArray:
    """Return the non-missing values if all are integers, and otherwise an empty array."""
    if isinstance(column, CategoricalColumn) or column.origin:
        return np.zeros(0)
    values = column.values[~column.missing]
    return values if (values == np.rint(values)).all() else values[:0]


def split_words(name: str) -> list[str]:
    """Return the words, in lower case, of a `name` such as "plot_no.", "Plot #" or "PlotID"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.replace("#", " no"))
    return re.findall(r"[^\W_]+", spaced.lower())


def _get_last_word(name: str) -> str:
    return "".join(split_words(name)[-1:])


def _get_values(column: Column) -> FloatArray:
    return column.codes.astype(float) if isinstance(column, CategoricalColumn) else column.values


def _has_variation(column: Column, row_mask: BoolArray) -> bool:
    values = _get_values(column)[row_mask]
    return bool(len(values) and values.min() < values.max())
