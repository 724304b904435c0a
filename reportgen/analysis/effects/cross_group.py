"""Variable effects in a form that is comparable across groups, whatever each group's coding.

A slope is per unit of the untransformed column. A difference is stored for every pair of levels, so
that the index page can choose one reference level. An effect that depends on a numeric variable is
evaluated at that variable's mean over all groups.
"""

import math
from collections.abc import Mapping

import numpy as np

from reportgen.analysis.effects.engine import MAX_LEVELS_COMPARED, Effects
from reportgen.analysis.effects.nesting import compute_nest_codes
from reportgen.analysis.effects.predictors import Predictor
from reportgen.document.snapshot import Difference, VariableEffect
from reportgen.formula.variables import FormulaVariable
from reportgen.inference.estimates import EstimateTable

_MAX_VARIABLES = 40


def compute_comparable_effects(
    effects: Effects, means: Mapping[str, float]
) -> tuple[VariableEffect, ...]:
    """Compute coding-independent effects of the `_MAX_VARIABLES` strongest variables in `effects`.

    `means` maps each numeric column to its mean over all groups.
    """
    # A group may have just one level of a factor, which still has terms through an interaction.
    varying_names = [
        predictor.name
        for predictor in effects.identified_predictors
        if len(predictor.levels) != 1 and not effects.is_covariate(predictor.name)
    ]
    top_names = set(varying_names[:_MAX_VARIABLES])
    selected = (p for p in effects.predictors.values() if p.name in top_names)
    return tuple(_compute_variable_effect(effects, predictor, means) for predictor in selected)


def _compute_variable_effect(
    effects: Effects, variable: Predictor, means: Mapping[str, float]
) -> VariableEffect:
    terms, name = effects.model.design.formula.terms, variable.name
    interacting_names = dict.fromkeys(
        c for i in variable.terms for c in terms[i].columns if c != name
    )
    moderators = [effects.predictors[column] for column in interacting_names]
    fixed_numeric = [p for p in moderators if not p.is_factor]
    if variable.shape == "curve":
        fixed_numeric.append(variable)
    is_focal = variable is effects.focal_predictor
    if is_focal:  # its effect is averaged over the group's own rows, as in the group's report
        moderators, fixed_numeric = [], []
    point: dict[str | FormulaVariable, float] = {
        p.name: means.get(p.name, p.mean) for p in fixed_numeric
    }
    in_range = all(p.low <= point[p.name] <= p.high for p in fixed_numeric)
    pairs: list[tuple[str, str]] = []
    estimates: EstimateTable | None = None
    if in_range and variable.is_factor:
        levels = variable.levels
        versus_indices, level_indices = _list_level_pairs(variable)
        rows = effects.build_contrast_rows(
            [{**point, name: i} for i in range(max(*versus_indices, *level_indices) + 1)]
        )
        nest_codes = compute_nest_codes(variable, effects.predictors)
        nan_across_nests = np.where(
            nest_codes[level_indices] == nest_codes[versus_indices], 1, np.nan
        )
        estimates = effects.estimate_rows(rows[level_indices] - rows[versus_indices])
        estimates = estimates.scale_by(nan_across_nests)
        pairs = [(levels[a], levels[b]) for a, b in zip(level_indices, versus_indices, strict=True)]
    elif in_range and variable.shape != "steps":
        estimates, pairs = effects.estimate_slopes(name, [point]), [("", "")]
        if is_focal and variable.shape != "log":
            estimates = effects.list_reported_slopes(name)[0].estimates
        elif variable.shape == "log":
            estimates = estimates.scale_by(variable.mean * math.log(2))
    differences = []
    if estimates:
        margins = (estimates.ci_high - estimates.ci_low) / 2
        values = zip(pairs, estimates.estimate.tolist(), margins.tolist(), strict=True)
        differences = [Difference(*pair, estimate, margin) for pair, estimate, margin in values]
    p_value = effects.variable_tests[name].p_value
    return VariableEffect(
        name,
        variable.column.label or name,
        p_value,
        p_value < effects.model.options.alpha,
        "factor" if variable.is_factor else "doubling" if variable.shape == "log" else "slope",
        tuple(differences),
        "day" if variable.origin else variable.column.unit or "",
        variable.reference or "",
        tuple(p.column.label or p.name for p in fixed_numeric),
        tuple(f"{p.name}={level}" for p in moderators for level in p.levels),
        effects.scale.to_natural_log,
        _get_ratio_kind(effects),
    )


def _get_ratio_kind(effects: Effects) -> str:
    """Return what a ratio compares: "odds", "risk", "rate", a logged response's label, or ""."""
    scale, columns = effects.scale, effects.model.design.sample.dataset.columns
    if scale.is_logged_response:
        return scale.response.format_label(lambda name: columns[name].label or name)
    return scale.terminology.ratio_key


def _list_level_pairs(factor: Predictor) -> tuple[list[int], list[int]]:
    """Return the baseline indices and the level indices of the pairs to compare.

    Above `MAX_LEVELS_COMPARED` levels, only the first levels are compared, each with the reference.
    """
    if len(factor.levels) <= MAX_LEVELS_COMPARED:
        versus_indices, level_indices = np.triu_indices(len(factor.levels), 1)
        return versus_indices.tolist(), level_indices.tolist()
    reference = factor.levels.index(factor.reference) if factor.reference else 0
    other_indices = [i for i in range(MAX_LEVELS_COMPARED + 1) if i != reference]
    return [reference] * len(other_indices), other_indices
