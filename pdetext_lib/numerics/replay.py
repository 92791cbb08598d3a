"""Small steps are mostly the cost of launching their kernels. Recorded as a CUDA graph, a step is one launch."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

from pdetext_lib.numerics.turns import turn_passed


class Lane:
    """A thread's own stream, which overlaps with those of others, and the memory that its graphs use in turn."""

    _of_thread = threading.local()

    def __init__(self, device: torch.device) -> None:
        self.stream = torch.cuda.Stream(device)
        self.anchor = torch.cuda.CUDAGraph()  # a pool of memory lasts only as long as some graph in it
        with torch.cuda.stream(self.stream):
            _record(self.anchor, lambda: torch.zeros(1, device=device))

    @classmethod
    def on(cls, device: torch.device) -> Lane:
        lanes = vars(cls._of_thread)
        if str(device) not in lanes:
            lanes[str(device)] = cls(device)
        return lanes[str(device)]


class Steps:
    """Calls `step(*row)` for each row of some inputs, which are tensors in any nest of tuples and dicts."""

    def __init__(self, step: Callable[..., Tensor]) -> None:
        self.step = step

    def __call__(self, *inputs: Any) -> Tensor:
        return torch.stack([self.step(*_row(inputs, row)) for row in range(_length(inputs))])


class ReplayedSteps(Steps):
    """For up to `most` rows at a time. `step` must not read from the device, and its Python must not vary."""

    def __init__(self, step: Callable[..., Tensor], most: int, lane: Lane) -> None:
        super().__init__(step)
        self.most = most
        self.lane = lane
        self.graph = torch.cuda.CUDAGraph()
        self.place = torch.zeros(1, dtype=torch.long, device=lane.stream.device)
        self.inputs: Any = None
        self.results = torch.empty(0)
        self.recorded = False

    def __call__(self, *inputs: Any) -> Tensor:
        is_first = self.inputs is None
        if is_first:
            self.inputs = tree_map(self._buffer_for, inputs)
        for buffer, values in zip(tree_leaves(self.inputs), tree_leaves(inputs), strict=True):
            buffer[: len(values)] = values
        self.place.zero_()
        if is_first:
            self._start()
        done = torch.cuda.Event(blocking=True)
        with turn_passed() if self.recorded else nullcontext():
            for _ in range(is_first, _length(inputs)):
                if self.recorded:
                    self.graph.replay()
                else:
                    self._next_kept()
            done.record()
            done.synchronize()
        return self.results[: _length(inputs)]

    def _start(self) -> None:
        """The first step is a plain one, in which libraries and the optimizer set themselves up."""
        first = self._next()
        self.results = self._buffer_for(first[None])
        self.results[0] = first
        try:
            _record(self.graph, self._next_kept, self.lane.anchor.pool())
            self.recorded = True
        except RuntimeError as error:
            warnings.warn(f"A step could not be recorded, so training will be slower: {error}", stacklevel=2)

    def _next(self) -> Tensor:
        row = tree_map(lambda buffer: buffer.index_select(0, self.place)[0], self.inputs)
        self.place += 1
        return self.step(*row)

    def _next_kept(self) -> None:
        result = self._next()
        self.results.index_copy_(0, self.place - 1, result[None])

    def _buffer_for(self, values: Tensor) -> Tensor:
        return values.new_zeros(self.most, *values.shape[1:], device=self.place.device)


@contextmanager
def stepping(step: Callable[..., Tensor], most: int, device: torch.device) -> Iterator[Steps]:
    """Steps that are replayed if `most`, the rows given at a time, is more than one. That needs a CUDA device."""
    if most == 1:
        yield Steps(step)
        return
    lane = Lane.on(device)
    lane.stream.wait_stream(torch.cuda.current_stream(device))
    with torch.cuda.stream(lane.stream):
        steps = ReplayedSteps(step, most, lane)
        try:
            yield steps
        finally:
            lane.stream.synchronize()
            steps.graph.reset()


def _record(graph: torch.cuda.CUDAGraph, work: Callable[[], Any], pool: Any = None) -> None:
    """`torch.cuda.graph` would first wait for every other thread's stream."""
    graph.capture_begin(pool, capture_error_mode="thread_local")
    try:
        work()
    finally:
        graph.capture_end()


def _length(inputs: Any) -> int:
    return len(tree_leaves(inputs)[0])


def _row(inputs: Any, row: int) -> Any:
    return tree_map(lambda values: values[row], inputs)
