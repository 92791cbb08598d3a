"""What a text says, as mentions with roles, and the record of which of them have been used."""

import ast
import math
import re
from bisect import bisect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, NoReturn

from pdetext_lib.errors import PdeTextError
from pdetext_lib.text.reader.notation import Span
from pdetext_lib.text.reader.pieces import Kind, Piece
from pdetext_lib.text.reader.roles import NONE, OUTSIDE, STATEMENTS, VALUES
from pdetext_lib.text.reader.trees import units_in
from pdetext_lib.text.reader.units import TEMPERATURES, is_amount

SYMBOL = "symbol.constant"
WRITTEN = {Kind.LAW: "law.written", Kind.IDENTITY: "law.identity", Kind.EDGE: "wall.law", Kind.SLOPE: "wall.law"}
NAMED_SIDES = {
    "left": "left|west|xmin|(?-i:_[LW]$)",
    "right": "right|east|xmax|(?-i:_[RE]$)",
    "bottom": "bot|south|lower|ymin",
    "top": "top|north|upper|ymax",
}
WORD_VALUES = {"unit": 1.0, "earth": 9.81, "earth's": 9.81, "standard": 9.81, "clean": 0.0, "pure": 0.0}
# A value that the tagger calls harmless must be a whole number, or stand near one of these.
HARMLESS = re.compile(
    r"\b(?:d[txy]|steps?|timestep|spacing|mesh|grid|resolution|cfl|courant|[ar]?tol\w*|error|accura\w+|every|intervals?"
    r"|thick\w*|(?:out of|into) the (?:page|plane)|version|v\d|section|exercise|problem|example|question|fig\w*|table"
    r"|chapter|eq|homework|learning|took|cells?|points?|nodes|elements|not|than|instead|frames?|limits?|colou?r\w*"
    r"|contours?|python|dealias\w*|guess|modes|marks?|units? of|dpi)\b|_every",
    re.I,
)
NUMBERED = re.compile(  # a whole number that labels or counts
    r"\b(?:[Nn]\w{0,8}|seed|order|\w*dim\w*|id|[A-Z][a-z]+|run|case|test|lab|week|part|row|slide|try|of|al\."
    r"|trajectory|sample|sim\w*|trial|episode|batch|job|index|sheet|no\.|assignment|item|config\w*)"
    r"\W{1,4}\d[\d()]*$|\d ?[xX×] ?\d"
    r"|(?:from |\()(?:19|20)\d\d$"
)
CONTEXTS = {  # "q = 2" takes a role of these topics only in a text with such a word
    "initial": re.compile(
        r"init|start|begin|first|outset|origin|before|from|\bic\b|\bt ?= ?0"
        r"|[_a-z,] ?0\)? ?=|gauss|else|otherwise|inside|depth"
        r"|[<>≤≥]|\\le|dam|gate|deep|water|within|outside|rest|quar|half|radius",
        re.I,
    ),
    "wall": re.compile(
        r"wall|edge|bound|bord|side|face|left|right|top|bottom|\bbc|_b\b"
        r"|diri|neum|robin|rim|∂|partial|Γ|\b[xy] ?=|west|north",
        re.I,
    ),
}
SENTENCE_END = re.compile(r"[.?!]\s|\n")
DENIAL = re.compile(
    r"(?:\b(?:no|not|non|nor|zero|without|absence|negl\w+|ignor\w+)|n't)[ -](?:(?:\w+ )?\w+, )*(?:\w+ ){0,3}$", re.I
)
DISMISSAL = re.compile(
    r"(?:,? [\w']+){0,5} (?:negl|ignor|absent|omit|unimportant|irrelevant|plays? no)"
    r"|[\"=: ]+(?:none|null|off|false|0(?!\.\d*[1-9]))",
    re.I,
)
RELATIVE = re.compile(  # after a level or a time, these make it a difference or a multiple
    r" (?:colder|cooler|warmer|hotter|higher|deeper|shallower|(?:more|less|lower) than|(?:time ?)?steps|iterations"
    r"|(?:above|below) (?:the )?(?:ambient|background|surround|initial)"
    r"|(?:every|each|per) (?:sec|min|hour|day)|half-li|periods|turnover|time constants|\w+ times)"
)
UNCOUNTED = re.compile(  # a whole number before one of these counts nothing
    r" (?:at|on|in|for|to|less|plus|minus|above|below|\w+side|\w+where|throughout|along|across|wide|high|long|tall"
    r"|deep|degrees?|initially|per|when)\b"
)
ELSEWHERE = re.compile(r"(?: \w+){0,2} (?:elsewhere|outside|otherwise)")
NUMERICAL = ("h", "k", "tau", "theta")  # in a text that names its scheme
SCHEME = re.compile(r"scheme|mesh|finite.(?:diff|elem|vol)|crank|discreti[sz]", re.I)
SUPERSEDED = re.compile(r"(?:\(was|previously|(?:up|down|raised|lowered|changed|bumped|reduced) from) $")
STILL = re.compile(r"(?:h?[uv](?:_0)?|\w*(?:vel|discharge|momentum)\w*)=0(?:\.0)?")  # water at rest
WATER_LAW = re.compile(r"(?<![A-Za-z])(?:h ?(?:\\mathbf ?\{?)?[uv]|g ?h)(?![A-Za-z])(?! ?=)")
TIMELY = re.compile(  # a time without a unit stands near one of these
    r"\bt(?:\b|_|\d|[a-z]{1,5} ?[=:]|max|end|stop|final)|time|after|until|till|later|duration|horizon|final|output"
    r"|snapshot|\b(?:for|by|wait|end|stop|stop at|(?:run|up|go|it|\w+ate|evolve|solve|march|advance) to)\W{1,3}\d",
    re.I,
)


