"""Recommended config changes for each assumption check that raises a concern."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pkgutil import resolve_name

from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.model_checking.config_change import Recommendation
from reportgen.analysis.model_checking.model_changes import (
    SPECIFICATION_CHECKS,
    ModelChangeRecommender,
)
from reportgen.config.compatibility import check_key_compatibility
from reportgen.config.schema import Config
from reportgen.config.settings import BootstrapConfig
from reportgen.data.groupings import MIN_GROUPS
from reportgen.diagnostics.checks.collinearity import HIGH_VIF, Collinearity
from reportgen.diagnostics.checks.independence import Independence
from reportgen.diagnostics.checks.normality import MAX_SMALL_SAMPLE
from reportgen.diagnostics.checks.outliers import Outliers
from reportgen.errors import ReportError
from reportgen.formula.design import ColumnRoles
from reportgen.formula.names import quote_name
from reportgen.immutable import immutable
from reportgen.inference.registry import build_inference
from reportgen.models.base import FittedModel
from reportgen.models.capabilities import HasInfluence, HasScores, get_leverage_unavailable_reason


def recommend_changes(
    effects: Effects, config: Config, roles: ColumnRoles, other_models: Sequence[FittedModel]
) -> dict[str, list[Recommendation]]:
    """Return recommended changes to `config` for the model of `effects`, by failed check.

    `roles` is used to build the trial designs. The recommended standard errors must also be defined
    for `other_models`.
    """
    check_results = effects.diagnostics.check_results
    if check_results is None or not check_results.concerns:
        return {}
    recommender = _Recommender(effects, check_results, config, roles)
    by_check: dict[str, list[Recommendation]] = {name: [] for name in check_results.concerns}
    for name in (name for name in SPECIFICATION_CHECKS if name in by_check):
        if name == "independence":  # no transformation or curve makes related rows independent
            continue
        by_check[name] += recommender.recommend_model_change(name)
    if "dispersion" in by_check:
        by_check["dispersion"] = (
            recommender.recommend_overdispersed_family() or by_check["dispersion"]
        )
    if "independence" in by_check and (lag := recommender.recommend_response_lag()):
        by_check["independence"] = [lag]
    elif "independence" in by_check and (errors := recommender.recommend_standard_errors()):
        by_check["independence"] = [errors, *recommender.recommend_crossed_term()]
    if "independence" in by_check:
        by_check["independence"] += recommender.recommend_random_term()
    for name in (name for name in ("constant_variance", "dispersion") if name in by_check):
        # Clustered and HAC errors also cover heteroskedasticity, and only one type can be set.
        needs_hc1 = any(
            get_leverage_unavailable_reason(model)
            or (isinstance(model, HasInfluence) and model.unit_leverage_mask.any())
            for model in (effects.model, *other_models)
        )
        dependence_errors = [
            r for r in by_check.get("independence", []) if r.kind == "standard_errors"
        ]
        by_check[name] += dependence_errors or [
            Recommendation("standard_errors", "HC1" if needs_hc1 else "HC3")
        ]
    if not isinstance(effects.model, HasScores):
        by_check = {
            name: [r for r in changes if r.kind != "standard_errors"]
            for name, changes in by_check.items()
        }
    if "normality" in by_check:
        by_check["normality"] += recommender.recommend_bootstrap()
    if "influence" in by_check:
        row = int(
            effects.model.design.sample.row_numbers[effects.diagnostics.get(Outliers).suspect_index]
        )
        by_check["influence"] = [
            Recommendation("exclude_rows", sorted({*config.exclude_rows, row}))
        ]
    # A check may name its own `recommender`, which is imported only when the check fails.
    for result in effects.diagnostics.checks:
        if result.name in by_check and (path := getattr(result, "recommender", None)):
            by_check[result.name] = list(resolve_name(path)(effects, config))
    return by_check


def find_most_redundant_term(effects: Effects) -> int:
    """Return the index of the collinear main effect whose removal would worsen the fit least.

    `effects` supplies the variance inflation factors and the test of each variable.
    """
    terms, tests = effects.model.design.formula.terms, effects.variable_tests
    collinear_terms = (
        i
        for i, inflation in effects.diagnostics.get(Collinearity).vif_by_term.items()
        if inflation > HIGH_VIF
    )
    return min(
        collinear_terms,
        key=lambda i: max(tests[name].deviance_increase for name in terms[i].columns),
    )


@immutable
class _Recommender(ModelChangeRecommender):
    """Adds the changes that address dependence and non-normality."""

    def recommend_response_lag(self) -> Recommendation | None:
        """Recommend the response's next lag, if its present lags leave serial correlation."""
        independence = self.effects.diagnostics.find(Independence)
        formula = self.model.design.formula
        if not (formula.response_lags and independence and independence.serial_status == "concern"):
            return None
        used_lags = {term.lag for term in formula.response_lags}
        next_lag = next(lag for lag in count(1) if lag not in used_lags)
        return Recommendation("add_term", f"lag({formula.response.formula_text}, {next_lag})")

    def recommend_standard_errors(self) -> Recommendation | None:
        """Recommend clustered or HAC errors that still cover the dependence already allowed for."""
        independence, cov_type = (
            self.effects.diagnostics.find(Independence),
            self.model.options.cov_type,
        )
        if cov_type.lags or independence is None or (self.config.bootstrap and cov_type.clusters):
            return None
        if (grouping := independence.grouping) and not grouping.is_handled:
            # The cells of a crossing are nested in its first factor, which has more levels.
            return self._recommend_clustering([*grouping.other_clusters, grouping.columns[0]])
        unit, sample = independence.unit, self.model.design.sample
        if unit and sample.compute_crossed_codes(unit.columns).max() >= MIN_GROUPS:
            (name, *other_columns) = unit.columns
            return None if other_columns else self._recommend_clustering([*cov_type.clusters, name])
        lags = int(4 * (self.model.n / 100) ** (2 / 9))  # Newey and West's (1994) rule
        if cov_type.clusters or self.config.bootstrap:
            return None
        return Recommendation("standard_errors", {"hac": lags})

    def recommend_bootstrap(self) -> list[Recommendation]:
        """Recommend the bootstrap for a small sample, if it runs with this config and model."""
        model, settings = self.model, BootstrapConfig()
        if model.n > MAX_SMALL_SAMPLE or model.design.formula.absorbed:
            return []
        try:
            check_key_compatibility(self.config.model_copy(update={"bootstrap": settings}))
            build_inference(replace(model, options=replace(model.options, bootstrap=settings)))
        except ReportError:
            return []
        return [Recommendation("bootstrap", True)]

    def recommend_crossed_term(self) -> list[Recommendation]:
        """Recommend the interaction of two small factors whose crossing groups the residuals."""
        grouping, design = self.effects.diagnostics.get(Independence).grouping, self.model.design
        if grouping is None or grouping.is_handled or not grouping.is_crossing:
            return []
        if not set(grouping.columns).isdisjoint(design.formula.absorbed_columns):
            return []
        if design.sample.compute_crossed_codes(grouping.columns[:1]).max() + 1 >= MIN_GROUPS:
            return []
        term = Recommendation("add_term", ":".join(map(quote_name, grouping.columns)))
        return [] if self._get_remaining_concerns(term) == set(SPECIFICATION_CHECKS) else [term]

    def recommend_random_term(self) -> list[Recommendation]:
        """Recommend a random intercept for the grouping of the residuals, if the config allows."""
        grouping, model = self.effects.diagnostics.get(Independence).grouping, self.model
        if grouping is None or grouping.is_handled or "random" not in model.family.model_classes:
            return []
        config, options = self.config, model.options
        if config.box_cox or config.best_subsets or options.cov_type.is_robust or options.repeated:
            return []
        formula = model.design.formula
        if formula.absorbed or formula.instrument_columns or config.imputation or config.mediators:
            return []
        return [
            Recommendation("random_term", f"(1 | {':'.join(map(quote_name, grouping.columns))})")
        ]

    def _recommend_clustering(self, columns: list[str]) -> Recommendation | None:
        if len(columns) > 2:
            return None
        setting = columns if len(columns) > 1 else columns[0]
        return Recommendation("standard_errors", {"cluster": setting})
