"""A small grammar whose expansions carry their own labels. The rules are in phrases/*.txt.

name:             starts a rule ("name+:" extends one from an earlier file); its choices follow, split by | or lines
3* a|b            a line whose choices count three times
[a|b|]            one of these
@rule             expands a rule; @@rule gives the same choice throughout one text
@topic.rule       the same, and makes `topic` current; @.rule keeps the topic; both fall back on `any.rule`
#                 a number for the current topic; the rule `topic.sets` can list the parameters that it sets
#{a -b}           a number for these topics: +a or -b is written without a sign, and means itself or its negative
#{_} #{~} #{?}    an irrelevant number; one that would suit the current topic; a quantity the equation lacks
<slot=answer ...> words that give this answer; the slot defaults to the topic, the answer to the equation
`x                the character x itself; ↵ is a line break
"""

import random
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from pdetext_lib.equations.ranges import Range
from pdetext_lib.text.numbers import find_numbers
from pdetext_lib.text.reader.labels import HINTS, MIXED, OTHER, UNKNOWN, Example
from pdetext_lib.text.reader.reading import Role, Span

Rules = Mapping[str, list[str]]
PHRASES = Path(__file__).parent / "phrases"

# Private-use characters bracket each labelled stretch while the text is shuffled and roughened.
OPEN, CLOSE = 0xE000, 0xE800
MARKER = re.compile("[\ue000-\uefff]")
_SYNTAX = re.compile(r"`.|@@?\w*(?:\.[a-z_]+)?|#(?:\{[^}]*\})?|<\S+ |[\[|\]>]|[^`@#<\[|\]>]+", re.A | re.S)


@cache
def load_rules(*files: str) -> dict[str, list[str]]:
    rules: dict[str, list[str]] = {}
    for file in files:
        for line in (PHRASES / f"{file}.txt").read_text(encoding="utf-8").splitlines():
            if line[:1].isalpha():
                name, _, line = line.partition(":")
                choices = rules.setdefault(name[:-1], []) if name.endswith("+") else []
                rules[name.removesuffix("+")] = choices
            if line.startswith(" "):
                weight = re.match(r" *(?:(\d+)\* )?", line)
                assert weight
                choices += _split(line[weight.end() :]) * int(weight[1] or 1)
    return rules


def escape(text: str) -> str:
    return re.sub(r"[`@#<>\[\]|]", r"`\g<0>", MARKER.sub(" ", text))


