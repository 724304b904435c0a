"""The backward, forward and stepwise search, independent of the model family."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Generic, Literal, TypeVar

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.config.settings import SelectionConfig
from reportgen.immutable import immutable
from reportgen.inference.estimates import JointTest
from reportgen.models.base import FitStatistics, FittedModel

_Model = TypeVar("_Model")


@immutable
class SelectionStep:
    """The addition or removal of one term, with its test."""

    action: Literal["add", "remove"]
    term: int
    test: JointTest
    directions: FloatArray | None = None  # least squares only: the basis vectors added or removed


@immutable
class SelectionStage:
    """A model on the selection path, with the step that produced it."""

    terms: list[int]
    rank: int
    deviance: float  # for least squares, the error SS
    step: SelectionStep | None = None


@immutable
class SelectionPath(ABC):
    """The sequence of models that a search visited. The last stage is the selected model."""

    full_model: FittedModel
    setting: SelectionConfig
    stages: tuple[SelectionStage, ...]

    @property
    def steps(self) -> list[SelectionStep]:
        return [stage.step for stage in self.stages if stage.step]

    @property
    @abstractmethod
    def summaries(self) -> list[FitStatistics]: ...

    @abstractmethod
    def get_coefficients(self, stage: SelectionStage) -> FloatArray:
        """Return each coefficient of the full model as estimated in `stage`, or NaN if absent."""


@immutable
class StepwiseSearch(ABC, Generic[_Model]):
    """A greedy search over terms that respects their hierarchy. Subclasses fit the submodels."""

    full_model: FittedModel
    setting: SelectionConfig
    prerequisites: Mapping[int, frozenset[int]]  # the lower-order terms that each term requires
    keep: Collection[int]
    untestable_terms: Collection[int]  # those that have no standard error

    @property
    def forced_terms(self) -> set[int]:
        return {
            j for i in self.keep if i in self.prerequisites for j in (i, *self.prerequisites[i])
        }

    def run(self) -> tuple[SelectionStage, ...]:
        """Take steps until none meets the criterion, and return the stages visited."""
        initial_terms = sorted(
            self.prerequisites if self.setting.method == "backward" else self.forced_terms
        )
        current = self._build_model(initial_terms)
        stages = [SelectionStage(initial_terms, *self._get_rank_and_deviance(current))]
        visited = {tuple(initial_terms)}
        while step := self.choose_next_step(current):
            terms = sorted(set(stages[-1].terms) ^ {step.term})
            if tuple(terms) in visited:  # robust tests or unequal df can cause a cycle
                break
            visited.add(tuple(terms))
            current = self._apply_step(current, step, terms)
            stages.append(SelectionStage(terms, *self._get_rank_and_deviance(current), step))
        return tuple(stages)

    def list_removable_terms(self, terms: Sequence[int]) -> list[int]:
        """Return those of `terms` that are neither forced nor a prerequisite of another.

        Selection by p-value also retains the terms that have no test.
        """
        protected = self.forced_terms.union(*(self.prerequisites[term] for term in terms))
        if self.setting.criterion == "p":
            protected.update(self.untestable_terms)
        return [term for term in terms if term not in protected]

    def list_addable_terms(self, terms: Sequence[int]) -> list[int]:
        """Return the candidates outside `terms` whose prerequisites are all in `terms`."""
        present = set(terms)
        return [
            t
            for t, required in self.prerequisites.items()
            if t not in present and required <= present
        ]

    def choose_next_step(self, model: _Model) -> SelectionStep | None:
        """Return the best removal from `model`, otherwise the best addition, otherwise None."""
        method = self.setting.method
        enter, remove = self.setting.get_thresholds(self.full_model.options.alpha)
        if method != "forward" and (
            step := self._choose_best_step(model, list(self._iter_removals(model)), remove)
        ):
            return step
        if method == "backward":
            return None
        return self._choose_best_step(model, list(self._iter_additions(model)), enter)

    def _choose_best_step(
        self, model: _Model, steps: list[SelectionStep], threshold: float
    ) -> SelectionStep | None:
        if self.setting.criterion == "p":
            # F breaks the tie when p underflows to zero.
            ranked = [
                (step.test.p_value, -step.test.statistic, i)
                for i, step in enumerate(steps)
                if not np.isnan(step.test.p_value) and step.term not in self.untestable_terms
            ]
            if not ranked:
                return None
            is_addition = steps[0].action == "add"
            p, _, best = min(ranked) if is_addition else max(ranked)
            return steps[best] if (p < threshold if is_addition else p > threshold) else None
        scores = [self._compute_criterion(model, step) for step in (None, *steps)]
        best = int(np.argmin(np.nan_to_num(scores, nan=np.inf)))
        return steps[best - 1] if best else None

    def _apply_step(self, model: _Model, step: SelectionStep, terms: list[int]) -> _Model:
        return self._build_model(terms)

    @abstractmethod
    def _build_model(self, terms: list[int]) -> _Model: ...

    @abstractmethod
    def _get_rank_and_deviance(self, model: _Model) -> tuple[int, float]:
        """Return the rank and deviance of `model`."""

    @abstractmethod
    def _compute_criterion(self, model: _Model, step: SelectionStep | None) -> float:
        """Return the selection criterion of `model`, after `step` if that is not None."""

    @abstractmethod
    def _iter_removals(self, model: _Model) -> Iterator[SelectionStep]: ...

    @abstractmethod
    def _iter_additions(self, model: _Model) -> Iterator[SelectionStep]: ...
