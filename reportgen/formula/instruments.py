"""The terms of an instrumental-variable formula: which are endogenous, and the first stage's."""

from dataclasses import replace

from reportgen.formula.terms import Formula, Term


def build_first_stage_formula(formula: Formula) -> tuple[Formula, int]:
    """Return the exogenous terms and then the instruments of `formula`, and the exogenous count.

    The instruments follow any later change to the terms. One that uses an exogenous predictor is
    dropped with that predictor, and an interaction that is added to an endogenous term, as for a
    subgroup, is added to each instrument too.
    """
    exogenous = [term for term in formula.terms if not formula.is_endogenous(term)]
    written_keys = frozenset[str]().union(*formula.written_terms)
    removed_keys = written_keys - {variable.key for variable in formula.variables}
    instruments = [term for term in formula.instruments if term.keys.isdisjoint(removed_keys)]
    candidates = [*exogenous, *instruments]
    for term in formula.terms:
        if formula.is_endogenous(term) and term.keys not in formula.written_terms:
            moderators = [v for v in term.variables if not formula.is_endogenous(Term((v,)))]
            for instrument in instruments:
                variables = {v.key: v for v in (*instrument.variables, *moderators)}
                candidates.append(Term(tuple(variables.values())))
    terms: dict[frozenset[str], Term] = {}
    for term in candidates:
        terms.setdefault(term.keys, term)
    return replace(formula.without_instruments(), terms=tuple(terms.values())), len(exogenous)
