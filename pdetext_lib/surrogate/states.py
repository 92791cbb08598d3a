"""A user's initial states, in whatever form they come, as checked arrays."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
import xarray as xr

from pdetext_lib.data.inputs import blanked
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


def batch_of(initial: Any, channel_counts: tuple[int, ...]) -> list[Any] | None:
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
    is_batch = array.ndim == 4 or (array.ndim == 3 and 1 in channel_counts and array.shape[-1] not in channel_counts)
    return list(array) if is_batch else None


def state_of(given: Any, config: ModelConfig, scope: Scope, problem: Problem | None, shape: Shape | None) -> State:
    """A function is evaluated on the grid `shape`, by default the model's. So is `problem`'s own state, for None."""
    own = config.layout.x, config.layout.y
    if given is None or callable(given):
        given = _evaluated(given, problem, Regridding.between(scope, own, shape or own))
    if isinstance(given, Mapping):
        given = _stacked(given)
    values = _array(given, config, scope)
    if shape and values.shape[:2] != shape:
        raise PdeTextError(f"The state has shape {values.shape[:2]}, so it cannot be on a grid of {shape}.")
    points = [None, None]
    if isinstance(given, xr.DataArray):
        values = np.flip(values, scope.flips()).copy()
        points = [tidied(given).coords.get(axis) if axis in tidied(given).indexes else None for axis in "xy"]
    scope.check_finite(values)
    return State(values, Regridding.between(scope, own, values.shape[:2], points))


def _array(given: Any, config: ModelConfig, scope: Scope) -> np.ndarray:
    own, channels = (config.layout.x, config.layout.y), config.given_channels
    count = given.sizes.get("channel", 1) if isinstance(given, xr.DataArray) else real_array(given).shape[2:]
    if count in (len(config.channels), (len(config.channels),)):
        channels = config.channels
    x, y = (None if points is None else np.sort(points) for points in (scope.x, scope.y))
    values = Labels(x, y, channels).array(given, "this model")
    values = values[..., None] if values.ndim == 2 else values
    is_turned = values.shape[:2] == own[::-1] != own and not isinstance(given, xr.DataArray)
    if values.shape[2:] != (len(channels),) or is_turned:
        needed = f"{(*own, len(channels))}, with the channels {channels}" if len(channels) > 1 else own
        raise PdeTextError(f"The state has shape {np.shape(given)}, but this model was trained on {needed}.")
    if config.given_channels == config.channels:
        return values
    whole = np.zeros((*values.shape[:2], len(config.channels)))
    whole[..., list(map(config.channels.index, channels))] = values
    return blanked(whole, config.is_input)


def _stacked(fields: Mapping[Any, Any]) -> xr.DataArray:
    """Fields by name, as the channels of one."""
    layers = [
        tidied(one if isinstance(one, xr.DataArray) else xr.DataArray(real_array(one))) for one in fields.values()
    ]
    try:
        return xr.Dataset(dict(zip(fields, xr.align(*layers, join="exact"), strict=True))).to_dataarray("channel")
    except ValueError as error:
        raise PdeTextError(f"The fields {list(fields)} of a state must be on one grid: {error}") from error


def _evaluated(function: Any, problem: Problem | None, grid: Regridding) -> np.ndarray:
    if problem:
        return first_frame(problem, start_of(problem, function), grid.shape)
    x, y = grid.axes
    if function is None or x is None or y is None:
        raise PdeTextError(f"This model needs its initial state as an array, such as one of shape {grid.own}.")
    return function(*np.meshgrid(x, y, indexing="ij"))
