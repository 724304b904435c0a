"""The columns of a natural cubic spline, for the checks that look for a curve."""

import numpy as np

from reportgen.arrays import FloatArray


def build_spline_columns(x: FloatArray, knots: FloatArray) -> list[FloatArray]:
    """Return the nonlinear columns of a natural cubic spline in `x` with the distinct `knots`."""
    if len(knots) < 3:
        return []
    scaled, positions = ((values - knots[0]) / np.ptp(knots) for values in (x, knots))
    excesses = (np.maximum(scaled - knot, 0) for knot in positions)
    cubes = [excess**2 * excess for excess in excesses]  # NumPy's `** 3` calls pow, which is slow
    ramps = [(cubes[i] - cubes[-1]) / (1 - knot) for i, knot in enumerate(positions[:-1])]
    return [ramp - ramps[-1] for ramp in ramps[:-1]]
