"""Findings on a response with categories: their shares, ratios, probabilities and prediction."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

import numpy as np

from reportgen.analysis.categories.probabilities import (
    ProbabilityContrasts,
    ProbabilityGrid,
    get_category_effects,
)
from reportgen.analysis.categories.results import get_equation_analyses
from reportgen.analysis.core import Analysis
from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.effects.increments import Increment
from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.findings.base import Detail, Finding
from reportgen.analysis.findings.conclusions import Change
from reportgen.analysis.findings.evidence import Evidence, assess_predictors
from reportgen.analysis.findings.response import ResponseFindings
from reportgen.analysis.findings.subgroups import find_subgroup_interactions
from reportgen.analysis.focal.focal_effect import FocalEffect
from reportgen.arrays import FloatArray, IntArray, find_largest_indices
from reportgen.immutable import immutable

_MAX_RATIOS_SELECTED, _MAX_RATIOS_LISTED = 3, 6
_MAX_CATEGORIES_COMPARED, _MAX_PAIRS_COMPARED = 3, 2


@immutable
class CategoryShares(Finding):
    """The number of rows in each of `levels`, and their `shares` under any sampling weights."""

    levels: Sequence[str]
    counts: IntArray
    shares: FloatArray
    reference: str | None  # None if the categories are ordered
    kind = "categories"
    describes_sample = True


@immutable
class ClassificationAccuracy(Finding):
    """The share of rows whose most probable category is right, and the `commonest` one's share."""

    accuracy: float
    commonest: str
    commonest_share: float
    kind = "precision"


@immutable
class OutcomeChange:
    """The `change` in the log odds of `outcome`. `values` has a level and its baseline, if any."""

    outcome: str
    values: tuple[float, float] | None
    change: Change


@immutable
class OutcomeRatios(Detail):
    """The odds ratios of `predictor` for some outcomes, by level or for an `increment`."""

    predictor: Predictor
    increment: Increment | None
    changes: list[OutcomeChange]

    @property
    def quoted_changes(self) -> Sequence[Change]:
        return [item.change for item in self.changes]


@immutable
class ProbabilityRange(Detail):
    """The probabilities of the `category` that varies most over `grid`.

    Each of `cell_groups` has indices of cells that share the value of any moderator.
    """

    grid: ProbabilityGrid
    category: int
    cell_groups: list[list[int]]


@immutable
class FocalRatios(Finding):
    """The odds ratios of the focal predictor for the outcomes of a multinomial model."""

    ratios: OutcomeRatios
    kind = "focal_ratios"

    @property
    def variables(self) -> Sequence[str]:
        return [self.ratios.predictor.name]


@immutable
class FocalProbabilities(Finding):
    """The `categories` to state for each pair of levels of the focal predictor in `contrasts`."""

    contrasts: ProbabilityContrasts
    categories: list[list[int]]
    kind = "focal_probabilities"

    @property
    def variables(self) -> Sequence[str]:
        return [self.contrasts.grid.predictors[0].name]


class CategoryFindings(ResponseFindings):
    """The shares, ratios, probabilities and classification of a response with categories."""

    def find_answers(self, analysis: Analysis) -> Iterator[Finding]:
        """Yield the focal effects of `analysis`, and the subgroup tests that equations share."""
        yield from _find_focal_outcomes(self.effects)
        for equation in list(get_equation_analyses(analysis).values())[:1]:
            yield from find_subgroup_interactions(equation)

    def find_descriptions(self, analysis: Analysis) -> Iterator[Finding]:
        """Yield the distribution of the response of `analysis`."""
        model = get_category_effects(analysis.effects).model
        totals = np.bincount(model.category_codes, model.design.sampling_weights)
        reference = None if model.is_ordered else model.categories.reference_level
        counts = np.bincount(model.category_codes)
        yield CategoryShares(model.categories.levels, counts, totals / totals.sum(), reference)

    def find_precision(self, analysis: Analysis) -> Iterator[Finding]:
        """Yield how often the model of `analysis` classifies its own rows correctly."""
        results = get_category_effects(analysis.effects)
        if results.model.parameters.df_model:
            shares = results.classification / results.classification.sum()
            commonest = int(shares.sum(axis=1).argmax())
            level = results.model.categories.levels[commonest]
            yield ClassificationAccuracy(
                float(shares.trace()), level, float(shares[commonest].sum())
            )

    def iter_estimates(self, evidence: Evidence) -> Iterator[Detail]:
        """Yield the ratios of the predictor of `evidence`, if they hold throughout."""
        if evidence.interactions or evidence.composite:
            return
        if ratios := build_outcome_ratios(self.effects, evidence.predictor):
            yield ratios

    def iter_closing_details(self, evidence: Evidence) -> Iterator[Detail]:
        """Yield how the predictor of `evidence` moves the probabilities."""
        return _iter_probability_range(self.effects, evidence)


