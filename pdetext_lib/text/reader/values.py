"""Turn the tree of a mention into a number or a formula, in metres, seconds and the field's own unit."""

import ast
import math
import re
from collections import Counter
from collections.abc import Callable

from pdetext_lib.errors import PdeTextError
from pdetext_lib.problems.formulas import CONSTANTS, Quantity, as_quantity
from pdetext_lib.text.reader import units
from pdetext_lib.text.reader.mentions import WORD_VALUES, Account, Mention, Refusal, missing, outside, unclear
from pdetext_lib.text.reader.pieces import Kind
from pdetext_lib.text.reader.roles import FIELD, FLUX, GRADIENT, LENGTH, OUTSIDE, PLAIN, RISE, SUPPLY, VALUES, Measure
from pdetext_lib.text.reader.trees import call, names_in, split_unit, units_in

MAX_NODES = 5000  # in a formula, once its symbols are written out
DECLARATION = re.compile(
    r"\b(?:[xyt]|lengths?|distances?|coordinates|times?|units|positions)\b\W{0,2}(?:[\w,]+ ){0,4}?in (?=\w)", re.I
)
STRAY_UNITS = {
    "meter": re.compile(r"(?<![^\W_])(?:[mckµμun]m|(?:milli|centi|kilo|micro)met(?:er|re)s|inches|feet)(?![a-z])"),
    "second": re.compile(r"(?:(?<=[(\[])(?:min|h|hr|ms)(?=[)\]])|(?<=[_(\[])(?:minutes|hours|days|years|hrs?|ms)\b)"),
}
SAME_AS: dict[str, Callable[[ast.expr], ast.expr]] = {  # functions that a formula writes through others
    "sech": lambda value: ast.BinOp(ast.Constant(1), ast.Div(), call("cosh", value)),
    "heaviside": lambda value: SAME_AS["indicator"](ast.Compare(value, [ast.Gt()], [ast.Constant(0)])),
    "indicator": lambda condition: call("where", condition, ast.Constant(1), ast.Constant(0)),
}


