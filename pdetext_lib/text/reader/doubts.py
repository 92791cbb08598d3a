"""Interpret a text under its likeliest roles and their rivals, and refuse it unless one problem clearly wins."""

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from torch import Tensor

from pdetext_lib.errors import PdeTextError
from pdetext_lib.problems.problem import STEADY
from pdetext_lib.text.reader.mentions import Account, Mention, Refusal, account_of, unclear
from pdetext_lib.text.reader.notation import Span
from pdetext_lib.text.reader.pieces import MAX_TOKENS, Kind, Piece
from pdetext_lib.text.reader.priors import penalties
from pdetext_lib.text.reader.reading import Reading
from pdetext_lib.text.reader.roles import NONE, ROLES, STATEMENTS, VALUES
from pdetext_lib.text.reader.tagger import shipped_tagger
from pdetext_lib.text.reader.tokens import Tokens

PLAUSIBLE = 0.1  # the odds against some tags, above which a rival is tried
CONFIDENCE = 0.8  # the share of the weight that the accepted reading must hold
# People seldom contradict themselves or leave out half a statement, so tags that lead there are likelier to be wrong.
INCOHERENT, INCOMPLETE, UNUSUAL = 0.003, 0.05, 0.1
MAX_TRIALS = 30
CHOICES = 4  # roles for each piece


class Tags(NamedTuple):
    roles: tuple[str, ...]
    opens: tuple[bool, ...]


class Change(NamedTuple):
    """Another role for some pieces or, without one, the opposite answer to whether a piece opens a statement."""

    odds: float
    place: int
    role: str | None
    length: int = 1

    def applied(self, tags: Tags) -> Tags:
        before, after = slice(self.place), slice(self.place + self.length, None)
        if self.role:
            return tags._replace(roles=(*tags.roles[before], *[self.role] * self.length, *tags.roles[after]))
        return tags._replace(opens=(*tags.opens[before], not tags.opens[self.place], *tags.opens[after]))


class Trial(NamedTuple):
    outcome: Reading | PdeTextError
    weight: float
    changes: tuple[Change, ...]


def interpreted(
    text: str,
    pieces: Sequence[Piece],
    interpret: Callable[[Account], Reading],
    amended: Callable[[Piece, str], str] = lambda piece, role: role,
) -> Reading:
    """Doubt that leaves the problem the same does not count."""

    def attempt(tags: Tags) -> Reading:
        return interpret(account_of(text, pieces, list(map(amended, pieces, tags.roles, strict=True)), tags.opens))

    by_meaning: dict[str, list[Trial]] = defaultdict(list)
    for trial in _trials(pieces, *tagged(text, pieces), attempt):
        outcome = trial.outcome
        by_meaning[repr((outcome.meaning, list(outcome.gaps))) if isinstance(outcome, Reading) else ""].append(trial)
    weights = {
        meaning: (sum if meaning else max)(trial.weight for trial in trials) for meaning, trials in by_meaning.items()
    }
    best, *rivals = sorted(weights, key=lambda meaning: -weights[meaning])
    first = by_meaning[best][0]
    if isinstance(first.outcome, PdeTextError):
        raise first.outcome
    if weights[best] >= CONFIDENCE * sum(weights.values()):
        return first.outcome
    rival = by_meaning[rivals[0]][0]
    if isinstance(rival.outcome, PdeTextError):
        raise (
            PdeTextError(f"Not understood for certain. It may be this. {rival.outcome}")
            if rival.changes
            else rival.outcome
        )
    if rival.outcome.gaps.keys() > first.outcome.gaps.keys() and not rival.changes:
        return rival.outcome
    place = next(
        change.place
        for change in (*rival.changes, *first.changes)
        if (change in first.changes) != (change in rival.changes)
    )
    unclear(
        Account(text, pieces, []).quoted(Mention(NONE, pieces[place])),
        "It can be read in two ways. Word it more plainly",
    )


