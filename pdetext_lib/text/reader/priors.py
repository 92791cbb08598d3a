"""What speaks against a role whatever the tagger thinks: a strange word, a wrong dimension, or no cue nearby.

The patterns in anchors.txt speak for one.
"""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from pdetext_lib.text.reader import units
from pdetext_lib.text.reader.mentions import SENTENCE_END, SYMBOL, TIMELY, WORD_VALUES
from pdetext_lib.text.reader.pieces import Kind, Piece
from pdetext_lib.text.reader.roles import FIELD, NONE, PLAIN, RISE, ROLES, SHAPE_WORDS, VALUES, Measure
from pdetext_lib.text.reader.tagger import Tagger
from pdetext_lib.text.reader.trees import units_in

STRANGE, MISFIT, UNCUED = 5.0, 4.0, 5.0  # each lowers the role's log odds by this much
REACH = 150  # characters on either side of a value, in which to look for its cue
# A value without a unit takes one of these roles only near such words.
CUES = {
    role: re.compile(words, re.I)
    for role, words in {
        "wall.flux": r"flux|heat|cool|\b[qJ](?:_\w+)? ?=",
        "wall.gradient": r"grad|deriv|slope|neum|nuem|flux|second.(?:kind|type)",
        "wall.film": r"robin|conve|transfer|exchang|newton|film|biot|htc|third.kind|\bh(?:_\w+)? ?[=:]",
        "wall.ambient": r"robin|conve|transfer|exchang|newton|film|ambient|surround|air\b|\bh(?:_\w+)? ?[=:]",
        "material.gravity": r"grav|\bg\b.*(?:water|swe|dam|wave)|(?:water|swe|dam|wave|venant|depth)(?s:.*)\bg\b",
        "material.reynolds": r"\bRe\b|reynolds",
        "material.density": r"dens|rho|ρ",
        "material.capacity": r"capac|specific|\bc(?:_?[pv])?(?:\b|_)|rho|ρ",
        "material.conductivity": r"conductiv|\b[kλ](?:\b|_)",
        "reaction.decay": r"deca|react|rate|los[st]|lose|consum|degrad|remov|sink|absor|die|death|mortal|relax|damp"
        r"|fad[ei]|kill|uptake|order|cool|break|destr|evapor|bleach|\b[kλγ]\b|lambda|gamma|\bper\b|/ ?[a-z]",
        "reaction.half_life": r"half",
        "reaction.lifetime": r"life ?time|e-fold|decay time|time constant|τ|tau",
        "reaction.doubling": r"doubl",
        "reaction.threshold": r"threshold|allee",
        "reaction.capacity": r"capacity|\bK\b|\bmax|saturat",
        "source.value": r"sourc|forc|generat|heat|emi[ts]|rhs|right.hand|\b[fSQ]\b|produc|releas|dissip|sink|consum"
        r"|driv|stir|rate",
    }.items()
}
MISFITS = {  # the roles that each kind of value seldom takes
    Kind.NUMBER: (
        "outside.shape",
        "outside.dimension",
        "outside.space",
        "domain.both",
        "initial.region",
        "law",
        "side.all",
    ),
    Kind.FORMULA: ("domain", "time", "side"),
    Kind.PAIR: ("material", "time", "wall", "initial.value"),
    Kind.INTERVAL: ("material", "wall", "initial.value"),
}
MISFITS |= dict.fromkeys((Kind.RANGE_X, Kind.RANGE_Y, Kind.REGION), ("wall.value", "initial.value", "source.value"))
SUPPLYING = re.compile(  # a source only has a shape in a text with one of these
    r"sourc|forc|generat|heat(?:e[rd]|ing|s)|emi[ts]|rhs|\b[fSQq]\b|produc|releas|dissip|sink|consum|driv|stir|rate"
    r"|inject|leak|suppl|laser|add|remov|\bper\b|/",
    re.I,
)
WATERY = re.compile(r"shallow|swe\b|venant|depth|deep|dam\b|wave|grav|\bg\b|\bh\b|bathym|surface", re.I)
ONE_WALL = re.compile(
    r"(?<![a-z])(?:left|right|top|bottom|upper|lower|north|south|east|west|inlet|inflow|entr|[xy] ?=)|\(0,|, ?0[,)]",
    re.I,
)
SLOPING = re.compile(r"grad|deriv|slope|neum|nuem|flux|second.(?:kind|type)|∂|partial|/ ?d|_[nxy]\b", re.I)
WORD_REACH = 50
SEALING = re.compile(  # a wall is only ever insulated near one of these
    r"\bno(?!rth)|n't|cannot|zero|\b0(?![.\d]*[1-9])|nul|nil|vanish|homog|negl|ignor|\bi[ns]+[uo]*l|adia|imp[e]|seal"
    r"|clos|reflec|symmetr|lag|tight|proof|free|fence|block|natural|undrain",
    re.I,
)
OTHER_UNITS = {  # that a measure may come in, beside its own
    "diffusivity": ("pascal * second",),
    "heat capacity": ("joule / meter ** 3 / kelvin",),
    "transfer": ("watt / meter ** 2 / kelvin", "meter / second"),
    "flux": ("watt / meter ** 2",),
    "supply": ("watt / meter ** 3", "1 / second ** 2"),
}
AMOUNTS = ("kelvin", "kilogram / meter ** 3", "mole / meter ** 3", "1 / meter ** 2", "1 / meter ** 3", "count")


