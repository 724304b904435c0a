"""A parsed formula: its response, and its terms in written order."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

from reportgen.formula.survival_syntax import (
    SurvivalResponse,
    parse_survival_response,
)
from reportgen.formula.time_terms import TimeTerm, parse_lag_name
from reportgen.formula.variables import FormulaVariable, parse_variable
from reportgen.immutable import immutable


@immutable
class Term:
    """A main effect or interaction: a product of formula variables."""

    variables: tuple[FormulaVariable, ...]

    @cached_property
    def name(self) -> str:
        return ":".join(variable.name for variable in self.variables)

    @property
    def text(self) -> str:
        """The name, with C() around each variable that the formula declares a factor."""
        return ":".join(variable.name_with_coding for variable in self.variables)

    @property
    def formula_text(self) -> str:
        """The term as valid formula text, with column names quoted."""
        return ":".join(variable.term_text for variable in self.variables)

    @cached_property
    def keys(self) -> frozenset[str]:
        return frozenset(variable.key for variable in self.variables)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(
            dict.fromkeys(c for variable in self.variables for c in variable.expression.columns)
        )

    @cached_property
    def powers(self) -> dict[str, int]:
        powers: dict[str, int] = {}
        for base, power in (variable.power for variable in self.variables):
            powers[base] = powers.get(base, 0) + power
        return powers

    def contains_term(self, lower: "Term") -> bool:
        """Return whether `lower` is a lower-order term of this one, as x is of x:g and of x^2."""
        is_contained = all(
            self.powers.get(base, 0) >= power for base, power in lower.powers.items()
        )
        return is_contained and self.powers != lower.powers


@immutable
class RandomTerm:
    """Effects that vary between the levels of one grouping, as in (1 + week | id)."""

    group: Term
    terms: tuple[Term, ...] = ()  # the slopes
    intercept: bool = True
    is_correlated: bool = True  # if false, the covariance of the effects is diagonal

    @property
    def text(self) -> str:
        slopes = (":".join(v.name_with_coding for v in term.variables) for term in self.terms)
        effects = " + ".join(["1" if self.intercept else "0", *slopes])
        return f"({effects} {'|' if self.is_correlated else '||'} {self.group.name})"


@immutable
class Formula:
    """A parsed model formula."""

    response: FormulaVariable
    terms: tuple[Term, ...]
    intercept: bool
    notices: tuple[str, ...] = ()
    offsets: tuple[FormulaVariable, ...] = ()  # terms whose coefficient is fixed at 1
    absorbed: tuple[Term, ...] = ()  # the factors after the |, which replace the intercept
    random: tuple[RandomTerm, ...] = ()  # a/b is expanded to a term for a and one for a:b
    # Whether a baseline hazard or thresholds replace the intercept, without changing the coding.
    implicit_constant: bool = False
    strata: tuple[FormulaVariable, ...] = ()  # each combination has its own baseline hazard
    instruments: tuple[Term, ...] = ()  # those after the second ~, which are not among `terms`
    endogenous_columns: frozenset[str] = frozenset()  # a term that uses one is instrumented
    written_terms: frozenset[frozenset[str]] = frozenset()  # with instruments, the parsed terms

    @cached_property
    def survival(self) -> SurvivalResponse | None:
        """The times and the event, if the response is Surv()."""
        return parse_survival_response(self.response)

    @property
    def modelled_variable(self) -> FormulaVariable:
        """The variable that names the outcome: the response, or the event or time of Surv()."""
        return (self.survival.event or self.survival.stop) if self.survival else self.response

    @property
    def response_roles(self) -> dict[str, str]:
        """The role of each column of the response, such as "Response" or "Event"."""
        variables: dict[str, FormulaVariable | None] = {"Response": self.response}
        if survival := self.survival:
            variables = {
                "Event": survival.event,
                "Time": survival.stop,
                "Start time": survival.start,
            }
        return {name: role for role, v in variables.items() if v for name in v.expression.columns}

    @property
    def censored_columns(self) -> set[str]:
        """The response's columns whose means would mislead, because follow-up is incomplete."""
        if not self.survival:
            return set()
        return set(self.response.expression.columns) - set(self.predictor_columns)

    @cached_property
    def variables(self) -> tuple[FormulaVariable, ...]:
        return tuple(
            {variable.key: variable for term in self.terms for variable in term.variables}.values()
        )

    @cached_property
    def variables_with_slopes(self) -> tuple[FormulaVariable, ...]:
        """`variables`, followed by those that occur only in random slopes."""
        slopes = (v for random in self.random for term in random.terms for v in term.variables)
        return tuple({variable.key: variable for variable in (*self.variables, *slopes)}.values())

    @cached_property
    def evaluated_variables(self) -> tuple[FormulaVariable, ...]:
        """`variables_with_slopes`, followed by those that occur only in instruments."""
        instruments = (variable for term in self.instruments for variable in term.variables)
        return tuple({v.key: v for v in (*self.variables_with_slopes, *instruments)}.values())

    @property
    def instrument_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for term in self.instruments for name in term.columns))

    def is_endogenous(self, term: Term) -> bool:
        """Return whether `term` is instrumented."""
        return not self.endogenous_columns.isdisjoint(term.columns)

    def without_instruments(self) -> "Formula":
        """Return the formula in which every term is exogenous."""
        return replace(self, instruments=(), endogenous_columns=frozenset())

    @cached_property
    def predictor_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(column for term in self.terms for column in term.columns))

    @property
    def response_lags(self) -> list[TimeTerm]:
        """The predictors that are earlier values of the response."""
        sources = {self.response.name, *self.response.expression.columns}
        lags = map(parse_lag_name, self.predictor_columns)
        return [term for term in lags if term and term.source in sources]

    @cached_property
    def terms_by_column(self) -> dict[str, tuple[int, ...]]:
        """The indices of the terms that use each predictor column."""
        indices: dict[str, tuple[int, ...]] = {}
        for i, term in enumerate(self.terms):
            indices |= {name: (*indices.get(name, ()), i) for name in term.columns}
        return indices

    def find_lowest_order_terms(self, column: str) -> list[int]:
        """Return the indices of the terms that use `column` with the fewest other columns."""
        orders = {i: len(self.terms[i].columns) for i in self.terms_by_column.get(column, ())}
        return [i for i, order in orders.items() if order == min(orders.values())]

    @property
    def columns(self) -> tuple[str, ...]:
        names = (*self.response.expression.columns, *self.input_columns, *self.instrument_columns)
        return tuple(dict.fromkeys(names))

    @property
    def input_columns(self) -> tuple[str, ...]:
        """The columns that a prediction needs: predictors, offsets, groupings and any times."""
        groupings = (*self.absorbed_columns, *self.group_columns, *self.strata_columns)
        time_columns = self.survival.time_columns if self.survival else ()
        return tuple(dict.fromkeys((*self.value_columns, *groupings, *time_columns)))

    @property
    def strata_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for v in self.strata for name in v.expression.columns))

    @property
    def value_columns(self) -> tuple[str, ...]:
        """The columns of the predictors, random slopes and offsets."""
        variables = (*self.variables_with_slopes, *self.offsets)
        return tuple(dict.fromkeys(name for v in variables for name in v.expression.columns))

    @property
    def group_columns(self) -> tuple[str, ...]:
        """The columns that group the rows in random terms."""
        return tuple(dict.fromkeys(name for term in self.random for name in term.group.columns))

    @property
    def optional_columns(self) -> tuple[str, ...]:
        """The columns that only group the rows, without which a row is of a new group."""
        return tuple(name for name in self.group_columns if name not in self.value_columns)

    @property
    def is_centred(self) -> bool:
        """Whether the formula has an intercept, or something that replaces it."""
        return self.intercept or self.implicit_constant or bool(self.absorbed)

    @property
    def absorbed_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(column for term in self.absorbed for column in term.columns))

    @property
    def text(self) -> str:
        parts = [] if self.is_centred else ["0"]
        parts += [term.text for term in self.terms if not self.is_endogenous(term)]
        parts += [f"offset({variable.name})" for variable in self.offsets]
        parts += [f"strata({variable.name})" for variable in self.strata]
        parts += [term.text for term in self.random]
        text = f"{self.response.name} ~ {' + '.join(parts) or '1'}"
        if self.absorbed:
            text += f" | {' + '.join(term.name for term in self.absorbed)}"
        if endogenous := " + ".join(term.text for term in self.terms if self.is_endogenous(term)):
            text += f" | {endogenous} ~ {' + '.join(term.text for term in self.instruments)}"
        return text

    def select_terms(self, term_indices: Collection[int]) -> "Formula":
        """Return the formula with only the terms at `term_indices`."""
        return replace(self, terms=tuple(t for i, t in enumerate(self.terms) if i in term_indices))

    def get_random_formula(self, term: RandomTerm) -> "Formula":
        """Return the formula whose design columns are the effects of the random `term`."""
        return Formula(self.response, term.terms, term.intercept)

    def with_response(self, response: str) -> "Formula":
        """Return the formula with the expression `response` as its response."""
        names = self.response.expression.names
        return replace(self, response=parse_variable(names.encode(response), names))
