"""The initial state or the source, from formulas and from shapes in words."""

import ast
import math
import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import batched, pairwise

import numpy as np

from pdetext_lib.problems.formulas import Formula, Quantity, written
from pdetext_lib.problems.rectangles import Rectangle
from pdetext_lib.text.reader.extent import condition
from pdetext_lib.text.reader.material import Material, has_unit
from pdetext_lib.text.reader.mentions import Account, Mention, agreed, missing, unclear
from pdetext_lib.text.reader.pieces import Kind
from pdetext_lib.text.reader.roles import LENGTH, PLAIN, Measure
from pdetext_lib.text.reader.trees import names_in, split_unit
from pdetext_lib.text.reader.units import TEMPERATURES
from pdetext_lib.text.reader.values import Values

type Shape = dict[str, list[Mention]]  # by the part of the role

POWER_DENSITY = Measure("heat generation", si="watt / meter ** 3")
LEVELS = ("value", "height")
SIZES = ("sigma", "variance", "fwhm", "radius", "diameter", "inner", "axis", "side", "width", "tall")
PLACES = ("centre", "x", "y", "middle", "origin", "left", "right", "bottom", "top", "region", "below", "above")
SINK = re.compile(  # the words before a rate that is lost
    r"\b(?:consum\w+|eats?|uptake|takes? up|deplet\w+|remov\w+|withdraw\w+|(?<!heat )sink|cool(?:ed|ing|s)|decays?"
    r"|los[st]|loses|destroyed|dies)\b"
    r"(?:(?!sourc|generat|produc|emit|heate|grow| and | but )[^.,;\d]|, (?=uniform|constant))*$",
    re.I,
)
DIP = (  # a shape with one of these in its sentence must fall below its surroundings somewhere
    r"\b(?:(?:less|minus) an?|subtract\w+|drawdown|dip|depression|deficit|trough|hollow|dent|negative|anticyclon\w+"
    r"|(?<!counter.)(?<!anti.)clockwise|cold spot|colder)\b"
)
OPPOSED = r"\b(?:opposite (?:sign|sense|spin|rotation|strength)|and opposite|counter.rotating|dipole)\b"
ALIKE = r"\b(?:equal|identical|same|opposite|twin|its negative|both|each)\b"
VORTICITY = re.compile(r"vorticity(?:(?!veloc|stream|component|force)[^.,;])*$")  # the words before one
CORNERS = ("left", "right", "bottom", "top")
SHARES = {"half": 1 / 2, "quarter": 1 / 4, "third": 1 / 3}
FWHM = 2 * math.sqrt(2 * math.log(2))  # in standard deviations
USUAL_WIDTH = 0.1  # of the shorter side, for a spot whose size is not given
AXES = {"x": ("left", "right"), "y": ("bottom", "top")}


