"""Telling masked cells from a simulation that blew up.

A dataset's source gives NaN for a masked cell and infinity for a broken one. A NaN that its file does not declare
missing could be either, so readers pass it on as `UNDECLARED`, and `Masked` decides once all frames are joined.
"""

from collections.abc import Sequence

import numpy as np

from pdetext_lib.data.source import Source

UNDECLARED = -np.inf
# What is written for "no value" without saying so: by GIS tools, GrADS, Ferret, CMIP and MOM.
STAND_INS = np.array([-999, -999.9, -9999, -99999, -32767, -32768, -9.99e8, -9.99e33, -1e34, -1e20, 1e20, 1e35], "f4")


def marked(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Floats from a plain or masked array, with NaN only where it is masked."""
    floats = np.asarray(values, dtype)
    if not np.isfinite(floats).all():
        floats = np.select([np.isnan(floats), np.isinf(floats)], [UNDECLARED, np.inf], floats)
    return np.where(np.ma.getmask(values), np.nan, floats) if np.ma.is_masked(values) else floats


def stand_ins(values: np.ndarray) -> np.ndarray:
    """Where (frame, x, y, channel) holds such a value, further from the rest of its field than that is wide."""
    with np.errstate(over="ignore"):
        suspect = np.isin(values.astype("f4", copy=False), STAND_INS)
    if not suspect.any():
        return suspect
    rest = np.isfinite(values) & ~suspect
    low = values.min((1, 2), keepdims=True, where=rest, initial=np.inf)
    high = values.max((1, 2), keepdims=True, where=rest, initial=-np.inf)
    return suspect & ((values < 2 * low - high) | (values > 2 * high - low))


class Masked:
    """An undeclared NaN or a stand-in is land if the first and last frames have it too. With `gaps`, it always is."""

    def __init__(self, source: Source, gaps: bool) -> None:
        self.source = source
        self.gaps = gaps
        self.shape = source.shape

    def read(self, sample: int, frames: Sequence[int]) -> np.ndarray:
        values = self.source.read(sample, frames)
        masked = (values == UNDECLARED) | stand_ins(values)
        if masked.any() and not self.gaps:
            ends = self.source.read(sample, [0, self.shape[1] - 1])
            values[masked & (values < 0)] = UNDECLARED  # 1e20 may be a true density
            masked &= (~np.isfinite(ends) | stand_ins(ends)).all(axis=0)
        values[masked] = np.nan
        return values
