"""The registry of model families, and the one function that fits any of them."""

from collections.abc import Sequence
from dataclasses import replace
from pkgutil import resolve_name

from reportgen.errors import ReportError, format_suggestion
from reportgen.formula.design import Design
from reportgen.formula.sample import Sample
from reportgen.models.base import Family, FittedModel, FormulaStructure
from reportgen.models.capabilities import HasAbsorbedEffects, HasScores
from reportgen.models.options import ModelOptions
from reportgen.models.response_types import has_categorical_response

# A family is named by its import path, so that a report loads only the one that it uses.
_FAMILIES: dict[str, Family | str] = {
    "linear": "reportgen.models.linear.family:LINEAR",
    "logistic": "reportgen.models.glm.families:LOGISTIC",
    "poisson": "reportgen.models.glm.families:POISSON",
    "negative_binomial": "reportgen.models.glm.families:NEGATIVE_BINOMIAL",
    "gamma": "reportgen.models.gamma.family:GAMMA",
    "cox": "reportgen.models.cox.family:COX",
    "ordinal": "reportgen.models.ordinal.family:ORDINAL",
    "multinomial": "reportgen.models.multinomial.family:MULTINOMIAL",
}


def register_family(family: Family) -> None:
    """Make `family` available under its name, in this process."""
    _FAMILIES[family.name] = family


def list_family_names() -> list[str]:
    """Return the values that the `family` key accepts."""
    return list(_FAMILIES)


def get_family(name: str) -> Family:
    """Return the family registered as `name`, importing it on first use."""
    if (entry := _FAMILIES.get(name)) is None:
        raise ReportError(
            f'"{name}" is not a family. {format_suggestion(name, _FAMILIES, "families")}',
            key=("family",),
        )
    family: Family = resolve_name(entry) if isinstance(entry, str) else entry
    return family


def _choose_family(design: Design, name: str | None) -> Family:
    """Return the family called `name` or, if that is None, the default for `design`'s response."""
    if name is None and design.formula.survival:
        return get_family("cox")
    has_events = has_categorical_response(design) or design.trials is not None
    return get_family(name or ("logistic" if has_events else "linear"))


def fit_model(
    design: Design, options: ModelOptions, companions: Sequence[Design] = ()
) -> FittedModel:
    """Fit `design` with the family that `options` names or its response implies.

    `companions` are other designs of the same rows that will be tested for nesting in this one.
    """
    family = _choose_family(design, options.family)
    design = family.response_type.prepare_design(design)
    structure: FormulaStructure = "absorbed" if design.formula.absorbed else "plain"
    if design.formula.instruments:
        _check_instruments(family, design, options)
        structure = "instrumented_absorbed" if design.formula.absorbed else "instrumented"
    elif options.repeated:
        _check_repeated_measures(family, design, options.repeated.subject)
        structure = "repeated"
    elif design.formula.random:
        structure = "random"
        if structure not in family.model_classes:
            raise ReportError(
                f"`family: {family.name}` has no mixed model, so it cannot fit "
                f"{design.formula.random[0].text}. Remove the random terms, and allow for the "
                "groups with `standard_errors: {cluster: COLUMN}`."
            )
    if structure not in family.model_classes:
        raise _build_absorbed_factors_error(family, design)
    model_class = family.get_model_class(structure)
    # The variance of a discrete response is fixed by its mean, so classical errors would shrink
    # with the scale of the weights.
    has_sampling_weights = design.weights is not None and family.response_type.is_discrete
    needs_robust_errors = family.response_type.needs_robust_errors(design)
    requests_classical = not (options.cov_type.is_default or options.cov_type.is_robust)
    if needs_robust_errors and requests_classical:
        raise ReportError(
            f'"{design.formula.response.name}" is an amount, so classical errors of a '
            f"{family.label} model would depend on its unit. Use HC1, or clustered errors.",
            key=("standard_errors",),
        )
    implies_robust_errors = has_sampling_weights or needs_robust_errors
    if options.cov_type.is_default and implies_robust_errors and issubclass(model_class, HasScores):
        kind = "HC1" if model_class.has_small_sample_factors else "HC0"
        options = replace(options, cov_type=replace(options.cov_type, kind=kind))
    return model_class.fit(family, design, options, companions)


def select_informative_rows(design: Design, options: ModelOptions) -> Sample:
    """Return the sample of `design`, less the rows that its absorbed effects alone would fit.

    Which rows those are depends on the family that `options` names.
    """
    family = _choose_family(design, options.family)
    if not (design.formula.absorbed and "absorbed" in family.model_classes):
        return design.sample
    model_class = family.get_model_class("absorbed")
    assert issubclass(model_class, HasAbsorbedEffects)
    return model_class.drop_uninformative_rows(design).sample


def _check_instruments(family: Family, design: Design, options: ModelOptions) -> None:
    """Raise a ReportError unless `family` can fit the instruments of `design` with `options`."""
    if "instrumented" not in family.model_classes:
        raise ReportError(
            f"instruments need a linear model, and this one is {family.label} "
            f"(`family: {family.name}`): two stages are inconsistent with a link. Set "
            "`family: linear`, with a numeric response such as 0 and 1 or a logarithm."
        )
    if design.formula.random or options.repeated:
        other = "`repeated`" if options.repeated else "random terms"
        raise ReportError(
            f"instruments cannot be combined with {other}. Allow for the groups with "
            "`standard_errors: {cluster: COLUMN}`, or absorb them: y ~ x | group | d ~ z."
        )


def _check_repeated_measures(family: Family, design: Design, subject: str) -> None:
    """Raise a ReportError unless `family` can fit `design` with each `subject` repeated."""
    if "repeated" not in family.model_classes:
        advice = "Allow for the subjects with `standard_errors: {cluster: COLUMN}`."
        if "random" in family.model_classes:
            advice = f"Remove this key, and add (1 | {subject}) to the formula."
        raise ReportError(
            "`repeated` needs a response with normal errors, which a "
            f"{family.label} model (`family: {family.name}`) does not have. {advice}",
            key=("repeated",),
        )
    if design.formula.random or design.formula.absorbed:
        other = "random terms" if design.formula.random else "absorbed factors"
        raise ReportError(
            f"`repeated` cannot be combined with {other}: it already allows for the correlation "
            "within each subject. Remove one of the two. Another grouping, such as a site, can be "
            "a term of the formula.",
            key=("repeated",),
        )


def _build_absorbed_factors_error(family: Family, design: Design) -> ReportError:
    terms = (
        ":".join(f"C({variable.formula_text})" for variable in term.variables)
        for term in design.formula.absorbed
    )
    return ReportError(
        f"`family: {family.name}` cannot absorb factors with |, as linear, Poisson and gamma "
        "models "
        f"can. If each level has many rows, write them as terms: + {' + '.join(terms)}."
    )
