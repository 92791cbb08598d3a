"""What is known so far of a prediction or a solution."""

from collections.abc import Callable, Hashable
from threading import Lock
from typing import NamedTuple

import numpy as np
import xarray as xr

KEPT = 32

type Times = tuple[float, ...]


class Frame(NamedTuple):
    values: np.ndarray  # (x, y, channel)
    bound: float | None = None  # on its spread error, if the model states one


class Frames:
    """Fields by time, from a function of a list of times. A time that failed by itself holds its error."""

    def __init__(self, fields_at: Callable[[list[float]], xr.DataArray]) -> None:
        self._fields_at = fields_at
        self.known: dict[float, Frame | Exception] = {}
        self.tried: set[Times] = set()

    def at(self, time: float) -> Frame | Exception:
        self.compute((time,))
        return self.known[time]

    def compute(self, times: Times) -> None:
        if missing := [time for time in times if time not in self.known]:
            try:
                self.known |= dict(zip(missing, _frames_of(self._fields_at(missing)), strict=True))
            except Exception as error:  # on the explorer's threads, no one else would see it
                if len(missing) == 1:
                    self.known[missing[0]] = error
        self.tried.add(times)

    def fields(self) -> list[np.ndarray]:
        return [frame.values for frame in self.known.copy().values() if isinstance(frame, Frame)]

    def forget_error(self, time: float) -> None:
        if isinstance(self.known.get(time), Exception):
            del self.known[time]


def _frames_of(fields: xr.DataArray) -> list[Frame]:
    values = fields.to_numpy().reshape(fields.sizes.get("time", 1), fields.sizes["x"], fields.sizes["y"], -1)
    bounds = np.broadcast_to(fields.coords.get("error_bound", fields.attrs.get("error_bound")), len(values))
    return [Frame(*pair) for pair in zip(values, bounds.tolist(), strict=True)]


class Recent[Value]:
    """The values last asked for, by key. Unlike with `lru_cache`, making one may take more than its key."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Value] = {}
        self._lock = Lock()

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        value = self._values.get(key)
        value = make() if value is None else value
        with self._lock:
            self._values[key] = value = self._values.pop(key, value)
            if len(self._values) > KEPT:
                del self._values[next(iter(self._values))]
        return value
