"""Design-based inference for a stratified cluster sample, by Taylor linearisation."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from reportgen.arrays import FloatArray, IntArray, add_by_level, compress_codes
from reportgen.document.sanitization import truncate_name
from reportgen.document.text import Text, format_markup
from reportgen.errors import ReportError
from reportgen.formatting import format_count, format_list
from reportgen.formula.survey_design import SurveyDesign
from reportgen.immutable import immutable
from reportgen.inference.base import CoefficientMeasure, ScoreBlocks, ScoreCovarianceEstimator
from reportgen.inference.covariance import Covariance
from reportgen.inference.sandwich import SandwichInference
from reportgen.inference.traits import LIKELIHOOD_STATISTICS, PRESS_STATISTICS, InferenceTraits
from reportgen.models.base import FitStatistics
from reportgen.nouns import ROW, Noun

# The other checks test assumptions that design-based errors do not make, or need independent rows.
_APPLICABLE_CHECKS = (
    "linearity",
    "separation",
    "collinearity",
    "sample_size",
    "instrument_strength",
    "overidentification",
)
_CLUSTER = Noun("cluster", "clusters")
_UNWEIGHTED_SECTIONS = ("scatterplots", "correlations", "residual_plots", "unusual")


@immutable
class SurveyInference(SandwichInference):
    """Wald inference from the variation of the weighted scores between the units of `survey`."""

    survey: SurveyDesign

    @cached_property
    def _units(self) -> IntArray:
        return self.survey.get_units(self.model.design.sample)

    @cached_property
    def _fitted_strata(self) -> IntArray:
        """The stratum of each unit that has a fitted row."""
        return self.survey.stratum_by_unit[np.flatnonzero(np.bincount(self._units))]

    @property
    def unit_count(self) -> int:
        return len(self._fitted_strata)

    @cached_property
    def stratum_count(self) -> int:
        return int(np.count_nonzero(np.bincount(self._fitted_strata)))

    @property
    def design_df(self) -> int:
        return self.unit_count - self.stratum_count

    @cached_property
    def _cluster_codes(self) -> list[IntArray]:
        return [compress_codes(self._units)] if self.survey.columns.clusters else []

    @cached_property
    def covariance(self) -> Covariance:
        if self.design_df < 1:
            raise ReportError(
                f"the fitted rows have {self.describe_units()}, which leaves no degrees of "
                "freedom. Some stratum needs two: check the columns, or merge strata.",
                key=("survey",),
            )
        matrix = self._compute_total_covariance(self._iter_scores())
        return Covariance(
            float(np.trace(matrix)) / max(len(matrix), 1),
            self.design_df,
            matrix,
            max_test_df=self.design_df,
            untestable_directions=self._single_cluster.directions,
        )

    @property
    def score_covariance_estimator(self) -> ScoreCovarianceEstimator:
        return lambda scores: (self._compute_total_covariance(scores), self.design_df)

    def _iter_scores(self) -> Iterator[tuple[slice, FloatArray]]:
        scores = self.model.compute_scores(allow_sparse=False)
        return ((rows, block * scores.residuals[rows]) for rows, block in scores.blocks)

    def _compute_total_covariance(self, scores: ScoreBlocks) -> FloatArray:
        """Return the design-based covariance of the sum of `scores` over the fitted rows.

        A stratum of n units with totals t adds n/(n − 1)·(1 − f)·Σ(t − t̄)(t − t̄)′. A unit with no
        fitted row has a total of 0, and the total of a stratum's only unit is not centred.
        """
        counts = self.survey.unit_counts
        factors = (1 - self.survey.sampling_fractions) * counts / np.maximum(counts - 1, 1)
        products, stratum_totals = np.zeros(()), None
        for strata, totals in self._iter_unit_totals(scores):
            scaled = totals * np.sqrt(factors)[strata]
            products = products + scaled @ scaled.T
            if stratum_totals is None:
                stratum_totals = np.zeros((len(totals), len(counts)))
            add_by_level(stratum_totals, strata, scaled)
        assert stratum_totals is not None
        centring = stratum_totals * ((counts > 1) / np.maximum(counts, 1))
        return np.asarray(products - centring @ stratum_totals.T)

    def _iter_unit_totals(self, scores: ScoreBlocks) -> Iterable[tuple[IntArray, FloatArray]]:
        """Return blocks of units: their strata, and a column of summed `scores` for each."""
        strata = self.survey.stratum_by_unit
        if not self.survey.columns.clusters:
            return ((strata[self._units[rows]], block) for rows, block in scores)
        totals = None
        for rows, block in scores:
            totals = np.zeros((len(block), len(strata))) if totals is None else totals
            add_by_level(totals, self._units[rows], block)
        assert totals is not None
        return [(strata, totals)]

    @cached_property
    def design_effects(self) -> FloatArray:
        """Each coefficient's variance over that in a simple random sample, with replacement."""
        model = self.model
        weights = np.ones(model.n) if model.design.weights is None else model.design.weights
        scale = np.sqrt(weights.mean() / weights * model.n / (model.n - 1))
        blocks = (block * scale[rows] for rows, block in self._iter_scores())
        matrix = np.asarray(sum(block @ block.T for block in blocks))
        loadings = model.linear_map.coefficient_loadings
        variances = np.einsum("ij,ij->i", loadings @ matrix, loadings)
        return np.asarray(self.coefficients.std_error**2 / np.where(variances > 0, variances, 1))

    @property
    def coefficient_measures(self) -> list[CoefficientMeasure]:
        note = (
            "Deff is the design effect: the variance over that of a simple random sample of the "
            "same size."
        )
        return [CoefficientMeasure("design_effect", "Deff", note, self.design_effects)]

    @property
    def fit_statistics(self) -> FitStatistics:
        return {**super().fit_statistics, "design_df": self.design_df}

    @cached_property
    def traits(self) -> InferenceTraits:
        return InferenceTraits(
            errors_name="design-based",
            covariance_name="design-based",
            conventions=(self._describe_design(),),
            has_decomposition=False,
            has_prediction_intervals=False,
            omitted_statistics=LIKELIHOOD_STATISTICS | PRESS_STATISTICS | {"deviance"},
            omitted_checks=set(self.model.check_names).difference(_APPLICABLE_CHECKS),
            omitted_sections=_UNWEIGHTED_SECTIONS,
        )

    def describe_units(self, row_noun: Noun = ROW) -> str:
        """Return the fitted clusters, or else `row_noun`, as in "30 clusters in 15 strata"."""
        noun = _CLUSTER if self.survey.columns.clusters else row_noun
        text = noun.format_count(self.unit_count)
        if not self.survey.columns.strata:
            return text
        return (
            f"{text} in {self.stratum_count:,} {'strata' if self.stratum_count > 1 else 'stratum'}"
        )

    @property
    def is_subpopulation(self) -> bool:
        return self.model.n < int(np.count_nonzero(self.survey.unit_by_row_number >= 0))

    def list_design_features(self) -> list[str]:
        """Return each part of the design with its column, such as "strata (region)"."""
        columns, dataset = self.survey.columns, self.model.design.sample.dataset
        roles = {
            "sampling weights": columns.weights,
            "strata": columns.strata,
            "clusters": columns.clusters,
            "finite population correction": columns.fpc,
        }
        return [f"{role} ({dataset.get_label(name)})" for role, name in roles.items() if name]

    def _describe_design(self) -> Text:
        columns, parts = self.survey.columns, self.list_design_features()
        units = "clusters" if columns.clusters else "rows"
        sentences = [
            f"Standard errors are by Taylor linearisation, and allow for the {format_list(parts)}."
        ]
        if not columns.fpc:
            sentences.append(f"The {units} are taken as sampled with replacement.")
        if self.is_subpopulation:
            sentences.append(
                "The fitted rows are analysed as a subpopulation, so the other rows stay in the "
                "design."
            )
        return format_markup(
            "**Survey design.** {} Tests are *t* and Wald *F* on {} of freedom, from {}.",
            " ".join(sentences),
            format_count(self.design_df, "degree"),
            self.describe_units(),
        )

    @property
    def notices(self) -> list[str]:
        survey, notices = self.survey, super().notices
        is_single = (survey.unit_counts == 1) & (survey.sampling_fractions < 1)
        if len(single := np.intersect1d(np.flatnonzero(is_single), self._fitted_strata)):
            names = format_list(truncate_name(survey.stratum_names[i]) for i in single)
            subject = f"The stratum {names} has" if len(single) == 1 else f"The strata {names} have"
            notices.append(
                f"{subject} only one {'cluster' if survey.columns.clusters else 'row'}, which "
                "cannot show how a stratum varies. Its total is not centred, which tends to "
                "overstate the standard errors. To avoid that, merge it with a similar stratum."
            )
        if self.overall_test.df > self.design_df:
            notices.append(
                f"The design has {format_count(self.design_df, 'degree')} of freedom, so there is "
                "no joint test of more coefficients than that, and no overall test."
            )
        return notices
