"""Moving fields between a model's grid and another over the same domain, so that cell averages are kept."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pdetext_lib.equations.solving import MAX_GRID
from pdetext_lib.errors import PdeTextError
from pdetext_lib.labels import LABEL_TOLERANCE
from pdetext_lib.problems.rectangles import Shape
from pdetext_lib.surrogate.scope import Scope

FEWEST_CELLS = 4


@dataclass(frozen=True)
class Regridding:
    """`places` are the other grid's points along x and y, measured in the model's cells from its first point."""

    scope: Scope
    own: Shape
    places: tuple[np.ndarray, np.ndarray]

    @classmethod
    def between(cls, scope: Scope, own: Shape, other: Any, axes: Any = (None, None), holder: str = "the field") -> Self:
        """`axes` are the other grid's rising coordinates, where it has any."""
        if tuple(other) != own and not FEWEST_CELLS <= min(other) <= max(other) <= MAX_GRID:
            raise PdeTextError(
                f"A model trained on the shape {own} takes {FEWEST_CELLS} to {MAX_GRID} cells a side, "
                f"but {holder} has the shape {tuple(other)}."
            )
        places = []
        for axis, cells, count, given in zip("xy", own, other, axes, strict=True):
            trained = getattr(scope, axis)
            if count == cells or trained is None or given is None:
                places.append((np.arange(count) + scope.offset) * cells / count - scope.offset)
            else:
                places.append(_located(axis, np.asarray(given, float), np.asarray(trained), holder))
        return cls(scope, own, (places[0], places[1]))

    @property
    def shape(self) -> Shape:
        return len(self.places[0]), len(self.places[1])

    @property
    def axes(self) -> list[np.ndarray | None]:
        """The other grid's x and y, where the model has coordinates."""
        axes: list[np.ndarray | None] = []
        for trained, places in zip((self.scope.x, self.scope.y), self.places, strict=True):
            if trained is None or len(trained) == len(places):
                axes.append(None if trained is None else np.array(trained))
            else:
                axes.append(_along(np.arange(len(trained)), trained, places))
        return axes

    def to_model(self, states: np.ndarray) -> np.ndarray:
        """Of (..., x, y, channel). A cell is masked if most of it was."""
        if self.shape == self.own:
            return states
        matrices = [_transfer(places, np.arange(cells)) for places, cells in zip(self.places, self.own, strict=True)]
        moved = _applied(matrices, _filled(states))
        if np.isnan(states).any():
            moved[_applied(matrices, np.isnan(states).astype(states.dtype)) > 0.5] = np.nan
        return moved

    def from_model(self, fields: np.ndarray, states: np.ndarray, unchanged: np.ndarray | bool = False) -> np.ndarray:
        """`fields` on the other grid. They take the masks of `states`, and its values wherever `unchanged`."""
        if self.shape == self.own:
            return fields
        matrices = [_transfer(np.arange(cells), places) for places, cells in zip(self.places, self.own, strict=True)]
        return np.where(np.isnan(states) | unchanged, states, _applied(matrices, _filled(fields)))


def _located(axis: str, given: np.ndarray, trained: np.ndarray, holder: str) -> np.ndarray:
    order = np.argsort(trained)  # they may fall, in a model of format 1
    places = np.sort(_along(trained[order], order, given))
    edges = _edges(places)
    misses = abs(edges[[0, -1]] - (-0.5, len(trained) - 0.5))
    if (misses > LABEL_TOLERANCE * np.maximum(np.diff(edges)[[0, -1]], 1)).any():
        raise PdeTextError(
            f"In {holder}, {axis} runs from {given[0]:.4g} to {given[-1]:.4g}, but in the training data from "
            f"{trained.min():.4g} to {trained.max():.4g}. A model takes other grids only over the same domain."
        )
    return places


def _along(known: Any, values: Any, wanted: np.ndarray) -> np.ndarray:
    """Linear interpolation that carries on past the ends."""
    from scipy.interpolate import make_interp_spline

    return make_interp_spline(known, values, k=1)(wanted)


def _edges(points: np.ndarray) -> np.ndarray:
    return _along(np.arange(len(points)), points, np.arange(len(points) + 1) - 0.5)


def _transfer(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """From averages over one set of cells to those over another: differences of a spline through the integral."""
    from scipy.interpolate import CubicSpline

    source_edges, target_edges = _edges(source), _edges(target)
    integrals = np.tri(len(source) + 1, len(source), -1) * np.diff(source_edges)
    return np.diff(CubicSpline(source_edges, integrals)(target_edges), axis=0) / np.diff(target_edges)[:, None]


def _applied(matrices: list[np.ndarray], fields: np.ndarray) -> np.ndarray:
    planes = matrices[0] @ np.moveaxis(fields, -1, -3) @ matrices[1].T
    return np.moveaxis(planes, -3, -1).astype(fields.dtype, order="C")


def _filled(fields: np.ndarray) -> np.ndarray:
    """With the nearest value in each masked cell."""
    from scipy.ndimage import distance_transform_edt

    if not np.isnan(fields).any():
        return fields
    planes = np.moveaxis(fields, -1, -3).copy()
    for plane in planes.reshape(-1, *planes.shape[-2:]):
        nearest = distance_transform_edt(np.isnan(plane), return_distances=False, return_indices=True)
        plane[:] = plane[tuple(nearest)]
    return np.moveaxis(planes, -3, -1)
