"""neuraloperator's `.pt` files: a dict of inputs `x` and outputs `y`, as (sample, [channel,] x, y)."""

import pickle
from pathlib import Path
from typing import Any

import torch

from pdetext_lib.data.array_source import ArraySource
from pdetext_lib.data.axes import MOST_UNNAMED_CHANNELS, ask_for_axes, named_axes, not_2d
from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.disk_arrays import RawArray
from pdetext_lib.data.inputs import with_inputs
from pdetext_lib.data.readers.base import Request, channel_names, make_dataset
from pdetext_lib.data.readers.plain import read_array
from pdetext_lib.data.views import JoinedChannels, JoinedFrames
from pdetext_lib.errors import PdeTextError


def matches(path: Path) -> bool:
    return path.suffix.lower() in (".pt", ".pth")


def read(request: Request) -> Dataset:
    request.refuse_options("variables")
    try:
        content = torch.load(request.path, map_location="meta", weights_only=True)
    except pickle.UnpicklingError as error:
        raise PdeTextError(
            f"{request.name} is damaged, or holds pickled objects, which could run code and are not loaded. "
            "Save a dict of tensors."
        ) from error
    if isinstance(content, torch.Tensor):
        return read_array(request, _in_file(request.path, content))
    if not isinstance(content, dict) or not all(isinstance(content.get(key), torch.Tensor) for key in "xy"):
        raise PdeTextError(f"{request.name} is neither a tensor nor a dict with the tensors 'x' and 'y'.")
    arrays = [_in_file(request.path, content[key]) for key in "xy"]
    if min(len(array.shape) for array in arrays) < 3:
        raise not_2d(request.name, 1)
    given, wanted = (ArraySource(array, _axes(request, array.shape), request.name) for array in arrays)
    if given.shape[:4] != wanted.shape[:4] or given.shape[1] != 1:
        raise PdeTextError(
            f"{request.name}: x {arrays[0].shape} and y {arrays[1].shape} must be one 2D field each, with the same "
            "samples and grid. 1D trajectories are not supported."
        )
    if given.shape == wanted.shape:
        return make_dataset(request, JoinedFrames([given, wanted]), paired=True)
    inputs = channel_names("x", given.shape[4])
    channels = [*channel_names("y", wanted.shape[4]), *inputs]
    return with_inputs(make_dataset(request, JoinedChannels([wanted, given]), channels=channels), inputs)


def _axes(request: Request, shape: tuple[int, ...]) -> tuple[str, ...]:
    if request.axes is not None:
        return named_axes(request.name, shape, request.axes)
    if len(shape) == 3:
        return ("sample", "x", "y")
    if len(shape) == 4 and shape[1] <= MOST_UNNAMED_CHANNELS:
        return ("sample", "channel", "x", "y")
    likely = ("sample", *["channel"] * (len(shape) - 3), "x", "y")
    raise ask_for_axes(request.name, shape, "they could be channels, times or a 3D grid", likely)


def _in_file(path: Path, tensor: Any) -> RawArray:
    """torch's serialization notes describe `_checkpoint_offset`: where a storage that was not loaded begins."""
    start = getattr(tensor.untyped_storage(), "_checkpoint_offset", None)
    if start is None or tensor.dtype == torch.bfloat16:
        raise PdeTextError(f"{path} uses bfloat16 or the format of torch before 1.6. Save it again as float32.")
    dtype = torch.empty(0, dtype=tensor.dtype).numpy().dtype
    strides = tuple(stride * dtype.itemsize for stride in tensor.stride())
    return RawArray(path, start + tensor.storage_offset() * dtype.itemsize, dtype, tuple(tensor.shape), strides)