class Refusal(PdeTextError):
    """`spans` are those of the words that it quotes."""

    def __init__(self, message: str, *quoted: Mention) -> None:
        super().__init__(message)
        self.spans = [mention.piece.span for mention in quoted]


class Missing(Refusal):
    """The text leaves out something that cannot be assumed."""


@dataclass(frozen=True, eq=False)
class Mention:
    role: str
    piece: Piece  # for a run of words, all of them
    statement: int = 0

    @property
    def topic(self) -> str:
        return self.role.partition(".")[0]

    @property
    def part(self) -> str:
        return self.role.partition(".")[2]

    def __str__(self) -> str:
        text = " ".join(self.piece.text.split())
        return f'"{text if len(text) < 90 else text[:80] + "..."}"'


def outside(mention: Mention, reason: str) -> NoReturn:
    raise Refusal(f"Outside the family: {mention} {reason}.", mention)


def unclear(mention: Mention, advice: str = "Word it more plainly") -> NoReturn:
    raise Refusal(f"Not understood: {mention}. {advice}.", mention)


def contradiction(what: str, first: Mention, second: Mention) -> NoReturn:
    raise Refusal(f"Contradictory: {first} and {second} disagree on {what}. Keep one.", first, second)


def missing(mention: Mention, what: str) -> NoReturn:
    raise Missing(f"Missing: the text says {mention}, but does not give {what}. Add it.", mention)


def agreed[T](what: str, claims: Sequence[tuple[T, Mention]]) -> T | None:
    """The value on which all claims agree, if there are any."""
    for value, mention in claims[1:]:
        first: Any = claims[0][0]
        numbers = isinstance(value, float) and isinstance(first, float)
        if not (math.isclose(value, first, rel_tol=1e-6) if numbers else value == first):  # type: ignore[arg-type]
            contradiction(what, claims[0][1], mention)
    return claims[0][0] if claims else None


@dataclass
class Account:
    """The mentions of one text. Each must be taken by some part of the problem."""

    text: str
    pieces: Sequence[Piece]
    mentions: list[Mention]
    taken: set[Mention] = field(default_factory=set)
    spans: dict[str, Span] = field(default_factory=dict)
    assumed: dict[str, str] = field(default_factory=dict)

    def find(self, *roles: str) -> list[Mention]:
        """Those with one of these roles or topics."""
        return [mention for mention in self.mentions if mention.role in roles or mention.topic in roles]

    def take(self, *roles: str) -> list[Mention]:
        found = self.find(*roles)
        self.taken.update(found)
        return found

    def statements(self, *topics: str) -> list[list[Mention]]:
        groups: dict[int, list[Mention]] = {}
        for mention in self.take(*topics):
            groups.setdefault(mention.statement, []).append(mention)
        return list(groups.values())

    def cite(self, name: str, mentions: Iterable[Mention]) -> None:
        if spans := [mention.piece.span for mention in mentions]:
            self.spans[name] = min(start for start, _ in spans), max(end for _, end in spans)

    def before(self, mention: Mention, characters: int) -> str:
        start = mention.piece.span[0]
        return self.text[max(0, start - characters) : start]

    def words(self, pattern: str, beside: Mention | None = None) -> Mention | None:
        """The first words that match and are not denied, in the whole text or in the sentence of a mention."""
        for found in re.finditer(pattern, self.text, re.I):
            words = Mention(NONE, Piece(found[0], found.span()))
            start, end = sorted((found.start(), (beside or words).piece.span[0]))
            is_denied = DENIAL.search(self.before(words, 60)) or DISMISSAL.match(self.text, found.end())
            if not SENTENCE_END.search(self.text, start, end) and not is_denied:
                return words
        return None

    def quoted(self, mention: Mention, words: int = 3) -> Mention:
        """The mention with the words that lead up to it."""
        lead = re.search(rf"(?:\S*[^\s,.;:] +){{0,{words}}}$", self.before(mention, 60))
        return replace(mention, piece=replace(mention.piece, text=(lead[0] if lead else "") + mention.piece.text))


