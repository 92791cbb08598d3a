"""Errors of fields shaped (..., x, y, channel), one for each field. Cells where the truth is NaN are masked."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

FIELD, GRID = (-3, -2, -1), (-3, -2)
FADED = 0.1  # of the initial spread: the least that an error is divided by
ROUNDING = 1e-6  # of a field's magnitude; a smaller spread is float32's noise
# In waves across the domain, from the first number up to but not including the second.
LONG_WAVES, MEDIUM_WAVES, SHORT_WAVES = (0, 4), (4, 12), (12, math.inf)


def relative_l2(predicted: Tensor, truth: Tensor) -> Tensor:
    """‖predicted − truth‖ / ‖truth‖, the paper's metric."""
    error = torch.linalg.vector_norm(_errors(predicted, truth), dim=FIELD, dtype=torch.float64)
    return error / torch.linalg.vector_norm(truth.nan_to_num(), dim=FIELD, dtype=torch.float64)


def mean_squared_error(predicted: Tensor, truth: Tensor) -> Tensor:
    return _errors(predicted, truth).double().square().sum(FIELD) / truth.isfinite().sum(FIELD)


def spread_error(predicted: Tensor, truth: Tensor, initial: Tensor) -> Tensor:
    """RMS(predicted − truth) / max(std(truth), 0.1 std(initial)) for each channel, averaged over the channels.

    Where both fields are flat, the error is relative to their difference, or failing that their size, or absolute.
    """
    cells = truth.isfinite().sum(GRID)
    error = (_errors(predicted, truth).double().square().sum(GRID) / cells.clamp(min=1)).sqrt()
    size = torch.maximum(spread(truth), FADED * spread(initial))
    magnitude = _rms(truth)
    change = _rms(truth - initial)
    for fallback in (change.where(change > ROUNDING * magnitude, 0), magnitude, 1):
        size = size.where(size > 0, fallback)
    return (error / size).sum(-1) / (cells > 0).sum(-1)


def max_error(predicted: Tensor, truth: Tensor) -> Tensor:
    return _errors(predicted, truth).abs().amax(FIELD)


def wall_error(predicted: Tensor, truth: Tensor) -> Tensor:
    """The RMS error in the cells that share a side with the grid's edge or with a masked cell."""
    inside = F.pad(~truth.isnan(), (0, 0, 1, 1, 1, 1))
    enclosed = inside[..., :-2, 1:-1, :] & inside[..., 2:, 1:-1, :]
    enclosed &= inside[..., 1:-1, :-2, :] & inside[..., 1:-1, 2:, :]
    return mean_squared_error(predicted, truth.masked_fill(enclosed, torch.nan)).sqrt()


def band_error(predicted: Tensor, truth: Tensor, band: tuple[float, float]) -> Tensor:
    """The RMS of the error's Fourier modes in a band of wavenumbers. The squares of all bands add up to the MSE."""
    power = torch.fft.fft2(_errors(predicted, truth).double(), dim=GRID, norm="ortho").abs().square()
    along_x, along_y = (torch.fft.fftfreq(size, 1 / size).round() for size in truth.shape[-3:-1])
    waves = torch.hypot(along_x[:, None], along_y)[..., None].to(power.device)
    inside = (waves >= band[0]) & (waves < band[1])
    return ((power * inside).sum(FIELD) / truth.isfinite().sum(FIELD)).sqrt()


def drift(predicted: Tensor, truth: Tensor) -> Tensor:
    """|mean(predicted) − mean(truth)|, the heat or mass gained or lost for each cell, in the worst channel."""
    gained = _errors(predicted, truth).double().sum(GRID) / truth.isfinite().sum(GRID).clamp(min=1)
    return gained.abs().amax(-1)


def spread(field: Tensor) -> Tensor:
    """Each channel's standard deviation, as (..., channel); zero if it is flat."""
    deviation = _rms(field - field.double().nanmean(GRID, keepdim=True))
    return deviation.where(deviation > ROUNDING * _rms(field), 0)


def _rms(field: Tensor) -> Tensor:
    return field.double().square().nanmean(GRID).sqrt()


def _errors(predicted: Tensor, truth: Tensor) -> Tensor:
    return (predicted - truth).where(~truth.isnan(), 0)
