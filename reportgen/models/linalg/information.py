"""Newton's step for an information matrix that separation can make nearly singular."""

import numpy as np
from scipy.linalg import lapack

from reportgen.arrays import FloatArray

_MIN_EIGENVALUE_RATIO = 1e-14


def solve_information(
    information: FloatArray, score: FloatArray, min_norm: float = 1e-200
) -> FloatArray:
    """Solve `information` for `score`, after raising its negligible eigenvalues.

    Those are judged against the norm of `information`, or `min_norm` if that is larger.
    """
    if not len(score):
        return score
    minimum = _MIN_EIGENVALUE_RATIO * max(float(np.linalg.norm(information, 1)), min_norm)
    root, failed_pivot = lapack.dpotrf(information + minimum * np.eye(len(score)))
    if not failed_pivot:
        return np.asarray(lapack.dpotrs(root, score)[0])
    eigenvalues, eigenvectors = np.linalg.eigh(information)  # ten times as slow
    return np.asarray(eigenvectors @ (score @ eigenvectors / np.maximum(eigenvalues, minimum)))