def named_sides(piece: Piece) -> set[str]:
    """The side in a name such as T_west."""
    return {side for side, names in NAMED_SIDES.items() if re.search(names, piece.name, re.I)}


def account_of(text: str, pieces: Sequence[Piece], roles: Sequence[str], opens: Sequence[bool]) -> Account:
    account = Account(text, pieces, [])
    roles = [_checked(account, piece, role, roles) for piece, role in zip(pieces, roles, strict=True)]
    roles = _one_topic_a_sentence(text, pieces, roles)
    statements: dict[str, int] = {}
    for index, (piece, role) in enumerate(zip(pieces, roles, strict=True)):
        role = SYMBOL if _only_defines(piece, role, pieces, roles) else role
        if role == NONE:
            continue
        topic = STATEMENTS.get(role.partition(".")[0], "")
        last = account.mentions[-1] if account.mentions else None
        adjoins = last and last.role == role and not text[last.piece.span[1] : piece.span[0]].strip(" -–")
        if last and adjoins and role not in VALUES and piece.kind == last.piece.kind == Kind.WORD:
            span = last.piece.span[0], piece.span[1]
            account.mentions[-1] = replace(last, piece=Piece(text[slice(*span)], span))
            continue
        if (
            opens[index]
            or topic not in statements
            or piece.kind == Kind.EDGE
            or (topic == "wall" and named_sides(piece))
        ):
            statements[topic] = index
        account.mentions.append(Mention(role, replace(piece, text=text[slice(*piece.span)]), statements[topic]))
    for mention in account.find("outside"):
        outside(account.quoted(mention), OUTSIDE[mention.part])
    return account


def _one_topic_a_sentence(text: str, pieces: Sequence[Piece], roles: Sequence[str]) -> list[str]:
    """A shape's place and size go with its value, to the initial state or to the source."""
    ends = [found.end() for found in SENTENCE_END.finditer(text)]
    settled = list(roles)
    for _, run in groupby(range(len(pieces)), lambda index: bisect(ends, pieces[index].span[0])):
        shapes = {index: roles[index].split(".") for index in run if roles[index].startswith(("initial.", "source."))}
        topics = {topic for topic, part in shapes.values() if part in ("value", "height")}
        for index, (_, part) in shapes.items():
            if len(topics) == 1 and part not in ("zero", "background", "amplitude", "stream", "u", "v", "other"):
                settled[index] = f"{min(topics)}.{part}"
            elif topics == {"source"} and (
                (part == "background" and re.fullmatch(r"0|zero", pieces[index].text))
                or (part == "zero" and ELSEWHERE.match(text, pieces[index].span[1]))
            ):
                settled[index] = "source.zero"
    return settled


