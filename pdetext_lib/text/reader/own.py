"""Read a text about a user's own equation. Its sentences and names give the coefficients; the tagger reads the rest."""

import math
import re
from dataclasses import dataclass, field, replace

from pdetext_lib.equations.family import Family
from pdetext_lib.problems.problem import DEFINED, Problem
from pdetext_lib.problems.walls import Row, Walls
from pdetext_lib.text.numbers import BLANK, find_numbers, mask_numbers
from pdetext_lib.text.reader import units
from pdetext_lib.text.reader.assembly import read_hints
from pdetext_lib.text.reader.boundaries import Boundaries
from pdetext_lib.text.reader.doubts import interpreted
from pdetext_lib.text.reader.extent import read_domain, read_time
from pdetext_lib.text.reader.links import link_distance, link_initial
from pdetext_lib.text.reader.material import Material
from pdetext_lib.text.reader.mentions import Account, Mention, Missing, agreed, unclear
from pdetext_lib.text.reader.notation import Span, blank_value
from pdetext_lib.text.reader.own_words import FILLERS, SENTENCE, OwnWords
from pdetext_lib.text.reader.pieces import Kind, Piece, cut
from pdetext_lib.text.reader.reading import Reading
from pdetext_lib.text.reader.roles import NONE, PLAIN
from pdetext_lib.text.reader.states import States
from pdetext_lib.text.reader.trees import split_unit, symbol
from pdetext_lib.text.reader.values import Values

LINKS = FILLERS | {":", "=", "(", '"', "~", "set", "equal", "about", "for", "as", "coefficient", "parameter", "be"}
ENDING = "(?:ing|e[sd]?|s)"
SETTING = ("wall", "side", "domain", "time", "initial")


