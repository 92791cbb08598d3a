"""The reader: texts in, readings out."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import torch

from pdetext_lib.errors import PdeTextError
from pdetext_lib.numerics.device import fast_dtype
from pdetext_lib.tensor_files import load_tensors, save_tensors
from pdetext_lib.text.numbers import BLANK
from pdetext_lib.text.reader.assembly import assemble
from pdetext_lib.text.reader.mentions import Account, Mention, Outside, account_of, unclear
from pdetext_lib.text.reader.notation import blank_value
from pdetext_lib.text.reader.pieces import Kind, Piece, cut
from pdetext_lib.text.reader.reading import Reading
from pdetext_lib.text.reader.roles import NONE, ROLES, STATEMENTS
from pdetext_lib.text.reader.tagger import MAX_TOKENS, Tagger, Tokens

SHIPPED = Path(__file__).parents[2] / "shipped" / "reader.safetensors"
MAX_CHARACTERS = 6000
DOUBT = 0.2  # a second reading of a piece that is at least this likely must be tried
MAX_DOUBTS = 8


class Tags(NamedTuple):
    roles: list[str]
    opens: list[bool]


class Doubt(NamedTuple):
    index: int
    tags: Tags  # with the other reading of that piece


class Reader:
    def __init__(self, tagger: Tagger) -> None:
        self.tagger = tagger

    def read(self, text: str) -> Reading:
        try:
            return _with_blanks(read_pieces(self.tagger, _checked(text), cut(text), assemble))
        except RecursionError:
            raise PdeTextError("A formula in the text is too long or too deeply nested. Simplify it.") from None


def read_pieces(tagger: Tagger, text: str, pieces: Sequence[Piece], interpret: Callable[[Account], Reading]) -> Reading:
    """The reading under the likeliest roles, unless a likely rival gives another problem."""
    tokens = tagger.tokenize(pieces)
    if len(tokens.ids) > MAX_TOKENS:
        raise PdeTextError(f"The text has {len(tokens.ids)} tokens, and the limit is {MAX_TOKENS}. Shorten it.")
    tags, doubts = _tagged(tagger, tokens)
    account = account_of(text, pieces, *tags)
    reading = interpret(account)
    for count, doubt in enumerate(doubts):
        words = account.quoted(Mention(NONE, pieces[doubt.index]))
        if count == MAX_DOUBTS:
            unclear(words)
        try:
            rival = interpret(account_of(text, pieces, *doubt.tags))
        except PdeTextError as error:
            if isinstance(error, Outside) and doubt.tags.roles[doubt.index].startswith("outside"):
                unclear(words, "It may lie outside the family. If not, word it more plainly")
            continue
        if (rival.outline, rival.values) != (reading.outline, reading.values) and rival.gaps.keys() <= reading.gaps.keys():
            unclear(words, "It can be read in two ways. Word it more plainly")
    return reading


@torch.inference_mode()
def _tagged(tagger: Tagger, tokens: Tokens) -> tuple[Tags, list[Doubt]]:
    role_scores, opening_scores = tagger([tokens])
    chances, best = role_scores.softmax(-1).topk(2)
    openings = opening_scores.sigmoid().tolist()
    tags = Tags([ROLES[index] for index in best[:, 0].tolist()], [chance > 0.5 for chance in openings])
    doubts = []
    for index, (chance, second) in enumerate(zip(chances[:, 1].tolist(), best[:, 1].tolist(), strict=True)):
        if chance > DOUBT:
            doubts.append(Doubt(index, tags._replace(roles=[*tags.roles[:index], ROLES[second], *tags.roles[index + 1 :]])))
        if DOUBT < openings[index] < 1 - DOUBT and tags.roles[index].partition(".")[0] in STATEMENTS:
            doubts.append(Doubt(index, tags._replace(opens=[*tags.opens[:index], not tags.opens[index], *tags.opens[index + 1 :]])))
    return tags, doubts


def _with_blanks(reading: Reading) -> Reading:
    """Each blank was read as a number of its own. Find where that number went."""
    blanks, values = [], dict(reading.values)
    for index in range(reading.text.count(BLANK)):
        names = [name for name, value in reading.values.items() if isinstance(value, float) and abs(value) == blank_value(index)]
        if not names:
            raise PdeTextError(f"Could not tell which coefficient blank {index + 1} stands for. Write its name before it.")
        blanks.append(tuple((name, int(math.copysign(1, values.pop(name)))) for name in names))
    if not blanks:
        return reading
    gap = f"Missing: the text has a blank, {BLANK}. Give its value, or let a model's `fill` find it."
    return replace(reading, values=values, blanks=tuple(blanks), gaps=reading.gaps | {"blanks": gap})


def _checked(text: Any) -> str:
    if not isinstance(text, str):
        raise PdeTextError(f"A description must be a string, not {type(text).__name__}.")
    if len(text) > MAX_CHARACTERS:
        raise PdeTextError(f"The text has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}. Shorten it.")
    if not any(map(str.isalpha, text)):
        raise PdeTextError("The text is empty, or has no words. Name an equation, its boundary and its values.")
    if text.encode(errors="replace").decode() != text:
        raise PdeTextError("The text holds broken Unicode (a lone surrogate). Type it again.")
    return text


def load_tagger(path: Path) -> Tagger:
    weights, notes = load_tensors(path, "Install pdetext again.")
    with torch.random.fork_rng(devices=[]):
        tagger = Tagger(notes["language_model"], notes["vocabulary"])
    tagger.load_state_dict(weights, strict=False)
    return tagger
