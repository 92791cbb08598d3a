"""Interpret a text under its likeliest roles, and refuse it if a likely rival gives another problem."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import torch

from pdetext_lib.errors import PdeTextError
from pdetext_lib.text.reader.mentions import Account, Mention, account_of, unclear
from pdetext_lib.text.reader.pieces import Piece
from pdetext_lib.text.reader.reading import Reading
from pdetext_lib.text.reader.roles import NONE, ROLES, STATEMENTS
from pdetext_lib.text.reader.tagger import MAX_TOKENS, Tokens, shipped_tagger

DOUBT = 0.2  # a second reading of a piece that is at least this likely must be tried
MAX_DOUBTS = 10


class Tags(NamedTuple):
    roles: list[str]
    opens: list[bool]


class Doubt(NamedTuple):
    place: int
    tags: Tags  # with the other reading of the piece at that place


def interpreted(
    text: str,
    pieces: Sequence[Piece],
    interpret: Callable[[Account], Reading],
    amended: Callable[[Piece, str], str] = lambda piece, role: role,
) -> Reading:
    def reading_under(tags: Tags) -> Reading:
        return interpret(account_of(text, pieces, list(map(amended, pieces, tags.roles)), tags.opens))

    tokens = shipped_tagger().tokenize(pieces)
    if len(tokens.ids) > MAX_TOKENS:
        raise PdeTextError(f"The text has {len(tokens.ids)} tokens, and the limit is {MAX_TOKENS}. Shorten it.")
    tags, doubts = tagged(tokens)
    reading = reading_under(tags)
    for count, doubt in enumerate(doubts):
        piece = pieces[doubt.place]
        words = Account(text, pieces, []).quoted(Mention(NONE, piece))
        if count == MAX_DOUBTS:
            unclear(words)
        if amended(piece, doubt.tags.roles[doubt.place]).startswith("outside") and not piece.used:
            unclear(words, "It may lie outside the family. If not, word it more plainly")
        try:
            rival = reading_under(doubt.tags)
        except PdeTextError:
            continue
        if rival.meaning != reading.meaning and rival.gaps.keys() <= reading.gaps.keys():
            unclear(words, "It can be read in two ways. Word it more plainly")
    return reading


@lru_cache(maxsize=256)  # texts that differ only in their values have the same tokens
@torch.inference_mode()
def tagged(tokens: Tokens) -> tuple[Tags, list[Doubt]]:
    role_scores, opening_scores = shipped_tagger()([tokens])
    chances, best = role_scores.softmax(-1).topk(2)
    openings = opening_scores.sigmoid().tolist()
    tags = Tags([ROLES[index] for index in best[:, 0].tolist()], [chance > 0.5 for chance in openings])
    doubts = []
    for place, (chance, second) in enumerate(zip(chances[:, 1].tolist(), best[:, 1].tolist(), strict=True)):
        if chance > DOUBT:
            doubts.append(Doubt(place, tags._replace(roles=_with(tags.roles, place, ROLES[second]))))
        if DOUBT < openings[place] < 1 - DOUBT and tags.roles[place].partition(".")[0] in STATEMENTS:
            doubts.append(Doubt(place, tags._replace(opens=_with(tags.opens, place, not tags.opens[place]))))
    return tags, doubts


def _with[T](row: list[T], place: int, value: T) -> list[T]:
    return [*row[:place], value, *row[place + 1 :]]
