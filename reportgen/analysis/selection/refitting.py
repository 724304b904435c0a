"""Stepwise selection for models whose submodels must each be refitted from the data."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import field

import numpy as np

from reportgen.analysis.selection.candidates import find_prerequisites
from reportgen.analysis.selection.stepwise import (
    SelectionPath,
    SelectionStage,
    SelectionStep,
    StepwiseSearch,
)
from reportgen.arrays import FloatArray
from reportgen.config.settings import SelectionConfig
from reportgen.errors import ReportError
from reportgen.immutable import immutable
from reportgen.inference.base import Inference
from reportgen.inference.estimates import JointTest
from reportgen.inference.likelihood_ratio import (
    LikelihoodRatioInference,
    are_refits_affordable,
    list_submodel_columns,
)
from reportgen.inference.registry import build_inference
from reportgen.models.base import FitStatistics
from reportgen.models.capabilities import HasLikelihood, require_capability
from reportgen.models.glm.base import HasDeviance

_Terms = tuple[int, ...]
_REFITS_PER_DF = 3  # more than 1, since a test holds any θ at the larger model's estimate


@immutable
class _RefitResult:
    """The statistics of one refit. The model is discarded, because its row arrays are large."""

    summary: FitStatistics
    rank: int
    coef: dict[str, float]
    tests: dict[int, JointTest]
    uses_likelihood_ratio: bool  # in `tests`


@immutable
class _RefitPath(SelectionPath):
    refits: dict[_Terms, _RefitResult]

    @property
    def summaries(self) -> list[FitStatistics]:
        return [self.refits[tuple(stage.terms)].summary for stage in self.stages]

    def get_coefficients(self, stage: SelectionStage) -> FloatArray:
        coef = self.refits[tuple(stage.terms)].coef
        return np.array(
            [coef.get(name, np.nan) for name in self.full_model.design.coefficient_names]
        )


def select_by_refits(
    inference: Inference, setting: SelectionConfig, keep: Collection[int]
) -> SelectionPath:
    """Select terms of the model of `inference` as `setting` specifies, refitting each submodel.

    `keep` holds the indices of the terms that must stay in the model.
    """
    full_model = inference.model
    if not full_model.estimation:  # which implies a likelihood, perhaps of a refit
        require_capability(full_model, HasLikelihood, "selection")
    if (
        setting.criterion in ("aicc", "bic")
        and setting.criterion not in full_model.comparable_statistics
    ):
        raise ReportError(
            f"`criterion: {setting.criterion}` needs a likelihood, which a {full_model.label} "
            "model of "
            "an amount does not have. Select by p-value, which is the default."
        )
    untestable_terms = inference.clustering.untestable_terms
    search = _RefitSearch(
        full_model,
        setting,
        find_prerequisites(full_model),
        keep,
        untestable_terms,
        _get_screening_model(inference),
    )
    return _RefitPath(full_model, setting, search.run(), search.refits)


@immutable
class _RefitSearch(StepwiseSearch[_Terms]):
    """A search that tests each term in the larger of the two models, as its report would."""

    screening_model: HasDeviance | None
    refits: dict[_Terms, _RefitResult] = field(default_factory=dict)

    def _refit_terms(
        self, terms: Collection[int], tested_terms: Collection[int] = ()
    ) -> _RefitResult:
        key = tuple(sorted(terms))
        if not key and self.full_model.design.formula.absorbed:
            raise ReportError(
                "the search reaches a model of the absorbed effects alone, which has no "
                "coefficient. List a term under `keep`."
            )
        if key not in self.refits or not self.refits[key].tests.keys() >= set(tested_terms):
            model = self.full_model.refit(self.full_model.design.select_terms(key))
            tests, uses_likelihood_ratio = [], False
            if tested_terms:
                inference = build_inference(model)
                tests = inference.test_terms([[key.index(t)] for t in tested_terms])
                uses_likelihood_ratio = inference.uses_likelihood_ratio
            coef = dict(zip(model.design.coefficient_names, model.coef.tolist(), strict=True))
            tests_by_term = dict(zip(tested_terms, tests, strict=True))
            self.refits[key] = _RefitResult(
                model.comparable_statistics,
                model.parameters.rank,
                coef,
                tests_by_term,
                uses_likelihood_ratio,
            )
        return self.refits[key]

    def _build_model(self, terms: list[int]) -> _Terms:
        return tuple(terms)

    def _get_rank_and_deviance(self, model: _Terms) -> tuple[int, float]:
        # The next step needs these tests, which would otherwise take a second refit.
        tested_terms = [] if self.setting.method == "forward" else self.list_removable_terms(model)
        result = self._refit_terms(model, tested_terms)
        return result.rank, result.summary.get("deviance", np.nan)

    def _compute_criterion(self, model: _Terms, step: SelectionStep | None) -> float:
        terms = set(model) ^ {step.term} if step else model
        return self._refit_terms(terms).summary[self.setting.criterion]

    def _iter_removals(self, model: _Terms) -> Iterator[SelectionStep]:
        terms = self.list_removable_terms(model)
        result = self._refit_terms(model, terms)
        tests = {term: result.tests[term] for term in terms if result.tests[term].df}
        terms = list(tests)
        if self.setting.criterion != "p" and result.uses_likelihood_ratio:
            terms = _keep_best_per_df({t: (test.df, test.statistic) for t, test in tests.items()})
        return (SelectionStep("remove", term, tests[term]) for term in terms)

    def _iter_additions(self, model: _Terms) -> Iterator[SelectionStep]:
        for term in self._screen_additions(model):
            if (test := self._refit_terms([*model, term], [term]).tests[term]).df:
                yield SelectionStep("add", term, test)

    def _screen_additions(self, model: _Terms) -> list[int]:
        """Return the terms that can be the best addition to `model`.

        Where the deviance ranks them, it comes from the full model at a fraction of a refit's cost.
        """
        terms, full_model = self.list_addable_terms(model), self.screening_model
        if full_model is None or not terms:
            return terms
        submodels = {term: list_submodel_columns(full_model, [*model, term]) for term in terms}
        max_rank = max(map(len, submodels.values()))
        uses_likelihood_ratio = are_refits_affordable(full_model.n, max_rank, len(model) + 1)
        if self.setting.criterion == "p" and not uses_likelihood_ratio:
            return terms
        return _keep_best_per_df({t: full_model.fit_submodel(c) for t, c in submodels.items()})


def _get_screening_model(inference: Inference) -> HasDeviance | None:
    """Return the model of `inference`, if its submodels' deviances rank them as refits would."""
    if not isinstance(inference, LikelihoodRatioInference):
        return None
    model = inference.model
    return None if model.has_dispersion_parameter or model.parameters.nonfinite_indices else model


def _keep_best_per_df(scores: Mapping[int, tuple[int, float]]) -> list[int]:
    """Return the terms that have the least scores for their df, given each one's df and score.

    Steps of equal df have the same penalty and null distribution, so likelihood ratios rank them.
    A term whose score is NaN is kept, and the order of `scores` is preserved.
    """
    counts: Counter[int] = Counter()
    kept_terms = set()
    for term, (df, score) in sorted(scores.items(), key=lambda item: np.nan_to_num(item[1][1])):
        counts[df] += not np.isnan(score)
        if counts[df] <= _REFITS_PER_DF or np.isnan(score):
            kept_terms.add(term)
    return [term for term in scores if term in kept_terms]
