"""Terminology for each response scale, and formatting of effects and predictor values."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

import numpy as np

from reportgen.analysis.effects.increments import Increment
from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.effects.scales import Interval, transform_differences, transform_means
from reportgen.document.sanitization import truncate_name
from reportgen.formatting import MINUS, format_list
from reportgen.immutable import immutable
from reportgen.inference.estimates import EstimateTable
from reportgen.models.scale import Terminology
from reportgen.report.context import ReportContext

_SIMILAR_ERROR_RATIO = 2
_PERIOD_NAMES = {1 / 1440: "minute", 1 / 24: "hour", 1.0: "day", 7.0: "week", 30.0: "30 days"}
_PERIOD_NAMES |= {365.25: "year", 3652.5: "decade"}
_IRREGULAR_PAST_TENSES = {"is": "was", "are": "were", "has": "had", "have": "had", "do": "did"}
_IRREGULAR_PAST_TENSES |= {"meet": "met", "come": "came", "run": "ran"}
_NUMERAL = re.compile(r"[-−]?[\d.]+")


@immutable
class EffectFormatter:
    """Formats means and effects, each rounded to two significant digits of its standard error."""

    context: ReportContext

    @property
    def terminology(self) -> Terminology:
        return self.context.analysis.effects.scale.terminology

    @property
    def means_name(self) -> str:
        """The plural of the terminology's mean, such as "adjusted probabilities"."""
        return re.sub("y$", "ie", self.terminology.mean) + "s"

    @property
    def response(self) -> str:
        if self.context.generic_response:
            return self.context.generic_response
        variable = self.context.analysis.effects.scale.response
        if variable.call and variable.call[0] == "sqrt" and (name := variable.call[1].column):
            return f"square-root {self.context.get_label(name)}"
        return self.context.format_plain_variable(variable) + self.context.event_suffix

    @property
    def exposure(self) -> str:
        """The denominator of a rate, such as "per unit of years"; "" on other scales."""
        if not self.terminology.is_rate:
            return ""
        offset = self.context.model.design.formula.offsets[0]
        if not (self.has_exposure and offset.call):
            return "at an offset of 0"
        if name := offset.call[1].column:
            return f"per unit of {self.context.get_label_with_unit(name)}"
        exposure = replace(offset, expression=offset.call[1])
        return f"per unit of {self.context.format_plain_variable(exposure)}"

    @property
    def has_exposure(self) -> bool:
        """Whether the response is a count whose only offset is a logarithm."""
        calls = [offset.call for offset in self.context.model.design.formula.offsets]
        is_rate = self.context.analysis.effects.scale.terminology.is_rate
        return is_rate and [call and call[0] for call in calls] == ["log"]

    @property
    def subject(self) -> str:
        return self.terminology.subject.format(self.response)

    @property
    def subject_and_verb(self) -> str:
        return f"{self.subject} {self.terminology.verb}"

    @property
    def unit(self) -> str:
        """The unit of the back-transformed response."""
        return self.context.get_unit(self.context.analysis.effects.scale.response.expression.column)

    @property
    def axis_label(self) -> str:
        if self.terminology.in_percent:
            return f"Probability of {self.response}"
        if self.exposure:
            return f"{self.response} {self.exposure}"
        name = self.context.analysis.effects.scale.response.expression.column
        return self.context.get_label_with_unit(name) if name else self.response

    def format_mean(self, estimates: EstimateTable, i: int) -> str:
        """Format mean `i` of `estimates` on the response scale, with its unit.

        Means whose standard errors are similar get the same number of decimals.
        """
        interval = transform_means(self.context.analysis.effects.scale, estimates)
        mean, errors = interval.estimate[i], interval.std_error
        error = errors[errors <= _SIMILAR_ERROR_RATIO * errors[i]].max(initial=errors[i])
        if self.terminology.in_percent:
            return self._format_number(100 * mean, 100 * error) + "%"
        return attach_unit(self._format_number(mean, error), self.unit)

    def format_change(self, estimates: EstimateTable, i: int = 0, brief: bool = False) -> str:
        """Format difference `i` of `estimates` with its direction and confidence interval.

        Examples are "0.59 kg higher (0.50 to 0.68)" and "4.3% lower (1.0% to 7.6%)". `brief`
        shortens "percentage points" to "points".
        """
        interval = transform_differences(self.context.analysis.effects.scale, estimates.take([i]))
        if self.context.model.scale.has_link and not self.terminology.ratio:
            return self._format_difference(interval, 1, 0, "", "")
        if not self.terminology.ratio:
            factor = 100 if self.terminology.in_percent else 1
            unit = "%" if self.terminology.in_percent else self.context.response_difference_unit
            unit_name = ("points" if brief else "percentage points") if unit == "%" else unit
            return self._format_difference(interval, factor, 0, unit_name, "")
        if not self._is_reported_as_multiple(interval):
            return self._format_difference(interval, 100, 1, "%", "%")
        ratio, low, high = (
            self._format_number(v[0], interval.get_precision(v)[0], _count_ratio_digits(v[0]))
            for v in (interval.estimate, interval.low, interval.high)
        )
        return f"{ratio} times as high" + (f" ({low} to {high})" if low else "")

    def _is_reported_as_multiple(self, interval: Interval) -> bool:
        in_percent = self.terminology.ratio_in_percent and 0.01 < interval.estimate[0] < 2
        return bool(self.terminology.ratio) and not in_percent

    def get_comparison_word(self, estimates: EstimateTable, i: int = 0) -> str:
        """Return the word after change `i` of `estimates`: "higher than" or "times as high as"."""
        interval = transform_differences(self.context.analysis.effects.scale, estimates.take([i]))
        return "as" if self._is_reported_as_multiple(interval) else "than"

    def format_marginal_effect(self, estimates: EstimateTable) -> str:
        """Format the first of `estimates`, as in "6.3 percentage points higher (2.6 to 10.1)"."""
        factor, unit = (100, "percentage points") if self.terminology.in_percent else (1, self.unit)
        return self._format_difference(Interval.from_estimates(estimates), factor, 0, unit, "")

    def _format_difference(
        self, interval: Interval, factor: int, null_value: int, unit: str, limit_suffix: str
    ) -> str:
        error = factor * interval.std_error[0]
        value, low, high = (
            factor * (v[0] - null_value) for v in (interval.estimate, interval.low, interval.high)
        )
        magnitude = attach_unit(self._format_number(abs(value), error), unit)
        amount = f"{magnitude} {_format_direction(value)}"
        if np.isnan(error):
            return amount
        directions = ["", ""]
        if low < 0 < high:
            directions = [f" {_format_direction(limit)}" for limit in (low, high)]
        limits = (low, high) if high > 0 else (high, low)
        first, last = (
            f"{self._format_number(abs(limit), error)}{limit_suffix}{direction}"
            for limit, direction in zip(limits, directions, strict=True)
        )
        return f"{amount} ({first} to {last})"

    def _format_number(self, value: float, error: float, min_digits: int = 1) -> str:
        return self.context.number_style.format_to_precision(
            float(value), float(error), 2, min_digits
        )

    def format_value(
        self,
        predictor: Predictor,
        value: float,
        include_unit: bool = True,
        is_estimate: bool = False,
    ) -> str:
        """Format `value` of `predictor` as a level, a date or a number rounded to suit its SD.

        With `include_unit`, a numeral is followed by the predictor's unit. With `is_estimate`, it
        is rounded even if it has few decimals.
        """
        unit = self.context.get_unit(predictor.name) if include_unit else ""
        if predictor.is_factor:
            level = truncate_name(predictor.levels[int(value)])
            return attach_unit(level, unit) if _NUMERAL.fullmatch(level) else level
        if predictor.origin:
            timestamp = predictor.origin + timedelta(days=float(value), seconds=30)
            return f"{timestamp:%Y-%m-%d}" if predictor.sd > 2 else f"{timestamp:%Y-%m-%d %H:%M}"
        number_style = self.context.number_style
        if label := "" if is_estimate else self._get_moderator_label(predictor, value):
            text = number_style.format_two_decimals(float(value), predictor.sd)
            return f"{attach_unit(text, unit)} ({label})"
        text = number_style.format_to_precision(float(value), predictor.sd, 2)
        # A value with few decimals is an observed or configured one, so it is not rounded.
        if value == round(value, 4) and value != predictor.mean and not is_estimate:
            text = number_style.format_exact(value)
        elif value == predictor.mean and abs(value) < predictor.sd / 200:  # a centred variable
            text = "0"
        return attach_unit(text, unit)

    def _get_moderator_label(self, predictor: Predictor, value: float) -> str:
        """Return "−1 SD", "mean" or "+1 SD" if an APA paper probes `predictor` at that `value`."""
        config = self.context.config
        if config.style != "apa" or config.effective_layout != "paper":
            return ""
        if predictor.shape == "binary" or not predictor.interacting_variables:
            return ""
        mean, sd = predictor.mean, predictor.sd
        return {mean - sd: f"{MINUS}1 SD", mean: "mean", mean + sd: "+1 SD"}.get(value, "")

    def format_condition(
        self, moderators: Sequence[Predictor], cell: Sequence[float], verb: str
    ) -> str:
        """Format the `cell` values of `moderators` with `verb`: "sex is male and age is 40"."""
        pairs = zip(moderators, cell, strict=True)
        return format_list(
            f"{self.context.get_label(p.name)} {verb} {self.format_value(p, v)}" for p, v in pairs
        )

    def format_level(self, factor: Predictor | None, level: str) -> str:
        """Format `level` of `factor` for a sentence that does not name the factor.

        A numeral gets the factor's unit or label, so that it is not read as an effect size.
        """
        if factor is None or not _NUMERAL.fullmatch(level):
            return truncate_name(level)
        unit = self.context.get_unit(factor.name)
        if unit:
            return attach_unit(level, unit)
        return f"{self.context.get_label(factor.name)} {level}"

    def format_increment(
        self, increment: Increment, predictor: Predictor | None, name: str = ""
    ) -> str:
        """Format `increment` of `predictor`: "each increase of 100 mm", then any "in `name`"."""
        if not increment.is_multiplicative:
            size = self.format_increment_size(increment, predictor)
            phrase, preposition = f"each increase of {size}", "in"
        elif increment.size == 2:
            phrase, preposition = "each doubling", "of"
        else:
            phrase, preposition = f"each {increment.size - 1:.0%} increase", "in"
        return f"{phrase} {preposition} {name}" if name else phrase

    def format_increment_size(self, increment: Increment, predictor: Predictor | None) -> str:
        """Format the size of `increment` in the unit of `predictor`: "100 mm" or "1 week"."""
        if predictor and predictor.origin:
            period = _PERIOD_NAMES.get(increment.size, f"{increment.size:g} days")
            return period if period[0].isdigit() else f"1 {period}"
        size = self.context.number_style.format_exact(float(f"{increment.size:.6g}"))
        unit = self.context.get_unit(predictor.name) if predictor else ""
        if unit == "%":
            return f"{size} percentage {'point' if increment.size == 1 else 'points'}"
        return attach_unit(size, unit)


