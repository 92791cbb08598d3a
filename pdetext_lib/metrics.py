"""Errors of fields shaped (..., x, y, channel), one for each field. Cells where the truth is NaN are masked."""

import torch
from torch import Tensor

FIELD, GRID = (-3, -2, -1), (-3, -2)
FADED = 0.1  # of the initial spread: the least that an error is divided by
ROUNDING = 1e-6  # of a field's magnitude; a smaller spread is float32's noise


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


def spread(field: Tensor) -> Tensor:
    """Each channel's standard deviation, as (..., channel); zero if it is flat."""
    deviation = _rms(field - field.double().nanmean(GRID, keepdim=True))
    return deviation.where(deviation > ROUNDING * _rms(field), 0)


def _rms(field: Tensor) -> Tensor:
    return field.double().square().nanmean(GRID).sqrt()


def _errors(predicted: Tensor, truth: Tensor) -> Tensor:
    return (predicted - truth).where(~truth.isnan(), 0)
