"""The scale on which a model's effects are reported. A family states it; nothing infers it."""

from collections.abc import Callable

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.formula.variables import FormulaVariable
from reportgen.immutable import immutable

Transform = Callable[[FloatArray], FloatArray]


@immutable
class Link:
    """A link function η(μ), its inverse μ(η), and the first two derivatives of that by η."""

    name: str
    statsmodels_name: str  # of a class in statsmodels.genmod.families.links
    forward: Transform
    inverse: Transform
    derivative: Transform
    second_derivative: Transform


IDENTITY = Link("identity", "Identity", np.asarray, np.asarray, np.ones_like, np.zeros_like)


@immutable
class Terminology:
    """The words for one scale. In a template, {} is the response's name unless noted."""

    subject: str = "{}"  # what is higher or lower
    verb: str = "is"
    mean: str = "adjusted mean"
    modelled_quantity: str = ""  # what a model with a link is of; {} is the exposure
    row_value: str = "a row’s count"  # what a marginal effect changes, unless `in_percent`
    equation_lhs: str = "{}"
    link_scale: str = ""  # qualifies a change in the linear predictor, as "in log odds" does
    in_percent: bool = False  # whether means are probabilities, and printed as percentages
    is_rate: bool = False  # whether means are per unit of an exposure
    ratio: str = ""  # the name of exp(difference), where differences are reported as ratios
    ratio_symbol: str = ""  # in APA style, as markup
    ratio_in_percent: bool = True  # whether a ratio of 1.2 is worded as "20% higher"
    ratio_key: str = ""  # identifies the ratio in stored history
    # Replaces a column's name, such as "status", that need not name what is modelled.
    unlabelled_response: str = ""
    title: str = "Regression of {}"  # of a report whose config has none


@immutable
class EffectScale:
    """How estimates on the scale of the linear predictor convert to the response's own scale.

    Attributes:
        response: The reported response, with any logarithm in the formula undone.
        to_natural_log: The factor that converts a difference to a natural log ratio, or None if
            differences are not log ratios.
        response_qualifier: The categories that are compared, if the response has others too.
        has_observed_mean: Whether the mean of `Design.y` describes the response. That of category
            codes or of censored follow-up does not.
        marks_events: Whether `Design.y` marks events, although its mean is no probability or rate.
    """

    terminology: Terminology
    response: FormulaVariable
    link: Link = IDENTITY
    to_natural_log: float | None = None
    response_qualifier: str = ""
    has_observed_mean: bool = True
    marks_events: bool = False

    @property
    def has_link(self) -> bool:
        """Whether the linear predictor is a nonlinear function of the response's mean."""
        return self.link != IDENTITY

    @property
    def link_name(self) -> str:
        return self.link.name

    @property
    def is_logged_response(self) -> bool:
        """Whether the formula takes the response's logarithm, so that means are geometric."""
        return not self.has_link and self.to_natural_log is not None

    @property
    def is_linear_probability(self) -> bool:
        """Whether a 0/1 response is fitted without a link."""
        return not self.has_link and self.terminology.in_percent

    @property
    def has_coefficient_ratios(self) -> bool:
        """Whether exp(coefficient) is reported, as an odds, risk or rate ratio."""
        return self.has_link and self.to_natural_log is not None

    @property
    def inverse(self) -> Transform | None:
        """The function from the linear predictor to the response; None if it is the identity."""
        if self.has_link:
            return self.link.inverse
        if (factor := self.to_natural_log) is None:
            return None
        return lambda values: np.exp(factor * values)
