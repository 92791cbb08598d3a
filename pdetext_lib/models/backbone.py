"""What every backbone provides."""

import inspect
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

MIN_MATRIX = 24  # rows and columns from which a weight counts as a hidden matrix


@dataclass(frozen=True)
class Layout:
    """What a backbone is built for: the grid's cells along `x` and `y`, the fields, the text's vector and the task."""

    x: int
    y: int
    channels: int
    text_width: int  # 0 without text
    task: str
    inputs: tuple[int, ...] = ()  # the channels that never change; what a backbone returns for them is not used
    masked: bool = False  # whether one more channel, the last, is 1 in masked cells and 0 elsewhere

    def __post_init__(self) -> None:
        object.__setattr__(self, "inputs", tuple(self.inputs))


class Condition(NamedTuple):
    """What a backbone is given besides the field."""

    text: Tensor  # (batch, text_width)
    lead: Tensor  # (batch,), the time to advance by, as a fraction of a trajectory
    periodic: Tensor | None = None  # (batch,) of 0 or 1, where the encoder knows

    def rows(self, index: Any) -> Condition:
        return Condition(self.text[index], self.lead[index], None if self.periodic is None else self.periodic[index])

    def at(self, lead: Any) -> Condition:
        return self._replace(lead=torch.as_tensor(lead).to(self.lead).expand_as(self.lead))


class Backbone(nn.Module):
    """A network from one field to a later one. Write `__init__(layout)` and `forward(state, condition)`.

    `state` is (batch, x, y, layout.channels), standardised, and the result has the same shape. Keywords of `__init__`
    whose defaults are numbers, text or lists of them can be changed with `train(sizes=...)`.
    """

    optimizer: ClassVar[str] = "adam"
    learning_rate: ClassVar[float] = 2e-3
    loss: ClassVar[Any] = "relative_l2"  # or any other that `train` takes
    text_inputs: ClassVar[tuple[str, ...]] = ()  # name endings of the weights that depend on the encoder's meaning

    def __init__(self, layout: Layout | None = None) -> None:
        super().__init__()

    @classmethod
    def sizes(cls, layout: Layout) -> dict[str, Any]:
        """The constructor's default keywords, after `layout`."""
        keywords = list(inspect.signature(cls).parameters.values())[1:]
        return {keyword.name: keyword.default for keyword in keywords if _is_plain(keyword.default)}

    def edge_layers(self) -> list[nn.Module | None]:
        """The layers that embed inputs or emit outputs. Muon leaves these to Adam."""
        return []

    def hidden_matrices(self) -> list[Tensor]:
        edges = set(nn.ModuleList(filter(None, self.edge_layers())).parameters())
        matrices = [weight for weight in self.parameters() if weight.ndim == 2 and min(weight.shape) >= MIN_MATRIX]
        return [weight for weight in matrices if weight not in edges]


def _is_plain(value: Any) -> bool:
    """Whether JSON holds it."""
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return isinstance(value, int | float | str | None)
