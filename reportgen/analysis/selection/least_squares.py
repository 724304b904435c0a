"""Stepwise selection for least squares, computed from the full model's triangular factor.

`select_terms` delegates other models to `refitting`.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from reportgen.analysis.selection.candidates import CandidateTerms, build_candidate_terms
from reportgen.analysis.selection.elimination import Submodel
from reportgen.analysis.selection.refitting import select_by_refits
from reportgen.analysis.selection.stepwise import (
    SelectionPath,
    SelectionStage,
    SelectionStep,
    StepwiseSearch,
)
from reportgen.arrays import FloatArray
from reportgen.config.settings import SelectionConfig
from reportgen.diagnostics.press import add_press_statistics, compute_submodel_press
from reportgen.errors import ReportError
from reportgen.immutable import immutable
from reportgen.inference.base import Inference
from reportgen.inference.covariance import Covariance
from reportgen.inference.sandwich import SandwichInference
from reportgen.models.base import FitStatistics
from reportgen.models.capabilities import Scores
from reportgen.models.linalg.qr import ColumnSpace
from reportgen.models.qr_model import HasSumsOfSquares


@immutable
class _LeastSquaresPath(SelectionPath):
    full_model: HasSumsOfSquares

    def _compute_span(self, stage: SelectionStage) -> ColumnSpace:
        """Compute the column space of `stage`. It is not cached, to limit memory use."""
        columns = CandidateTerms(self.full_model, {}).get_columns(stage.terms)
        return self.full_model.linear_map.subspaces.compute_span(columns)

    @cached_property
    def summaries(self) -> list[FitStatistics]:
        bases = [self._compute_span(self.stages[0]).q]
        bases += [step.directions for step in self.steps if step.directions is not None]
        signs = [1, *(1 if step.action == "add" else -1 for step in self.steps)]
        sizes = [basis.shape[1] for basis in bases]
        membership = np.repeat(np.tri(len(bases)) * signs, sizes, axis=1)
        press = compute_submodel_press(self.full_model, np.hstack(bases), membership)
        null_model = self.full_model.null_model
        return [
            add_press_statistics(
                null_model.compute_fit_statistics(stage.deviance, stage.rank),
                float(stage_press),
                null_model.sst,
            )
            for stage, stage_press in zip(self.stages, press, strict=True)
        ]

    def get_coefficients(self, stage: SelectionStage) -> FloatArray:
        basis, span = self.full_model.basis, self._compute_span(stage)
        values = np.full(basis.design.width + 1, np.nan)
        values[span.columns] = span.r_inverse @ (self.full_model.effects @ span.q)
        values[0] += basis.shift[-1] - basis.shift[span.columns] @ values[span.columns]
        return values[basis.coefficient_columns]


def select_terms(
    inference: Inference, setting: SelectionConfig, keep: Collection[int]
) -> SelectionPath:
    """Select terms of the model of `inference` by the method and criterion of `setting`.

    `keep` holds the indices of the terms that must stay in the model.
    """
    if not isinstance(full_model := inference.model, HasSumsOfSquares):
        return select_by_refits(inference, setting, keep)
    candidates = build_candidate_terms(full_model)
    if isinstance(inference, SandwichInference):
        candidates = replace(candidates, sandwich=inference.estimator)
    untestable_terms = inference.clustering.untestable_terms
    stages = _LeastSquaresSearch(
        full_model, setting, candidates.prerequisites, keep, untestable_terms, candidates
    ).run()
    if full_model.parameters.absorbed_rank and not stages[-1].terms:
        raise ReportError(
            "no term is selected, which leaves only the absorbed effects. List a term under `keep`."
        )
    if not stages[-1].rank:
        raise ReportError("no term is selected, and the formula has no constant. Add an intercept.")
    return _LeastSquaresPath(full_model, setting, stages)


@immutable
class _LeastSquaresSearch(StepwiseSearch[Submodel]):
    full_model: HasSumsOfSquares
    candidates: CandidateTerms

    def _build_model(self, terms: list[int]) -> Submodel:
        return Submodel.from_terms(self.candidates, terms)

    def _apply_step(self, submodel: Submodel, step: SelectionStep, terms: list[int]) -> Submodel:
        return self._build_model(terms) if step.action == "add" else submodel.remove_term(step.term)

    def _get_rank_and_deviance(self, submodel: Submodel) -> tuple[int, float]:
        return submodel.rank, submodel.sse

    def _compute_criterion(self, submodel: Submodel, step: SelectionStep | None) -> float:
        sse, rank = submodel.sse, submodel.rank
        if step:
            sign = 1 if step.action == "add" else -1
            sse = max(sse - sign * step.test.deviance_increase, self.full_model.sse)
            rank += sign * step.test.df
        return self.full_model.null_model.compute_fit_statistics(sse, rank)[self.setting.criterion]

    def _iter_removals(self, submodel: Submodel) -> Iterator[SelectionStep]:
        by_test = self.setting.criterion == "p"
        terms = self.list_removable_terms(submodel.terms)
        for term, directions, test in submodel.iter_removal_candidates(terms, by_test):
            if test.df:
                yield SelectionStep("remove", term, test, directions)

    def _iter_additions(self, submodel: Submodel) -> Iterator[SelectionStep]:
        model, candidates = self.full_model, self.candidates
        terms = self.list_addable_terms(submodel.terms)
        gains = model.linear_map.subspaces.find_gained_directions(
            candidates.get_columns(submodel.terms), candidates.get_column_groups(terms)
        )
        additions = [(term, gain) for term, gain in zip(terms, gains, strict=True) if gain.shape[1]]
        if (row_arrays := submodel.row_arrays) and additions:
            split_indices = np.cumsum([gain.shape[1] for _, gain in additions])
            all_directions = np.hstack([gain for _, gain in additions])
            row_bases = np.split(all_directions.T @ candidates.basis, split_indices)
        for i, (term, directions) in enumerate(additions):
            projections = model.effects @ directions
            rank = submodel.rank + len(projections)
            if row_arrays and candidates.sandwich:
                row_basis = row_bases[i]
                residuals = row_arrays.residuals - projections @ row_basis
                leverage = row_arrays.leverage + np.sum(row_basis * row_basis, axis=0)
                covariance = candidates.sandwich.compute_covariance(
                    Scores([(slice(None), row_basis)], residuals), leverage, rank
                )
            else:
                sse = max(submodel.sse - float(projections @ projections), model.sse)
                covariance = Covariance(sse / (model.n - rank), model.n - rank)
            test = covariance.test(np.eye(len(projections)), projections)
            # `directions` is a view, which would keep every other term's directions in memory.
            yield SelectionStep("add", term, test, directions.copy())
