"""Interpret a text under its likeliest roles, and refuse it if a likely rival gives another problem."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import torch

from pdetext_lib.errors import PdeTextError
from pdetext_lib.text.reader.mentions import Account, Mention, Outside, account_of, unclear
from pdetext_lib.text.reader.pieces import Piece
from pdetext_lib.text.reader.reading import Reading
from pdetext_lib.text.reader.roles import NONE, ROLES, STATEMENTS
from pdetext_lib.text.reader.tagger import MAX_TOKENS, Tokens, shipped_tagger

PLAUSIBLE = 0.04  # the odds against the likeliest tags, above which others are tried too
MAX_RIVALS = 12
CONFIDENCE = 0.8  # the share of the weight that the accepted reading must hold
# People seldom contradict themselves or leave out half a statement, so tags that lead there are likelier to be wrong.
INCOHERENT, INCOMPLETE = 0.05, 0.3


class Tags(NamedTuple):
    roles: list[str]
    opens: list[bool]
    odds: float = 1.0  # against the likeliest tags
    changed: int = 0  # a piece at which they differ from those


def interpreted(
    text: str,
    pieces: Sequence[Piece],
    interpret: Callable[[Account], Reading],
    amended: Callable[[Piece, str], str] = lambda piece, role: role,
) -> Reading:
    """Doubt that leaves the problem the same does not count."""
    tokens = shipped_tagger().tokenize(pieces)
    if len(tokens.ids) > MAX_TOKENS:
        raise PdeTextError(f"The text has {len(tokens.ids)} tokens, and the limit is {MAX_TOKENS}. Shorten it.")
    weights: dict[str, float] = defaultdict(float)
    outcomes: dict[str, tuple[Reading | PdeTextError, Tags]] = {}
    for tags in tagged(tokens):
        roles = list(map(amended, pieces, tags.roles))
        outcome: Reading | PdeTextError
        try:
            outcome = interpret(account_of(text, pieces, roles, tags.opens))
            meaning = repr((outcome.meaning, list(outcome.gaps)))
            weight = INCOMPLETE if outcome.gaps else 1.0
        except PdeTextError as error:
            outcome, meaning = error, "refused"
            weight = 1.0 if isinstance(error, Outside) and any(role.startswith("outside") for role in roles) else INCOHERENT
        weights[meaning] += tags.odds * weight
        outcomes.setdefault(meaning, (outcome, tags))
    best, *rivals = sorted(weights, key=lambda meaning: -weights[meaning])
    outcome, tags = outcomes[best]
    if isinstance(outcome, PdeTextError):
        raise outcome
    if weights[best] >= CONFIDENCE * sum(weights.values()):
        return outcome
    rival, other = outcomes[rivals[0]]
    if isinstance(rival, PdeTextError):
        raise rival if other.odds == 1 else PdeTextError(f"Not understood for certain. It may be this. {rival}")
    words = Account(text, pieces, []).quoted(Mention(NONE, pieces[other.changed or tags.changed]))
    unclear(words, "It can be read in two ways. Word it more plainly")


@lru_cache(maxsize=256)  # texts that differ only in their values have the same tokens
@torch.inference_mode()
def tagged(tokens: Tokens) -> list[Tags]:
    """The likeliest tags, and their plausible rivals."""
    role_scores, opening_scores = shipped_tagger()([tokens])
    scores, choices = role_scores.topk(3)
    best = Tags([ROLES[index] for index in choices[:, 0].tolist()], (opening_scores > 0).tolist())
    role_odds = (scores - scores[:, :1]).exp().tolist()
    opening_odds = (-opening_scores.abs()).exp().tolist()
    beam = [best]
    for place, role in enumerate(best.roles):
        changes = []
        for odds, index in zip(role_odds[place][1:], choices[place, 1:].tolist(), strict=True):
            if odds > PLAUSIBLE:
                changes += [Tags(_with(tags.roles, place, ROLES[index]), tags.opens, tags.odds * odds, place) for tags in beam]
        if opening_odds[place] > PLAUSIBLE and role.partition(".")[0] in STATEMENTS:
            flipped = not best.opens[place]
            changes += [Tags(tags.roles, _with(tags.opens, place, flipped), tags.odds * opening_odds[place], place) for tags in beam]
        beam = sorted(beam + changes, key=lambda tags: -tags.odds)[: MAX_RIVALS + 1]
    return [tags for tags in beam if tags.odds > PLAUSIBLE]


def _with[T](row: list[T], place: int, value: T) -> list[T]:
    return [*row[:place], value, *row[place + 1 :]]
