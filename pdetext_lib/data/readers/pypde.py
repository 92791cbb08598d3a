"""py-pde's `FileStorage`: one trajectory. It is plain HDF5 and JSON, so py-pde need not be installed."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from pdetext_lib.data.array_source import ArraySource
from pdetext_lib.data.axes import not_2d, not_cartesian
from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.disk_arrays import HdfArray, open_hdf5
from pdetext_lib.data.readers.base import Request, hdf5_keys, make_dataset

COMPONENTS = {"ScalarField": [""], "VectorField": ["_x", "_y"], "Tensor2Field": ["_xx", "_xy", "_yx", "_yy"]}


def matches(path: Path) -> bool:
    return "field_attributes" in hdf5_keys(path)


def read(request: Request) -> Dataset:
    request.refuse_options("axes", "variables")
    with open_hdf5(request.path) as file:
        whole = _decoded(json.loads(file.attrs["field_attributes"]))
        array = HdfArray(request.path, file["data"])
        times = file["times"][: json.loads(file.attrs.get("data_length", "null"))]  # the rest was only reserved
    fields = [_decoded(field) for field in whole["fields"]] if "fields" in whole else [whole]
    grid = fields[0]["grid"]
    if grid["class"] not in ("CartesianGrid", "UnitGrid"):
        raise not_cartesian(request.name, f"{grid['class'].removesuffix('SymGrid').lower()}, {grid['class']}")
    if len(grid["shape"]) != 2:
        raise not_2d(request.name, len(grid["shape"]))
    bounds = grid.get("bounds") or [(0, size) for size in grid["shape"]]
    x, y = (
        low + (np.arange(size) + 0.5) * (high - low) / size
        for (low, high), size in zip(bounds, grid["shape"], strict=True)
    )
    labels = [field.get("label") or ("u" if len(fields) == 1 else f"u_{i}") for i, field in enumerate(fields)]
    axes = ("time", *["channel"] * (len(array.shape) - 3), "x", "y")
    return make_dataset(
        request,
        ArraySource(array, axes, request.name, time=len(times)),
        times=times,
        x=x,
        y=y,
        channels=[label + part for label, f in zip(labels, fields, strict=True) for part in COMPONENTS[f["class"]]],
        parameters={"boundary": "periodic"} if np.all(grid["periodic"]) else None,
    )


def _decoded(attributes: dict[str, str]) -> dict[str, Any]:
    return {name: json.loads(value) for name, value in attributes.items()}
