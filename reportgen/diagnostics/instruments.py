"""The first stage of an instrumental-variable model, and the tests of its instruments.

Each is a least-squares regression with the model's own standard errors.
"""

from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.diagnostics.base import Diagnostics
from reportgen.immutable import immutable
from reportgen.inference.anderson_rubin import AndersonRubin
from reportgen.inference.base import Inference
from reportgen.inference.estimates import JointTest
from reportgen.inference.registry import build_inference
from reportgen.models.capabilities import HasResiduals
from reportgen.models.iv.base import HasInstruments
from reportgen.models.options import CovarianceType, ModelOptions

MIN_FIRST_STAGE_F = 10
_MAX_ANDERSON_RUBIN_INSTRUMENTS = 300


@immutable
class FirstStage:
    """The regression of the column of the coefficient at `index` on the instruments."""

    index: int
    inference: Inference
    test: JointTest  # of the excluded instruments


@immutable
class InstrumentTests:
    """The tests of strength, endogeneity and over-identification for `model`."""

    model: HasInstruments

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Return the tests, if the model of `diagnostics` has an instrumented coefficient."""
        model = diagnostics.model
        if not isinstance(model, HasInstruments) or model.is_exact:
            return None
        return cls(model) if model.endogenous_indices else None

    @cached_property
    def _options(self) -> ModelOptions:
        """The model's options, with the sandwich that a bootstrap approximates in place of it."""
        options = self.model.options
        if not options.bootstrap:
            return options
        cov_type = options.cov_type if options.cov_type.clusters else CovarianceType("HC1")
        return replace(options, bootstrap=None, cov_type=cov_type)

    @cached_property
    def least_squares(self) -> Inference:
        """The fit that takes every term as exogenous."""
        return build_inference(replace(self.model.least_squares, options=self._options))

    def _regress_on_instruments(self, y: FloatArray) -> Inference:
        return build_inference(self.model.fit_on_instruments(y, self._options))

    @cached_property
    def first_stages(self) -> list[FirstStage]:
        stages = []
        for index in self.model.endogenous_indices:
            inference = self._regress_on_instruments(self.model.compute_column(index))
            (test,) = inference.test_terms([self.model.instrument_terms])
            stages.append(FirstStage(index, inference, test))
        return stages

    @cached_property
    def instrument_indices(self) -> list[int]:
        """The coefficients of a first stage that are of excluded instruments, and not aliased."""
        parameters = self.first_stages[0].inference.model.parameters
        return parameters.get_indices(self.model.instrument_terms)

    @property
    def surplus_count(self) -> int:
        """The number of instruments beyond those that identify the model."""
        return len(self.instrument_indices) - len(self.first_stages)

    @cached_property
    def _first_stage_coefficients(self) -> FloatArray:
        """The instruments' coefficients, with a column for each first stage."""
        rows = [stage.inference.model.coef[self.instrument_indices] for stage in self.first_stages]
        return np.array(rows).T

    def _get_covariance(self, inference: Inference) -> FloatArray:
        return inference.vcov[np.ix_(self.instrument_indices, self.instrument_indices)]

    @cached_property
    def conditional_tests(self) -> list[JointTest]:
        """Sanderson and Windmeijer's F for each first stage; none if there is only one.

        It tests what the instruments predict of one column beyond what they predict of the others.
        """
        if len(self.first_stages) == 1:
            return []
        linear_map = self.first_stages[0].inference.model.linear_map
        root = np.linalg.qr(linear_map.coefficient_loadings[self.instrument_indices].T).R
        whitened = np.linalg.solve(root.T, self._first_stage_coefficients)
        columns = np.array([stage.inference.model.design.y for stage in self.first_stages])
        tests = []
        for i in range(len(columns)):
            slopes = np.linalg.lstsq(np.delete(whitened, i, 1), whitened[:, i], rcond=None)[0]
            inference = self._regress_on_instruments(np.insert(-slopes, i, 1) @ columns)
            (test,) = inference.test_terms([self.model.instrument_terms])
            df = self.surplus_count + 1
            tests.append(JointTest.from_wald(df, test.df_error, test.statistic * test.df))
        return tests

    @cached_property
    def weakest(self) -> tuple[FirstStage, JointTest]:
        """The first stage with the smallest F, plain or conditional, and that test."""
        pairs = [(stage, stage.test) for stage in self.first_stages]
        pairs += zip(self.first_stages, self.conditional_tests, strict=False)
        return min(pairs, key=lambda pair: np.nan_to_num(pair[1].statistic, nan=np.inf))

    @property
    def is_weak(self) -> bool:
        return self.weakest[1].statistic < MIN_FIRST_STAGE_F

    @cached_property
    def wu_hausman(self) -> JointTest:
        """The test of the first stages' residuals, when they are added to least squares."""
        models = [stage.inference.model for stage in self.first_stages]
        columns = [m.residuals for m in models if isinstance(m, HasResiduals) and not m.is_exact]
        if not columns or self.model.df_residual <= len(columns):
            return JointTest(0, self.model.test_df)
        model = self.model.fit_with_columns(columns, self._options)
        term_count = len(model.design.formula.terms)
        return build_inference(model).test_terms([range(term_count - len(columns), term_count)])[0]

    @property
    def sargan(self) -> JointTest | None:
        """Sargan's test, which assumes classical errors; None if the model is just identified."""
        if not self.surplus_count:
            return None
        return JointTest(self.surplus_count, None, self.model.sargan_statistic)

    @cached_property
    def _residual_fit(self) -> Inference:
        return build_inference(replace(self.model.residual_regression, options=self._options))

    @property
    def _has_full_covariance(self) -> bool:
        """Whether all the instruments can be tested at once, which too few clusters prevent."""
        return not any(np.isnan(stage.test.statistic) for stage in self.first_stages)

    @cached_property
    def robust_overidentification(self) -> JointTest | None:
        """The Wald form of Hansen's J; None under classical errors, or if just identified."""
        if not (self.surplus_count and self.least_squares.traits.covariance_name):
            return None
        fit = self._residual_fit
        (joint_test,) = fit.test_terms([self.model.instrument_terms])
        if np.isnan(joint_test.statistic):
            return JointTest(self.surplus_count, joint_test.df_error)
        root = np.linalg.cholesky(self._get_covariance(fit))
        g = np.linalg.solve(root, fit.model.coef[self.instrument_indices])
        q = np.linalg.qr(np.linalg.solve(root, self._first_stage_coefficients)).Q
        wald = float(np.sum((g - q @ (g @ q)) ** 2))
        return JointTest.from_wald(self.surplus_count, joint_test.df_error, wald)

    @cached_property
    def anderson_rubin(self) -> AndersonRubin | None:
        """The confidence set, if one column is instrumented and its first stage has a test."""
        (stage, *others), indices = self.first_stages, self.instrument_indices
        if (
            others
            or not self._has_full_covariance
            or len(indices) > _MAX_ANDERSON_RUBIN_INSTRUMENTS
        ):
            return None
        first_stage = stage.inference.model
        unit = float(np.sqrt(self.model.dispersion / first_stage.dispersion))
        # The covariance is quadratic in the response, so a third regression gives its cross term.
        sum_fit = self._regress_on_instruments(self.model.residuals + unit * first_stage.design.y)
        constant = self._get_covariance(self._residual_fit)
        quadratic = unit**2 * self._get_covariance(stage.inference)
        linear = constant + quadratic - self._get_covariance(sum_fit)
        if not np.isfinite(linear).all():
            return None
        assert stage.test.df_error is not None
        return AndersonRubin(
            float(self.model.coef[stage.index]),
            unit,
            (self._residual_fit.model.coef[indices], -unit * first_stage.coef[indices]),
            (constant, linear, quadratic),
            stage.test.df_error,
            self.model.options.alpha,
        )
