"""Errors of fields shaped (..., x, y, channel), one for each field."""

import torch
from torch import Tensor

FIELD = (-3, -2, -1)


def relative_l2(predicted: Tensor, truth: Tensor) -> Tensor:
    """‖predicted − truth‖ / ‖truth‖."""
    error, size = (
        torch.linalg.vector_norm(field, dim=FIELD, dtype=torch.float64) for field in (predicted - truth, truth)
    )
    return error / size


def mean_squared_error(predicted: Tensor, truth: Tensor) -> Tensor:
    return (predicted - truth).double().square().mean(FIELD)
