"""The network that gives each piece of a text its role: the tuned lower layers of an encoder, and an LSTM."""

import ast
import re
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from pdetext_lib.errors import PdeTextError
from pdetext_lib.numerics.device import fast_dtype
from pdetext_lib.tensor_files import load_tensors, save_tensors
from pdetext_lib.text.hub import load_network, load_tokenizer
from pdetext_lib.text.reader.pieces import Kind, Piece
from pdetext_lib.text.reader.roles import ROLES
from pdetext_lib.text.reader.spelling import Speller
from pdetext_lib.text.reader.trees import units_in
from pdetext_lib.text.reader.units import dimension

SHIPPED = Path(__file__).parents[2] / "shipped" / "reader.safetensors"
LAYERS = 3
MEMORY = 128  # the LSTM's width in each direction
# The word that the encoder sees in place of a piece of mathematics.
STAND_INS = dict.fromkeys(Kind, "7") | {
    Kind.FORMULA: "function",
    Kind.UNSTEADY: "function",
    Kind.PAIR: "coordinates",
    Kind.INTERVAL: "interval",
    Kind.BOX: "rectangle",
    Kind.SIZE: "dimensions",
    Kind.SOLID: "cube",
    Kind.REGION: "region",
    Kind.RANGE_X: "region",
    Kind.RANGE_Y: "region",
    Kind.RANGE_T: "period",
    Kind.LAW: "equation",
    Kind.SLOPE: "condition",
    Kind.EDGE: "condition",
    Kind.IDENTITY: "definition",
}
# The dimensions that it can tell apart. Any other is taken for a concentration, which is also the first.
UNITS = ("kg/m**3", "m", "s", "K", "1/s", "1/m", "m/s", "m**2/s", "m/s**2", "m**2", "K/m", "K/s", "W/m/K", "J/kg/K")
UNITS += ("W/m**2", "W/m**2/K", "W/m**3", "Pa*s", "kg/m**2/s", "kg/m**3/s", "kg/m**4", "1/s**2", "W")  # type: ignore[assignment]
ALIKE = {"mol/m**2/s": "kg/m**2/s", "mol/m**3/s": "kg/m**3/s", "mol/m**4": "kg/m**4", "J/m**3/K": "J/kg/K"}
KINDS = list(Kind)
FEATURES = 1 + len(KINDS) + len(UNITS) + 4
WHOLE, USED, CAPITAL = range(FEATURES - 3, FEATURES)
NAME_PARTS = re.compile(r"[LlTtUuVvCcNnAa](?=[xy]$)|[tTxy](?=max|min|lim|end|init|final)|[A-Z]?[a-z]+|[A-Z]+|\d+|\S")


class Features(NamedTuple):
    """Rows of the feature embedding, or 0 for none."""

    kind: int = 0
    unit: int = 0
    mark: int = 0


class Tokens(NamedTuple):
    ids: tuple[int, ...]
    features: tuple[Features, ...]  # for each token
    heads: tuple[int, ...]  # the token that speaks for each piece


