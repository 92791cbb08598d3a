"""Telling masked cells from a simulation that blew up.

A dataset's source gives NaN for a masked cell and infinity for a broken one. A NaN that its file does not declare
missing could be either, so readers pass it on as `UNDECLARED`, and `Masked` decides once all frames are joined.
"""

from collections.abc import Sequence

import numpy as np

from pdetext_lib.data.source import Source

UNDECLARED = -np.inf


def marked(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Floats from a plain or masked array, with NaN only where it is masked."""
    floats = np.asarray(values, dtype)
    if not np.isfinite(floats).all():
        floats = np.select([np.isnan(floats), np.isinf(floats)], [UNDECLARED, np.inf], floats)
    return np.where(np.ma.getmask(values), np.nan, floats) if np.ma.is_masked(values) else floats


class Masked:
    """An undeclared NaN is land if the first and last frames have it too. With `gaps`, every one is a mask."""

    def __init__(self, source: Source, gaps: bool) -> None:
        self.source = source
        self.gaps = gaps
        self.shape = source.shape

    def read(self, sample: int, frames: Sequence[int]) -> np.ndarray:
        values = self.source.read(sample, frames)
        masked = values == UNDECLARED
        if masked.any() and not self.gaps:
            ends = self.source.read(sample, [0, self.shape[1] - 1])
            masked &= ~np.isfinite(ends).any(axis=0)
        values[masked] = np.nan
        return values