class Values:
    """`known` holds the values of symbols that the text does not define outright, such as the domain's Lx."""

    def __init__(self, account: Account) -> None:
        self.account = account
        names = Counter(piece.name for piece in account.pieces)
        self.definitions = {piece.name: piece.tree for piece in account.pieces if names[piece.name] == 1}
        self.known: dict[str, float] = {}
        self.field_unit = ""
        self.centre = 0.0, 0.0  # from which a formula's r is measured
        self.stretch: Callable[[str], float] = lambda unit: 1.0  # lets a caller test an equation's dimensions
        self.nodes = 0

    @property
    def degree(self) -> float:
        """One kelvin, in the field's unit."""
        return 1.8 if self.field_unit == "degF" else 1.0

    def number(self, mention: Mention, measure: Measure | None = None, tree: ast.expr | None = None) -> float:
        value = self.quantity(mention, measure, tree)
        if not isinstance(value, float):
            outside(self.account.quoted(mention), OUTSIDE["space"])
        return value

    def numbers(self, mention: Mention, measure: Measure | None = None) -> list[float]:
        """The parts of a pair, an interval, a size or a box. A unit at the end belongs to all of them."""
        parts = _parts(mention.piece.tree)
        last_unit = units_in(mention.piece.tree) and (units_in(parts[-1]) or units_in(mention.piece.tree))[0]
        parts = [
            part if units_in(part) or names_in(part) - {"pi"} or not last_unit else _with_unit(part, last_unit)
            for part in parts
        ]
        return [self.number(mention, measure, part) for part in parts]

    def quantity(self, mention: Mention, measure: Measure | None = None, tree: ast.expr | None = None) -> Quantity:
        measure = measure or VALUES[mention.role]
        if mention.piece.kind == Kind.WORD:
            return WORD_VALUES[mention.piece.text.lower()]
        tree, unit = self.split(tree or mention.piece.tree)
        plain = self.plain(mention, tree)
        if unit:
            scale, offset = self._conversion(mention, unit, measure)
        elif self.units_of(tree) or self.evaluated(mention, plain) == 0:
            scale, offset = 1.0, 0.0
        else:
            scale, offset = self.bare(mention, measure), 0.0
        value = self.evaluated(mention, _scaled(plain, scale, offset))
        return units.tidy(value) if isinstance(value, float) and (scale, offset) != (1, 0) else value

    def split(self, tree: ast.expr) -> tuple[ast.expr, str]:
        """The value and its unit, also where a symbol stands for both."""
        if isinstance(tree, ast.Name) and tree.id in self.definitions and tree.id not in ("x", "y", "t"):
            self.use(tree.id)
            tree = self.definitions[tree.id]
        return split_unit(tree)

    def use(self, *symbols: str) -> None:
        self.account.taken.update(each for each in self.account.mentions if each.piece.name in symbols)

    def evaluated(self, mention: Mention, plain: ast.expr | str) -> Quantity:
        try:
            return as_quantity("Its value", plain if isinstance(plain, str) else ast.unparse(plain))
        except PdeTextError as error:
            unclear(mention, str(error).rstrip("."))

    def units_of(self, tree: ast.expr) -> list[str]:
        """The units in a tree and in the symbols that it uses."""
        defined = [self.definitions[name] for name in names_in(tree) - {"x", "y", "t"} if name in self.definitions]
        return [unit for each in (tree, *defined) for unit in units_in(each)]

    def plain(self, mention: Mention, tree: ast.expr) -> ast.expr:
        """The tree without symbols and units. Where no length has a unit, x and y are in the domain's."""
        lengths = any(units.dimension(unit) in units.OF_LENGTH for unit in self.units_of(tree))
        in_metres = lengths or names_in(tree) & self.known.keys() - self.definitions.keys() or not self.places(tree)
        self.nodes = 0
        return self._plain(tree, mention, 1.0 if in_metres else self.bare(mention, LENGTH), ())

    def places(self, tree: ast.expr) -> bool:
        """Whether it depends on x or y."""
        names = names_in(tree)
        names = names.union(*(names_in(self.definitions[name]) for name in names if name in self.definitions))
        return bool(names & {"x", "y"} or (names & {"r", "X", "Y"}).difference(self.definitions))

    def bare(self, mention: Mention, measure: Measure) -> float:
        """What a number without a unit is worth, in a text whose other values may have units."""
        scale = 1.0
        for base, topic, power in (("meter", "domain", measure.length), ("second", "time", measure.time)):
            if not power:
                continue
            own = [mention.piece for mention in self.account.find(topic) if units_in(mention.piece.tree)]
            used = {
                atom
                for piece in own or self.account.pieces
                for unit in units_in(piece.tree)
                for atom in units.atoms(unit, base)
            }
            declared = {atom for unit in self._declared() for atom in units.atoms(unit, base)}
            if not (own or declared) and (stray := self._stray(base)):
                unclear(
                    self.account.quoted(mention), f'Write the unit of "{stray}" after each value that it belongs to'
                )
            simple = not (measure.length and measure.time) and (own or base == "second")
            if len(declared or used) > 1 or (used - {base} and not declared and not simple):
                unclear(self.account.quoted(mention), "Other values have units, so give this one its unit too")
            for atom in (declared or used) - {base}:
                scale *= units.si_factor(atom) ** power
                if not declared:
                    self.account.assumed[f"unit of {'length' if base == 'meter' else 'time'}"] = f"{atom}, in {mention}"
        return scale

    def _stray(self, base: str) -> str:
        """A unit that stands apart from every value, as in "size (mm): 20"."""
        for found in STRAY_UNITS[base].finditer(self.account.text):
            values = [piece.span for piece in self.account.pieces if units_in(piece.tree)]
            if not any(start <= found.start() < end for start, end in values):
                return found[0]
        return ""

    def _declared(self) -> list[str]:
        """The units of "with x in km and t in days"."""
        text = self.account.text.replace("$", " ")
        found = [units.match_unit(text, lead.end()) for lead in DECLARATION.finditer(text)]
        return [each[0] for each in found if each and "*" not in each[0]]

    def _plain(self, node: ast.expr, mention: Mention, length: float, within: tuple[str, ...]) -> ast.expr:
        def plain(child: ast.expr) -> ast.expr:
            return self._plain(child, mention, length, within)

        self.nodes += 1
        if self.nodes > MAX_NODES:
            unclear(mention, "With its symbols written out, the formula is too long")
        match node:
            case ast.Name("x" | "y"):
                return node if length == 1 else ast.BinOp(node, ast.Div(), ast.Constant(length))
            case ast.Name("t"):
                outside(mention, OUTSIDE["time"])
            case ast.Name("z"):
                outside(mention, OUTSIDE["dimension"])
            case ast.Name(name) if name in CONSTANTS:
                return node
            case ast.Name(name) if name in self.definitions and name not in within and name != mention.piece.name:
                self.use(name)
                data = [each for each in self.account.find("material") if each.piece.name == name]
                return self._plain(self.definitions[name], (*data, mention)[0], length, (*within, name))
            case ast.Name(name) if name in self.known:
                return (
                    ast.UnaryOp(ast.USub(), ast.Constant(-value))
                    if (value := self.known[name]) < 0
                    else ast.Constant(value)
                )
            case ast.Name("r"):
                offsets = [
                    ast.BinOp(ast.Name(axis), ast.Sub(), ast.Constant(place)) if place else ast.Name(axis)
                    for axis, place in zip("xy", self.centre, strict=True)
                ]
                return _scaled(call("hypot", *offsets), 1 / length)
            case ast.Name("X" | "Y" as name):  # as NumPy and MATLAB name a grid
                return plain(ast.Name(name.lower()))
            case ast.Name(name) if name in ("u", "T", "c", "C") and mention.topic in ("material", "flow"):
                outside(mention, OUTSIDE["space"])
            case ast.Name(name):
                missing(mention, f"one value for {name}")
            case ast.Subscript(ast.Name(name) as function, argument) if not isinstance(
                argument, ast.Tuple | ast.Compare
            ):
                is_formula = name in self.definitions and self.places(function)  # g(y), unlike k(y)
                return plain(function if is_formula else ast.BinOp(function, ast.Mult(), argument))
            case ast.Subscript(function, ast.Tuple(arguments)) if all(isinstance(each, ast.Name) for each in arguments):
                return plain(function)
            case ast.Call(ast.Name("quantity"), [value, ast.Constant(str() as unit)]):
                return _scaled(plain(value), *self._inner_conversion(mention, unit))
            case ast.Call(ast.Name("abs"), [ast.BinOp(ast.Name("x" | "r"), ast.Sub(), point)]) if (
                len(parts := _parts(self.split(point)[0])) == 2
            ):
                offsets = [ast.BinOp(ast.Name(axis), ast.Sub(), part) for axis, part in zip("xy", parts, strict=True)]
                return plain(call("hypot", *offsets))
            case ast.Call(ast.Name("indicator"), [box]) if len(ends := _parts(box)) == 4:
                inside = [
                    ast.Compare(low, [ast.Lt(), ast.Lt()], [ast.Name(axis), high])
                    for axis, (low, high) in zip("xy", (ends[:2], ends[2:]), strict=True)
                ]
                return plain(call("indicator", ast.BinOp(inside[0], ast.BitAnd(), inside[1])))
            case ast.Call(ast.Name(name), [argument]) if name in SAME_AS:
                return SAME_AS[name](plain(argument))
            case ast.Call(function, arguments):
                return ast.Call(function, [plain(argument) for argument in arguments], [])
            case ast.BinOp(left, operator, right):
                return ast.BinOp(
                    plain(left), ast.Mult() if isinstance(operator, ast.MatMult) else operator, plain(right)
                )
            case ast.UnaryOp(operator, operand):
                return ast.UnaryOp(operator, plain(operand))
            case ast.Compare(left, operators, others):
                return ast.Compare(plain(left), operators, [plain(other) for other in others])
            case ast.Constant():
                return node
        unclear(self.account.quoted(mention), "One value is needed here")

    def _inner_conversion(self, mention: Mention, unit: str) -> tuple[float, float]:
        """Inside a formula, only the unit tells whether a value is one of the field's."""
        if unit == "degree" and not self.field_unit:
            return math.pi / 180, 0.0
        if (
            units.is_amount(unit)
            and mention.topic != "material"
            and (not self.field_unit or units.alike(unit, self.field_unit))
        ):
            return self._conversion(mention, unit, FIELD)
        for measure in (GRADIENT, SUPPLY, FLUX) if units.is_amount(self.field_unit) else ():
            if units.alike(unit, self._target(measure)):
                return self._conversion(mention, unit, measure)
        return units.si_factor(unit) * self.stretch(unit), 0.0

    def _target(self, measure: Measure) -> str:
        base = f"meter ** {measure.length} * second ** {measure.time}"
        return measure.si or (
            f"{units.difference(self.field_unit)} * {base}" if measure.field and self.field_unit else base
        )

    def _conversion(self, mention: Mention, unit: str, measure: Measure) -> tuple[float, float]:
        """The scale and offset that take this unit to the problem's."""
        if unit == "percent" and not (measure in (FIELD, RISE) and has_units(self.account)):
            return 0.01, 0.0
        if measure.name == "angle" and unit == "degree":
            return 1.0, 0.0
        if unit == "degree":
            unit = self.field_unit if self.field_unit in units.TEMPERATURES else "degC"
        for amount in ("mole", "kilogram") if measure == FLUX and not self.field_unit else ():
            if units.alike(unit, f"{amount} / meter ** 2 / second"):
                self.field_unit = f"{amount} / meter ** 3"
                self.account.assumed["unit of the field"] = units.written(self.field_unit)
        if measure.field and not self.field_unit:
            self.field_unit = units.field_unit(unit, is_level=measure in (FIELD, RISE))
        if measure == FIELD and self.field_unit and units.alike(units.difference(unit), self.field_unit):
            offset = units.convert(0.0, unit, self.field_unit)
            return units.convert(1.0, units.difference(unit), units.difference(self.field_unit)), offset
        if measure == PLAIN or not units.alike(units.difference(unit), self._target(measure)):
            raise Refusal(
                f"Contradictory: {self.account.quoted(mention, 4)} is in {units.written(unit)}, which does not fit "
                f"its part here ({mention.role.replace('.', ' ').replace('_', ' ')}). Check its unit.",
                mention,
            )
        return units.convert(1.0, units.difference(unit), self._target(measure)), 0.0


