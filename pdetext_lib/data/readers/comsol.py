"""COMSOL's spreadsheet export: a row for each point, and a column like `T (K) @ t=0.5` for each field and time."""

import itertools
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import xarray as xr

from pdetext_lib.data.axes import not_2d
from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.readers.base import Request
from pdetext_lib.data.readers.labelled import read_labelled
from pdetext_lib.errors import PdeTextError

COLUMN = re.compile(r"([^\s,]+)(?: \([^@]*?\))? @ (?:\d+: )?t=([-+\d.eE]+)")


def matches(path: Path) -> bool:
    if path.suffix.lower() not in (".txt", ".csv", ".dat") or not path.is_file():
        return False
    with path.open("rb") as file:
        return b"% Model" in file.read(16)


def read(request: Request) -> Dataset:
    request.refuse_options("axes")
    lines = request.path.read_text(encoding="utf-8-sig").splitlines()
    header = list(itertools.takewhile(lambda line: line.startswith("%"), lines))
    stated = re.search(r"Dimension\W+(\d)", "".join(header))
    if stated and stated[1] != "2":
        raise not_2d(request.name, int(stated[1]))
    columns = COLUMN.findall(header[-1])
    advice = "Export one time-dependent solution with the format Spreadsheet, on a regular grid."
    if not columns:
        raise PdeTextError(f"{request.name} has no columns like 'T (K) @ t=0.5'. {advice}")
    table = np.loadtxt(lines[len(header) :], delimiter="," if "," in lines[len(header)] else None, ndmin=2)
    x, y = np.unique(table[:, 0]), np.unique(table[:, 1])
    if table.shape != (len(x) * len(y), 2 + len(columns)) or len(set(columns)) < len(columns):
        raise PdeTextError(f"{request.name} is truncated, or holds a mesh's nodes or a parameter sweep. {advice}")
    grid = table[np.lexsort((table[:, 1], table[:, 0])), 2:].reshape(len(x), len(y), -1)
    frames = defaultdict(list)
    for place, (name, time) in enumerate(columns):
        frames[name].append(xr.DataArray(grid[..., place], {"x": x, "y": y, "time": float(time)}, ("x", "y")))
    return read_labelled(request, xr.Dataset({name: xr.concat(each, "time") for name, each in frames.items()}))
