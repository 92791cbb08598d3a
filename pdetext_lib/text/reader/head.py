"""The small learned network on top of the frozen language model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from pdetext_lib.text.reader.labels import Labels
from pdetext_lib.text.reader.tokens import GRAMS, KINDS, SIZES, Tokens, stack

WIDTH = 192


class Scores(NamedTuple):
    answers: Tensor  # (text, answer)
    evidence: Tensor  # (text, token, answer): whether this token belongs to the words that give this answer
    numbers: Tensor  # (text, number, WIDTH), for `Head.roles`
    dashed: Tensor  # (text, number): whether a dash stands before the number


class Head(nn.Module):
    def __init__(self, language_model: Any, labels: Labels) -> None:
        super().__init__()
        self.labels = labels
        self.vocabulary = language_model.get_input_embeddings().weight.detach()  # frozen, and not saved
        self.project = nn.Linear(language_model.config.hidden_size + self.vocabulary.shape[1], WIDTH)
        self.grams = nn.EmbeddingBag(GRAMS, 64, mode="sum", padding_idx=0)
        self.spelling = nn.Linear(64, WIDTH)
        self.kinds = nn.Embedding(2 * KINDS, WIDTH, padding_idx=0)
        self.first = nn.LSTM(WIDTH, WIDTH // 2, batch_first=True, bidirectional=True)
        self.attend = nn.TransformerEncoderLayer(WIDTH, 4, 256, dropout=0.0, batch_first=True, norm_first=True)
        self.second = nn.LSTM(WIDTH, WIDTH // 2, batch_first=True, bidirectional=True)
        self.sizes = nn.Embedding(SIZES, WIDTH)
        self.number = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.GELU())
        self.whole = nn.Sequential(nn.LayerNorm(2 * WIDTH), nn.Linear(2 * WIDTH, 256), nn.GELU())
        self.to_role = nn.Linear(WIDTH, len(labels.roles))
        self.to_dashed_role = nn.Linear(WIDTH, len(labels.roles))
        self.to_answer = nn.Linear(256, len(labels.answers))
        self.to_evidence = nn.Linear(WIDTH, len(labels.answers))
        nn.init.normal_(self.grams.weight[1:], std=0.2)
        nn.init.zeros_(self.sizes.weight)
        nn.init.zeros_(self.to_dashed_role.weight)
        nn.init.constant_(self.to_evidence.bias, -4.0)

    def forward(self, context: Tensor, tokens: Sequence[Tokens]) -> Scores:
        """`context` holds the language model's embeddings of `tokens`."""
        ids, grams = stack([each.ids for each in tokens]), stack([each.grams for each in tokens])
        padding = grams[..., 0] == 0
        embedded = torch.cat([_normal(context.float()), _normal(self.vocabulary[ids].float())], dim=-1)
        x = self.project(embedded) + self.spelling(self.grams(grams.flatten(0, 1)).unflatten(0, ids.shape))
        kinds = stack([each.kinds for each in tokens])
        x = self._drop(x + self.kinds(kinds)) * ~padding[..., None]
        x = 0.3 * x + 2 * self.first(x)[0]
        x = _normal(self.attend(x, src_key_padding_mask=padding)) * ~padding[..., None]
        x = _normal(0.3 * x + 2 * self.second(x)[0])

        evidence = self.to_evidence(x).float().masked_fill(padding[..., None], -30)
        pooled = torch.cat([x.masked_fill(padding[..., None], -30).max(1).values, x[:, 0]], dim=-1)
        answers = self.to_answer(self.whole(pooled)).float() + 4 * evidence.amax(1).sigmoid()
        places = torch.arange(len(x))[:, None], stack([each.numbers for each in tokens])
        return Scores(answers, evidence, x[places], kinds[places] >= KINDS)

    def roles(self, numbers: Tensor, dashed: Tensor, sizes: Tensor) -> Tensor:
        """Values enter only here, and coarsely, so that all the work above serves every text of the same wording."""
        x = self.number(numbers + self.sizes(sizes))
        # A minus reverses what the side of the equation says about a sign, which is hard to learn in one layer.
        return (self.to_role(x) + dashed[..., None] * self.to_dashed_role(x)).float()

    @torch.no_grad()
    def start_from(self, other: Head) -> None:
        """Take another head's weights, and its outputs for the labels that both have."""
        self.load_state_dict({k: v for k, v in other.state_dict().items() if not k.startswith("to_")}, strict=False)
        for layer in ("to_role", "to_dashed_role", "to_answer", "to_evidence"):
            kind = "roles" if layer.endswith("role") else "answers"
            mine, theirs, known = getattr(self, layer), getattr(other, layer), getattr(other.labels, kind)
            for row, label in enumerate(getattr(self.labels, kind)):
                if label in known:
                    mine.weight[row], mine.bias[row] = (
                        theirs.weight[known.index(label)],
                        theirs.bias[known.index(label)],
                    )

    def _drop(self, x: Tensor) -> Tensor:
        """Drop whole features, which is much cheaper on a CPU than dropping single entries, and a few whole tokens."""
        if not self.training:
            return x
        features = functional.dropout(x.new_ones(len(x), 1, WIDTH), 0.15)
        return x * features * (torch.rand(*x.shape[:2], 1) > 0.01)


def _normal(x: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:])