class Tagger(nn.Module):
    """`vocabulary` holds the words of the training text, against which typing errors are mended.

    `lexicon` holds those that it showed under each role.
    """

    def __init__(self, language_model: str, vocabulary: Sequence[str], lexicon: dict[str, list[str]]) -> None:
        super().__init__()
        self.language_model, self.vocabulary = language_model, list(vocabulary)
        self.lexicon = lexicon
        encoder = load_network(language_model)
        encoder.set_attn_implementation("eager")  # on a CPU, the fused kernel is the slower for short texts
        self.embeddings = encoder.embeddings
        self.layers = encoder.encoder.layer[:LAYERS].requires_grad_()
        width = encoder.config.hidden_size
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

    def tuned(self) -> dict[str, Tensor]:
        return {name: weight for name, weight in self.state_dict().items() if not name.startswith("embeddings.")}

    def save(self, path: Path) -> None:
        """In half precision, and without the encoder's embeddings, which are loaded by name."""
        notes = {"language_model": self.language_model, "vocabulary": self.vocabulary, "lexicon": self.lexicon}
        save_tensors(path, {name: weight.half() for name, weight in self.tuned().items()}, notes)

    @classmethod
    def load(cls, path: Path) -> Self:
        weights, notes = load_tensors(path, "Install pdetext again.")
        if tuple(notes["lexicon"]) != ROLES:
            raise PdeTextError(f"{path} was trained on other roles. Run: python -m pdetext_lib.text.reader")
        with torch.random.fork_rng(devices=[]):
            tagger = cls(notes["language_model"], notes["vocabulary"], notes["lexicon"])
        tagger.load_state_dict(tagger.state_dict() | weights)
        return tagger

    def forward(self, batch: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        """For every piece of every text, in order: the scores of its roles, and of its opening a statement."""
        ids = nn.utils.rnn.pad_sequence([torch.tensor(tokens.ids) for tokens in batch], batch_first=True)
        features = nn.utils.rnn.pad_sequence([torch.tensor(tokens.features) for tokens in batch], batch_first=True)
        hidden = self.embeddings(input_ids=ids) + self.features(features).sum(2)
        for layer in self.layers:
            hidden = layer(hidden)  # unmasked: a batch holds texts of nearly one length
        hidden = torch.cat([hidden, self.memory(hidden)[0]], -1)
        scores = self.output(torch.cat([row[list(tokens.heads)] for row, tokens in zip(hidden, batch, strict=True)]))
        return (scores[:, 1:] @ self.kin).float(), scores[:, 0].float()

    def tokenize(self, pieces: Sequence[Piece]) -> Tokens:
        tokenizer = load_tokenizer(self.language_model)
        ids, features, heads = [tokenizer.cls_token_id], [Features()], []
        for piece in pieces:
            name = self._words(piece.text if piece.kind == Kind.REFERENCE else piece.name)
            name = [*name, *self._words("=")] if piece.name else name
            shown = self._words(_shown(piece))
            letters = Features(mark=CAPITAL if re.fullmatch(r"[A-Z](?:_.*|[xy])?", piece.name or piece.text) else 0)
            heads.append(len(ids) + len(name))
            ids += name + shown
            features += [letters] * len(name) + [letters if piece.kind == Kind.WORD else _features(piece)] * len(shown)
        return Tokens((*ids, tokenizer.sep_token_id), (*features, Features()), tuple(heads))

    @cached_property
    def speller(self) -> Speller:
        return Speller(self.vocabulary, load_tokenizer(self.language_model).get_vocab())

    @cache  # noqa: B019 (a process holds one tagger)
    def _words(self, text: str) -> list[int]:
        parts = (
            [text]
            if text.isalpha() and len(text) > 6 and text[1:].islower()
            else NAME_PARTS.findall(text.replace("_", " "))
        )
        parts = parts if text.isascii() else text.split("_")
        mended = " ".join(self.speller.mended(part.lower()) for part in parts)
        return _ids(self.language_model, mended or ";") if text else []


def quick_precision() -> torch.autocast:
    """bfloat16 is twice as fast on CPUs that have it, and many times slower on the rest."""
    return torch.autocast("cpu", enabled=fast_dtype(torch.device("cpu")) == torch.bfloat16)


@cache
def shipped_tagger() -> Tagger:
    return Tagger.load(SHIPPED)


@cache
def _ids(language_model: str, words: str) -> list[int]:
    tokenizer: Any = load_tokenizer(language_model)
    return tokenizer(words, add_special_tokens=False)["input_ids"][:6] or [tokenizer.unk_token_id]


def _shown(piece: Piece) -> str:
    if piece.kind == Kind.WORD:
        return piece.text
    if piece.kind == Kind.NUMBER and piece.text.lower() in ("zero", "one", "two", "three", "four", "six", "half"):
        return piece.text
    constants = [node.value for node in ast.walk(piece.tree) if isinstance(node, ast.Constant)]
    if piece.kind == Kind.NUMBER and [value for value in constants if not isinstance(value, str)] == [0]:
        return "0"
    return STAND_INS[piece.kind]


def _features(piece: Piece) -> Features:
    units = units_in(piece.tree) if piece.kind not in (Kind.LAW, Kind.SLOPE, Kind.EDGE) else []
    unit = 1 + len(KINDS) + _dimensions().get(dimension(units[0]), 0) if units else 0
    whole = isinstance(piece.tree, ast.Constant) and piece.tree.value in range(2, 10_000)
    return Features(1 + KINDS.index(piece.kind), unit, USED if piece.used else WHOLE if whole else 0)


@cache
def _dimensions() -> dict[Any, int]:
    return {dimension(unit): UNITS.index(ALIKE.get(unit, unit)) for unit in (*UNITS, *ALIKE)}
