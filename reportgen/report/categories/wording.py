"""The formatting of categories and their probabilities."""

from collections.abc import Iterator

from reportgen.analysis.categories.probabilities import CategoryEffects, get_category_effects
from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.effects.scales import Interval
from reportgen.document.sanitization import truncate_name
from reportgen.document.text import Text, format_markup
from reportgen.inference.estimates import EstimateTable
from reportgen.report.context import ReportContext
from reportgen.report.prose.wording import EffectFormatter


class CategoryFormatter(EffectFormatter):
    """Formats the results of a model of categories."""

    @property
    def results(self) -> CategoryEffects:
        return get_category_effects(self.context.analysis.effects)

    @property
    def levels(self) -> tuple[str, ...]:
        return self.results.model.categories.levels

    @property
    def level_labels(self) -> tuple[str, ...]:
        return tuple(map(truncate_name, self.levels))

    @property
    def reference(self) -> str:
        return self.format_category(self.results.model.categories.reference_level)

    def format_category(self, level: str) -> str:
        """Format the category `level` for a sentence. A numeral follows the response's name."""
        is_numeric = self.results.model.categories.is_numeric
        return f"{self.response} {level}" if is_numeric else truncate_name(level)

    def format_cell(self, predictor: Predictor, value: float) -> str:
        """Format `value` of `predictor` for a sentence that does not name the predictor."""
        return self.format_level(predictor, self.format_value(predictor, value, include_unit=False))

    def format_event(self, level: str) -> str:
        """Format the category `level` with the response's name, as a predictor may share it."""
        if self.results.model.categories.is_numeric:
            return self.format_category(level)
        return f"{self.response} ({truncate_name(level)})"

    def format_probability(self, estimates: EstimateTable, index: int) -> str:
        """Format the probability at `index` of `estimates` as a percentage."""
        value, std_error = 100 * estimates.estimate[index], 100 * estimates.std_error[index]
        return f"{format_percentage_value(value, std_error)}%"

    def format_probability_difference(self, estimates: EstimateTable, is_brief: bool) -> str:
        """Format the first of `estimates` with its interval; in "points" if `is_brief`."""
        unit = "points" if is_brief else "percentage points"
        return self._format_difference(Interval.from_estimates(estimates), 100, 0, unit, "")


def count_percentage_decimals(std_error: float) -> int:
    """Return the decimals of a percentage: one, or two if its `std_error` needs them."""
    return 2 if std_error < 0.1 else 1


def format_percentage_value(value: float, std_error: float) -> str:
    """Format the percentage `value`. One that has a `std_error` is not rounded to 0 or 100."""
    decimals = count_percentage_decimals(std_error)
    step = 10.0**-decimals
    if std_error > 0 and min(value, 100 - value) < step / 2:
        return f"< {step:.{decimals}f}" if value < step else f"> {100 - step:.{decimals}f}"
    return f"{value:.{decimals}f}"


def describe_conventions(context: ReportContext) -> Iterator[Text]:
    """Yield the paragraphs of Methods on the model of categories in `context`."""
    words = CategoryFormatter(context)
    if words.results.model.is_ordered:
        yield format_markup(
            "**Model.** The log odds of a category or a lower one are its threshold minus the "
            "linear predictor, as in R’s clm and polr, Stata’s ologit and SPSS’s PLUM. So an odds "
            "ratio above 1 favours the higher categories; SAS reverses the sign. Proportional "
            "odds are checked by Brant’s test."
        )
    else:
        yield format_markup(
            "**Model.** Each category has an equation for its log odds against {}, as in R’s "
            "multinom. Stata calls the odds ratios relative-risk ratios, and SPSS takes the last "
            "category as the reference. A test of a term spans all the equations.",
            words.reference,
        )
    if not context.analysis.effects.has_balanced_means:
        yield format_markup(
            "**Probabilities.** An adjusted probability is the average of the predictions for the "
            "fitted {}, with the variable set to one value in all of them (standardisation). Its "
            "interval is symmetric in the log odds.",
            context.noun.plural,
        )