def _find_focal_outcomes(effects: Effects) -> Iterator[Finding]:
    """Yield the ratios and probabilities of the focal predictor of `effects`, if it has one."""
    if (focal := effects.focal_predictor) is None:
        return
    if effects.equations and (ratios := build_outcome_ratios(effects, focal, lists_all=True)):
        yield FocalRatios(ratios)
    results = get_category_effects(effects)
    contrasts = results.focal_contrasts
    if contrasts is None or not 0 < len(contrasts.pairs) <= _MAX_PAIRS_COMPARED:
        return
    categories = []
    for errors, differences in zip(
        np.split(contrasts.differences.std_error, len(contrasts.pairs)),
        np.split(contrasts.differences.estimate, len(contrasts.pairs)),
        strict=True,
    ):
        indices = np.array([0, len(errors) - 1])  # the ends of an ordered scale
        if not results.model.is_ordered:
            sizes = np.abs(np.nan_to_num(differences))
            indices = np.sort(find_largest_indices(sizes, _MAX_CATEGORIES_COMPARED))
        categories.append(indices[np.isfinite(errors[indices])].tolist())
    if any(categories):
        yield FocalProbabilities(contrasts, categories)


def build_outcome_ratios(
    effects: Effects, predictor: Predictor, lists_all: bool = False
) -> OutcomeRatios | None:
    """Return the strongest significant ratios of `predictor` in the equations of `effects`.

    With `lists_all`, return every ratio if they are few. A curve or a step has no single ratio.
    """
    if predictor.shape in ("curve", "steps") or predictor.cuts:
        return None
    changes, increment = [], None
    for outcome, equation in effects.equations.items():
        effect = FocalEffect(equation, equation.predictors[predictor.name])
        if not effect.has_changes:
            return None
        pairs: list[tuple[float, float] | None] = [None]
        if effect.has_levels:
            values = effect.level_values.tolist()
            pairs = [(values[i], values[j]) for i, j in zip(*effect.pairs, strict=True)]
        else:
            increment = effect.increment
        for pair, row in zip(pairs, effect.adjusted.split_rows(), strict=True):
            change = Change(row, adjustment=effect.adjustment)
            changes += [OutcomeChange(outcome, pair, change)] if change.is_testable else []
    if not (lists_all and len(changes) <= _MAX_RATIOS_LISTED):
        changes = [item for item in changes if item.change.is_significant]
        sizes = np.array([abs(item.change.estimates.statistic[0]) for item in changes])
        changes = [changes[i] for i in np.sort(find_largest_indices(sizes, _MAX_RATIOS_SELECTED))]
    changes.sort(key=lambda item: item.values or (0, 0))
    return OutcomeRatios(predictor, increment, changes) if changes else None


def _iter_probability_range(effects: Effects, evidence: Evidence) -> Iterator[Detail]:
    """Yield how the predictor of `evidence` moves the probabilities in `effects`."""
    results, predictor = get_category_effects(effects), evidence.predictor
    names = [predictor.name]
    if evidence.composite or len(predictor.typical_values) < 2:
        return
    if evidence.interactions:
        pairs = (pair for pair in results.interactions if {*pair} == {*names, evidence.moderator})
        if effects.model.design.equation_count == 1 or not any(pairs):  # the ratios show it
            return
        for other in takewhile(lambda e: e is not evidence, assess_predictors(effects)):
            if (other.predictor.name, other.moderator) == (evidence.moderator, predictor.name):
                return  # whose finding has the same cells
        names.append(evidence.moderator or "")
    grid = results.get_grid(*names)
    # The axes are the predictor, any moderator, and the category.
    cube = np.ma.masked_invalid(
        grid.matrix.reshape(len(predictor.typical_values), -1, len(grid.matrix.T))
    )
    ranges = np.ma.ptp(cube, axis=0).filled(0)
    category = int(ranges.max(axis=0).argmax())
    if not ranges[:, category].any():
        return
    moderator_count, groups = cube.shape[1], []
    strongest = int(ranges[:, category].argmax())
    extremes = cube[:, strongest, category].argmin(), cube[:, strongest, category].argmax()
    positions = list(range(len(cube)))
    if predictor.is_factor:
        positions = sorted(map(int, extremes))
    elif predictor.shape != "curve":
        positions = [0, len(cube) - 1]
    changes = cube[positions[-1], :, category] - cube[positions[0], :, category]
    for column in sorted({int(changes.argmin()), int(changes.argmax())}):
        groups.append([position * moderator_count + column for position in positions])
    if np.isfinite(grid.matrix[np.ravel(groups), category]).all():
        yield ProbabilityRange(grid, category, groups)
