"""BERT's embeddings and layers, under the names of its published weights.

Importing them from transformers would double the wait for a first prediction.
"""

import json

from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from pdetext_lib.text.hub import CONFIG, model_file

NORM_EPSILON = 1e-12
DROPOUT = 0.1


class Embeddings(nn.Module):
    def __init__(self, weights: dict[str, Tensor]) -> None:
        super().__init__()

        def frozen(name: str) -> Tensor:
            return nn.Buffer(weights[f"embeddings.{name}"].float(), persistent=False)

        self.words = frozen("word_embeddings.weight")
        self.places = frozen("position_embeddings.weight")
        self.segments = frozen("token_type_embeddings.weight")
        self.gain = frozen("LayerNorm.weight")
        self.shift = frozen("LayerNorm.bias")

    def forward(self, ids: Tensor) -> Tensor:
        hidden = self.words[ids] + self.places[: ids.shape[1]] + self.segments[0]
        hidden = functional.layer_norm(hidden, self.gain.shape, self.gain, self.shift, NORM_EPSILON)
        return functional.dropout(hidden, DROPOUT, self.training)


class Output(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.dense = nn.Linear(inputs, width)
        self.LayerNorm = nn.LayerNorm(width, NORM_EPSILON)

    def forward(self, inner: Tensor, hidden: Tensor) -> Tensor:
        return self.LayerNorm(hidden + functional.dropout(self.dense(inner), DROPOUT, self.training))


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.self = nn.ModuleDict({name: nn.Linear(width, width) for name in ("query", "key", "value")})
        self.output = Output(width, width)

    def forward(self, hidden: Tensor, mask: Tensor | None) -> Tensor:
        query, key, value = (part(hidden).unflatten(2, (self.heads, -1)).transpose(1, 2) for part in self.self.values())
        scores = query @ key.mT * query.shape[-1] ** -0.5
        weights = functional.dropout((scores if mask is None else scores + mask).softmax(-1), DROPOUT, self.training)
        return self.output((weights @ value).transpose(1, 2).flatten(2), hidden)


class Layer(nn.Module):
    def __init__(self, width: int, inner: int, heads: int) -> None:
        super().__init__()
        self.attention = Attention(width, heads)
        self.intermediate = nn.ModuleDict({"dense": nn.Linear(width, inner)})
        self.output = Output(inner, width)

    def forward(self, hidden: Tensor, mask: Tensor | None) -> Tensor:
        hidden = self.attention(hidden, mask)
        return self.output(functional.gelu(self.intermediate["dense"](hidden)), hidden)


def pretrained(language_model: str, count: int) -> tuple[Embeddings, nn.ModuleList]:
    """The frozen embeddings, and the lowest `count` layers."""
    config = json.loads(model_file(language_model, CONFIG).read_bytes())
    weights = load_file(model_file(language_model, "model.safetensors"))
    sizes = config["hidden_size"], config["intermediate_size"], config["num_attention_heads"]
    layers = nn.ModuleList(Layer(*sizes) for _ in range(count))
    layers.load_state_dict({name: weights[f"encoder.layer.{name}"] for name in layers.state_dict()})
    return Embeddings(weights), layers
