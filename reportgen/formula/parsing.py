"""Parsing of a formula's text into its response, terms and further parts."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

from reportgen.errors import ReportError
from reportgen.formula.expansion import TermExpander, deduplicate_terms, sort_terms
from reportgen.formula.instrument_syntax import (
    InstrumentCode,
    format_instrumented,
    split_instruments,
    translate_ivreg,
)
from reportgen.formula.names import PLACEHOLDER, NameResolver
from reportgen.formula.random_syntax import RandomTermCode, split_random_terms
from reportgen.formula.scanner import BAR_TOKEN, DOT_TOKEN
from reportgen.formula.survival_syntax import (
    parse_strata,
)
from reportgen.formula.terms import Formula, RandomTerm, Term
from reportgen.formula.variables import FormulaVariable, parse_variable


def parse_formula(text: str, names: NameResolver, reserved: Collection[str] = ()) -> Formula:
    """Parse the formula `text`, whose columns are in `names`.

    A dot excludes the `reserved` columns, which have another role such as weights.
    """
    if not any(tilde in text for tilde in "~∼˜") or text.strip().startswith("~"):
        raise ReportError("a formula needs a response, a ~ and predictors, as in y ~ x + z.")
    left, tilde, right = names.encode(text).partition("~")
    if not tilde:
        raise ReportError("the ~ is inside quotes. Put it between the response and the predictors.")
    response = parse_variable(left, names)
    if response.factor:
        raise ReportError(f"the response {response.name} needs no C(). Remove it.")
    response_columns = response.expression.columns
    right, instrument_code = split_instruments(right)
    right, bar, after_bar = right.partition(BAR_TOKEN)
    try:
        absorbed = _parse_absorbed(after_bar, names) if bar else ()
    except ReportError:
        if instrument_code is None:
            _reject_ivreg_syntax(response, right, after_bar)
        raise
    endogenous, instruments = _parse_instruments(instrument_code, names)
    right, random_codes = split_random_terms(right, names)
    random = _parse_random_terms(random_codes, names)
    if random and absorbed:
        raise ReportError(
            "a formula cannot have both random terms and absorbed factors. Write the absorbed "
            "factors as terms, with C(), or as random terms."
        )
    excluded = {
        *response_columns,
        *(column for term in random for column in term.group.columns),
        *reserved,
        *(column for term in (*absorbed, *endogenous, *instruments) for column in term.columns),
    }
    dot_columns = [name for name in names.visible_names if name not in excluded]
    expansion = TermExpander(names, right, dot_columns)
    terms, offsets = _split_offsets(expansion.expand_terms())
    intercept = expansion.intercept and not absorbed
    formula = Formula(response, terms, intercept, tuple(expansion.notices), offsets, absorbed)
    if instruments:
        formula = _attach_instruments(formula, endogenous, instruments)
    formula = _apply_survival_syntax(formula, has_dot=DOT_TOKEN in right)
    formula = _attach_random_terms(formula, random)
    groupings = (*absorbed, *(term.group for term in random))
    group_variables = [variable for term in groupings for variable in term.variables]
    outcome_columns = set(response_columns) if len(response_columns) == 1 else set()
    if formula.survival:
        outcome_columns = formula.survival.outcome_columns
    for variable in (*formula.evaluated_variables, *offsets, *group_variables, *formula.strata):
        if variable.key == response.key or outcome_columns & set(variable.expression.columns):
            raise ReportError(
                f"{response.name} is the response and also a predictor, in {variable.name}. "
                "Remove it from the right side."
            )
    if absorbed and not formula.terms:
        raise ReportError("absorbed factors get no coefficients. Add a predictor before the |.")
    if not formula.terms and not formula.is_centred:
        raise ReportError("the formula has no terms and no constant. Add a predictor.")
    return formula


def _parse_instruments(
    code: InstrumentCode | None, names: NameResolver
) -> tuple[tuple[Term, ...], tuple[Term, ...]]:
    """Return the endogenous terms and the instruments in `code`, which are none without it."""
    if code is None:
        return (), ()
    sides = []
    for side in (code.endogenous, code.instruments):
        expansion = TermExpander(names, side, ())
        terms, offsets = _split_offsets(expansion.expand_terms())
        if offsets or not (terms and expansion.intercept):
            raise ReportError(
                f'"{names.decode(side).strip()}" must list predictors or instruments. A constant '
                "or an offset goes before the first |."
            )
        sides.append(terms)
    return sides[0], sides[1]


def _attach_instruments(
    formula: Formula, endogenous: tuple[Term, ...], instruments: tuple[Term, ...]
) -> Formula:
    """Return `formula` with the `endogenous` terms first, and with their `instruments`."""
    exogenous_columns = {name for t in (*formula.terms, *instruments) for name in t.columns}
    for term in endogenous:
        if exogenous_columns.issuperset(term.columns):
            other = next(t for t in (*formula.terms, *instruments) if term.columns[0] in t.columns)
            if other in formula.terms:
                role, fix = "an exogenous predictor", "List every term that uses it after the |."
            else:
                role, fix = "an instrument", "Remove it from the instruments."
            raise ReportError(
                f"{term.name} is instrumented, and is also in {role}, {other.name}. {fix}"
            )
    variables: dict[str, FormulaVariable] = {}
    for variable in (v for t in (*endogenous, *formula.terms, *instruments) for v in t.variables):
        variables[variable.key] = variables.get(variable.key, variable).merge(variable)

    def merge_terms(terms: Iterable[Term]) -> tuple[Term, ...]:
        keys = sort_terms([tuple(v.key for v in term.variables) for term in terms])
        return tuple(Term(tuple(map(variables.__getitem__, k))) for k in keys)

    terms = merge_terms((*endogenous, *formula.terms))
    written_terms = frozenset(term.keys for term in terms)
    if not (excluded := merge_terms(t for t in instruments if t.keys not in written_terms)):
        raise ReportError(
            "every instrument is also a predictor. An instrument must be left out of the model."
        )
    columns = frozenset(name for term in endogenous for name in term.columns) - exogenous_columns
    formula = replace(formula, terms=terms, written_terms=written_terms)
    return replace(formula, instruments=excluded, endogenous_columns=columns)


def _reject_ivreg_syntax(response: FormulaVariable, before_bar: str, after_bar: str) -> None:
    """Raise a ReportError with a translation, if `before_bar` and `after_bar` are as ivreg's.

    They are if they share a term, as in y ~ d + log(x) | z + log(x), or have three parts.
    """
    names = response.expression.names
    try:
        regressors = TermExpander(names, before_bar, ()).expand_terms()
        dot_columns = [name for term in regressors for name in term.columns]
        parts = [
            TermExpander(names, c, dot_columns).expand_terms() for c in after_bar.split(BAR_TOKEN)
        ]
    except ReportError:
        return
    first, *others = ([term.formula_text for term in part] for part in (regressors, *parts))
    if len(others) == 2 and all(others):
        translation = format_instrumented(response.term_text, first, *others)
        raise ReportError(
            f"a formula has one |, unless it has instruments. If this is R's ivreg's form, write "
            f"{translation}. Absorbed factors are joined by +, and clusters go under "
            "`standard_errors`."
        )
    if len(others) == 1 and (shared := [text for text in first if text in others[0]]):
        raise ReportError(
            f"{shared[0]} is on both sides of the |, as in an instrumental-variable formula for "
            f"R's ivreg. {translate_ivreg(response.term_text, first, others[0])}"
        )


def _apply_survival_syntax(formula: Formula, has_dot: bool) -> Formula:
    """Return `formula` with its strata() terms as strata, and a baseline hazard if it has Surv().

    If it `has_dot`, the terms that the dot made of the strata's columns are removed.
    """
    terms: list[Term] = []
    strata: dict[str, FormulaVariable] = {}
    for term in formula.terms:
        arguments = [argument for v in term.variables for argument in parse_strata(v)]
        if arguments and formula.survival is None:
            raise ReportError(
                f"{term.name} gives each level its own baseline hazard, and needs a response such "
                "as Surv(time, event). Otherwise write the column as a term."
            )
        if arguments and len(term.variables) > 1:
            raise ReportError(
                f"{term.name} crosses strata with a term. For an effect that differs between the "
                "strata of g, write x * g + strata(g)."
            )
        strata |= {argument.key: argument for argument in arguments}
        terms += [] if arguments else [term]
    if formula.survival is None:
        return formula
    if formula.absorbed:
        name = formula.absorbed[0].name
        raise ReportError(f"a survival model cannot absorb factors with |. Write + strata({name}).")
    if has_dot:
        terms = [term for term in terms if not term.keys <= strata.keys()]
    formula = replace(formula, terms=tuple(terms), strata=tuple(strata.values()))
    return replace(formula, intercept=False, implicit_constant=True)


def _parse_random_terms(codes: Iterable[RandomTermCode], names: NameResolver) -> list[RandomTerm]:
    """Parse `codes` into a term for each grouping, in which no effect is repeated."""
    terms: list[RandomTerm] = []
    for code in codes:
        effects = TermExpander(names, code.effects, ())
        slopes, offsets = _split_offsets(effects.expand_terms())
        groups = TermExpander(names, code.groups, ()).expand_terms()
        if not groups or not all(v.expression.column for g in groups for v in g.variables):
            raise ReportError(
                f'"{names.decode(code.groups).strip()}" cannot group the rows. Only columns may '
                "follow the bar of a random term, as in (1 | a), (1 | a/b) or (1 | a:b)."
            )
        if offsets or not (slopes or effects.intercept):
            raise ReportError(
                f'"{names.decode(code.effects).strip()}" is not a random effect. Write 1 or '
                "predictors before the bar, as in (1 + x | g)."
            )
        terms += [RandomTerm(g, slopes, effects.intercept, code.is_correlated) for g in groups]
    terms = list({term.text: term for term in terms}.values())
    owners: dict[tuple[frozenset[str], frozenset[str]], RandomTerm] = {}
    for term in terms:
        intercept_keys: list[frozenset[str]] = [frozenset()] if term.intercept else []
        for keys in (*intercept_keys, *(slope.keys for slope in term.terms)):
            if (owner := owners.setdefault((term.group.keys, keys), term)) is not term:
                raise ReportError(
                    f"{owner.text} and {term.text} repeat a random effect. Join them in one "
                    "term, or remove the repeat; 0 + x is a slope without an intercept."
                )
    return terms


def _attach_random_terms(formula: Formula, random: Collection[RandomTerm]) -> Formula:
    """Return `formula` with `random`, and with each variable's C() options shared by all terms."""
    if not random:
        return formula
    variables = {variable.key: variable for variable in formula.variables}
    for variable in (v for term in random for slope in term.terms for v in slope.variables):
        variables[variable.key] = variables.get(variable.key, variable).merge(variable)

    def merge_terms(terms: Iterable[Term]) -> tuple[Term, ...]:
        return tuple(Term(tuple(variables[v.key] for v in term.variables)) for term in terms)

    merged = tuple(replace(term, terms=merge_terms(term.terms)) for term in random)
    return replace(formula, terms=merge_terms(formula.terms), random=merged)


