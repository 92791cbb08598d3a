"""Which walls each statement speaks of."""

import ast
import math
import re
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from pdetext_lib.problems.rectangles import Rectangle
from pdetext_lib.problems.walls import SIDES, Dirichlet, Neumann, Periodic, Robin, Wall
from pdetext_lib.text.reader.mentions import (
    Account,
    Mention,
    contradiction,
    missing,
    named_sides,
    outside,
    unclear,
)
from pdetext_lib.text.reader.pieces import Kind, places
from pdetext_lib.text.reader.roles import LENGTH
from pdetext_lib.text.reader.values import Values

NORMALS = {"left": (-1, 0), "right": (1, 0), "bottom": (0, -1), "top": (0, 1)}
OPPOSITE = {"left": "right", "right": "left", "bottom": "top", "top": "bottom"}
PAIRS = {"x": {"left", "right"}, "y": {"bottom", "top"}}
PLURAL = re.compile(r" (?:sides|edges|walls|faces|boundaries)\b")
COUNTS = {"two": 2, "2": 2, "three": 3, "3": 3}
COUNTED_REST = r"\b(?:(?:other|remaining) (?:two|three|[23])|(?:two|three|both|[23]) (?:others?|remaining))\b"
KINDS: dict[str, type[Wall]] = {"periodic": Periodic, "solid": Neumann, "insulated": Neumann, "open": Neumann}
KINDS |= dict.fromkeys(("value", "elsewhere", "end", "fixed", "zero", "no_slip", "unchanged"), Dirichlet)
KINDS |= dict.fromkeys(("gradient", "flux", "neumann"), Neumann) | dict.fromkeys(("film", "ambient", "robin"), Robin)


