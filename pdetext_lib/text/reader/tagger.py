"""The network that gives each piece of a text its role: a tuned encoder, and an LSTM."""

from functools import cache
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from pdetext_lib.errors import PdeTextError
from pdetext_lib.numerics.device import fast_dtype
from pdetext_lib.tensor_files import load_tensors, save_tensors
from pdetext_lib.text.reader.bert import pretrained
from pdetext_lib.text.reader.roles import ROLES
from pdetext_lib.text.reader.tokens import FEATURES, Tokenizer, Tokens

SHIPPED = Path(__file__).parents[2] / "shipped" / "reader.safetensors"
MEMORY = 128  # the LSTM's width in each direction


class Tagger(nn.Module):
    """`lexicon` holds the words that the training text showed under each role, and `budget` what it was trained on."""

    def __init__(self, tokenizer: Tokenizer, lexicon: dict[str, list[str]], layers: int) -> None:
        super().__init__()
        self.tokenizer, self.lexicon = tokenizer, lexicon
        self.budget: dict[str, Any] = {}
        self.embeddings, self.layers = pretrained(tokenizer.language_model, layers)
        width = self.embeddings.words.shape[1]
        self.features = nn.Embedding(FEATURES, width, padding_idx=0)
        self.features.weight.data *= 0.2
        self.memory = nn.LSTM(width, MEMORY, batch_first=True, bidirectional=True)
        # A role's score is the sum of its own, its topic's and its part's, so rare roles learn from their kin.
        names = sorted({*ROLES, *(part for role in ROLES for part in role.split("."))})
        kin = [[name in (role, *role.split(".")) for role in ROLES] for name in names]
        self.kin: Tensor
        self.register_buffer("kin", torch.tensor(kin).float(), persistent=False)
        self.output = nn.Linear(width + 2 * MEMORY, len(names) + 1)
        self.eval()

    def save(self, path: Path) -> None:
        """Without the embeddings, which are loaded by name, and with a byte for each weight of the encoder."""
        stored = {}
        for name, weight in self.state_dict().items():
            if name.startswith("layers.") and weight.ndim == 2:
                stored[f"{name}.step"] = weight.abs().amax(1, keepdim=True) / 127
                stored[name] = (weight / stored[f"{name}.step"]).round().to(torch.int8)
            else:
                stored[name] = weight.half()
        notes = {"language_model": self.tokenizer.language_model, "vocabulary": self.tokenizer.vocabulary}
        save_tensors(path, stored, notes | {"lexicon": self.lexicon, "layers": len(self.layers), "budget": self.budget})

    @classmethod
    def load(cls, path: Path) -> Self:
        stored, notes = load_tensors(path, "Install pdetext again.")
        if tuple(notes["lexicon"]) != ROLES:
            raise PdeTextError(f"{path} was trained on other roles. Run: python -m pdetext_lib.text.reader")
        with torch.random.fork_rng(devices=[]):
            tagger = cls(Tokenizer(notes["language_model"], notes["vocabulary"]), notes["lexicon"], notes["layers"])
        tagger.budget = notes["budget"]
        weights = tagger.state_dict()
        for name in weights.keys() & stored.keys():
            weights[name] = stored[name] * stored.get(f"{name}.step", 1)
        tagger.load_state_dict(weights)
        return tagger

    def forward(self, ids: Tensor, features: Tensor, padding: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """For every token of every text: the scores of its roles, and of its opening a statement."""
        mask = None if padding is None else padding[:, None, None, :] * -1e4
        hidden = self.embeddings(ids) + self.features(features).sum(2)
        with torch.autocast(ids.device.type, torch.bfloat16, enabled=fast_dtype(ids.device) == torch.bfloat16):
            for layer in self.layers:
                hidden = layer(hidden, mask)
        hidden = hidden.float() if padding is None else hidden.float() * ~padding[..., None]
        scores = self.output(torch.cat([hidden, self.memory(hidden)[0]], -1))
        return scores[..., 1:] @ self.kin, scores[..., 0]

    @torch.inference_mode()
    def scores(self, tokens: Tokens) -> tuple[Tensor, Tensor]:
        """The same for each piece of one text."""
        roles, openings = self(torch.tensor([tokens.ids]), torch.tensor([tokens.features]))
        return roles[0, list(tokens.heads)], openings[0, list(tokens.heads)]


@cache
def shipped_tagger() -> Tagger:
    return Tagger.load(SHIPPED)
