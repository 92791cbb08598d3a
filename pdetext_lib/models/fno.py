"""The Fourier neural operator (Li et al., arXiv 2010.08895), from neuraloperator's layers.

Its `FNO` class leaves no room for the multimodal blocks and puts Python objects in its `state_dict`, so only the
stack of Fourier layers is taken.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from pdetext_lib.errors import require
from pdetext_lib.models.backbone import Layout
from pdetext_lib.models.conditioned import Conditioned


class HermitianInverse(TorchFunctionMode):
    """Makes `irfftn` drop what no real field has, as a CPU does unasked.

    Learned weights break the spectrum's Hermitian symmetry, and on such input cuFFT's result is undefined.
    neuraloperator has the same remedy in its pull request 702, which release 2.0 lacks.
    """

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (_irfft2 if func is torch.fft.irfftn else func)(*args, **(kwargs or {}))


def _irfft2(spectrum: Tensor, s: list[int], dim: list[int], norm: str) -> Tensor:
    rows = torch.fft.ifft(spectrum, s[0], dim[0], norm)
    frequency = torch.arange(rows.shape[-1], device=rows.device)
    has_phase = (frequency > 0) & (2 * frequency < s[1])
    return torch.fft.irfft(torch.complex(rows.real, rows.imag * has_phase), s[1], dim[1], norm)


class Fno(Conditioned):
    @staticmethod
    def sizes(layout: Layout) -> dict[str, Any]:
        return {"depth": 4, "hidden": 32, "modes": 16, "heads": 4}

    def __init__(self, layout: Layout, depth: int, hidden: int, modes: int, heads: int) -> None:
        super().__init__(layout, hidden, heads)
        kept = [min(modes, size) for size in (layout.x, layout.y)]
        self.layers = require("neuralop.layers.fno_block", "fno").FNOBlocks(hidden, hidden, kept, n_layers=depth)
        self.decode = nn.Sequential(nn.Linear(hidden, 2 * hidden), nn.GELU(), nn.Linear(2 * hidden, layout.channels))

    def operator(self, field: Tensor) -> Tensor:
        # neuraloperator 2.0 undoes its fftshift with another, which misplaces every mode when x is odd.
        values = F.pad(field.float().permute(0, 3, 1, 2), (0, 0, 0, field.shape[1] % 2)).contiguous()
        with torch.autocast(field.device.type, enabled=False), HermitianInverse():  # there is no bfloat16 FFT
            for index in range(self.layers.n_layers):
                values = self.layers(values, index)
        return values[:, :, : field.shape[1]].permute(0, 2, 3, 1)
