"""A frame-by-frame temporary copy, for files whose layout makes reading one frame cost as much as reading many."""

import math
import os
import tempfile
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from pdetext_lib.data.source import Shape
from pdetext_lib.errors import PdeTextError

LARGEST_TILE_BYTES = 2**28


class Scratch:
    """Filled one tile of samples and frames at a time, on first use. The system deletes it with the process."""

    def __init__(self, shape: Shape, dtype: np.dtype, tile: tuple[int, int]) -> None:
        self.shape = shape
        self.dtype = dtype
        self.frame_bytes = math.prod(shape[2:]) * dtype.itemsize
        most = max(1, LARGEST_TILE_BYTES // self.frame_bytes)
        frames = min(tile[1], most)
        self.tile = (min(tile[0], most // frames), frames)
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        self.copied: set[tuple[int, int]] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return Scratch, (self.shape, self.dtype, self.tile)

    def frame(self, sample: int, frame: int, read_block: Callable[[slice, slice], np.ndarray]) -> np.ndarray:
        first = sample - sample % self.tile[0]
        start = frame - frame % self.tile[1]
        if (first, start) not in self.copied:
            block = read_block(slice(first, first + self.tile[0]), slice(start, start + self.tile[1]))
            for row, frames in enumerate(block):
                self._write(frames.astype(self.dtype, copy=False).tobytes(), self._offset(first + row, start))
            self.copied.add((first, start))
        stored = os.pread(self.file.fileno(), self.frame_bytes, self._offset(sample, frame))
        return np.frombuffer(stored, self.dtype).reshape(self.shape[2:])

    def _offset(self, sample: int, frame: int) -> int:
        return (sample * self.shape[1] + frame) * self.frame_bytes

    def _write(self, content: bytes, offset: int) -> None:
        try:
            if os.pwrite(self.file.fileno(), content, offset) < len(content):
                raise OSError("the disk is full")
        except OSError as error:
            raise PdeTextError(
                f"This file's layout needs a temporary copy in {tempfile.gettempdir()}, which failed: {error}. "
                "Free some space there, or set TMPDIR to a larger disk."
            ) from error