def penalties(tagger: Tagger, text: str, pieces: Sequence[Piece]) -> Tensor:
    """(piece, role)"""
    rows = []
    sizes = [piece for piece in pieces if piece.kind == Kind.SIZE]  # a grid's has no unit, and two digits or more
    has_size = any(units_in(size.tree) or re.match(r"\d\D", size.text) for size in sizes) or " wide and " in text
    for piece in pieces:
        if piece.kind == Kind.WORD:
            nearby = text[max(0, piece.span[0] - WORD_REACH) : piece.span[1] + WORD_REACH]
            row = _of_word(tagger, piece.text.lower()).clone()
            if not SEALING.search(nearby):
                row[ROLES.index("wall.insulated")] += 2 * UNCUED
            rows.append(row)
            continue
        unit = next(iter(units_in(piece.tree)), "") if piece.kind not in (Kind.FORMULA, Kind.REGION) else ""
        row = _of_unit(unit) + _of_kind(piece.kind)
        start, end = piece.span
        nearby = text[max(0, start - REACH) : end + REACH]
        uncued = [
            role for role, cue in CUES.items() if (not unit or role.startswith("reaction")) and not cue.search(nearby)
        ]
        if not unit and not TIMELY.search(text[max(0, start - 30) : end + 16]):
            uncued.append("time.end")
        clause = SENTENCE_END.split(text[:end])[-1] + re.split(r"[.,;\n]", text[end : end + 30])[0]
        if not unit and not SLOPING.search(clause):
            uncued.append("wall.gradient")
        if not piece.used and not any(each.kind == Kind.REFERENCE and each.text == piece.name for each in pieces):
            uncued.append(SYMBOL)
        if has_size and piece.kind in (Kind.RANGE_X, Kind.RANGE_Y):
            uncued += ["domain.x", "domain.y"]
        row[list(map(ROLES.index, uncued))] += UNCUED
        rows.append(row)
    table = torch.stack(rows)
    if not SUPPLYING.search(text):
        table[:, [ROLES.index(f"source.{word}") for word in SHAPE_WORDS]] += UNCUED
    if not ONE_WALL.search(text):
        table[:, [ROLES.index("wall.region"), ROLES.index("wall.elsewhere")]] += 2 * UNCUED
    if not WATERY.search(text):
        table[:, [ROLES.index("outside.motion"), ROLES.index("outside.bed")]] += 2 * UNCUED
    for role, weight, pattern in _anchors():
        for found in pattern.finditer(text):
            start, end = found.span(found.lastindex or 0)
            for place, piece in enumerate(pieces):
                suits = role == NONE or (role in VALUES) == (piece.kind != Kind.WORD)
                if piece.span[0] < end and start < piece.span[1] and suits and piece.text not in "-–":
                    table[place, ROLES.index(role)] -= weight
    return table


@cache
def _anchors() -> list[tuple[str, float, re.Pattern]]:
    lines = Path(__file__).with_name("anchors.txt").read_text(encoding="utf-8").splitlines()
    anchors = [line.split(maxsplit=2) for line in lines if not line.startswith("#")]
    return [
        (role, float(weight), re.compile(pattern.replace("VALUE", r"\.?\d"), re.I)) for role, weight, pattern in anchors
    ]


@cache
def _of_word(tagger: Tagger, word: str) -> Tensor:
    parts = {tagger.tokenizer.speller.mended(part) for part in re.findall(r"[a-z]+", word)}
    stems = {part.removesuffix(ending) for part in parts for ending in ("", "s", "es", "ed", "d", "ing", "ly")}
    forms = {stem + ending for stem in stems for ending in ("", "s", "ed", "ing")} | {word}
    fits = [
        role == NONE or (word in WORD_VALUES if role in VALUES else not forms.isdisjoint(tagger.lexicon[role]))
        for role in ROLES
    ]
    return STRANGE * ~torch.tensor(fits)


@cache
def _of_kind(kind: Kind) -> Tensor:
    return MISFIT * torch.tensor([role.startswith(MISFITS.get(kind, ())) for role in ROLES])


@cache
def _of_unit(unit: str) -> Tensor:
    return MISFIT * ~torch.tensor([not unit or role not in VALUES or _fits(unit, VALUES[role]) for role in ROLES])


@cache
def _fits(unit: str, measure: Measure) -> bool:
    if measure == PLAIN or unit == "percent":
        return True
    if measure in (FIELD, RISE):
        return bool(units.field_unit(unit, is_level=True))
    own = measure.si or f"meter ** {measure.length} * second ** {measure.time}"
    options = [f"{amount} * {own}" for amount in AMOUNTS] if measure.field else [own]
    return any(units.alike(unit, option) for option in (*options, *OTHER_UNITS.get(measure.name, ())))
