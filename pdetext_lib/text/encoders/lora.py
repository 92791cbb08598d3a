"""A language model tuned along with the surrogate, through low-rank adapters (Hu et al., arXiv 2106.09685)."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pdetext_lib.errors import require
from pdetext_lib.text import hub
from pdetext_lib.text.cache import cached
from pdetext_lib.text.encoders.encoder import Features, token_ids
from pdetext_lib.text.encoders.frozen import Frozen

RANK = 8
ALPHA = 1  # scales the adapters by 1/8, since they share the backbone's learning rate
MAX_TOKENS = 256
PADDING = -1


class Lora(Frozen):
    """Mean-pooled hidden states of unit length. On MiniLM, it starts out equal to the `sentence` encoder."""

    default_language_model = hub.MINILM

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__(config)
        peft = require("peft", "lora")
        adapters = peft.LoraConfig(r=RANK, lora_alpha=ALPHA, target_modules="all-linear")
        network = peft.inject_adapter_in_model(adapters, hub.load_network(config["language_model"])).eval()
        self.adapters = nn.ParameterList(weight for weight in network.parameters() if weight.requires_grad)
        # In a tuple, torch does not see it: its frozen weights stay out of checkpoints, and its dropout stays off.
        self.unsaved = (network,)

    @staticmethod
    def embed(language_model: str, texts: Sequence[str]) -> Tensor:
        def untuned(missing: list[str]) -> Tensor:
            _, network = hub.load_encoder(language_model)
            return _pooled(network, _padded(language_model, missing))

        return cached("lora", language_model, texts, untuned)

    def prepare(self, texts: Sequence[str]) -> Features:
        return {"tokens": _padded(self.config["language_model"], texts)}

    def forward(self, features: Features) -> Tensor:
        (network,) = self.unsaved
        device = self.centre.device
        distinct, places = features["tokens"].cpu().unique(dim=0, return_inverse=True)  # Apple's GPU lacks this
        vectors = _pooled(network.to(device), distinct.to(device))
        return super().forward({"vector": vectors[places.to(device)]})


def _padded(language_model: str, texts: Sequence[str]) -> Tensor:
    ids = token_ids(hub.load_tokenizer(language_model), texts, MAX_TOKENS)
    return nn.utils.rnn.pad_sequence([torch.tensor(row) for row in ids], batch_first=True, padding_value=PADDING)


def _pooled(network: Any, tokens: Tensor) -> Tensor:
    sums = []
    for batch in tokens.split(32):
        batch = batch[:, (batch != PADDING).any(0)]
        mask = (batch != PADDING).long()
        states = network(batch.clamp(min=0), attention_mask=mask).last_hidden_state
        sums.append((states * mask[..., None]).sum(1))
    return F.normalize(torch.cat(sums))
