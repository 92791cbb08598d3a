"""The eigenmodes of d²/dx² on [0, 1] between any two walls, by Galerkin's method.

A periodic axis has sines and cosines. Any other has Legendre polynomials, stretched by the map of Kosloff and Tal-Ezer
(1993) so that fewer of their nodes crowd at the walls. Every wall's condition is imposed weakly, a fixed value by
Nitsche's method, so a wall's data are just a constant load on each mode and may jump at a corner.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.polynomial import legendre

POINTS_PER_MODE = 1.25  # enough against aliasing once a field is resolved
MOST_STRETCH = 0.98  # 1 would space the nodes evenly, and lose thin layers at the walls
STRETCH_ERROR = 10  # the map's own error is exp(−this)
FILTER_STRENGTH = 12
FILTER_ORDER = 12
FIXED = math.inf  # the transfer coefficient of a wall with a fixed value


@dataclass(frozen=True)
class Basis:
    """Functions on [0, 1] at quadrature points, as (point, function). The first and last points are the walls."""

    values: np.ndarray
    slopes: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class Modes:
    """Orthonormal modes φ with φ'' = −eigenvalue φ."""

    periodic: bool
    combination: np.ndarray  # (function, mode)
    eigenvalues: np.ndarray
    wall_loads: np.ndarray  # (wall, mode): what a unit of that wall's value adds to φ''

    @cached_property
    def basis(self) -> Basis:
        raw = _basis(self.periodic, len(self.eigenvalues))
        return Basis(raw.values @ self.combination, raw.slopes @ self.combination, raw.weights)

    @cached_property
    def filtered_values(self) -> np.ndarray:
        """(point, mode): the values with the finest functions faded out, so that a jump does not ring far away."""
        count = len(self.eigenvalues)
        kept = np.exp(-FILTER_STRENGTH * (np.arange(count) / count) ** FILTER_ORDER)
        return _basis(self.periodic, count).values * kept @ self.combination

    @cached_property
    def projection(self) -> np.ndarray:
        """(mode, point): from values at the points to amplitudes, ∫ φ f."""
        return self.basis.values.T * self.basis.weights

    @cached_property
    def divergence(self) -> np.ndarray:
        """(mode, point): from a flux at the points to the amplitudes of its slope, ∫ φ f' = [φ f] − ∫ φ' f."""
        matrix = -self.basis.slopes.T * self.basis.weights
        if not self.periodic:
            matrix[:, 0] -= self.basis.values[0]
            matrix[:, -1] += self.basis.values[-1]
        return matrix

    @cached_property
    def derivative(self) -> np.ndarray:
        """(mode, mode)"""
        return self.divergence @ self.basis.values

    def integrals(self, cells: int) -> np.ndarray:
        """(cell, mode): each mode's integral over equal cells."""
        return _integrals(self, cells)

    def averages(self, cells: int) -> np.ndarray:
        """The same over each cell's width as this quadrature has it, so that a constant comes back exactly."""
        return self.integrals(cells) / _basis_integrals(self.periodic, len(self.eigenvalues), cells)[:, :1]


@lru_cache(maxsize=64)
def eigenmodes(count: int, transfers: tuple[float, float] | None) -> Modes:
    """`transfers` holds h of ∂u/∂n = −h u at each wall: 0 for a given slope, `FIXED` for a value. None is periodic."""
    if transfers is None:
        return Modes(True, np.eye(count), _wavenumbers(count) ** 2, np.zeros((2, count)))
    basis = _basis(False, count)
    mass = basis.values.T * basis.weights @ basis.values
    stiffness = basis.slopes.T * basis.weights @ basis.slopes
    loads = []
    for point, outward, transfer in zip((0, -1), (-1, 1), transfers, strict=True):
        value, slope = basis.values[point], outward * basis.slopes[point]
        if transfer == FIXED:
            penalty = 4 * slope[-1] / value[-1]  # four times the bound on slope² / stiffness, for stability
            stiffness += penalty * np.outer(value, value) - np.outer(value, slope) - np.outer(slope, value)
            loads.append(penalty * value - slope)
        else:
            stiffness += transfer * np.outer(value, value)
            loads.append((transfer or 1) * value)
    orthonormal = np.linalg.inv(np.linalg.cholesky(mass)).T
    eigenvalues, vectors = np.linalg.eigh(orthonormal.T @ stiffness @ orthonormal)
    if not any(transfers):
        eigenvalues[0] = 0
    combination = orthonormal @ vectors
    return Modes(False, combination, eigenvalues, np.array(loads) @ combination)


@lru_cache(maxsize=64)
def _integrals(modes: Modes, cells: int) -> np.ndarray:
    return _basis_integrals(modes.periodic, len(modes.eigenvalues), cells) @ modes.combination


@lru_cache(maxsize=32)
def _basis(periodic: bool, count: int) -> Basis:
    points = 8 * math.ceil(POINTS_PER_MODE * count / 8 + 0.5)
    if periodic:
        phases = _phases(np.arange(points) / points, count)
        sizes = _sizes(count)
        return Basis(sizes * np.cos(phases), -sizes * _wavenumbers(count) * np.sin(phases), np.full(points, 1 / points))
    inner, weights = legendre.leggauss(points - 2)
    nodes, weights = np.r_[-1, inner, 1], np.r_[0, weights, 0]
    values = legendre.legvander(nodes, count - 1)
    slopes = values[:, :-1] @ legendre.legder(np.eye(count))
    jacobian = _jacobian(nodes, count)
    return Basis(values, slopes / jacobian[:, None], weights * jacobian)


@lru_cache(maxsize=64)
def _basis_integrals(periodic: bool, count: int, cells: int) -> np.ndarray:
    edges = np.linspace(0, 1, cells + 1)
    if periodic:
        at_centres = _sizes(count) * np.cos(_phases((edges[1:] + edges[:-1]) / 2, count))
        return at_centres * np.sinc(_wavenumbers(count) / (2 * np.pi * cells)) / cells
    # Expand each function times dx/dξ in Legendre polynomials, whose integrals are known.
    basis, stretch = _basis(False, count), _stretch(count)
    degree = len(basis.weights) - 3
    nodes = np.r_[-1, legendre.leggauss(degree + 1)[0], 1]
    series = (np.arange(degree + 1)[:, None] + 0.5) * (
        legendre.legvander(nodes, degree).T * basis.weights @ basis.values
    )
    at_edges = legendre.legvander(np.sin((2 * edges - 1) * np.arcsin(stretch)) / stretch, degree + 1)
    return np.diff(at_edges, axis=0) @ legendre.legint(series)


def _stretch(count: int) -> float:
    return min(MOST_STRETCH, 1 / math.cosh(STRETCH_ERROR / count))


def _jacobian(nodes: np.ndarray, count: int) -> np.ndarray:
    """dx/dξ of the map 2x − 1 = arcsin(stretch ξ) / arcsin(stretch)."""
    stretch = _stretch(count)
    return stretch / (2 * np.arcsin(stretch) * np.sqrt(1 - (stretch * nodes) ** 2))


def _wavenumbers(count: int) -> np.ndarray:
    return 2 * np.pi * ((np.arange(count) + 1) // 2)


def _phases(x: np.ndarray, count: int) -> np.ndarray:
    """Of 1, sin 2πx, cos 2πx, sin 4πx and so on, each written as a cosine."""
    return np.outer(x, _wavenumbers(count)) - np.arange(count) % 2 * np.pi / 2


def _sizes(count: int) -> np.ndarray:
    return np.where(np.arange(count), math.sqrt(2), 1)