@dataclass
class Sides:
    """`velocity` tells the inlet from the outlet."""

    account: Account
    values: Values
    domain: Rectangle
    velocity: tuple[float, float]
    is_water: bool

    def conditions(self, statements: list[list[Mention]]) -> dict[str, list[Mention]]:
        """The conditions of each side. "The rest" waits for the others, and so does a statement that names no side."""
        said: dict[str, list[Mention]] = {side: [] for side in SIDES}
        waiting: list[tuple[set[str], list[Mention]]] = []
        latest: set[str] = set()
        previous: list[Mention] = []
        for statement in self._repaired(statements):
            conditions = [mention for mention in statement if mention.topic == "wall"]
            parts = {mention.part for mention in statement}
            sides = self._sides(statement, latest)
            if "opposite" in parts and sides and all(said[side] for side in sides):  # "the far end" is what is left
                statement = [
                    replace(each, role="side.vague") if each.part == "opposite" else each for each in statement
                ]
                parts, sides = parts | {"vague"}, set()
            if "same" in parts:
                conditions = self._likewise(statement, [said[side] for side in sides], previous)
                sides = {side for side in sides if not said[side]}
                statement = [mention for mention in statement if mention.topic == "side"] + conditions
            latest, previous = sides or latest, conditions
            if {"all", "except"} <= parts:
                sides = set()
            elif "all" in parts and "rest" not in parts and not sides:
                sides = set(SIDES)
            for side in sides:
                said[side] += conditions
            if parts & {"rest", "vague"} or not sides:
                waiting.append((sides, statement))
        free = [side for side in SIDES if not said[side]]
        for sides, statement in sorted(
            waiting, key=lambda each: not any(m.part in ("rest", "except") for m in each[1])
        ):
            conditions = [mention for mention in statement if mention.topic == "wall"]
            parts = {mention.part for mention in statement}
            kinds = {KINDS.get(mention.part) for mention in conditions} - {None}
            lacking = [
                side for side in SIDES if kinds and kinds == {KINDS.get(each.part) for each in said[side]} - {None}
            ]
            counted = [COUNTS.get(each.piece.text.split()[0].lower()) for each in statement if each.part == "vague"]
            is_counted = not sides and counted[:1] == [len(free)] and len(waiting) == 1  # "0 on three sides"
            if "vague" in parts and not is_counted and not sides and (len(free) != 1 or "rest" in parts):
                vague = next(mention for mention in statement if mention.part == "vague")
                missing(self.account.quoted(vague), "which side that is: left, right, bottom or top")
            if (
                "vague" in parts
                and "rest" not in parts
                and not is_counted
                and (len(free) != 1 or (sides and not self._lists_vague(statement)))
            ):
                continue
            if (
                lacking
                and not parts & {"rest", "except", "vague"}
                and (not free or parts <= {"film", "ambient", "robin"})
            ):
                targets = [
                    side
                    for side in lacking
                    if not parts & {each.part for each in said[side]} - {"fixed", "neumann", "robin"}
                ] or lacking
            else:
                targets = free or ([] if sides or parts <= {"fixed", "neumann"} else list(SIDES))
            self._check_count(statement, len(sides.union(targets)), len(targets))
            for side in targets:
                said[side] += conditions
            if parts & {"rest", "except", "vague"}:
                free = []
        return said

    def _likewise(self, statement: list[Mention], named: list[list[Mention]], previous: list[Mention]) -> list[Mention]:
        """The conditions of a wall that is "the same" as one that it names, or else as the last."""
        own = [mention for mention in statement if mention.topic == "wall" and mention.part != "same"]
        if any(mention.piece.kind != Kind.WORD for mention in own):
            return own
        same = next(mention for mention in statement if mention.part == "same")
        if not any(named) and re.match(r" as (?!before|above)", self.account.text[same.piece.span[1] :]):
            unclear(self.account.quoted(same), "State this wall's condition itself")
        return own + (next(filter(None, named), previous) or missing(same, "what it is the same as"))

    def _check_count(self, statement: list[Mention], *counts: int) -> None:
        """ "The other two" must be two."""
        for mention in statement:
            words = self.account.words(COUNTED_REST, beside=mention) if mention.part == "rest" else None
            if words and (2 if re.search("two|2|both", words.piece.text, re.I) else 3) not in counts:
                unclear(words, "The walls that were understood leave another number, so name each wall")

    def _lists_vague(self, statement: list[Mention]) -> bool:
        """ "The tip and the bottom" are two walls, and "the root, x = 0," is one."""
        ends = [end for mention in statement if mention.topic == "side" for end in mention.piece.span]
        return " and " in self.account.text[min(ends) : max(ends)]

    def _repaired(self, statements: list[list[Mention]]) -> list[list[Mention]]:
        """Statements that each hold a condition, with "10 and 20 respectively" taken apart."""
        whole: list[list[Mention]] = []
        pending: list[Mention] = []
        for first, second in pairwise(statements):  # "u = 0 | left, insulated right": the cut belongs after "left"
            runs = [list(run) for _, run in groupby(second, lambda mention: mention.topic)]
            between = self.account.text[first[-1].piece.span[1] : second[0].piece.span[0]].strip()
            lacks_sides = all(each.topic == "wall" for each in first)
            if lacks_sides and len(runs) == 3 and second[0].topic == "side" and between in ("", "on", "at"):
                first += runs[0]
                del second[: len(runs[0])]
        for statement in (part for joined in statements for part in _divided(joined)):
            conditions = [mention for mention in statement if mention.topic == "wall"]
            sides = [mention for mention in statement if mention.topic == "side"]
            levels = [mention for mention in conditions if mention.part in ("value", "gradient", "flux")]
            is_stepped = any(mention.part == "region" for mention in conditions)
            if not conditions and {mention.part for mention in sides} <= {"inlet", "outlet", "all", "vague"}:
                continue
            if self.is_water:  # all of whose walls are vertical
                statement = [
                    each
                    for each in statement
                    if each.part != "x" or "vertical" not in self.account.quoted(each, 1).piece.text
                ]
            if not conditions and any(mention.part == "except" for mention in sides) and whole:
                whole[-1] += sides
            elif not conditions:
                pending += sides
            elif len(levels) == len(sides) > 1 and len({level.part for level in levels}) == 1 and not is_stepped:
                words = [mention for mention in conditions if mention not in levels]
                whole += [[side, level, *words] for side, level in zip(sides, levels, strict=True)]
            else:
                whole.append(statement)
        for mention in pending:  # "the inlet is on the left" may only repeat what another statement says
            if not any(each.part == mention.part for statement in whole for each in statement) and mention.part not in (
                "inlet",
                "outlet",
            ):
                unclear(self.account.quoted(mention), "Say which condition holds on this wall")
        denied = [statement for statement in whole if any(each.part == "denied" for each in statement)]
        for statement in denied:
            conditions = [each for each in statement if each.part in KINDS or each.part == "law"]
            if not conditions and len(whole) == 1:
                missing(next(each for each in statement if each.part == "denied"), "the condition that holds instead")
            if not conditions:
                following = whole[whole.index(statement) + 1 :][:1]
                if following and all(each.topic == "wall" for each in following[0]):  # "not insulated: it is at 0"
                    following[0] += [each for each in statement if each.topic == "side"]
                whole.remove(statement)
        return whole

    def _sides(self, statement: list[Mention], latest: set[str]) -> set[str]:
        sides: set[str] = set()
        for mention in statement:
            part, piece = mention.part, mention.piece
            if part == "x" and re.search("side|lateral", piece.text, re.I) and self._ends_are_on_x():
                part = "y"
            if part in SIDES or part in PAIRS:
                sides |= PAIRS.get(part, {part})
            elif part in ("long", "short"):
                sides |= PAIRS["y" if (part == "long") == (self.domain.width >= self.domain.height) else "x"]
            elif part == "at" and piece.kind != Kind.WORD:
                sides.add(self._side_at(mention, piece.name, piece.tree))
            elif piece.kind == Kind.EDGE:
                sides |= {self._side_at(mention, axis, value) for axis, value in places(piece.tree) if axis != "t"}
            elif mention.topic == "wall":
                sides |= named_sides(piece)
        for mention in statement:
            if mention.part == "opposite" and not sides:
                sides = {OPPOSITE[side] for side in latest} or missing(mention, "what it lies opposite to")
        ends = [mention for mention in statement if mention.part in ("inlet", "outlet")]
        for mention in ends:
            if self.velocity.count(0) == 1 and not (
                mention.part == "outlet" and len(sides) == 1 and "outflow" in mention.piece.text
            ):
                sign = 1 if mention.part == "outlet" else -1
                side = max(SIDES, key=lambda side: sign * math.sumprod(NORMALS[side], self.velocity))
                if len(sides) == 1 and sides == {OPPOSITE[side]} and len(ends) == 1:
                    contradiction("which way the flow runs", mention, self.account.find("flow", "law.written")[0])
                sides.add(side)
            elif all(self.velocity) and not sides and PLURAL.match(self.account.text, mention.piece.span[1]):
                sign = 1 if mention.part == "outlet" else -1
                sides = {side for side in SIDES if sign * math.sumprod(NORMALS[side], self.velocity) > 0}
            elif not sides and not any(each.part == "all" for each in statement):
                missing(mention, "which side that is: left, right, bottom or top")
        return sides

    def _ends_are_on_x(self) -> bool:
        """If so, the "side walls" of a channel are its bottom and top."""
        is_along_x = self.velocity[0] and not self.velocity[1] and self.account.find("side.inlet", "side.outlet")
        is_long = self.domain.width > self.domain.height and self.account.find("side.short")
        return bool(is_along_x or is_long) and not self.account.find("side.top", "side.bottom", "side.y")

    def _side_at(self, mention: Mention, axis: str, tree: ast.expr) -> str:
        if axis not in PAIRS:
            unclear(mention, "Name a wall by its side, or as in x = 0")
        position = self.values.number(mention, LENGTH, tree)
        for side, bound in zip(SIDES, self.domain.bounds, strict=True):
            if side in PAIRS[axis] and abs(position - bound) < 1e-6 * self.domain.width:
                return side
        outside(mention, f"is not on a wall of the rectangle {self.domain.bounds}")


def _divided(statement: list[Mention]) -> list[list[Mention]]:
    """Take apart "sides, condition, sides, other condition", or the reverse, where the tagger has run them together."""
    runs = [list(run) for _, run in groupby(statement, lambda mention: mention.topic)]
    if len(runs) == 5 and all(each.part in ("ambient", "robin") for each in runs[0]):  # "air at 20 cools ..."
        runs = [runs[0] + runs[1], *runs[2:]]
    if len(runs) != 4:
        return [statement]
    halves = [runs[0] + runs[1], runs[2] + runs[3]]
    first, second = (
        {KINDS.get(each.part, Wall) for each in half if each.topic == "wall" and each.part not in ("in", "out")}
        for half in halves
    )
    repeated = any(
        all(any(each.part == part for each in half) for half in halves)
        for part in ("value", "film", "flux", "gradient")
    )
    return (
        halves
        if first and second and ((not first & second and Robin not in first | second) or repeated)
        else [statement]
    )
