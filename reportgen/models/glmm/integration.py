"""What the two approximations to the marginal likelihood have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.immutable import immutable
from reportgen.models.glmm.conditional import ConditionalLikelihood

MAX_MODE_ITERATIONS = 200
MODE_TOLERANCE = 1e-7  # on a Newton step, whose own error is then about the square of this


@immutable
class RandomBlock:
    """One random term: each row's level in `codes`, and a row of `columns` for each effect."""

    codes: IntArray
    level_count: int
    columns: FloatArray
    is_correlated: bool = True

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def free_mask(self) -> BoolArray:
        """The entries of the Cholesky factor that are parameters."""
        return np.tri(self.width, dtype=bool) if self.is_correlated else np.eye(self.width) > 0


@immutable
class Integral:
    """The marginal log-likelihood, and its derivatives by each of its three inputs."""

    log_likelihood: float
    by_eta: FloatArray
    by_factors: list[FloatArray]
    by_dispersion: float


@immutable
class Posterior:
    """Each block's conditional modes (levels × width) and covariances (levels × width × width).

    They are of the spherical effects u, of which a block's effects are its factor times u.
    """

    modes: Sequence[FloatArray]
    covariances: Sequence[FloatArray]
    eta: FloatArray  # each row's linear predictor at the modes
    eta_variances: FloatArray  # its conditional variance


class ModeNotFoundError(ArithmeticError):
    """Newton's method did not find the conditional modes at these parameters."""


class Integrator(ABC):
    """Integrates the random effects out of a likelihood. It starts from its previous modes."""

    @abstractmethod
    def integrate(
        self, rows: ConditionalLikelihood, eta: FloatArray, factors: Sequence[FloatArray]
    ) -> Integral:
        """Return the marginal likelihood of `rows` at the fixed linear predictor `eta`.

        `factors` has the Cholesky factor of each block's covariance.
        """