def conjugate_verb(context: ReportContext, verb: str) -> str:
    """Return the present-tense `verb`, or its past tense if the layout of `context` is `paper`."""
    if context.config.effective_layout != "paper":
        return verb
    return _IRREGULAR_PAST_TENSES.get(verb, f"{verb.removesuffix('s').removesuffix('e')}ed")


def format_modelled_response(context: ReportContext) -> str:
    """Format the response of `context` on the scale that is fitted: "price on a log scale"."""
    suffix = " on a log scale" if context.analysis.effects.scale.is_logged_response else ""
    return EffectFormatter(context).response + suffix


def attach_unit(number: str, unit: str) -> str:
    """Combine the formatted `number` with `unit`; a currency symbol goes first."""
    if unit in ("$", "£", "€", "¥"):
        sign = MINUS if number.startswith(MINUS) else ""
        return f"{sign}{unit}{number.lstrip(MINUS)}"
    if unit[:1].isdigit() and not unit.startswith("1/"):  # such as "1000 lb"
        return f"{number} × {unit}"
    return f"{number}{'' if unit in ('', '%') else ' '}{unit}"


def format_sentence(text: str) -> str:
    """Capitalise `text` and add a full stop. It must not start with a user's variable name."""
    return f"{text[0].upper()}{text[1:]}."


def _count_ratio_digits(ratio: float) -> int:
    """Return the significant digits, from 2 to 4, that keep `ratio` from rounding to 1."""
    return next((n for n in (2, 3, 4) if float(f"{ratio:.{n}g}") != 1), 2)


def _format_direction(change: float) -> str:
    return "lower" if change < 0 else "higher"
