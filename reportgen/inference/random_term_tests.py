"""Likelihood-ratio tests between models whose random terms differ."""

from scipy import special

from reportgen.errors import ReportError
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.inference.estimates import JointTest
from reportgen.models.base import FittedModel
from reportgen.models.random_effects import HasRandomEffects

_ZERO_STATISTIC = 1e-6  # two converged fits of the same model differ by less than this


@immutable
class BoundaryTest(JointTest):
    """A likelihood-ratio test that sets a variance to 0, the boundary of its range.

    The statistic is referred to an equal mixture of χ² on `df` and `df` − 1 (Stram and Lee, 1994).
    That is conservative when several variances are set to 0.
    """

    @property
    def p_value(self) -> float:
        if self.statistic < _ZERO_STATISTIC:
            return 1.0
        lower_tail = special.chdtrc(self.df - 1, self.statistic) if self.df > 1 else 0.0
        return float(special.chdtrc(self.df, self.statistic) + lower_tail) / 2


def compare_random_submodel(model: HasRandomEffects, reduced: Design) -> BoundaryTest:
    """Test `model` against the `reduced` design, which has only some of its random effects.

    The statistic is NaN if that design cannot be fitted.
    """
    df = len(_list_covariance_entries(model.design)) - len(_list_covariance_entries(reduced))
    try:
        log_likelihood = model.compute_submodel_log_likelihood(reduced)
    except ReportError:
        return BoundaryTest(df, None)
    increase = max(2 * (model.fit_statistics["log_likelihood"] - log_likelihood), 0.0)
    return BoundaryTest(df, None, increase, increase)


def has_same_random_terms(first: Design, second: Design) -> bool:
    """Return whether the designs `first` and `second` have the same variances and covariances."""
    return _list_covariance_entries(first) == _list_covariance_entries(second)


def compare_random_structures(full: FittedModel, reduced: FittedModel) -> JointTest | None:
    """Test `full` against `reduced`, whose random terms differ; None unless it contains that.

    If the fixed terms differ too, both likelihoods are those of maximum-likelihood fits.
    """
    entries, reduced_entries = (_list_covariance_entries(m.design) for m in (full, reduced))
    keys, reduced_keys = (_list_fixed_keys(m.design) for m in (full, reduced))
    is_nested = reduced_entries < entries and reduced_keys <= keys
    if not (isinstance(full, HasRandomEffects) and is_nested) or reduced.design.formula.absorbed:
        return None
    fixed_df = reduced.df_residual - full.df_residual
    if fixed_df:
        criteria = [model.comparable_statistics["aic"] for model in (reduced, full)]
        df = len(entries) - len(reduced_entries) + fixed_df
        increase = max(criteria[0] - criteria[1] + 2 * df, 0.0)
        return JointTest(df, None, increase, increase)
    test = compare_random_submodel(full, reduced.design)
    if any(len(effects) == 1 for _, effects in entries - reduced_entries):
        return test
    return JointTest(test.df, None, test.statistic, test.deviance_increase)  # only correlations


def _list_fixed_keys(design: Design) -> set[frozenset[str]]:
    keys = {term.keys for term in design.formula.terms}
    return keys | {frozenset()} if design.formula.intercept else keys


def _list_covariance_entries(design: Design) -> set[tuple[frozenset[str], frozenset[str]]]:
    """Return each variance parameter of `design`, as its grouping and its one or two effects."""
    entries = set()
    for term in design.formula.random:
        names = design.list_random_effect_names(term)
        pairs = ((a, b) for a in names for b in names if term.is_correlated or a == b)
        entries |= {(term.group.keys, frozenset(pair)) for pair in pairs}
    return entries
