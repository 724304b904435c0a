"""The mixed model for repeated measures: generalised least squares at an estimated covariance."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.config.schema import Estimation
from reportgen.data.dataset import Column, to_categorical
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.models.base import Engine, Family, FitStatistics, FittedModel
from reportgen.models.capabilities import (
    HasErrorVariance,
    HasResiduals,
    HasVarianceParameters,
    HasWarnings,
)
from reportgen.models.fit_statistics import compute_information_criteria
from reportgen.models.linalg.basis import Basis, prepare_basis
from reportgen.models.minimization import ConvergenceError, Minimum, find_minimum
from reportgen.models.options import ModelOptions
from reportgen.models.parameters import ParameterIndex
from reportgen.models.qr_model import build_parameter_index
from reportgen.models.repeated.base import HasRepeatedMeasures
from reportgen.models.repeated.likelihood import (
    GeneralizedFit,
    RepeatedLikelihood,
    compute_innovation_sds,
    decorrelate_rows,
    stack_subjects,
)
from reportgen.models.repeated.schedule import Schedule
from reportgen.models.repeated.structures import STRUCTURES, CovarianceStructure
from reportgen.models.repeated.validation import (
    build_convergence_error,
    validate_residuals,
    validate_structure,
)
from reportgen.models.whitened_map import WhitenedMap

_DIFFERENCE_STEP = 1e-5


@immutable
class RepeatedMeasuresModel(
    HasRepeatedMeasures, HasVarianceParameters, HasErrorVariance, HasResiduals, HasWarnings
):
    """A fit of `repeated`. The likelihood is of the least-squares residuals over `unit`."""

    schedule: Schedule
    structure: CovarianceStructure
    basis: Basis
    likelihood: RepeatedLikelihood
    minimum: Minimum
    unit: float

    @classmethod
    def fit(
        cls,
        family: Family,
        design: Design,
        options: ModelOptions,
        companions: Sequence[Design] = (),
    ) -> Self:
        """Fit `design` as `family` with the covariance of `options`. `companions` are unused."""
        assert options.repeated
        schedule = Schedule.from_sample(design.sample, options.repeated)
        structure = STRUCTURES[options.repeated.covariance](len(schedule.times))
        validate_structure(schedule, structure)
        basis = prepare_basis(design)
        x = np.hstack([block for _, block in basis.iter_orthonormal_blocks()]).T
        residuals = basis.compute_response() - x @ basis.coordinates[:, -1]
        variances = validate_residuals(schedule, structure, design, residuals)
        unit = float(np.sqrt(variances.mean()))
        likelihood = RepeatedLikelihood.from_rows(
            stack_subjects(schedule.subject_codes, schedule.time_codes),
            np.column_stack([x, residuals / unit]),
            is_restricted=options.estimation != "ml",
        )

        def evaluate(parameters: FloatArray) -> tuple[float, FloatArray]:
            try:
                with np.errstate(all="ignore"):
                    fit = likelihood.evaluate(structure.build_matrix(parameters))
            except np.linalg.LinAlgError:
                return np.inf, np.full(len(parameters), np.nan)
            return -fit.log_likelihood, -structure.propagate_gradient(parameters, fit.by_covariance)

        start = structure.build_start(variances / unit**2)
        try:
            minimum = find_minimum(evaluate, start, np.eye(len(start)) / len(design) ** 0.5)
        except ConvergenceError:
            raise build_convergence_error(schedule, structure) from None
        if minimum.flat_directions.size:
            raise build_convergence_error(schedule, structure)
        return cls(family, design, options, schedule, structure, basis, likelihood, minimum, unit)

    @cached_property
    def _optimum(self) -> GeneralizedFit:
        return self.likelihood.evaluate(self.structure.build_matrix(self.minimum.point))

    @cached_property
    def linear_map(self) -> WhitenedMap:
        effects = self.basis.coordinates[:, -1] + self.unit * self._optimum.coef
        covariance = self.unit**2 * self._optimum.coef_covariance
        return WhitenedMap.from_estimates(self.basis, effects, covariance)

    @cached_property
    def coef(self) -> FloatArray:
        return self.basis.compute_coefficients(self.linear_map.base.slopes)

    @cached_property
    def parameters(self) -> ParameterIndex:
        return build_parameter_index(self.design, self.basis)

    @property
    def test_df(self) -> int:
        return self.df_residual

    @cached_property
    def residual_covariance(self) -> FloatArray:
        return self.unit**2 * self.structure.build_matrix(self.minimum.point)

    @property
    def structure_label(self) -> str:
        return self.structure.label

    @property
    def covariance_parameter_count(self) -> int:
        return len(self.minimum.point)

    @property
    def variance_parameter_covariance(self) -> FloatArray:
        return self.minimum.covariance

    @cached_property
    def covariance_derivatives(self) -> FloatArray:
        point, build_matrix = self.minimum.point, self.structure.build_matrix
        differences = [
            build_matrix(point + step) - build_matrix(point - step)
            for step in _DIFFERENCE_STEP * np.eye(len(point))
        ]
        information_derivatives = self.likelihood.differentiate_information(
            build_matrix(point), np.array(differences) / (2 * _DIFFERENCE_STEP)
        )
        # The derivative of an inverse C is −C times that of the information times C.
        whitened = self.unit * np.linalg.solve(self.linear_map.root, self._optimum.coef_covariance)
        return np.asarray(-whitened @ information_derivatives @ whitened.T)

    @cached_property
    def residuals(self) -> FloatArray:
        blocks = self.basis.multiply_slopes(self.linear_map.base.slopes[None])
        weighted = self.basis.compute_response() - np.hstack([block[0] for _, block in blocks])
        return np.asarray(weighted / np.sqrt(self.design.prior_weights))

    @cached_property
    def pearson_residuals(self) -> FloatArray:
        """The normalised residuals: each one's innovation, given the subject's earlier rows."""
        weighted = self.residuals * np.sqrt(self.design.prior_weights)
        return self._decorrelate(weighted[:, None])[:, 0]

    def _decorrelate(self, weighted_columns: FloatArray) -> FloatArray:
        return decorrelate_rows(self.likelihood.stacks, self.residual_covariance, weighted_columns)

    def fit_conditional_model(self) -> FittedModel:
        """Fit least squares, with what each subject's earlier rows predict added to the offset."""
        design = self.design
        sds = compute_innovation_sds(self.likelihood.stacks, self.residual_covariance)
        weights = design.prior_weights / sds**2
        predicted = self.residuals - self.pearson_residuals / np.sqrt(weights)
        offset = predicted if design.offset is None else predicted + design.offset
        conditional = replace(design, offset=offset, weights=weights)
        options = replace(self.options, repeated=None)
        return self.family.get_model_class("plain").fit(self.family, conditional, options)

    def compute_subject_distances(self) -> FloatArray:
        """Return each subject's Cook's distance, with the covariance held at its estimate.

        A direction that only one subject informs is left out of that subject's distance.
        """
        x = np.hstack([block for _, block in self.basis.iter_orthonormal_blocks()]).T
        whitened = self._decorrelate(x @ self.linear_map.root)
        distances = np.empty(self.schedule.subject_count)
        for stack in self.likelihood.stacks:
            rows, residuals = whitened[stack.row_indices], self.pearson_residuals[stack.row_indices]
            leverages, vectors = np.linalg.eigh(rows @ rows.swapaxes(1, 2))
            components = np.einsum("si,sik->sk", residuals, vectors)
            remainders = np.where(leverages < 1 - 1e-8, 1 - leverages, np.inf)
            subjects = self.schedule.subject_codes[stack.row_indices[:, 0]]
            distances[subjects] = np.sum(leverages * (components / remainders) ** 2, axis=1)
        return distances / self.parameters.rank

    def compare_precision(self, other: Self) -> float:
        """Return the largest factor by which a standard error differs in `other`, either way."""
        relative_root = np.linalg.solve(self.linear_map.root, other.linear_map.root)
        ratios = np.linalg.svd(relative_root, compute_uv=False)
        return float(max(ratios[0], 1 / ratios[-1]))

    def compute_error_variance(
        self, weights: FloatArray | float, columns: Mapping[str, Column]
    ) -> FloatArray | float:
        """Return the variance at the time in `columns`, over `weights`.

        It is interpolated between numeric times, and averaged if the formula lacks the time.
        """
        schedule, variances = self.schedule, self.residual_covariance.diagonal()
        if (column := columns.get(schedule.setting.time)) is None:
            return float(variances[schedule.time_codes].mean()) / weights
        time = to_categorical(column)
        if time.level_values is not None and schedule.time_values is not None:
            order = np.argsort(schedule.time_values)
            by_level = np.interp(time.level_values, schedule.time_values[order], variances[order])
        else:
            by_label = dict(zip(schedule.times, variances, strict=True))
            by_level = np.array([by_label.get(level, np.nan) for level in time.levels])
        return np.asarray(np.append(by_level, np.nan)[time.codes] / weights)

    @cached_property
    def fit_statistics(self) -> FitStatistics:
        rank = self.parameters.rank
        log_likelihood = self._optimum.log_likelihood - self.n * np.log(self.unit)
        log_likelihood += np.log(self.design.prior_weights).sum() / 2
        if self.likelihood.is_restricted:  # its determinant is of the raw columns
            loadings = self.basis.loadings[np.isfinite(self.coef)]
            log_likelihood += rank * np.log(self.unit) + np.linalg.slogdet(loadings).logabsdet
        parameter_count = rank + self.covariance_parameter_count
        return {
            "n": self.n,
            "subjects": self.schedule.subject_count,
            "log_likelihood": float(log_likelihood),
            **compute_information_criteria(-2 * float(log_likelihood), parameter_count, self.n),
        }

    @property
    def estimation(self) -> Estimation:
        return "reml" if self.likelihood.is_restricted else "ml"

    @cached_property
    def comparable_statistics(self) -> FitStatistics:
        if not self.likelihood.is_restricted:
            return self.fit_statistics
        options = replace(self.options, estimation="ml")
        return self.fit(self.family, self.design, options).fit_statistics

    @property
    def label(self) -> str:
        return "repeated-measures"

    @property
    def defining_setting(self) -> str:
        return "one with `repeated`"

    @property
    def check_names(self) -> tuple[str, ...]:
        return (*self.family.checks, "covariance_structure", "subject_influence")

    @property
    def engine(self) -> Engine:
        setting, label = self.schedule.setting, self.structure_label
        article = "an" if label[0] in "aeiou" else "a"
        restricted = "restricted maximum likelihood (REML)"
        estimator = restricted if self.likelihood.is_restricted else "maximum likelihood"
        return Engine(
            "reportgen.repeated",
            f"{estimator}, as a mixed model for repeated measures with "
            f"{article} {label} covariance over {setting.time} within {setting.subject}",
            "reportgen maximised the likelihood, since statsmodels has no such model.",
        )

    def iter_warnings(self) -> Iterator[tuple[str, str]]:
        """Yield the identifier and text of each warning about the times."""
        if conflict := self.schedule.describe_order_conflict():
            yield "time_order", conflict
        if not self.schedule.list_time_columns(self.design.formula.predictor_columns):
            yield (
                "time_not_in_formula",
                f"The formula lacks {self.schedule.setting.time}, so the model takes the mean to "
                "be the same at every time.",
            )
