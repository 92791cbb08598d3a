"""Label an equation's own sentences, from nothing but the values that produced them, as grammar templates."""

import math
import random
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from pdetext_lib.equations.schema import Entry, Schema
from pdetext_lib.errors import PdeTextError
from pdetext_lib.problems.descriptions import DETAILS
from pdetext_lib.text.numbers import PLACEHOLDER, Number, mask_numbers
from pdetext_lib.text.reader.grammar import escape

Values = dict[str, Any]
Describe = Callable[[Values, str], str]
ROWS = 200  # for each equation

_PIECE = re.compile(rf"{re.escape(PLACEHOLDER)}|\w+|\s+|.")
_CLAUSE_END = re.compile(r"[,.;:(]|with|where|is|are|on|at|for")


@dataclass(frozen=True)
class Sentence:
    template: str
    rows: list[Values]
    subject: str  # the words that name the equation
    nouns: dict[str, str]  # the words before each parameter's number


@dataclass(frozen=True)
class _Use:
    row: int
    text: str
    numbers: list[Number]


def own_sentences(
    schema: Schema, describe: Describe, rows: Sequence[Values] | None, rng: random.Random
) -> dict[str, list[Sentence]]:
    """Each equation's distinct wordings, at every level of detail."""
    sentences = {}
    for equation, entry in schema.items():
        given = [{"equation": equation} | row for row in rows or [] if row.get("equation", equation) == equation]
        chosen = rng.sample(given, min(len(given), ROWS)) or [_draw(equation, entry, rng) for _ in range(ROWS)]
        wordings: dict[str, list[_Use]] = defaultdict(list)
        for index, row in enumerate(chosen):
            for text in dict.fromkeys(_described(describe, row, detail) for detail in DETAILS):
                masked, numbers = mask_numbers(text)
                wordings[masked].append(_Use(index, text, numbers))
        wordings = {masked: uses for masked, uses in wordings.items() if masked.strip()}
        if not wordings:
            raise PdeTextError(f"describe(values, detail) gave only empty text for {equation}. Return a sentence.")
        clues = _clues(entry, chosen, wordings)
        sentences[equation] = [_label(equation, entry, chosen, *each, clues) for each in wordings.items()]
    return sentences


def topics(entry: Entry) -> dict[str, str]:
    """What the grammar calls each parameter, since a user's names may hold any characters."""
    return {name: f"p{index}" for index, name in enumerate(entry.parameters)}


def _draw(equation: str, entry: Entry, rng: random.Random) -> Values:
    row: Values = {"equation": equation} | ({"boundary": rng.choice(entry.boundaries)} if entry.boundaries else {})
    return row | {name: entry.parameters[name].at(rng.random()) for name in entry.names(row.get("boundary"))}


def _described(describe: Describe, row: Values, detail: str) -> str:
    text = describe(dict(row), detail)
    if not isinstance(text, str):
        raise PdeTextError(f"describe(values, detail) must return a string, not {type(text).__name__}.")
    return text


def _pairs(masked: str) -> list[tuple[int, int, tuple[str, str]]]:
    """Neighbouring words, with the pieces that they start and end on."""
    words = [(index, piece) for index, piece in enumerate(_PIECE.findall(masked)) if piece[0].isalpha()]
    return [(i, j, (a, b)) for (i, a), (j, b) in pairwise(words)]