@dataclass
class States:
    """Reads one topic, "initial" or "source". In a `sketch`, which has no scales of its own, sizes may be assumed."""

    account: Account
    values: Values
    material: Material
    domain: Rectangle
    sketch: bool
    equation: str

    def read(self, topic: str) -> Quantity | None:
        statements = [
            [each for each in statement if each.part != "amplitude"] for statement in self.account.statements(topic)
        ]
        mentions = [mention for statement in statements for mention in statement]
        if not mentions:
            return None
        self.account.cite(topic, mentions)
        if self.equation == "navier_stokes" and (vorticity := self._from_velocity(mentions)) is not None:
            return vorticity
        shapes, grounds = self._sorted(statements)
        zeros = [(0.0, each) for each in grounds if each.part == "zero"]
        levels = [(self._level(each, None), self.account.quoted(each)) for each in grounds if each.part != "zero"]
        ground = agreed(f"the {topic} value", levels if self.equation == "shallow_water" else levels + zeros)
        if not shapes:
            return ground
        if self.sketch and ground is None and [shape.keys() for shape in shapes] == [{"spot"}] and topic == "initial":
            self.account.assumed["initial"] = f"the usual state, for {mentions[0]}"
            return None
        if len(shapes) + len(grounds) > 1 and (others := [shape["other"][0] for shape in shapes if "other" in shape]):
            missing(self.account.quoted(others[0]), "it as a formula in x and y")
        state = self._drawn(shapes, "0" if ground is None else written(ground))
        if ground is None and topic == "initial" and self._shows_ground(shapes, state):
            if self.values.field_unit in TEMPERATURES or self.equation == "shallow_water":
                missing(self.account.quoted(mentions[0]), "the initial value everywhere else")
            self.account.assumed["background"] = "0"
        drawn = self.values.evaluated(mentions[0], state)
        self._check_signs(mentions, drawn, ground or 0.0)
        return drawn

    def _check_signs(self, mentions: list[Mention], drawn: Quantity, ground: Quantity) -> None:
        """The words beside the shapes must agree with which way they point."""
        if not isinstance(drawn, Formula) or isinstance(ground, Formula):
            return
        x, y = self.domain.axes((64, 64), offset=0.4142)
        excess = drawn(x[:, None], y) - ground
        for pattern, extreme in ((f"{DIP}|{OPPOSED}", -np.min(excess)), (OPPOSED, np.max(excess))):
            for mention in mentions if extreme < 1e-12 else []:
                if words := self.account.words(pattern, beside=mention):
                    unclear(self.account.quoted(words), "Give each shape's height with its sign")

    def _shows_ground(self, shapes: list[Shape], state: str) -> bool:
        x, y = self.domain.axes((37, 41), offset=0.4142)
        return not np.array_equal(
            Formula(state).__call__(x[:, None], y), Formula(self._drawn(shapes, "1"))(x[:, None], y)
        )

    def _sorted(self, statements: list[list[Mention]]) -> tuple[list[Shape], list[Mention]]:
        """The shapes, and the mentions of what lies around them. What only one statement gives is shared."""
        shapes: list[Shape] = []
        grounds: list[Mention] = []
        for statement in (part for joined in statements for part in _divided(joined)):
            shape: Shape = defaultdict(list)
            for mention in statement:
                (grounds if mention.part in ("background", "zero") else shape[mention.part]).append(mention)
            is_empty = "half" in shape and not shape.keys() & LEVELS and any(each.part == "zero" for each in statement)
            if is_empty and len(shapes) == 1 and "half" in shapes[0]:  # "2 in one half, and nothing in the other"
                continue
            if "other" in shape:
                shapes.append(shape)
            elif shape.keys() <= {"value", "negative"} and not (shapes and not shapes[-1].keys() & {*LEVELS}):
                grounds += shape.get("value", [])
            elif (
                shapes
                and not shape.keys() & shapes[-1].keys() - {"gaussian", "spot", "disc", "patch"}
                and not (_is_whole(shape) and _is_whole(shapes[-1]))
            ):
                shapes[-1] |= shape
            else:
                shapes.append(dict(shape))
        for shape in shapes:
            for other in shapes:
                if not shape.keys() & {*SIZES, "region", "below", "above", *SHARES} and shape.keys() & PLACES:
                    shape |= {part: other[part] for part in other.keys() & {*SIZES, "gaussian", "disc", "patch"}}
        for earlier, shape in pairwise(shapes):  # "and an equal and opposite one at (1, 2)"
            first = next(iter(shape.values()))[0]
            if not shape.keys() & LEVELS and shape.keys() & PLACES and self.account.words(ALIKE, beside=first):
                shape |= {part: earlier[part][-1:] for part in earlier.keys() & LEVELS}
        return shapes, grounds

    def _drawn(self, shapes: list[Shape], ground: str) -> str:
        state = ground
        for shape in shapes:
            if "other" in shape:
                state = self._ramp(shape)
                continue
            for single in self._singles(shape):
                first = self.account.quoted(next(iter(single.values()))[0])
                is_bell = single.keys() & {"gaussian", "sigma", "variance", "fwhm"} or (
                    "spot" in single and not single.keys() & SIZES
                )
                levels = [each for part in LEVELS for each in single.get(part, [])]
                claims = [(self._level(each, single), self.account.quoted(each)) for each in levels]
                level = agreed("the shape's value", claims)
                if level is None and self.account.words("indicator|characteristic function", beside=first):
                    level = 1.0
                if level is None and not (self.sketch and is_bell):
                    missing(first, "its value")
                if level is None:
                    self.account.assumed["height"] = "1"
                value = "-1" if level is None and "negative" in single else written(1.0 if level is None else level)
                is_added = "value" not in single or first.topic == "source" or ground == "0"
                if isinstance(level, Formula) and not single.keys() & {*PLACES, *SIZES}:
                    state = _sum(state, f"({value})")
                elif is_bell:
                    height = f"({value})" if is_added else f"({value} - ({ground}))"
                    state = _sum(state, f"{height} * exp(-({self._bell(single, first)}))")
                elif not single.keys() & {*PLACES, *SIZES}:
                    missing(first, "its place and size")
                else:
                    inside = _sum(ground, f"({value})") if "value" not in single else value
                    state = f"where({self._inside_domain(self._condition(single, first), first)}, {inside}, {state})"
        return state

    def _inside_domain(self, inside: str, first: Mention) -> str:
        covered = self.values.evaluated(first, f"where({inside}, 1, 0)")
        if not isinstance(covered, Formula) or not covered.on_cells(*self.domain.axes((64, 64))).any():
            unclear(first, f"Its region lies outside the rectangle {self.domain.bounds}")
        return inside

    def _ramp(self, shape: Shape) -> str:
        """ "Linearly from 2 at the left to 1 at the right"."""
        ends = sorted((each for part in CORNERS for each in shape.get(part, [])), key=_start)
        axes = [axis for axis, parts in AXES.items() if sorted(parts) == sorted(end.part for end in ends)]
        is_linear = any("linear" in each.piece.text for each in shape["other"])
        if not (is_linear and axes and len(shape.get("value", [])) == 2) or shape.keys() - {"other", "value", *CORNERS}:
            missing(self.account.quoted(shape["other"][0]), "it as a formula in x and y")
        at = {end.part: self.values.number(level) for end, level in zip(ends, shape["value"], strict=True)}
        low, high = (at[part] for part in AXES[axes[0]])
        start, length = (self.domain.x0, self.domain.width) if axes == ["x"] else (self.domain.y0, self.domain.height)
        return f"{low!r} + {(high - low) / length!r} * ({axes[0]} - {start!r})"

    def _singles(self, shape: Shape) -> list[Shape]:
        """One shape for each centre, as in "bumps of heights 1 and 2 at (0, 0) and (1, 1)"."""
        count = max(len(shape.get("centre", [])), len(shape.get("x", [])), 1)
        for mention in shape.get("count", []):
            if mention.piece.kind == Kind.WORD or (
                self.values.number(mention) != count
                and len(self.account.find(f"{mention.topic}.centre", f"{mention.topic}.x"))
                != self.values.number(mention)
            ):
                missing(
                    self.account.quoted(next(iter(shape.get("spot", [mention]))), 2),
                    "the place, size and height of each",
                )
        if shape.keys() <= {"count", "gaussian", "spot", "disc"} and "count" in shape:
            return []
        if (
            "quarter" in shape
            and len(corners := sorted((each for part in CORNERS for each in shape.get(part, [])), key=_start)) > 2
        ):
            others = {part: each for part, each in shape.items() if part not in CORNERS}
            return [others | {each.part: [each] for each in pair} for pair in batched(corners, 2, strict=False)]
        if count == 1:
            return [shape]
        levels = [each for part in LEVELS for each in shape.get(part, [])]
        if "negative" in shape and len(levels) > 1 and not any(map(_has_minus, levels)):  # it may belong to any
            unclear(self.account.quoted(shape["negative"][0]), "Give each shape's height with its sign")
        for part in shape.keys() & LEVELS:  # "3 at A and B, and -3 at C and D"
            if (
                1 < len(shape[part]) < count
                and "centre" in shape
                and _start(shape[part][0]) < _start(shape["centre"][0])
            ):
                shape = shape | {
                    part: [
                        [each for each in shape[part] if _start(each) < _start(centre)][-1]
                        for centre in shape["centre"]
                    ]
                }
        return [
            {part: each[index : index + 1] if len(each) == count else each for part, each in shape.items()}
            for index in range(count)
        ]

    def _level(self, mention: Mention, shape: Shape | None) -> Quantity:
        scale = 1.0
        if has_unit(mention, self.values, POWER_DENSITY.si):
            level = self.values.quantity(mention, POWER_DENSITY)
            scale = self.values.degree / (
                self.material.heat_capacity or missing(mention, "the density and the specific heat")
            )
        else:
            level = self.values.quantity(mention)
            if mention.topic == "source" and not self.values.units_of(mention.piece.tree):
                scale = 1 / (self.material.heat_capacity or 1)
        signs = self.account.find(f"{mention.topic}.negative")
        negative = "negative" in shape if shape else any(each.statement == mention.statement for each in signs)
        if mention.topic == "source":
            negative |= bool(SINK.search(self.account.before(mention, 60)))
        if (
            negative
            and (mention.topic == "source" or mention.part == "height" or self._flips(mention))
            and not (isinstance(level, float) and level < 0)
        ):
            scale *= self._sign(mention)
        if scale == 1 or isinstance(level, float):
            return level * scale if isinstance(level, float) else level
        return self.values.evaluated(mention, f"{scale!r} * ({level})")

    def _sign(self, mention: Mention) -> int:
        """A word such as "cold" turns a value round, unless it belongs to another that has its own minus sign."""
        others = self.account.find(*(f"{mention.topic}.{part}" for part in LEVELS))
        if not any(map(_has_minus, others)):
            return -1
        if not self.account.words(r"\b(?:hot|warm|positive)\b", beside=mention):
            unclear(self.account.quoted(mention), "Give each shape's height with its sign")
        return 1

    def _flips(self, mention: Mention) -> bool:
        """Whether "negative" turns a peak value round, as it does not for a cold spot at 5 degrees."""
        return self.equation == "navier_stokes" or bool(self.account.words(ALIKE, beside=mention))

    def _sizes(self, shape: Shape, part: str) -> list[float]:
        return [size for mention in shape.get(part, []) for size in self.values.numbers(mention)]

    def _centre(self, shape: Shape, first: Mention, axis: str, reach: float = 0.0) -> float:
        """Where the shape's middle lies along one axis. `reach` is half its extent, to stand it against a wall."""
        index = "xy".index(axis)
        low, high = self.domain.bounds[2 * index : 2 * index + 2]
        claims = [(self.values.number(each), each) for each in shape.get(axis, [])]
        for mention in shape.get("centre", []):
            point = self.values.numbers(mention)
            claims.append((point[index] if len(point) == 2 else unclear(mention, "Give a centre as (x, y)"), mention))
        walls = [part for part in AXES[axis] if part in shape]
        if not claims and walls:
            near = self.account.before(shape[walls[0]][0], 20)
            exact = (reach or "corner" in shape) and not re.search(r"near|toward|close", near)
            if re.search(r"(?:midpoint|middle|cent(?:re|er)) of (?:the|its) $", near) and "half" not in shape:
                return low + reach if walls[0] == AXES[axis][0] else high - reach
            if not exact:
                self._assume(first, "place", "a quarter of the way in from the wall")
            inset = reach if exact else (high - low) / 4
            return low + inset if walls[0] == AXES[axis][0] else high - inset
        claims += [(0.0, each) for each in shape.get("origin", [])]
        if not claims and not shape.keys() & {"middle", *CORNERS}:
            self._assume(first, "place", "the middle")
        centre = agreed("the shape's centre", claims)
        if centre is not None and not low - (high - low) / 4 <= centre <= high + (high - low) / 4:
            unclear(claims[0][1], f"That place lies outside the rectangle {self.domain.bounds}")
        return (low + high) / 2 if centre is None else centre

    def _assume(self, first: Mention, what: str, value: str) -> None:
        if not self.sketch:
            missing(first, f"its exact {what}")
        self.account.assumed[what] = value

    def _offset(self, shape: Shape, first: Mention, axis: str, reach: float = 0.0) -> str:
        centre = self._centre(shape, first, axis, reach)
        return f"({axis} {'-' if centre > 0 else '+'} {abs(centre)!r})" if centre else axis

    def _bell(self, shape: Shape, first: Mention) -> str:
        """The exponent of a Gaussian, without its sign."""
        sigmas = self._sizes(shape, "sigma") + [width / FWHM for width in self._sizes(shape, "fwhm")]
        sigmas += [math.sqrt(abs(variance)) for variance in self._sizes(shape, "variance")]
        if re.search("e-fold|1/e", self.account.text):
            sigmas = [radius / math.sqrt(2) for radius in sigmas + self._sizes(shape, "radius")]
        elif others := shape.keys() & {*SIZES[3:], "region", "below", "above"}:
            unclear(self.account.quoted(shape[others.pop()][0]), "Give a Gaussian's size as its standard deviation")
        if not sigmas:
            sigmas = [USUAL_WIDTH * min(self.domain.width, self.domain.height)]
            self._assume(first, "width", f"a standard deviation of {sigmas[0]:g}")
        if len(sigmas) > 2 or min(sigmas) <= 0:
            unclear(first, "Give one positive standard deviation, or one for each axis")
        if len(sigmas) == 2 and re.search(r"y\W*=|\by\b", shape["sigma"][0].piece.text if "sigma" in shape else ""):
            sigmas.reverse()
        along = zip("xy", (sigmas[0], sigmas[-1]), strict=True)
        return " + ".join(f"{self._offset(shape, first, axis)} ** 2 / (2 * {sigma!r} ** 2)" for axis, sigma in along)

    def _condition(self, shape: Shape, first: Mention) -> str:
        conditions = [self._region(mention, shape, first) for mention in shape.get("region", [])]
        gaps = [
            self.account.text[one.piece.span[1] : _start(other)] for one, other in pairwise(shape.get("region", []))
        ]
        joints = [" | " if re.search(r"\bor\b|∪|\\cup", gap) else " & " for gap in gaps]
        if " | " in joints:
            conditions = ["".join(f"{joint}({each})" for joint, each in zip(["", *joints], conditions, strict=True))]
        for part, relation in (("below", "<"), ("above", ">")):
            for mention in shape.get(part, []):
                axis = mention.piece.name if mention.piece.name in AXES else unclear(self.account.quoted(mention))
                if not shape.get("region"):  # beside "x < 3", a gate at x = 3 adds nothing
                    conditions.append(f"{axis} {relation} ({written(self.values.quantity(mention))})")
        radii = self._sizes(shape, "radius") + [size / 2 for size in self._sizes(shape, "diameter")]
        sides = self._sizes(shape, "side") + self._sizes(shape, "width") + self._sizes(shape, "tall")
        if "patch" in shape and radii:
            radii, sides = [], [2 * radius for radius in radii]
        if "disc" in shape and sides:
            radii, sides = [side / 2 for side in sides], []
        walled = [axis for axis, parts in AXES.items() if shape.keys() & parts]
        if semi_axes := self._sizes(shape, "axis"):
            order = re.findall(r"\b(?:[xy]|horizont|vertical)", self.account.text[_start(shape["axis"][0]) :][:40])
            if len(semi_axes) != 2 or radii or sides or order[:1] not in (["x"], ["horizont"]):
                unclear(first, "Give the ellipse as an inequality in x and y")
            x, y = (self._offset(shape, first, axis) for axis in "xy")
            conditions.append(f"hypot({x} / {semi_axes[0]!r}, {y} / {semi_axes[1]!r}) < 1")
        elif radii:
            radii = sorted({*radii, *self._sizes(shape, "inner")})
            if len(radii) != (2 if shape.keys() & {"ring", "inner"} else 1):
                unclear(first, "Give a disc one radius, and a ring two")
            distance = f"hypot({self._offset(shape, first, 'x')}, {self._offset(shape, first, 'y')})"
            conditions.append(" < ".join([*map(repr, radii[:-1]), distance, repr(radii[-1])]))
        elif sides:
            is_strip = "patch" not in shape and len(sides) == 1
            axes = (
                ["x"]
                if "column" in shape
                else ["y"]
                if "row" in shape
                else walled
                if is_strip and walled
                else ["x", "y"]
            )
            if len(sides) > len(axes) or (len(sides) < len(axes) and "side" not in shape and "radius" not in shape):
                unclear(first, "Give the patch as inequalities in x and y")
            for axis, side in zip(axes, (sides[0], sides[-1]), strict=False):
                conditions.append(f"abs({self._offset(shape, first, axis, side / 2)}) < {side / 2!r}")
        elif not conditions:
            conditions = self._share(shape, first, walled)
        return " & ".join(f"({each})" for each in conditions)

    def _share(self, shape: Shape, first: Mention, axes: list[str]) -> list[str]:
        """ "The left half", "the top third" or "the upper right quarter"."""
        shares = [SHARES[part] for part in SHARES if part in shape]
        if not shares and len(axes) == 2 and self.account.words("quadrants|quarters", beside=first):
            shape, shares = shape | {"quarter": [first]}, [1 / 4]
        opposed = any(shape.keys() >= {*parts} for parts in AXES.values())
        if (
            not axes
            or opposed
            or len(shares) != 1
            or (len(axes) == 2 and shares != [1 / 4])
            or re.search(
                r"(?:two|three)\W*$", self.account.before(shape[next(part for part in SHARES if part in shape)][0], 8)
            )
        ):
            missing(first, "its exact place and size")
        share = 1 / 2 if len(axes) == 2 else shares[0]
        conditions = []
        for axis in axes:
            low, high = self.domain.bounds[:2] if axis == "x" else self.domain.bounds[2:]
            reach = share * (high - low)
            conditions.append(f"{axis} < {low + reach!r}" if AXES[axis][0] in shape else f"{axis} > {high - reach!r}")
        return conditions

    def _region(self, mention: Mention, shape: Shape, first: Mention) -> str:
        tree, kind, name = mention.piece.tree, mention.piece.kind, mention.piece.name
        if kind in (Kind.BOX, Kind.INTERVAL, Kind.PAIR):
            ends = self.values.numbers(mention)
            axes = (
                "xy"
                if kind == Kind.BOX
                else name
                if name in AXES
                else (re.findall(r"\b[xy]\b", self.account.before(mention, 12)) or unclear(mention))[-1]
            )
            return " & ".join(f"({ends[2 * i]!r} < {axis} < {ends[2 * i + 1]!r})" for i, axis in enumerate(axes))
        if not isinstance(tree, ast.Compare | ast.BinOp) or kind in (Kind.NUMBER, Kind.FORMULA):
            unclear(self.account.quoted(mention), "Give the region as inequalities in x and y")
        if "r" in names_in(tree) and "r" not in self.values.definitions and isinstance(tree, ast.Compare):
            if not shape.keys() & {"centre", "x", "middle"} and not self.domain.x0 < 0 < self.domain.x1:
                unclear(mention, "Say from which point r is the distance")
            centre = shape if shape.keys() & {"centre", "x", "middle"} else {"origin": [mention]}
            distance = f"hypot({self._offset(centre, first, 'x')}, {self._offset(centre, first, 'y')})"
            sides = [
                distance if getattr(side, "id", "") == "r" else repr(self.values.number(mention, LENGTH, side))
                for side in (tree.left, *tree.comparators)
            ]
            return (" < " if isinstance(tree.ops[0], ast.Lt | ast.LtE) else " > ").join(sides)
        return condition(mention, self.values)

    def _from_velocity(self, mentions: list[Mention]) -> Quantity | None:
        """The vorticity of a velocity or a stream function; the curl of a body force."""
        from pdetext_lib.text.reader.algebra import slope  # SymPy is slow to import

        claims: dict[str, list[tuple[Quantity, Mention]]] = defaultdict(list)
        for mention in mentions:
            named = re.fullmatch(r"(u|v|psi)(?:_0)?", mention.piece.name)
            part = named[1].replace("psi", "stream") if named and mention.topic == "initial" else mention.part
            tree, _ = split_unit(mention.piece.tree)
            if isinstance(tree, ast.Tuple) and part in ("u", "v", "value") and len(tree.elts) == 2:
                for axis, each in zip("uv", tree.elts, strict=True):
                    claims[axis].append((self.values.quantity(mention, PLAIN, each), mention))
            elif part in ("u", "v", "stream"):
                if not named and VORTICITY.search(self.account.before(mention, 50)):
                    unclear(self.account.quoted(mention), "Say whether this is the vorticity or a velocity")
                measure = None if mention.topic == "initial" else PLAIN
                claims[part].append((self.values.quantity(Mention(f"initial.{part}", mention.piece), measure), mention))
        if not claims:
            return None
        parts = {part: agreed(f"the flow's {part}", each) or 0.0 for part, each in claims.items()}
        used = [mention for each in claims.values() for _, mention in each]
        first = mentions[0]
        for mention in mentions:
            if mention.piece.kind != Kind.WORD and mention not in used:
                unclear(mention, "Give either the vorticity, or one formula for each component of the velocity")
        if "stream" not in parts:
            return self.values.evaluated(
                first, f"{slope(first, parts.get('v', 0.0), 'x')} - ({slope(first, parts.get('u', 0.0), 'y')})"
            )
        conventions = " ".join(each.piece.text for each in self.account.find("law.identity"))
        trees = [ast.unparse(each.piece.tree) for each in self.account.find("law.identity")]
        is_reversed = any(
            re.match(r"u == -|v == [^-]|\(u, v\) == \(-|(?:omega|w|zeta) == lap|lap\(psi\) == [^-]", tree)
            for tree in trees
        )
        if not conventions:
            self.account.assumed["stream function"] = "u = ∂ψ/∂y and v = −∂ψ/∂x"
        laplacian = f"{slope(first, parts['stream'], 'xx')} + {slope(first, parts['stream'], 'yy')}"
        return self.values.evaluated(first, laplacian if is_reversed else f"-({laplacian})")


def _start(mention: Mention) -> int:
    return mention.piece.span[0]


def _has_minus(mention: Mention) -> bool:
    return mention.piece.text.rpartition("=")[2].strip().startswith(("-", "−", "–"))


def _divided(statement: list[Mention]) -> list[list[Mention]]:
    """Take apart "2 at (0, 0), 3 at (1, 1)", where the tagger has run the shapes together."""
    same = {"height": "value", "origin": "centre", "middle": "centre"}
    parts = [same.get(mention.part, mention.part) for mention in statement]
    for index, part in enumerate(parts if "other" not in parts else []):
        before, after = set(parts[:index]), set(parts[index:])
        both_whole = all("value" in each and each.intersection(PLACES) for each in (before, after))
        if both_whole and part in before and part != parts[index - 1]:
            return [statement[:index], *_divided(statement[index:])]
    return [statement]


def _is_whole(shape: Shape) -> bool:
    return bool(shape.keys() & LEVELS and shape.keys() & PLACES)


def _sum(state: str, term: str) -> str:
    return term if state == "0" else f"{state} + {term}"
