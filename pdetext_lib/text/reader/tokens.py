"""What the tagger sees of a text: the encoder's tokens, with one token and some features for each value."""

import ast
import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import tokenizers

from pdetext_lib.text.hub import model_file
from pdetext_lib.text.reader.pieces import Kind, Piece
from pdetext_lib.text.reader.spelling import Speller
from pdetext_lib.text.reader.trees import units_in
from pdetext_lib.text.reader.units import dimension

SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
WORD_TOKENS = 6  # at most, for one word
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
CAPITAL_SYMBOL = re.compile(r"[A-Z](?:_.*|[xy])?")


class Features(NamedTuple):
    """Rows of the feature embedding, or 0 for none."""

    kind: int = 0
    unit: int = 0
    mark: int = 0


class Tokens(NamedTuple):
    ids: tuple[int, ...]
    features: tuple[Features, ...]  # for each token
    heads: tuple[int, ...]  # the token that speaks for each piece


class Tokenizer:
    """`vocabulary` holds the words of the training text, against which typing errors are mended."""

    def __init__(self, language_model: str, vocabulary: Sequence[str]) -> None:
        self.language_model, self.vocabulary = language_model, list(vocabulary)
        self.encoder = tokenizers.Tokenizer.from_file(str(model_file(language_model, "tokenizer.json")))
        self.encoder.no_padding()
        ids = self.encoder.get_vocab()
        self.pad, self.unknown, self.start, self.end, self.mask = (ids[token] for token in SPECIAL_TOKENS)
        self.speller = Speller(vocabulary, ids)

    def __call__(self, pieces: Sequence[Piece]) -> Tokens:
        ids, features, heads = [self.start], [Features()], []
        for piece in pieces:
            name = self._ids(piece.text if piece.kind == Kind.REFERENCE else piece.name)
            name = [*name, *self._ids("=")] if piece.name else name
            shown = self._ids(_shown(piece))
            letters = Features(mark=CAPITAL if CAPITAL_SYMBOL.fullmatch(piece.name or piece.text) else 0)
            heads.append(len(ids) + len(name))
            ids += name + shown
            features += [letters] * len(name) + [letters if piece.kind == Kind.WORD else _features(piece)] * len(shown)
        return Tokens((*ids, self.end), (*features, Features()), tuple(heads))

    @lru_cache(maxsize=100_000)  # noqa: B019 (a process holds one tokenizer)
    def _ids(self, text: str) -> list[int]:
        if not text:
            return []
        if not text.isascii():
            parts = text.split("_")
        elif text.isalpha() and len(text) > 6 and text[1:].islower():
            parts = [text]
        else:
            parts = NAME_PARTS.findall(text.replace("_", " "))
        mended = " ".join(self.speller.mended(part.lower()) for part in parts)
        ids = self.encoder.encode(mended or ";", add_special_tokens=False).ids
        return ids[:WORD_TOKENS] or [self.unknown]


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
