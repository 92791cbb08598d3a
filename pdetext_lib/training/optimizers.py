"""The two optimizers, each with its learning-rate schedule as a function of progress alone."""

import math

import torch
from torch import Tensor, nn

BETAS = (0.9, 0.99)
RISE, FIRST_RATE = 0.3, 0.04  # of the run and of the peak rate, as in torch's OneCycleLR
WARM_UP = 0.02  # of a run with Muon
ADAM_RMS = 0.2  # Muon's updates are scaled to Adam's typical size (Liu et al., arXiv 2502.16982)
WEIGHT_DECAY = 0.1
MOMENTUM = 0.95


class Adam:
    """The paper's: Adam on a one-cycle schedule."""

    orthogonalises = False

    def __init__(self, network: nn.Module, hidden: list[Tensor], learning_rate: float, precision: torch.dtype) -> None:
        self.learning_rate, self.precision = learning_rate, precision
        self.parameters = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
        device = next(network.parameters()).device
        matrices = set(hidden) if self.orthogonalises else set()
        self.matrices = {name: weight for name, weight in self.parameters.items() if weight in matrices}
        self.momenta = {name: torch.zeros_like(weight) for name, weight in self.matrices.items()}
        rest = [weight for name, weight in self.parameters.items() if name not in self.matrices]
        self.adam = torch.optim.Adam(
            rest,
            torch.zeros((), device=device),  # a recorded step can follow a tensor, but not a number
            BETAS,
            fused=not any(weight.is_complex() for weight in rest),
            capturable=device.type == "cuda",
        )

    def schedule(self, progress: float) -> float:
        if progress < RISE:
            return FIRST_RATE + (1 - FIRST_RATE) * (1 - math.cos(math.pi * (progress / RISE))) / 2
        return (1 - math.cos(math.pi * ((1 - progress) / (1 - RISE)))) / 2

    def rate_at(self, progress: float) -> float:
        return self.learning_rate * self.schedule(progress)

    def step(self, rate: Tensor) -> None:
        self.adam.param_groups[0]["lr"].copy_(rate)
        self.adam.step()

    def state(self) -> dict[str, Tensor]:
        moments = self.adam.state_dict()["state"]
        flat = {f"adam/{index}/{key}": value for index, kept in moments.items() for key, value in kept.items()}
        return flat | {f"momentum/{name}": momentum for name, momentum in self.momenta.items()}

    def restore(self, state: dict[str, Tensor]) -> None:
        moments: dict[int, dict[str, Tensor]] = {}
        for key, value in state.items():
            match key.split("/"):
                case ["adam", index, name]:
                    moments.setdefault(int(index), {})[name] = value
                case ["momentum", name]:
                    self.momenta[name].copy_(value)
        self.adam.load_state_dict(self.adam.state_dict() | {"state": moments})


class Muon(Adam):
    """Orthogonalised momentum on the hidden matrices and Adam on the rest, with a short warm-up and a linear decay.

    torch's own Muon always works in bfloat16, which is many times slower on a CPU that lacks it.
    """

    orthogonalises = True

    def schedule(self, progress: float) -> float:
        return min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))

    @torch.no_grad()
    def step(self, rate: Tensor) -> None:
        super().step(rate / 2)
        kept = 1 - rate * WEIGHT_DECAY
        for name, weight in self.matrices.items():
            if weight.grad is not None:
                direction = weight.grad.lerp(self.momenta[name].lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)
                update = _orthogonalised(direction.to(self.precision))
                weight.mul_(kept)
                weight.addcmul_(update, rate, value=-ADAM_RMS * math.sqrt(max(weight.shape)))


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps, with the coefficients of Jordan et al. (2024)."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T if tall else x


OPTIMIZERS = {"adam": Adam, "muon": Muon}
