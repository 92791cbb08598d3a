"""Random functions of (x, y). They are drawn once and can then be evaluated on any grid."""

from collections.abc import Callable

import numpy as np

from pdetext_lib.problems.rectangles import Rectangle

Field = Callable[[np.ndarray, np.ndarray], np.ndarray]


def fourier_series(amplitudes: np.ndarray, period: float) -> Field:
    """The real part of a series whose (2K+1, 2K+1) amplitudes are centred on the constant mode."""
    wavenumbers = 2j * np.pi / period * (np.arange(len(amplitudes)) - len(amplitudes) // 2)
    return lambda x, y: (np.exp(np.outer(x[:, 0], wavenumbers)) @ amplitudes @ np.exp(np.outer(wavenumbers, y[0]))).real


def gaussian_field(rng: np.random.Generator, modes: int, spectrum: Callable, period: float = 1) -> Field:
    """A zero-mean field of unit complex noise, each mode scaled by `spectrum(|k|²)`, with k in cycles per unit."""
    k = np.arange(-modes, modes + 1) / period
    real, imaginary = rng.standard_normal((len(k), len(k), 2)).T
    noise = (real + 1j * imaginary) / np.sqrt(2)
    noise[modes, modes] = 0
    return fourier_series(noise * spectrum(k[:, None] ** 2 + k**2), period)


def bumps(rng: np.random.Generator, period: float) -> Field:
    count = rng.integers(1, 5)
    centres, heights = rng.uniform(-0.4, 0.4, (2, count)), rng.uniform(0.4, 1, count) * rng.choice([-1, 1], count)
    widths = rng.uniform(0.05, 0.16, count) * rng.uniform(0.85, 1.15, (2, count))

    def profile(axis: int, at: np.ndarray) -> np.ndarray:
        images = at[:, None, None] - centres[axis][:, None] + period * np.arange(-1, 2)
        return np.exp(-0.5 * (images / widths[axis][:, None]) ** 2).sum(-1)

    return lambda x, y: (profile(0, x[:, 0]) * heights) @ profile(1, y[0]).T


def sinusoids(rng: np.random.Generator, period: float) -> Field:
    modes = round(3 * period)
    amplitudes = np.zeros((2 * modes + 1) ** 2, complex)
    chosen = rng.choice(np.delete(np.arange(amplitudes.size), amplitudes.size // 2), rng.integers(1, 6))
    amplitudes[chosen] = rng.uniform(0.3, 1, len(chosen)) * np.exp(2j * np.pi * rng.random(len(chosen)))
    return fourier_series(amplitudes.reshape(2 * modes + 1, -1), period)


def smooth_noise(rng: np.random.Generator, period: float) -> Field:
    corner = rng.uniform(1, 3)
    return gaussian_field(rng, round(10 * period), lambda k2: (k2 + corner**2) ** -2.0, period)


def plateaus(rng: np.random.Generator, period: float) -> Field:
    """Discs and boxes with softened edges."""
    count = rng.integers(1, 4)
    centres, sizes = rng.uniform(-0.35, 0.35, (count, 2)), rng.uniform(0.08, 0.25, (count, 2))
    heights, round_ = rng.uniform(0.4, 1, count) * rng.choice([-1, 1], count), rng.random(count) < 0.5
    edge = rng.uniform(0.015, 0.05)

    def inside(depth: np.ndarray) -> np.ndarray:
        return 0.5 + 0.5 * np.tanh(depth.astype(np.float32) / np.float32(edge))

    def plateau(x: np.ndarray, y: np.ndarray, i: int) -> np.ndarray:
        dx, dy = (abs((at - c + period / 2) % period - period / 2) for at, c in zip((x, y), centres[i], strict=True))
        if round_[i]:
            return inside(sizes[i, 0] - np.sqrt(dx**2 + dy**2))
        return inside(sizes[i, 0] - dx) * inside(sizes[i, 1] - dy)

    return lambda x, y: sum((heights[i] * plateau(x[:, :1], y[:1], i) for i in range(count)), np.zeros(1))


SHAPES = {"bumps": bumps, "sinusoids": sinusoids, "random field": smooth_noise, "plateaus": plateaus}


def varied_field(rng: np.random.Generator, periodic: bool, shape: str | None = None) -> Field:
    """One of `SHAPES` on [-0.5, 0.5]², with a peak between 0.2 and 1. Between walls it need not wrap around."""
    field = SHAPES[shape or str(rng.choice(list(SHAPES)))](rng, 1 if periodic else 2)
    axis = np.linspace(-0.5, 0.5, 97)
    scale = rng.uniform(0.2, 1) / abs(field(*np.meshgrid(axis, axis, indexing="ij"))).max()
    return lambda x, y: scale * field(x, y)


def stretched(field: Field, home: Rectangle, domain: Rectangle) -> Field:
    """A field made for the rectangle `home`, laid over `domain`."""
    if domain == home:
        return field

    def moved(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        along_x = home.x0 + (x - domain.x0) * home.width / domain.width
        along_y = home.y0 + (y - domain.y0) * home.height / domain.height
        return field(along_x, along_y)

    return moved