def has_units(account: Account) -> bool:
    return any(unit != "percent" for piece in account.pieces for unit in units_in(piece.tree))


def _with_unit(value: ast.expr, unit: str) -> ast.expr:
    return call("quantity", value, ast.Constant(unit))


def _scaled(tree: ast.expr, scale: float, offset: float = 0.0) -> ast.expr:
    tree = tree if scale == 1 else ast.BinOp(tree, ast.Mult(), ast.Constant(scale))
    return ast.BinOp(tree, ast.Add(), ast.Constant(offset)) if offset else tree


def _parts(tree: ast.expr) -> list[ast.expr]:
    match tree:
        case ast.Call(ast.Name("quantity"), [value, _]) if len(_parts(value)) > 1:
            return _parts(value)
        case ast.Tuple(parts) | ast.List(parts):
            return [each for part in parts for each in _parts(part)]
        case ast.BinOp(left, ast.Pow(), _) if len(_parts(left)) > 1:
            return 2 * _parts(left)
        case ast.BinOp(ast.Tuple(parts), ast.Mult() | ast.Div() as operator, factor) if len(_parts(factor)) == 1:
            return [ast.BinOp(part, operator, factor) for part in parts]
        case ast.BinOp(factor, ast.Mult() as operator, ast.Tuple(parts)) if len(_parts(factor)) == 1:
            return [ast.BinOp(factor, operator, part) for part in parts]
        case ast.BinOp(left, operator, right) if isinstance(operator, ast.MatMult) or len(_parts(left)) > 1:
            return _parts(left) + _parts(right)
        case ast.BinOp() if names_in(tree) == {"i", "j"}:
            return [_Basis(axis).visit(ast.parse(ast.unparse(tree), mode="eval").body) for axis in "ij"]
    return [tree]


class _Basis(ast.NodeTransformer):
    """One component of "2 i + 3 j"."""

    def __init__(self, axis: str) -> None:
        self.axis = axis

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(float(node.id == self.axis)) if node.id in "ij" else node
