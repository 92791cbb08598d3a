"""Frames from one array, in memory or on disk, with its axes in any order."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from pdetext_lib.data.conventions import Decoder
from pdetext_lib.data.disk_arrays import DiskArray
from pdetext_lib.data.masks import marked
from pdetext_lib.data.scratch import Scratch
from pdetext_lib.data.source import AXES, Shape
from pdetext_lib.errors import PdeTextError

WASTED_BYTES = 2**21  # the most that one frame may drag along before a temporary copy pays


@contextmanager
def reading(name: str, kind: str) -> Iterator[None]:
    """Each library has its own exceptions for a damaged file, and none of them says which file."""
    try:
        yield
    except PdeTextError:
        raise
    except (PermissionError, FileNotFoundError, BlockingIOError, MemoryError) as error:
        raise PdeTextError(f"{name} cannot be read ({type(error).__name__}: {error}).") from error
    except Exception as error:
        raise PdeTextError(
            f"{name} is truncated, damaged or not valid {kind} ({type(error).__name__}: {error}). "
            "Copy, download or write it again."
        ) from error


class ArraySource:
    """`axes` names the array's axes; several "channel" axes are flattened.

    `sizes` repeats the array along axes that it lacks, or hides the unwritten end of its time axis.
    """

    def __init__(
        self, array: Any, axes: Sequence[str], name: str, decoder: Decoder | None = None, /, **sizes: int
    ) -> None:
        if array.dtype.kind not in "biuf":
            raise PdeTextError(f"{name} holds values of type {array.dtype}, and fields must be real numbers.")
        self.array = array
        self.axes = tuple(axes)
        self.name = name
        self.decoder = decoder
        self.dtype = np.result_type(decoder.dtype if decoder else array.dtype, np.float32)
        self.order = sorted(range(len(axes)), key=lambda axis: AXES.index(axes[axis]))
        n, t, x, y, c = (self._along(axis, array.shape) for axis in AXES)
        self.stored: Shape = (n, t, x, y, c)
        self.shape: Shape = (sizes.get("sample", n), sizes.get("time", t), sizes.get("x", x), sizes.get("y", y), c)
        for axis, held, wanted in zip(AXES, self.stored, self.shape, strict=True):
            if not held or (held not in (1, wanted) and not (axis == "time" and held > wanted)):
                raise PdeTextError(f"{name} is incomplete: an array of shape {array.shape} has {held} along {axis}.")
        self.scratch = self._scratch() if isinstance(array, DiskArray) else None

    def read(self, sample: int, frames: Sequence[int]) -> np.ndarray:
        sample = sample if self.stored[0] > 1 else 0
        wanted = np.array(frames, int) if self.stored[1] > 1 else np.zeros(len(frames), int)
        values = np.empty((len(frames), *self.shape[2:]), self.dtype)
        distinct = np.unique(wanted)
        with reading(self.name, "data"):
            for run in np.split(distinct, np.flatnonzero(np.diff(distinct) > 1) + 1) if distinct.size else ():
                for frame, field in zip(run, self._run(sample, int(run[0]), int(run[-1]) + 1), strict=True):
                    values[wanted == frame] = field
        return values

    def _run(self, sample: int, start: int, stop: int) -> Any:
        if self.scratch:
            return [self.scratch.frame(sample, frame, self._block) for frame in range(start, stop)]
        return self._block(slice(sample, sample + 1), slice(start, stop))[0]

    def _block(self, samples: slice, frames: slice) -> np.ndarray:
        key = tuple({"sample": samples, "time": frames}.get(axis, slice(None)) for axis in self.axes)
        block = np.asanyarray(self.array[key])
        block = marked(self.decoder(block) if self.decoder else block, self.dtype)
        return block.transpose(self.order).reshape([self._along(axis, block.shape) for axis in AXES])

    def _along(self, axis: str, sizes: Sequence[int]) -> int:
        return math.prod(size for size, name in zip(sizes, self.axes, strict=True) if name == axis)

    def _scratch(self) -> Scratch | None:
        extents = self.array.chunks
        if extents is None:  # an axis that varies faster than space is read whole
            layout = list(zip(self.axes, self.array.shape, self.array.strides, strict=True))
            space = max((stride for axis, _, stride in layout if axis in ("x", "y")), default=0)
            extents = [size if stride < space else 1 for _, size, stride in layout]
        extents = np.minimum(extents, self.array.shape).tolist()
        tile = (self._along("sample", extents), self._along("time", extents))
        wasted = (math.prod(tile) - 1) * math.prod(self.stored[2:]) * self.array.dtype.itemsize
        return Scratch(self.stored, self.dtype, tile) if wasted > WASTED_BYTES else None
