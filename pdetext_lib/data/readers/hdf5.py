"""Any other HDF5 file, with its arrays in any groups. Numbered groups are read like the files of a folder."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from pdetext_lib.data.array_source import ArraySource
from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.disk_arrays import open_hdf5, plain_attributes
from pdetext_lib.data.joining import join_files, numbers_in
from pdetext_lib.data.readers.base import Request, hdf5_arrays, hdf5_keys, make_dataset
from pdetext_lib.data.readers.plain import coordinate_of, read_arrays, whole
from pdetext_lib.data.views import JoinedFrames

NUMBERED_GROUP = re.compile(r"(?P<member>.*?\d)/(?P<name>.+)")
NUMBERED_ARRAY = re.compile(r"(?P<name>.*?)[-_/]?(?P<member>\d+(\.\d+)?)")
RUN = re.compile(r"(?i)(.*/)?(|run|sample|sim|simulation|case|traj|trajectory)")


def matches(path: Path) -> bool:
    return path.suffix.lower() in (".h5", ".hdf", ".hdf5") or bool(hdf5_keys(path))


def read(request: Request) -> Dataset:
    arrays = hdf5_arrays(request.path)
    with open_hdf5(request.path) as file:
        attrs = plain_attributes(file)
    if "handler_name" in attrs and "scales/sim_time" in arrays:
        return read_arrays(request, _dedalus_arrays(arrays))
    if {"nu", "tensor"} <= arrays.keys() and arrays["tensor"].shape[1:2] == (1,) and not request.variables:
        return _darcy_pairs(request, arrays, attrs)
    members = _numbered_members(arrays)
    if len(members) < 2:
        return read_arrays(request, arrays, attrs)
    inside = {array for member in members.values() for array in member.values()}
    parts = []
    with open_hdf5(request.path) as file:
        for place, member in enumerate(sorted(members, key=numbers_in)):
            own: dict[str, Any] = {name: array for name, array in arrays.items() if array not in inside}
            frames_only = all(len(array.shape) < 3 for array in members[member].values())
            for name, array in own.items():
                if array.shape == (len(members),) and coordinate_of(name) in (None, "time" if frames_only else None):
                    own[name] = whole(array)[place]
            part = replace(request, name=f"{request.name}/{member}")
            holder = file.get(member) or file[next(iter(members[member].values())).key]
            parts.append(read_arrays(part, own | members[member], attrs | plain_attributes(holder)))
    return join_files(parts, request.name, request.own_times)


def _numbered_members(arrays: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The arrays by number: those in a group like step_40, single frames like u/40, and whole runs like run3."""
    members: dict[str, dict[str, Any]] = defaultdict(dict)
    for path, array in arrays.items():
        if match := NUMBERED_GROUP.fullmatch(path):
            members[match["member"]][match["name"]] = array
        elif (match := NUMBERED_ARRAY.fullmatch(path)) and len(array.shape) > 1:
            if RUN.fullmatch(match["name"]):
                members[match["member"]]["u"] = array
            elif len(array.shape) == 2 and min(array.shape) > 1:
                members[match["member"]][match["name"]] = array
    kinds = Counter(frozenset(member) for member in members.values())
    largest = max((math.prod(array.shape) for array in arrays.values()), default=0)
    holds_largest = any(math.prod(array.shape) == largest for member in members.values() for array in member.values())
    return members if holds_largest and max(kinds.values()) > 1 else {}


def _dedalus_arrays(arrays: dict[str, Any]) -> dict[str, Any]:
    """Its tasks, times and grid, without its counters. Version 2 keeps the grid as scales/x/1.0."""
    renamed = {re.sub(r"^(scales/[xyz])/.*", r"\1", path): array for path, array in arrays.items()}
    return {path: array for path, array in renamed.items() if path.startswith("tasks/") or coordinate_of(path)}


def _darcy_pairs(request: Request, arrays: dict[str, Any], attrs: dict[str, Any]) -> Dataset:
    """PDEBench's Darcy flow: the permeability `nu` is the input, and `tensor` the steady solution."""
    request.refuse_options("axes")
    given = ArraySource(arrays["nu"], ("sample", "x", "y"), request.name)
    wanted = ArraySource(arrays["tensor"], ("sample", "time", "x", "y"), request.name)
    x, y = (whole(arrays[key]) if key in arrays else None for key in ("x-coordinate", "y-coordinate"))
    parameters = {name: float(attrs[name]) for name in ("beta",) if name in attrs}
    return make_dataset(request, JoinedFrames([given, wanted]), x=x, y=y, parameters=parameters, paired=True)
