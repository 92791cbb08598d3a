"""Fields with no time axis, such as a source or a coefficient map. A model is given them and never predicts them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pdetext_lib.data.array_source import ArraySource
from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.source import Shape, Source
from pdetext_lib.data.views import AtSea, JoinedChannels, Overlaid
from pdetext_lib.errors import PdeTextError, check_choice

PROBED_SAMPLES = 8


class BeforeAndAfter:
    """A single frame as a pair: its inputs with the other channels blank, and then all of it."""

    def __init__(self, source: Source, is_input: np.ndarray) -> None:
        self.source = source
        self.is_input = is_input
        self.shape: Shape = (source.shape[0], 2, *source.shape[2:])

    def read(self, sample: int, frames: Sequence[int]) -> np.ndarray:
        after = self.source.read(sample, [0])[0]
        return np.stack([blanked(after, self.is_input), after])[list(frames)]


def blanked(state: np.ndarray, is_input: np.ndarray) -> np.ndarray:
    """The state (x, y, channel) with its outputs zero, or masked where an input is."""
    blank = np.where(np.isnan(state[..., is_input]).any(-1, keepdims=True), np.nan, 0)
    return np.where(is_input, state, blank).astype(state.dtype)


def lacks_time(source: Source) -> list[bool]:
    """For each channel, whether a reader's source only repeats one stored frame."""
    match source:
        case JoinedChannels():
            return [flag for part in source.parts for flag in lacks_time(part)]
        case AtSea() | Overlaid():
            return lacks_time(source.source)[: source.shape[4]]
    return [isinstance(source, ArraySource) and source.stored[1] == 1 < source.shape[1]] * source.shape[4]


def with_inputs(data: Dataset, names: str | Sequence[str]) -> Dataset:
    """With just these channels as its inputs. Data of a single frame become pairs, from those to the rest."""
    listed = [check_choice("field", name, data.channels) for name in ([names] if isinstance(names, str) else names)]
    data = replace(data, inputs=tuple(name for name in data.channels if name in listed))
    if not data.inputs:
        return data
    if data.is_input.all():
        raise PdeTextError(f"inputs names every field of {data.name}, which leaves nothing to predict.")
    if data.source.shape[1] == 1:
        times = np.broadcast_to([0.0, 1.0], (len(data), 2))
        return replace(data, source=BeforeAndAfter(data.source, data.is_input), times=times, paired=True)
    last = data.source.shape[1] - 1
    for sample in range(0, len(data), math.ceil(len(data) / PROBED_SAMPLES)):
        frames = data.source.read(sample, [0, last // 2, last])
        for channel in np.flatnonzero(data.is_input):
            if not np.array_equal(frames[1:, ..., channel], frames[:-1, ..., channel], equal_nan=True):
                raise PdeTextError(
                    f"In sample {sample} of {data.name}, {data.channels[channel]!r} changes with time, so it cannot be "
                    "an input. If the frames are really samples, say so with axes=, or load each file and use concat."
                )
    return data
