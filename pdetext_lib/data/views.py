"""Sources made of other sources. None reads anything until it is asked for frames."""

from collections.abc import Sequence

import numpy as np

from pdetext_lib.data.source import AXES, Shape, Source


class Subset:
    """Some samples, frames and channels."""

    def __init__(self, source: Source, samples: np.ndarray, frames: np.ndarray, channels: np.ndarray) -> None:
        self.source = source
        self.samples = samples
        self.frames = frames
        self.channels = channels
        self.shape: Shape = (len(samples), len(frames), source.shape[2], source.shape[3], len(channels))

    def read(self, sample: int, frames: Sequence[int]) -> np.ndarray:
        values = self.source.read(int(self.samples[sample]), self.frames[list(frames)].tolist())
        return values.take(self.channels, axis=-1)


class Reordered:
    """The points along x or y, or the channels, in another order."""

    def __init__(self, source: Source, axis: str, order: np.ndarray) -> None:
        self.source = source
        self.axis = AXES.index(axis) - 1
        self.order = order
        self.shape = source.shape

    def read(self, sample: int, frames: Sequence[int]) -> np.ndarray:
        return self.source.read(sample, frames).take(self.order, self.axis)


class Overlaid:
    """One channel from several, each of which is missing where another has a value."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.shape: Shape = (*source.shape[:4], 1)

    def read(self, sample: int, frames: Sequence[int]) -> np.ndarray:
        return np.fmax.reduce(self.source.read(sample, frames), axis=-1, keepdims=True)


class AtSea:
    """Masked where `sea`, a single channel, is zero."""

    def __init__(self, source: Source, sea: Source) -> None:
        self.source = source
        self.sea = sea
        self.shape = source.shape

    def read(self, sample: int, frames: Sequence[int]) -> np.ndarray:
        return np.where(self.sea.read(sample, frames) == 0, np.nan, self.source.read(sample, frames))


class Windows:
    """Each trajectory cut into consecutive samples of `length` frames."""

    def __init__(self, source: Source, length: int) -> None:
        self.source = source
        self.count = source.shape[1] // length
        self.shape: Shape = (source.shape[0] * self.count, length, *source.shape[2:])

    def read(self, sample: int, frames: Sequence[int]) -> np.ndarray:
        trajectory, window = divmod(sample, self.count)
        return self.source.read(trajectory, [window * self.shape[1] + frame for frame in frames])


class Coarse:
    """Block means over the cells that are not masked, or every `factor`-th point."""

    def __init__(self, source: Source, factor: int, average: bool) -> None:
        self.source = source
        self.factor = factor
        self.average = average
        samples, frames, nx, ny, channels = source.shape
        self.shape: Shape = (samples, frames, nx // factor, ny // factor, channels)

    def read(self, sample: int, frames: Sequence[int]) -> np.ndarray:
        values = self.source.read(sample, frames)
        step = self.factor
        if not self.average:
            return values[:, ::step, ::step].copy()
        masked = np.isnan(values)
        if not masked.any():
            return (self._block_sums(values) / step**2).astype(values.dtype)
        with np.errstate(invalid="ignore"):  # a wholly masked block is 0 / 0, and so stays masked
            return (self._block_sums(np.where(masked, 0, values)) / self._block_sums(~masked)).astype(values.dtype)

    def _block_sums(self, values: np.ndarray) -> np.ndarray:
        step = self.factor
        rows = sum((values[:, start::step] for start in range(1, step)), values[:, ::step].astype(float))
        return sum((rows[:, :, start::step] for start in range(1, step)), rows[:, :, ::step])


class _Joined:
    """Sources end to end along `axis`; they agree along the other axes."""

    axis: int

    def __init__(self, parts: Sequence[Source]) -> None:
        self.parts = list(parts)
        self.starts = np.cumsum([0, *(part.shape[self.axis] for part in parts)])
        sizes = list(parts[0].shape)
        sizes[self.axis] = int(self.starts[-1])
        self.shape: Shape = (sizes[0], sizes[1], sizes[2], sizes[3], sizes[4])

    def _locate(self, position: int) -> tuple[Source, int]:
        part = int(np.searchsorted(self.starts, position, side="right")) - 1
        return self.parts[part], position - int(self.starts[part])


class JoinedSamples(_Joined):
    axis = 0

    def read(self, sample: int, frames: Sequence[int]) -> np.ndarray:
        part, within = self._locate(sample)
        return part.read(within, frames)


class JoinedFrames(_Joined):
    axis = 1

    def read(self, sample: int, frames: Sequence[int]) -> np.ndarray:
        return np.concatenate([part.read(sample, [within]) for part, within in map(self._locate, frames)])


class JoinedChannels(_Joined):
    axis = 4

    def read(self, sample: int, frames: Sequence[int]) -> np.ndarray:
        return np.concatenate([part.read(sample, frames) for part in self.parts], axis=-1)
