"""Changes to the formula or family, each fitted first to verify that it runs and helps."""

import math
from collections.abc import Iterator
from dataclasses import field, replace
from itertools import combinations

import numpy as np

from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.model_checking.config_change import Recommendation
from reportgen.config.schema import Config
from reportgen.diagnostics.base import CheckResults, build_diagnostics
from reportgen.diagnostics.checks.linearity import Linearity
from reportgen.errors import ReportError
from reportgen.formula.design import ColumnRoles, build_design
from reportgen.formula.names import quote_name
from reportgen.formula.parsing import add_terms
from reportgen.formula.terms import Formula
from reportgen.immutable import immutable
from reportgen.models.base import FittedModel
from reportgen.models.registry import fit_model

SPECIFICATION_CHECKS = (
    "linearity",
    "constant_variance",
    "normality",
    "calibration",
    "dispersion",
    "zeros",
    "independence",
)
_MAX_TRIAL_ROWS, _MAX_TRIAL_CELLS, _MAX_INTERACTION_VARIABLES = 20_000, 400_000, 4


@immutable
class ModelChangeRecommender:
    """Proposes terms, transformations and families, and verifies each with a trial fit."""

    effects: Effects
    check_results: CheckResults
    config: Config
    roles: ColumnRoles
    _trial_cache: dict[str, set[str]] = field(default_factory=dict)

    @property
    def model(self) -> FittedModel:
        return self.effects.model

    def recommend_model_change(self, check: str) -> list[Recommendation]:
        """Recommend the change, if any, that resolves `check` and leaves the fewest concerns.

        A term is recommended only for a check of the mean's form, and never for the residuals'.
        """
        if self.effects.scale.is_linear_probability:
            return self._propose_families({check})
        concerns = set(self.check_results.concerns).intersection(SPECIFICATION_CHECKS)
        is_nonlinear = check in ("linearity", "calibration")
        indicated = list(self._propose_indicated_terms()) if is_nonlinear else []
        # An overdispersed family has the same link, so it would only mask curvature or dependence.
        family_may_help = not self.model.scale.has_link or check in ("dispersion", "zeros")
        preferred = [
            *indicated,
            *self._propose_response_transforms(),
            *(self._propose_families(concerns) if family_may_help else ()),
        ]
        fallback = list(self._propose_higher_order_terms()) if is_nonlinear else []
        for candidates in (preferred, fallback):
            improvements = []
            for candidate in candidates:
                remaining = self._get_remaining_concerns(candidate)
                if check not in remaining and len(remaining) < len(concerns):
                    improvements.append((len(remaining), candidate))
            if improvements:
                return [min(improvements, key=lambda pair: pair[0])[1]]
        # The indicated term improves the fit significantly, even if a concern remains.
        return indicated[-1:] if check == "linearity" else []

    def recommend_overdispersed_family(self) -> list[Recommendation]:
        """Recommend the families that resolve overdispersion, even if other concerns remain."""
        families = self._propose_families({"dispersion"})
        return [
            recommendation
            for recommendation in families
            if "dispersion" not in self._get_remaining_concerns(recommendation)
        ]

    def _propose_indicated_terms(self) -> Iterator[Recommendation]:
        checks = self.effects.diagnostics.find(Linearity)
        if checks is None:
            return
        coded_column = checks.factor_column if checks.as_factor.get_status() == "concern" else None
        variable = checks.curved_variable if checks.curvature.get_status() == "concern" else None
        if variable and not (
            coded_column in variable.expression.columns and checks.factor_level_count <= 4
        ):
            (name, *others) = variable.expression.columns
            is_linear = not others and self.effects.predictors[name].shape == "linear"
            needs_parentheses = not (is_linear or variable.call)
            base = quote_name(name) if is_linear else variable.formula_text
            yield Recommendation("add_term", f"I(({base})^2)" if needs_parentheses else f"{base}^2")
        if coded_column:
            yield Recommendation("as_factor", coded_column)

    def _propose_response_transforms(self) -> Iterator[Recommendation]:
        design = self.model.design
        name, y = design.formula.response.expression.column, design.y
        if not name or design.offset is not None:
            return
        if self.model.scale.has_link:
            return
        # Box–Cox requires a positive response, so with it log(y) requires y > 1.
        if y.min() > (1 if self.config.box_cox else 0):
            yield Recommendation("response", f"log({quote_name(name)})")
        if y.min() >= 0:
            yield Recommendation("response", f"sqrt({quote_name(name)})")

    def _propose_families(self, concerns: set[str]) -> list[Recommendation]:
        """Return the family's alternatives for `concerns` that can be fitted with this config."""
        if self.config.box_cox or self.config.best_subsets:
            return []
        names = self.model.family.propose_alternatives(self.model.design, concerns)
        candidates = (Recommendation("family", name) for name in names)
        return [
            r for r in candidates if self._get_remaining_concerns(r) != set(SPECIFICATION_CHECKS)
        ]

    def _propose_higher_order_terms(self) -> Iterator[Recommendation]:
        """Yield interactions among the strongest variables, and a cubic term for each curve."""
        predictors = [p for p in self.effects.identified_predictors if p.shape != "steps"]
        strongest = predictors[:_MAX_INTERACTION_VARIABLES]
        formula = self.model.design.formula
        single_column_terms = {
            t.columns[0]: t for t in reversed(formula.terms) if len(t.columns) == 1
        }
        main_effects = {name: term.variables[0] for name, term in single_column_terms.items()}
        for a, b in combinations((p for p in strongest if p.name in main_effects), 2):
            if b.name not in a.interacting_variables:
                names = (
                    main_effects[p.name].formula_text if p.shape == "log" else quote_name(p.name)
                    for p in (a, b)
                )
                yield Recommendation("add_term", ":".join(names))
        for curve in (p for p in strongest if p.shape == "curve"):
            yield Recommendation("add_term", f"{quote_name(curve.name)}^3")

    def _get_remaining_concerns(self, recommendation: Recommendation) -> set[str]:
        if (key := repr(recommendation)) not in self._trial_cache:
            self._trial_cache[key] = self._run_trial_fit(recommendation)
        return self._trial_cache[key]

    def _run_trial_fit(self, recommendation: Recommendation) -> set[str]:
        """Fit the model with `recommendation` applied, and return the concerns that remain.

        A large sample is thinned to evenly spaced rows. That removes serial dependence, so the
        original result of the independence check is then retained.
        """
        model, sample = self.model, self.model.design.sample
        width = model.parameters.df_model + 1
        row_limit = max(min(_MAX_TRIAL_ROWS, _MAX_TRIAL_CELLS // width), 10 * width)
        stride = math.ceil(model.n / row_limit)
        # Sample entire levels of a grouping that has many, or only singletons remain.
        factors = [*model.design.absorbed, *(random.codes for random in model.design.random)]
        fine_factors = [codes for codes in factors if codes.max() > 10 * stride]
        units = max(fine_factors, key=np.max) if fine_factors else np.arange(model.n)
        try:
            rows = sample.first_completion.filter(units % stride == 0)
            family = (
                str(recommendation.value)
                if recommendation.kind == "family"
                else model.options.family
            )
            design = build_design(self._apply_to_formula(recommendation), rows, self.roles)
            trial = fit_model(design, replace(model.options.without_bootstrap(), family=family))
            diagnostics = build_diagnostics(trial)
        except ReportError:
            return set(SPECIFICATION_CHECKS)
        check_results = diagnostics.check_results
        concerns = set(check_results.concerns if check_results else ())
        original_concerns = set(self.check_results.concerns)
        lacks_data = "amount_of_data" in concerns - original_concerns
        if lacks_data and stride == 1 and recommendation.kind != "family":
            return set(SPECIFICATION_CHECKS)  # the checks would pass only because of low power
        remaining = concerns.intersection(SPECIFICATION_CHECKS)
        if self.config.bootstrap:  # the trial has none, and the report would handle this
            remaining.discard("normality")
        if stride > 1:
            remaining.discard("independence")
            if "independence" in original_concerns:
                remaining.add("independence")
        return remaining

    def _apply_to_formula(self, recommendation: Recommendation) -> Formula:
        formula, text = self.model.design.formula, str(recommendation.value)
        if recommendation.kind == "family":
            return formula
        if recommendation.kind == "as_factor":
            return add_terms(formula, f"C({quote_name(text)})")
        if recommendation.kind == "add_term":
            return add_terms(formula, text)
        return formula.with_response(text)