def _checked(account: Account, piece: Piece, role: str, roles: Sequence[str]) -> str:
    """The role, once the piece's own form has had its say."""
    if piece.kind == Kind.WORD:
        return NONE if role in VALUES and piece.text.lower() not in WORD_VALUES else role
    mention = account.quoted(Mention(role, piece))
    if piece.kind in (*WRITTEN, Kind.BROKEN, Kind.SYMBOLIC) and WATER_LAW.search(piece.text):
        return "law.water"
    if role == "initial.value" and _is_ambience(account, piece):
        return NONE
    if role.startswith("outside") and piece.kind not in WRITTEN and not piece.used:
        return role
    if piece.kind == Kind.BROKEN:
        unclear(Mention(role, piece), "Write the formula out in full, with explicit brackets and *")
    if piece.kind == Kind.SOLID:
        outside(mention, OUTSIDE["dimension"])
    if piece.kind in WRITTEN:
        return WRITTEN[piece.kind]
    value = piece.text.rpartition("=")[2].strip()
    before, after = account.before(mention, 30), account.text[piece.span[1] :][:16]
    is_bare = not units_in(piece.tree)
    if piece.used:
        return role if role in VALUES and not role.startswith("outside") else SYMBOL
    is_sketch = not any(each.startswith("domain") for each in roles)  # and so gives the tagger little to go by
    cue = is_sketch and CONTEXTS.get(role.partition(".")[0])
    if cue and piece.name and piece.kind == Kind.NUMBER and not cue.search(account.text):
        unclear(mention, "Say what this symbol is")
    is_period = re.match(r"\$?-periodic", after) or (re.search("pi|π", value) and "periodic" in before + after)
    if role not in VALUES and piece.kind == Kind.NUMBER and is_period and not value.isalpha():
        return "domain.period"
    if role in ("time.end", "initial.value", "wall.value") and RELATIVE.match(account.text, piece.span[1]):
        unclear(mention, "Give the value itself, not a difference or a multiple")
    if role == "time.end" and is_sketch and is_bare and not TIMELY.search(f"{before}{piece.name} {piece.text}{after}"):
        unclear(mention, "Say what this value is")
    if role not in (NONE, *VALUES) and not (re.fullmatch(r"[A-Za-z]+|0|0\.0|[234]", value) or role.endswith("other")):
        unclear(mention, "Say what this value is")
    if (
        role == NONE
        and piece.kind not in (Kind.REFERENCE, Kind.RANGE_T)
        and not STILL.fullmatch(f"{piece.name}={value}")
        and not (value == "0" and "law.shallow_water" in roles and re.search(r"velocity(?: is|:) $", before))
        and not (piece.name in ("x", "y") and "wall.end" in roles)
        and not _is_ambience(account, piece)
        and not (piece.name in NUMERICAL and SCHEME.search(account.text))
    ):
        is_count = is_bare and re.fullmatch(r"[\d ×xXby^²()\[\],]+[a-z]?|[A-Za-z]+", value)
        counts = (
            value.isalpha()
            or not before.strip()
            or (re.match(r"[ -]?[A-Za-z]", after) and not UNCOUNTED.match(after))
            or NUMBERED.search(before + piece.text)
        )
        is_remark = piece.kind == Kind.SYMBOLIC and not any(
            isinstance(node, ast.Constant) for node in ast.walk(piece.tree)
        )
        clause = re.split(r"[.,;] |\n", before)[-1] + piece.text + re.split(r"[.,;] |\n", after)[0]
        if (
            not (is_count and counts and not re.search(r"\b(?:at|to|is) $", before))
            and not is_remark
            and not HARMLESS.search(f"{clause} {piece.name}")
            and not (value.lower() in ("one", "half") and re.match(" [a-z]", after) and not UNCOUNTED.match(after))
            and not SUPERSEDED.search(before)
        ):
            unclear(mention, "Say what this value is, or leave it out")
    return role


def _is_ambience(account: Account, piece: Piece) -> bool:
    """Whether it is the only temperature in a text about something else, as in "annealed at 950 °C"."""
    units = [unit for each in account.pieces for unit in units_in(each.tree)]
    temperatures = [unit for unit in units if unit in TEMPERATURES]
    others = [unit for unit in units if unit not in TEMPERATURES and (is_amount(unit) or unit == "percent")]
    is_thermal = any("kelvin *" in unit or "* kelvin" in unit for unit in units)
    return len(temperatures) == 1 and temperatures == units_in(piece.tree) and bool(others) and not is_thermal


def _only_defines(piece: Piece, role: str, pieces: Sequence[Piece], roles: Sequence[str]) -> bool:
    """Whether "k = 2" does nothing but give a value to a symbol that stands elsewhere."""
    users = [
        other
        for each, other in zip(pieces, roles, strict=True)
        if each is not piece and piece.name and piece.name in each.names
    ]
    if not piece.used:
        return (
            role != NONE
            and role in users
            and any(each.kind == Kind.REFERENCE and each.text == piece.name for each in pieces)
        )
    topic = role.partition(".")[0]
    if topic == "material":
        return role == "material.diffusivity" and WRITTEN[Kind.LAW] in users
    if topic in ("domain", "time") and piece.kind != Kind.PAIR:
        return any(user.startswith(topic) for user in users)
    return topic not in ("initial", "side") or any(not user.startswith("wall") for user in users)