def _trials(
    pieces: Sequence[Piece], likeliest: Tags, changes: list[Change], attempt: Callable[[Tags], Reading]
) -> Iterator[Trial]:
    """Best first. After a refusal, unlikelier changes are tried too, but only near the words that it quotes."""
    order = itertools.count()
    queue: list[tuple[float, int, tuple[Change, ...]]] = [(-1.0, next(order), ())]
    seen = {frozenset[Change]()}
    heaviest = 0.0
    for _ in range(MAX_TRIALS):
        if not queue or -queue[0][0] < PLAUSIBLE * heaviest:
            return
        negated, _, made = heapq.heappop(queue)
        tags = likeliest
        for change in made:
            tags = change.applied(tags)
        outcome: Reading | PdeTextError
        try:
            outcome = attempt(tags)
            weight, suspects = _plausibility(outcome), None
        except PdeTextError as error:
            outcome, suspects = error, error.spans if isinstance(error, Refusal) else None
            weight = 1.0 if any(role.startswith("outside") for role in tags.roles) else INCOHERENT
        yield Trial(outcome, -negated * weight, made)
        heaviest = max(heaviest, -negated * weight)
        for change in changes:
            is_new = all((change.place, bool(change.role)) != (each.place, bool(each.role)) for each in made)
            if (
                is_new
                and (suspects is None or _is_near(pieces[change.place], suspects))
                and frozenset((*made, change)) not in seen
            ):
                seen.add(frozenset((*made, change)))
                heapq.heappush(queue, (negated * change.odds, next(order), (*made, change)))


def _plausibility(reading: Reading) -> float:
    """Who gives a rectangle mostly gives the walls and the initial state too, unless the problem is steady."""
    if reading.gaps:
        return INCOMPLETE
    oddities = len(reading.assumed.keys() & {"boundary", "initial"}) if reading.domain and reading.time else 0
    return UNUSUAL ** (oddities + (reading.time == STEADY and reading.initial not in (None, 0)))


def _is_near(piece: Piece, spans: list[Span]) -> bool:
    start, end = piece.span
    reach = 40 if piece.kind == Kind.WORD else 100  # characters
    return any(start - reach <= last and first <= end + reach for first, last in spans)


def tagged(text: str, pieces: Sequence[Piece]) -> tuple[Tags, list[Change]]:
    """The likeliest tags, and the changes to them that are worth a thought."""
    tagger = shipped_tagger()
    tokens = tagger.tokenizer(pieces)
    if len(tokens.ids) > MAX_TOKENS:
        raise PdeTextError(f"The text has {len(tokens.ids)} tokens, and the limit is {MAX_TOKENS}. Shorten it.")
    role_scores, opening_scores = _scores(tokens)
    penalty = penalties(tagger, text, pieces)
    scores, choices = (role_scores - penalty).topk(CHOICES)
    likeliest = Tags(tuple(ROLES[index] for index in choices[:, 0].tolist()), tuple((opening_scores > 0).tolist()))
    odds = (scores - scores[:, :1]).exp()
    changes = []
    for place, rank in (odds[:, 1:] > PLAUSIBLE * INCOHERENT).nonzero().tolist():
        change = Change(odds[place, rank + 1].item(), place, ROLES[choices[place, rank + 1]])
        drops_value = change.role == NONE and likeliest.roles[place] in VALUES and not pieces[place].text.isalpha()
        if change.odds > PLAUSIBLE or not drops_value:
            changes.append(change)
    harmless = (role_scores[:, 0] - penalty[:, 0] - scores[:, 0]).exp().tolist()
    for role, run in itertools.groupby(range(len(pieces)), likeliest.roles.__getitem__):
        places = list(run)
        if role not in (NONE, *VALUES) and len(places) > 1:  # a phrase may be harmless as a whole
            changes.append(Change(min(harmless[place] for place in places), places[0], NONE, len(places)))
    for place, score in enumerate(opening_scores.tolist()):
        if likeliest.roles[place].partition(".")[0] in STATEMENTS:
            changes.append(Change(math.exp(-abs(score)), place, None))
    return likeliest, changes


@lru_cache(maxsize=256)  # texts that differ only in their values have the same tokens
def _scores(tokens: Tokens) -> tuple[Tensor, Tensor]:
    return shipped_tagger().scores(tokens)
