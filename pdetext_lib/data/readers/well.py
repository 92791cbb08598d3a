"""The Well. Every field becomes channels; one that is constant along an axis is repeated along it."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np

from pdetext_lib.data.array_source import ArraySource
from pdetext_lib.data.axes import not_2d, not_cartesian
from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.disk_arrays import HdfArray, open_hdf5
from pdetext_lib.data.readers.base import Request, as_written, hdf5_keys, make_dataset, text
from pdetext_lib.data.views import JoinedChannels
from pdetext_lib.errors import check_choice


def matches(path: Path) -> bool:
    keys = hdf5_keys(path)
    return "dimensions" in keys and bool({"t0_fields", "t1_fields", "t2_fields"} & keys)


def read(request: Request) -> Dataset:
    request.refuse_options("axes")
    with open_hdf5(request.path) as file:
        grid = text(file.attrs.get("grid_type", "cartesian"))
        dimensions = file["dimensions"]
        space = _texts(dimensions.attrs["spatial_dims"])
        if grid.lower() != "cartesian":
            raise not_cartesian(request.name, grid)
        if len(space) != 2:
            raise not_2d(request.name, len(space))
        times, x, y = (dimensions[name][()] for name in ("time", *space))
        sizes = {"sample": int(file.attrs["n_trajectories"]), "time": times.shape[-1], "x": x.shape[-1]}
        sizes["y"] = y.shape[-1]
        fields = {name: (item, rank) for rank in range(3) for name, item in _members(file, f"t{rank}_fields")}
        changing_first = sorted(fields, key=lambda name: not fields[name][0].attrs.get("time_varying", True))
        parts = []
        channels = []
        for name in request.variables or changing_first:
            item, rank = fields[check_choice("variable", name, fields)]
            parts.append(ArraySource(HdfArray(request.path, item), _axes(item, rank), request.name, **sizes))
            channels += [f"{name}_{''.join(c)}" if c else name for c in itertools.product(space, repeat=rank)]
        parameters = _parameters(file, sizes["sample"])
    x, y = (None if np.ptp(np.atleast_2d(points), axis=0).any() else np.atleast_2d(points)[0] for points in (x, y))
    return make_dataset(request, JoinedChannels(parts), times=times, x=x, y=y, channels=channels, parameters=parameters)


def _texts(attribute: Any) -> list[str]:
    return [text(value) for value in np.atleast_1d(attribute)]


def _members(file: Any, name: str) -> list[tuple[str, Any]]:
    group = file.get(name)
    return [(key, group[key]) for key in _texts(group.attrs.get("field_names", list(group)))] if group else []


def _axes(field: Any, rank: int) -> list[str]:
    """A direction in which a field is constant is either absent or of length 1."""
    leading = [axis for axis in ("sample", "time") if field.attrs.get(f"{axis}_varying", True)]
    varying = field.attrs.get("dim_varying", (True, True))
    both = field.ndim == len(leading) + 2 + rank
    return [
        *leading,
        *(axis for axis, varies in zip("xy", varying, strict=True) if varies or both),
        *["channel"] * rank,
    ]


def _parameters(file: Any, samples: int) -> dict[str, Any]:
    columns: dict[str, Any] = {"equation": text(file.attrs["dataset_name"])} if "dataset_name" in file.attrs else {}
    walls = [
        (direction, text(condition.attrs["bc_type"]).lower())
        for condition in file.get("boundary_conditions", {}).values()
        for direction in _texts(condition.attrs["associated_dims"])
    ]
    kinds = {kind for _, kind in walls}
    if len(kinds) == 1 and len({direction for direction, _ in walls}) == 2:
        columns["boundary"] = kinds.pop()
    elif walls:
        columns["boundary"] = ", ".join(f"{kind} in {direction}" for direction, kind in sorted(set(walls)))
    numbers = {name: file.attrs.get(name) for name in _texts(file.attrs.get("simulation_parameters", []))}
    numbers |= {name: item[()] for name, item in _members(file, "scalars") if not item.attrs.get("time_varying")}
    for name, values in numbers.items():
        if np.asarray(values).dtype.kind in "biuf" and np.size(values) in (1, samples):
            columns[name] = np.resize(as_written(values), samples)
    return columns
