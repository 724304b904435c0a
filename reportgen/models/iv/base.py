"""The capability of a model with instruments, without its engine."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property

from reportgen.arrays import FloatArray
from reportgen.models.capabilities import HasResiduals, HasScores
from reportgen.models.options import ModelOptions
from reportgen.models.qr_model import HasSumsOfSquares


class HasInstruments(HasResiduals, HasScores):
    """Has endogenous columns, and can fit the least-squares regressions that test its instruments.

    Its residuals are structural: they use the endogenous columns as observed. So they are
    correlated with those columns, and with the fitted values.
    """

    description = "instruments"
    least_squares: HasSumsOfSquares  # the same terms, as if all were exogenous
    instrument_terms: Sequence[int]  # the excluded instruments, among the first stage's terms

    @property
    @abstractmethod
    def endogenous_indices(self) -> list[int]:
        """The instrumented coefficients that are not aliased."""

    @property
    @abstractmethod
    def sargan_statistic(self) -> float:
        """The row count times the R² of the residuals on the instruments."""

    @cached_property
    def residual_regression(self) -> HasSumsOfSquares:
        """The regression of the residuals on the exogenous terms and the instruments."""
        return self.fit_on_instruments(self.residuals, self.options)

    @abstractmethod
    def compute_column(self, index: int) -> FloatArray:
        """Return the design column of the coefficient at `index`."""

    @abstractmethod
    def fit_on_instruments(self, y: FloatArray, options: ModelOptions) -> HasSumsOfSquares:
        """Regress `y` on the exogenous terms and the instruments, with `options`."""

    @abstractmethod
    def fit_with_columns(
        self, columns: Sequence[FloatArray], options: ModelOptions
    ) -> HasSumsOfSquares:
        """Fit `least_squares` with `options`, and with a last term for each of `columns`."""