@dataclass
class Draft:
    """One text in the making. With `values`, numbers are those; otherwise they are drawn."""

    rules: Rules
    equation: str
    ranges: Mapping[str, Range]
    rng: random.Random
    values: Mapping[str, Any] | None = None
    marks: list[tuple[Any, Any]] = field(default_factory=list)  # (slot, answer) or (role, number as written)
    said: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._seed = self.rng.getrandbits(32)
        self._number_style = self.rng.choice([".2g", ".3g", ".3g", ".1e"])

    def write(self, template: str, topic: str = "") -> str:
        return self._write(_parse(template), topic, self.rng)

    def names(self, topic: str) -> list[str]:
        return self.rules.get(f"{topic}.sets", [topic])

    def finish(self, marked: str) -> Example | None:
        """The plain text with its labels; None if a number ran into its neighbours and now reads differently."""
        places = {ord(found[0]): found.start() - count for count, found in enumerate(MARKER.finditer(marked))}
        text = MARKER.sub("", marked)
        numbers = find_numbers(text)
        roles: list[Role] = [()] * len(numbers)
        answers: dict[str, str] = {}
        spans: dict[str, list[Span]] = {}
        for index, (what, value) in enumerate(self.marks):
            if OPEN + index not in places:
                continue
            start, end = places[OPEN + index], places[CLOSE + index]
            inside = [i for i, number in enumerate(numbers) if number.start < end and number.end > start]
            if isinstance(what, tuple):
                if len(inside) != 1 or abs(numbers[inside[0]].value) != abs(value):
                    return None
                flip = 1 if numbers[inside[0]].value == value or what == UNKNOWN else -1
                roles[inside[0]] = tuple((name, sign * flip) for name, sign in what)
            elif spelled := [i for i in inside if f"{numbers[i].value:g}" == value]:  # the zero of "zero-flux"
                roles[spelled[0]] = tuple(sorted({*roles[spelled[0]], (what, 1)}))
            else:
                answers[what] = _merge(what, answers.get(what, value), value)
                spans.setdefault(what, []).append((start, end))
        return Example(text, roles, answers, spans)

    def _write(self, nodes: tuple, topic: str, rng: random.Random) -> str:
        pieces = []
        for kind, what, *rest in nodes:
            if kind == "[":
                what = self._write(rng.choice(what), topic, rng)
            elif kind in ("@", "@@"):
                inner, dot, rule = what.partition(".")
                inner = (inner or topic) if dot else topic
                choices = (self.rules.get(f"{inner}.{rule}") or self.rules[f"any.{rule}"]) if dot else self.rules[what]
                chooser = random.Random(self._seed + len(choices)) if kind == "@@" else rng
                what = self._write(_parse(chooser.choice(choices)), inner, chooser)
            elif kind == "#":
                what = self._number(what.split() or [""], topic)
            elif kind == "<":
                slot, _, answer = what.partition("=")
                what = self._write(rest[0], topic, rng)
                for name in self.names(slot or topic):
                    what = self._mark(name, answer or self.equation, what)
                    self.said.add(name)
            pieces.append(what)
        return "".join(pieces)

    def _number(self, items: list[str], topic: str) -> str:
        role = tuple(
            (name, -1 if item.startswith("-") else 1)
            for item in items
            for name in self.names(item.lstrip("+-~") or topic)
        )
        name, sign = role[0]
        value = sign * self.values[name] if self.values else self._draw(name)
        if items[0].startswith(("+", "-")) and not self.values:
            value = abs(value) or 0.25
        written = f"{value:{'.6g' if self.values else self._number_style}}"
        if name == "_" or items == ["~"]:
            return written
        self.said.update(name for name, _ in role)
        shown = written if value or self.values or self.rng.random() < 0.5 else "zero"
        return self._mark(UNKNOWN if name == "?" else role, float(written), shown)

    def _draw(self, name: str) -> float:
        """Mostly a usual value, but often enough a wild one that only the words can be trusted."""
        span, dice = self.ranges.get(name), self.rng.random()
        if dice < 0.06:
            return self.rng.choice([0, 0, 0, 1, 1, 2, 3, 5, 10, 20, 100, 300, -1])
        if span is None or dice < 0.16:
            return 10 ** self.rng.uniform(*self.rng.choice([(-4, 0.5), (-11, 4)])) * self.rng.choice([1, 1, 1, 1, -1])
        if dice < 0.22 and (whole := [value for value in (-1, 0, 1, 2) if span.low <= value <= span.high]):
            return self.rng.choice(whole)
        return span.at(self.rng.random())

    def _mark(self, what: Any, value: Any, text: str) -> str:
        self.marks.append((what, value))
        return f"{chr(OPEN + len(self.marks) - 1)}{text}{chr(CLOSE + len(self.marks) - 1)}"


def _merge(slot: str, earlier: str, later: str) -> str:
    if earlier == later:
        return later
    return {"equation": OTHER, "boundary": MIXED}.get(slot, later if earlier in HINTS else earlier)


def _split(line: str) -> list[str]:
    choices, depth = [""], 0
    for token in _SYNTAX.findall(line):
        depth += (token[0] in "[<") - (token in "]>")
        if token == "|" and not depth:
            choices.append("")
        else:
            choices[-1] += token
    assert not depth, f"Unbalanced brackets in {line!r}"
    return choices


@lru_cache(maxsize=50_000)
def _parse(template: str) -> tuple:
    stack: list[tuple[str, list[list]]] = [("", [[]])]
    for token in _SYNTAX.findall(template):
        node: tuple
        if token[0] in "[<":
            stack.append((token, [[]]))
            continue
        if token == "|":
            stack[-1][1].append([])
            continue
        if token in "]>":
            opening, choices = stack.pop()
            node = ("[", choices) if token == "]" else ("<", opening[1:-1], choices[0])
        elif token[0] == "@":
            node = ("@@" if token[1] == "@" else "@", token.lstrip("@"))
        elif token[0] == "#":
            node = ("#", token[2:-1])
        else:
            node = ("", token.removeprefix("`").replace("↵", "\n"))
        stack[-1][1][-1].append(node)
    return tuple(stack[0][1][0])