def _clues(entry: Entry, rows: list[Values], wordings: dict[str, list[_Use]]) -> dict[Any, list[str]]:
    """Pairs of words that go with one boundary, or with a narrow band of one parameter's size."""
    users: dict[tuple[str, str], set[int]] = defaultdict(set)
    for masked, uses in wordings.items():
        for *_, pair in _pairs(masked):
            users[pair].update(use.row for use in uses)
    clues = defaultdict(list)
    boundaries = [row.get("boundary") for row in rows]
    for pair, used in users.items():
        seen = {boundaries[row] for row in used}
        if len(seen) == 1 < len(set(boundaries)) and len(used) > 0.6 * boundaries.count(*seen):
            clues[pair].append(f"boundary={seen.pop()}")
    for name in entry.parameters:
        sizes = np.array([abs(row.get(name) or 0) for row in rows])
        ranks = ((sizes[:, None] > sizes).mean(1) + (sizes[:, None] >= sizes).mean(1)) / 2
        for pair, used in users.items():
            band = ranks[list(used)]
            if len(used) < 12 or ranks.std() < 0.2 or band.std() > 0.17 or name == "boundary_value":
                continue
            hint = "low" if band.mean() < 0.36 else "high" if band.mean() > 0.64 else "moderate"
            clues[pair].append(f"{topics(entry)[name]}={hint if sizes[list(used)].any() else 0}")
    return clues


def _label(
    equation: str, entry: Entry, rows: list[Values], masked: str, uses: list[_Use], clues: dict[Any, list[str]]
) -> Sentence:
    plain = _PIECE.findall(masked)
    pieces = [escape(piece) for piece in plain]
    nouns: dict[str, str] = {}
    for position, index in enumerate(index for index, piece in enumerate(plain) if piece == PLACEHOLDER):
        fitting = [
            (name, prefix)
            for prefix, sign in [("", 1), ("-", -1)]
            for name in entry.parameters
            if all(_shows(use, position, sign * (rows[use.row].get(name) or 0)) for use in uses)
            and any(rows[use.row].get(name) is not None for use in uses)
        ]
        if not fitting:
            pieces[index] = escape(uses[0].text[uses[0].numbers[position].start : uses[0].numbers[position].end])
            continue
        # Where values coincide, prefer the name that stands just before, then one not yet used.
        before = "".join(plain[max(0, index - 10) : index]).rpartition(PLACEHOLDER)[2]
        name, prefix = max(
            fitting, key=lambda fit: (not fit[1], fit[0].replace("_", " ") in before, fit[0] not in nouns)
        )
        pieces[index], nouns[name] = f"#{{{prefix}{topics(entry)[name]}}}", before

    words = re.findall(r"[^\W_]+", equation.lower())
    named = [index for index, piece in enumerate(plain) if piece.lower() in (*words, equation.lower())][: len(words)]
    ends = [i for i, piece in enumerate(plain) if i > 1 and (_CLAUSE_END.fullmatch(piece) or piece == PLACEHOLDER)]
    marks = defaultdict(list, {"equation": named or [0, (ends or [len(plain)])[0] - 1]})
    for first, last, pair in _pairs(masked):
        for clue in clues.get(pair, []):
            marks[clue] += [first, last]
    if len(entry.boundaries) == 1:
        marks[f"boundary={entry.boundaries[0]}"] = [i for i, p in enumerate(plain) if p.lower() in entry.boundaries]
    subject = "".join(plain[min(marks["equation"]) : max(marks["equation"]) + 1]).strip()
    for mark, indices in marks.items():
        for index in range(min(indices, default=0), min(max(indices, default=-1) + 1, len(pieces))):
            pieces[index] = f"<{mark} {pieces[index]}>" if plain[index].strip() else pieces[index]
    return Sentence("".join(pieces), [rows[use.row] for use in uses], subject, nouns)


def _shows(use: _Use, position: int, value: float) -> bool:
    """Whether this number is `value`, rounded to the digits that it shows."""
    number = use.numbers[position]
    digits = re.fullmatch(r"[-+]?\d*\.?(\d*)(?:e([-+]?\d+))?", use.text[number.start : number.end], re.I)
    step = 10.0 ** (int(digits[2] or 0) - len(digits[1])) if digits and number.value else 0
    if step >= 1 and abs(value) < 10:  # a small whole number is more often a count than a rounded value
        step = 0
    return math.isclose(number.value, value, rel_tol=6e-3, abs_tol=0.51 * step)
