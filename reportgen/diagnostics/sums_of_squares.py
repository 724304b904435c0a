"""The analysis of variance: sequential and adjusted sums of squares, and lack of fit."""

from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from reportgen.arrays import FloatArray, IntArray, iter_row_blocks
from reportgen.config.schema import AdjustedSS
from reportgen.diagnostics.base import Diagnostics
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.inference.estimates import JointTest
from reportgen.inference.wald import WaldInference
from reportgen.models.base import FittedModel
from reportgen.models.qr_model import HasSumsOfSquares, QRModel

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@immutable
class AnovaRow:
    """An ANOVA table row. `test` uses the configured covariance; `classical` is the usual F."""

    df: int
    adj_ss: float
    classical: JointTest | None = None
    test: JointTest | None = None
    seq_df: int = 0
    seq_ss: float = np.nan

    @property
    def adj_ms(self) -> float:
        return self.adj_ss / self.df if self.df else np.nan

    @property
    def p_value(self) -> float:
        return self.test.p_value if self.test else np.nan


@immutable
class Anova:
    """The ANOVA table of a linear model.

    The basis is built from the columns in formula order, so a term's sequential sum of squares is
    the sum of its squared QR effects.
    """

    model: HasSumsOfSquares
    inference: WaldInference

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Return the table, if the model of `diagnostics` has sums of squares."""
        model, inference = diagnostics.model, diagnostics.inference
        if not inference.traits.has_decomposition:
            return None
        if isinstance(model, HasSumsOfSquares) and isinstance(inference, WaldInference):
            return cls(model, inference)
        return None

    @cached_property
    def ss_type(self) -> AdjustedSS:
        return choose_ss_type(self.model)

    @property
    def absorbed(self) -> AnovaRow | None:
        """The row for the absorbed factors, which enter before every term."""
        model = self.model
        if not model.parameters.absorbed_rank:
            return None
        df, explained = (
            model.parameters.absorbed_rank - 1,
            max(model.null_model.sst - model.ssr - model.sse, 0),
        )
        return AnovaRow(df, np.nan, seq_df=df, seq_ss=explained)

    @cached_property
    def regression(self) -> AnovaRow:
        model = self.model
        slopes = list(range(model.basis.has_constant, model.basis.rank))
        all_terms = list(range(len(model.design.formula.terms)))
        return self._build_row(all_terms, model.linear_map.regression_directions, slopes)

    @cached_property
    def terms(self) -> tuple[AnovaRow, ...]:
        model = self.model
        effect_indices = {column: i for i, column in enumerate(model.basis.span.columns)}
        adjusted = compute_adjusted_directions(model, self.ss_type)
        no_directions = np.zeros((model.basis.rank, 0))
        return tuple(
            self._build_row(
                [i],
                adjusted.get(i, no_directions),
                [effect_indices[c] for c in group if c in effect_indices],
            )
            for i, group in enumerate(model.design.coding.term_columns)
        )

    @property
    def error(self) -> AnovaRow:
        return AnovaRow(self.model.df_residual, np.nan if self.model.is_exact else self.model.sse)

    @property
    def total(self) -> AnovaRow:
        return AnovaRow(self.model.null_model.df_total, self.model.null_model.sst)

    def compute_ss_fraction(self, row: AnovaRow) -> float:
        """Return the sequential SS of `row` as a fraction of the regression SS."""
        return row.seq_ss / (self.model.ssr or np.nan)

    def compute_partial_eta_squared(self, sum_of_squares: float) -> float:
        """Return `sum_of_squares` / (`sum_of_squares` + error SS)."""
        return sum_of_squares / (sum_of_squares + self.error.adj_ss)

    @cached_property
    def repeated_rows(self) -> tuple[IntArray, IntArray] | None:
        return None if self.model.parameters.absorbed_rank else _find_replicates(self.model.design)

    @cached_property
    def lack_of_fit(self) -> tuple[AnovaRow, AnovaRow] | None:
        """The lack-of-fit and pure error rows, or None if either has no df or the fit is exact."""
        model = self.model
        if self.repeated_rows is None:
            return None
        rows, groups = self.repeated_rows
        df_pure = int(len(rows) - (groups.max() + 1 if len(rows) else 0))
        df_lack = model.df_residual - df_pure
        if model.is_exact or df_pure <= 0 or df_lack <= 0:
            return None
        weights = np.ones(len(rows)) if model.design.weights is None else model.design.weights[rows]
        e = model.residuals[rows]
        means = np.bincount(groups, weights * e) / np.bincount(groups, weights)
        pure_error_ss = float(weights @ (e - means[groups]) ** 2)
        lack_of_fit_ss = max(model.sse - pure_error_ss, 0.0)
        has_pure_error = pure_error_ss > model.rounding_ss
        f_statistic = (
            lack_of_fit_ss / df_lack / (pure_error_ss / df_pure) if has_pure_error else np.nan
        )
        test = JointTest(df_lack, df_pure, f_statistic)
        pure_error = AnovaRow(df_pure, pure_error_ss if has_pure_error else 0.0)
        return AnovaRow(df_lack, lack_of_fit_ss, test, test), pure_error

    def _build_row(
        self, terms: list[int], directions: FloatArray, effect_indices: list[int]
    ) -> AnovaRow:
        model, df = self.model, directions.shape[1]
        seq_ss = float(np.sum(model.effects[effect_indices] ** 2))
        classical = WaldInference(model).covariance.test(directions, model.linear_map.term_effects)
        return AnovaRow(
            df=df,
            adj_ss=classical.deviance_increase if df and not model.is_exact else np.nan,
            classical=classical,
            test=self.inference.test_directions(terms, directions),
            seq_df=len(effect_indices),
            seq_ss=seq_ss if effect_indices and not model.is_exact else np.nan,
        )


def choose_ss_type(model: FittedModel) -> AdjustedSS:
    """Return the SS type configured for `model`, or II if empty cells make Type III inestimable."""
    design, aliased = model.design, set(model.parameters.aliased_indices)
    has_empty_cells = any(
        len(term.variables) > 1
        and term.keys & design.factors.keys()
        and not aliased.isdisjoint(design.term_coefficients[i])
        for i, term in ((i, design.formula.terms[i]) for i in model.parameters.non_aliased_terms)
    )
    configured = model.options.adjusted_ss
    return "II" if has_empty_cells and configured == "III" else configured


def get_adjustment_sets(
    model: QRModel, ss_type: AdjustedSS
) -> tuple[tuple[list[int], ...], dict[int, list[int]]]:
    """Return each term's QR columns in `model`, and the terms that each is adjusted for.

    `ss_type` decides the adjustment, and aliased terms are omitted from it. For Type III with a
    factor interaction, the columns are those of the sum-coded design, which is the first companion
    of the basis.
    """
    design, terms, non_aliased = (
        model.design,
        model.design.formula.terms,
        model.parameters.non_aliased_terms,
    )
    groups = design.coding.term_columns
    if ss_type == "III" and design.has_factor_interaction:
        offset = model.basis.companion_offsets[0]
        groups = tuple([c + offset for c in g] for g in design.to_sum_coding().coding.term_columns)

    def is_adjusted_for(i: int, j: int) -> bool:
        # Type II does not adjust a term for the interactions that contain it.
        return j != i and not (ss_type == "II" and terms[i].keys <= terms[j].keys)

    return groups, {i: [j for j in non_aliased if is_adjusted_for(i, j)] for i in non_aliased}


def compute_adjusted_directions(model: QRModel, ss_type: AdjustedSS) -> dict[int, FloatArray]:
    """Return, for each non-aliased term of `model`, the directions that it adds under `ss_type`."""
    subspaces, constant = model.linear_map.submodel_subspaces, model.linear_map.submodel_constant
    non_aliased = model.parameters.non_aliased_terms
    groups, adjusting_terms = get_adjustment_sets(model, ss_type)

    def list_columns(terms: list[int]) -> list[int]:
        return [*constant, *(column for i in terms for column in groups[i])]

    marginal_terms = (i for i in non_aliased if len(adjusting_terms[i]) < len(non_aliased) - 1)
    directions = {
        i: subspaces.find_added_directions(list_columns(adjusting_terms[i]), groups[i])
        for i in marginal_terms
    }
    last_terms = [i for i in non_aliased if i not in directions]
    lost_directions = subspaces.find_lost_directions(
        list_columns(non_aliased), [groups[i] for i in last_terms]
    )
    return directions | dict(zip(last_terms, lost_directions, strict=True))


def _find_replicates(design: Design) -> tuple[IntArray, IntArray]:
    """Return the rows whose predictors equal another row's, and their zero-based group codes."""
    rows = _find_replicate_candidates(design)
    groups = np.zeros(len(rows), np.int64)
    for name in design.formula.predictor_columns:
        if not len(rows):
            break
        codes, distinct = pd.factorize(design.sample.get_equality_keys(name)[rows])
        groups = pd.factorize(groups * len(distinct) + codes)[0] if groups.any() else codes
        is_replicated = np.bincount(groups)[groups] > 1
        rows, groups = rows[is_replicated], groups[is_replicated]
    return rows, pd.factorize(groups)[0]


def _find_replicate_candidates(design: Design) -> IntArray:
    """Return the rows whose hash of the first four predictors is not unique.

    For continuous data, sorting hashes excludes rows much faster than grouping does.
    """
    hashes = np.zeros(len(design), np.uint64)
    for name in design.formula.predictor_columns[:4]:
        values = design.sample.get_numeric_values(name)
        for rows in iter_row_blocks(len(design), 1):
            mixed = (hashes[rows] ^ (values[rows] + 0.0).view(np.uint64)) * _HASH_MULTIPLIER
            hashes[rows] = mixed ^ (mixed >> np.uint64(29))
    sorted_hashes = np.sort(hashes)
    duplicates = sorted_hashes[1:][sorted_hashes[1:] == sorted_hashes[:-1]]
    return np.flatnonzero(pd.Index(hashes, copy=False).isin(duplicates))
