"""A user's initial states, in whatever form they come, as checked arrays."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
import xarray as xr

from pdetext_lib.equations.solving import first_frame, start_of
from pdetext_lib.errors import PdeTextError
from pdetext_lib.labels import Labels, axis_name, real_array, tidied
from pdetext_lib.problems.problem import Problem
from pdetext_lib.problems.rectangles import Shape
from pdetext_lib.surrogate.config import ModelConfig
from pdetext_lib.surrogate.regridding import Regridding
from pdetext_lib.surrogate.scope import Scope


class State(NamedTuple):
    values: np.ndarray  # (x, y, channel), on the grid that it came on
    grid: Regridding


def batch_of(initial: Any, channels: int) -> list[Any] | None:
    """The states along a leading or `sample` axis; None for a single state."""
    if isinstance(initial, xr.Dataset):
        initial = initial.to_dataarray("channel")
    if isinstance(initial, xr.DataArray):
        if along := [dim for dim in initial.dims if axis_name(dim) == "sample"]:
            return [initial.isel({along[0]: index}) for index in range(initial.sizes[along[0]])]
        return None
    if isinstance(initial, list | tuple):
        if any(callable(one) or isinstance(one, Mapping) or np.ndim(getattr(one, "x", 0)) for one in initial):
            return list(initial)
    elif not isinstance(initial, np.ndarray | torch.Tensor):
        return None
    array = real_array(initial)
    is_batch = array.ndim == 4 or (array.ndim == 3 and channels == 1 and array.shape[-1] != 1)
    return list(array) if is_batch else None


def state_of(given: Any, config: ModelConfig, scope: Scope, problem: Problem | None, shape: Shape | None) -> State:
    """A function is evaluated on the grid `shape`, by default the model's. So is `problem`'s own state, for None."""
    own = config.layout.x, config.layout.y
    if given is None or callable(given):
        given = _evaluated(given, problem, Regridding.between(scope, own, shape or own))
    if isinstance(given, xr.Dataset):
        given = given.to_dataarray("channel")
    axes = [None if points is None else np.sort(points) for points in (scope.x, scope.y)]
    values = Labels(axes[0], axes[1], config.channels).array(given, "this model")
    channels = len(config.channels)
    if values.ndim == 2:
        values = values[..., None]
    is_turned = values.shape[:2] == own[::-1] != own
    if values.ndim != 3 or values.shape[2] != channels or (is_turned and not isinstance(given, xr.DataArray)):
        needed = (*own, channels) if channels > 1 else own
        raise PdeTextError(f"The state has shape {np.shape(given)}, but this model was trained on {needed}.")
    if shape and values.shape[:2] != shape:
        raise PdeTextError(f"The state has shape {values.shape[:2]}, so it cannot be on a grid of {shape}.")
    points = [None, None]
    if isinstance(given, xr.DataArray):
        values = np.flip(values, scope.flips()).copy()
        points = [tidied(given).coords.get(axis) if axis in tidied(given).indexes else None for axis in "xy"]
    scope.check_finite(values)
    return State(values, Regridding.between(scope, own, values.shape[:2], points))


def _evaluated(function: Any, problem: Problem | None, grid: Regridding) -> np.ndarray:
    if problem:
        return first_frame(problem, start_of(problem, function), grid.shape)
    x, y = grid.axes
    if function is None or x is None or y is None:
        raise PdeTextError(f"This model needs its initial state as an array, such as one of shape {grid.own}.")
    return function(*np.meshgrid(x, y, indexing="ij"))
