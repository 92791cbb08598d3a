"""Whether times or grid points are evenly spaced."""

import numpy as np

TOLERANCE = 1e-3  # of a step


def evenly_spaced(points: np.ndarray) -> bool:
    """Allows for the rounding of single precision, in which most files store coordinates."""
    if len(points) < 3:
        return True
    steps = np.diff(points)
    step = abs(steps.mean())
    rounding = min(4 * float(np.finfo(np.float32).eps) * np.abs(points).max(), 0.05 * step)
    return bool(np.ptp(steps) <= TOLERANCE * step + rounding)