@dataclass
class OwnText:
    """One text, read as one equation's. Whatever has been read is blanked out of `rest`."""

    text: str
    name: str
    family: Family
    words: OwnWords
    claims: dict[str, list[tuple[float | str, Mention]]] = field(default_factory=dict)
    known_sentences: int = 0

    def __post_init__(self) -> None:
        self.rest = self.text
        self.named = re.search(r"\b" + r"[\W_]*".join(re.findall(r"[^\W_]+", self.name)) + r"\b", self.text, re.I)
        for sentence in SENTENCE.finditer(self.text):
            self._read_sentence(sentence)
        self.pieces = self._read_names(cut(self.rest)) if self.rest.strip() else []

    @property
    def evidence(self) -> tuple[bool, int, int]:
        """How surely the text is about this equation."""
        in_range = 0 if self.words.sentences else len(self._fitting())
        return bool(self.named), len(self.claims.keys() & self.family.coefficients) + in_range, self.known_sentences

    def read(self) -> Reading:
        for name, (value, piece) in ({} if self.words.sentences else self._fitting()).items():
            self._claim(name, value, piece.span)
            self.pieces.remove(piece)
        if not self.pieces:
            return self._assembled(Account(self.text, [], []))
        return interpreted(self.text, self.pieces, self._assembled, self._role)

    def _claim(self, name: str, value: float | str, span: Span) -> None:
        self.claims.setdefault(name, []).append((value, Mention(NONE, Piece(self.text[slice(*span)], span))))

    def _read_sentence(self, sentence: re.Match) -> None:
        masked, numbers = mask_numbers(sentence[0])
        slots = self.words.sentences.get(masked)
        if slots is None or any(
            not slot.name and slot.factor not in (number.value, math.inf)
            for slot, number in zip(slots, numbers, strict=True)
        ):
            return
        for slot, number in zip(slots, numbers, strict=True):
            span = sentence.start() + number.start, sentence.start() + number.end
            value = blank_value(self.text.count(BLANK, 0, span[0])) if math.isnan(number.value) else number.value
            if slot.name:
                self._claim(slot.name, slot.factor * value, span)
        if masked in self.words.boundaries:
            self._claim("boundary", self.words.boundaries[masked], sentence.span())
        self.known_sentences += 1
        self.rest = self.rest[: sentence.start()] + " " * len(sentence[0]) + self.rest[sentence.end() :]

    def _read_names(self, pieces: list[Piece]) -> list[Piece]:
        """Take each value that stands beside a parameter's name, and return the other pieces."""
        names = {_key(called): name for called, name in self.words.names.items() if name}
        taken: set[int] = set()
        for index, piece in enumerate(pieces):
            if piece.kind != Kind.NUMBER:
                continue
            for step in (-1, 1):
                start = index if piece.name and step < 0 else index + step
                while (
                    0 <= start < len(pieces)
                    and start != index
                    and pieces[start].text.lower() in LINKS
                    and _key(pieces[start].text) not in names
                ):
                    start += step
                runs = [sorted(range(start, start + step * count, step)) for count in (6, 5, 4, 3, 2, 1)]
                runs = [run for run in runs if run[0] >= 0 and run[-1] < len(pieces) and not taken.intersection(run)]
                called = {_key(" ".join(pieces[at].name or pieces[at].text for at in run)): run for run in runs}
                if key := next((key for key in called if key in names), None):
                    self._claim(names[key], self._value(piece, names[key], pieces), piece.span)
                    taken.update(range(min(index, called[key][0]), max(index, called[key][-1]) + 1))
                    break
        start, end = self.named.span() if self.named else (0, 0)
        return [piece for index, piece in enumerate(pieces) if index not in taken and not start <= piece.span[0] < end]

    def _value(self, piece: Piece, name: str, pieces: list[Piece]) -> float:
        mention = Mention(NONE, piece)
        tree, unit = split_unit(piece.tree)
        value = Values(Account(self.text, pieces, [])).number(mention, PLAIN, tree)
        wanted = self.words.units.get(name)
        if unit and not (wanted and units.alike(unit, wanted)):
            advice = f"Give {name} in {units.written(wanted)}" if wanted else f"Give {name} without a unit"
            unclear(mention, f"{advice}, as the equation's own sentence does")
        return units.convert(value, unit, wanted) if unit and wanted else value

    def _fitting(self) -> dict[str, tuple[float, Piece]]:
        """Format 1 kept no sentences. There, a number belongs to the one open parameter in whose range it lies."""
        fitting: dict[str, tuple[float, Piece]] = {}
        numbers = [piece for piece in self.pieces if piece.kind == Kind.NUMBER and not piece.text.isalpha()]
        for piece in sorted(numbers, key=lambda piece: "." not in piece.text):  # a whole number may be a count
            if re.search(r"wall|boundar|edge|time|\bt ?=", self.text[: piece.span[1]].rpartition(". ")[2][-80:]):
                continue
            value = next((number.value for number in find_numbers(piece.text)), math.nan)
            ranges = {name: self.family.parameters[name] for name in self.family.coefficients}
            names = [name for name, span in ranges.items() if span.at(-0.05) <= value <= span.at(1.05)]
            names = [name for name in names if name not in (*self.claims, *fitting)]
            if len(names) == 1:
                fitting[names[0]] = value, piece
        return fitting

    def _role(self, piece: Piece, role: str) -> str:
        """Words that tell the physics are the equation's own business, and so are those of its sentences."""
        stem = re.escape(re.sub(rf"(?<=\w\w\w){ENDING}$", "", piece.text))
        is_own = any(re.search(rf"(?<!\w){stem}{ENDING}?(?!\w)", masked, re.I) for masked in self.words.sentences)
        if (piece.kind == Kind.WORD or piece.text.isalpha()) and not role.startswith((*SETTING, "hint")):
            return NONE if is_own or not self.words.sentences or (self.named and role.startswith("law")) else role
        return role

    def _assembled(self, account: Account) -> Reading:
        values = Values(account)
        material = Material(None, None, None, None)
        stated_domain = read_domain(account, values)
        domain = stated_domain or self.family.domain
        link_initial(account)
        link_distance(account, values, domain)
        time = read_time(account, values)
        gaps = {}
        try:
            initial = States(account, values, material, domain, not stated_domain, self.name).read("initial")
        except Missing as gap:
            initial, gaps["initial"] = None, str(gap)
        walls = Boundaries(account, values, material, domain, (0, 0), initial, is_water=False).read()
        claims = {name: list(each) for name, each in self.claims.items()}
        for name, value in Walls.of(walls).to_row().items() if walls else ():
            if not (
                name == "boundary_value"
                and (name in account.assumed or (value == 0 and name not in self.family.parameters))
            ):
                claims.setdefault(name, []).append((value, account.find("wall")[0]))
        row: Row = {"equation": self.name} | {name: agreed(name, each) for name, each in claims.items()}
        if len(self.family.boundaries) == 1 and not self.family.walls and not walls:
            row.setdefault("boundary", self.family.boundaries[0])
        needed = ["boundary"] * bool(self.family.boundaries) + self.family.names(row.get("boundary"))
        unstated = [name for name in needed if name not in row and not ("left" in row and name.startswith("boundary"))]
        hints = read_hints(account, unstated)
        for mention in account.mentions:
            if mention not in account.taken and mention.topic != "without":
                unclear(
                    account.quoted(mention),
                    f"The parameters of {self.name} are: {', '.join(self.family.parameters) or 'none'}",
                )
        spans = dict.fromkeys(row, self.named.span() if self.named else (0, 0))
        spans |= {name: span for name, span in account.spans.items() if name in (*row, "domain", "initial", "time")}
        spans |= {name: each[0][1].piece.span for name, each in self.claims.items()}
        reading = Reading(
            self.text, row, spans, tuple(unstated), hints, (), account.assumed, stated_domain, initial, time, gaps=gaps
        )
        return self._with_problem(reading)

    def _with_problem(self, reading: Reading) -> Reading:
        family = DEFINED.get(self.name)
        if not isinstance(family, Family):
            return reading
        if absent := [name for name in reading.unstated if name in family.coefficients]:
            return replace(
                reading, gaps=reading.gaps | {absent[0]: f"Missing: the text does not give {absent[0]}. Add it."}
            )
        usual = {"boundary": family.boundaries[0]} if "boundary" in reading.unstated else {}
        plain = family.problem(usual | reading.values)
        problem = Problem(plain.terms, plain.walls, reading.domain, reading.initial, reading.time)
        return reading.stating(problem)


def _key(called: str) -> str:
    """One spelling of a name. A lone letter keeps its case."""
    words = [symbol(word) for word in re.findall(r"[^\W_]+", called)]
    return " ".join(word if len(word) == 1 else word.lower() for word in words)