def _parse_absorbed(code: str, names: NameResolver) -> tuple[Term, ...]:
    """Parse the columns after the |, joined by +. a:b, or fixest's a^b, crosses two columns."""
    if BAR_TOKEN in code:
        raise ReportError(
            "a formula has one |, before the factors to absorb, and another only before "
            "instruments, as in y ~ x | firm | d ~ z. Clusters go under `standard_errors`."
        )
    terms: dict[frozenset[str], Term] = {}
    for term_code in code.split("+"):
        parts = [re.sub(r"^C\((.*)\)$", r"\1", p.strip()) for p in re.split(r":|\*\*", term_code)]
        if not all(PLACEHOLDER.fullmatch(part) for part in parts):
            raise ReportError(
                f'"{names.decode(term_code).strip()}" cannot be absorbed. Only columns may follow '
                'the |, as in y ~ x | worker + firm:year. For "or", use brackets: I(a > 1 | b > 1).'
            )
        term = Term(tuple(parse_variable(part, names) for part in dict.fromkeys(parts)))
        terms.setdefault(term.keys, term)
    return tuple(terms.values())


def _split_offsets(
    all_terms: Iterable[Term],
) -> tuple[tuple[Term, ...], tuple[FormulaVariable, ...]]:
    terms, offsets = [], []
    for term in all_terms:
        inner = [
            call[1]
            for variable in term.variables
            if (call := variable.call) and call[0] == "offset"
        ]
        if inner and len(term.variables) > 1:
            raise ReportError(f"{term.name} crosses an offset with a term. Join them with +.")
        if inner:
            offsets.append(FormulaVariable(inner[0].text, inner[0]))
        else:
            terms.append(term)
    return tuple(terms), tuple(offsets)


def add_terms(formula: Formula, text: str) -> Formula:
    """Return `formula` with the terms in `text` appended."""
    names = formula.response.expression.names
    added = TermExpander(names, names.encode(text), ()).expand_terms()
    variables: dict[str, FormulaVariable] = {}
    for variable in (variable for term in (*formula.terms, *added) for variable in term.variables):
        variables[variable.key] = variables.get(variable.key, variable).merge(variable)
    keys = deduplicate_terms(
        tuple(variable.key for variable in term.variables) for term in (*formula.terms, *added)
    )
    return replace(formula, terms=tuple(Term(tuple(map(variables.__getitem__, k))) for k in keys))


def find_terms(formula: Formula, text: str) -> list[int]:
    """Return the indices of `text`'s terms in `formula`; an absent one is a ReportError."""
    names = formula.response.expression.names
    term_indices = {term.keys: i for i, term in enumerate(formula.terms)}
    requested = TermExpander(names, names.encode(text), ()).expand_terms()
    for term in requested:
        if term.keys not in term_indices:
            raise ReportError(f'"{term.name}" is not a term of the formula. Add it there.')
    return [term_indices[term.keys] for term in requested]
