"""A text as a row of pieces: words, and mathematics with its tree and its kind."""

import ast
import re
from collections import Counter
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from functools import cached_property

from pdetext_lib.errors import PdeTextError
from pdetext_lib.text.reader.lexemes import Lexeme, runs
from pdetext_lib.text.reader.notation import Rewritten, Span, rewrite
from pdetext_lib.text.reader.trees import call, calls_in, names_in, parse, remembered, symbol, units_in
from pdetext_lib.text.reader.units import match_unit

MAX_TOKENS = 512  # the encoder's
MAX_LEXEMES = 1500  # in one formula
COORDINATES = {"x", "y", "x_y"}
CONSTANTS = {"pi", "e"}
PRIME = "_prime"  # what the notation makes of the dash in W'(u)
REFERENCE = re.compile(r"\w+_\w+|[LHWRUV]")  # symbols that may stand alone for their value
STATED = re.compile(r"(?:(?:state|term|vorticity) is|\bat|value) …\.(?: |$)")  # around a formula as bare as "x"
RADIAL = re.compile(r"\br \*\* 2|(?:exp|sin|cos|tanh|cosh|sech|max|min)\(.*\br\b|e \*\* .*\br\b")  # r as a distance
RATE = re.compile(r"[^\W_]+_(?:t|tt|xx|yy|zz|xy|xxx+)|[uTcCw](?:t|xx|yy)|lap")
SLOPE = re.compile(r"d_[xyn]|grad|(?:[uvwTcC]|theta|phi|psi)_[xyn]")


class Kind(StrEnum):
    WORD = auto()
    NUMBER = auto()
    SYMBOLIC = auto()  # k / (rho c)
    REFERENCE = auto()  # T_1, whose value stands elsewhere
    FORMULA = auto()  # of x or y
    UNSTEADY = auto()  # a formula of t
    PAIR = auto()  # (1, 2)
    INTERVAL = auto()  # [1, 2], or 1 to 2
    BOX = auto()  # [0, 1] × [0, 2]
    SIZE = auto()  # 3 by 2
    SOLID = auto()  # anything with a third dimension
    REGION = auto()  # inequalities in x and y
    RANGE_X = auto()
    RANGE_Y = auto()
    RANGE_T = auto()
    LAW = auto()  # a differential equation
    SLOPE = auto()  # an equation in first derivatives
    EDGE = auto()  # u(0, y) = 1
    IDENTITY = auto()  # div v = 0, and the definitions of vorticity and stream function
    BROKEN = auto()


@dataclass(frozen=True)
class Piece:
    """`name` is the symbol before "=", and `tree` is what follows it."""

    text: str
    span: Span
    kind: Kind = Kind.WORD
    tree: ast.expr = ast.Constant(None)  # noqa: RUF009
    name: str = ""
    used: bool = False  # its name stands in another formula

    @cached_property
    def names(self) -> set[str]:
        return set() if self.kind == Kind.WORD else names_in(self.tree)

    def holding(self, tree: ast.expr) -> Piece:
        return replace(self, tree=tree)


def cut(text: str) -> list[Piece]:
    plain = rewrite(text)
    if re.search(r"_τ|∂τ", plain.text):  # it is the time
        plain = Rewritten(plain.text.replace("τ", "t"), plain.origins)
    found = runs(plain)
    if len(found) > 2 * MAX_TOKENS:
        raise PdeTextError(f"The text has {len(found):,} words, and the limit is {MAX_TOKENS}. Shorten it.")
    pieces: list[Piece] = []
    for index, run in enumerate(found):
        following = [each[0] for each in found[index + 1 : index + 3]]
        pieces += _pieces(run, following, plain, text)
    return _linked(_joined(pieces, text))


@remembered
def places(tree: ast.expr) -> list[tuple[str, ast.expr]]:
    """The coordinates that u(0, y, t) or u(t=0) fixes, each with its value."""
    fixed = []
    for node in ast.walk(tree):
        if not isinstance(node, ast.Subscript):
            continue
        arguments = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        written = [getattr(argument, "id", "") for argument in arguments]
        order = "txy" if len(written) == 3 and (written[0] == "t" or written[1:] == ["x", "y"]) else "xyt"
        for axis, argument in zip(order, arguments, strict=False):
            if isinstance(argument, ast.Compare) and isinstance(argument.left, ast.Name):
                fixed.append((argument.left.id, argument.comparators[0]))
            elif not names_in(argument) & {"x", "y", "z", "t", "u", "T"}:
                fixed.append((axis, argument))
    return fixed


def fields_in(tree: ast.expr) -> list[str]:
    """The symbols that are differentiated: first in time, then twice in space, then once."""
    text = ast.unparse(tree)
    patterns = (
        r"\b(?!d_)([^\W_]+)_t+\b|d_t+\((\w+)|\b([uTcCw])t\b",
        r"\b(?!d_)([^\W_]+)_(?:xx|yy)\b|(?:lap|d_xx)\((\w+)",
        r"(?:d_[xyn]|grad)\((\w+)|\b([^\W_d]|theta|phi)_[xyn]\b",
    )
    return list(
        dict.fromkeys(found[found.lastindex or 0] for pattern in patterns for found in re.finditer(pattern, text))
    )


def _pieces(run: list[Lexeme], following: list[Lexeme], plain: Rewritten, text: str) -> list[Piece]:
    span = plain.origin(run[0].start, run[-1].end)
    if len(run) == 1 and run[0].kind == "WORD" and run[0].text not in ("x", "y", "pi", "π"):
        return [Piece(plain.text[run[0].start : run[0].end], span)]
    written = text[slice(*span)]
    is_stated = any(each.text in "xy" for each in run) and bool(
        STATED.search(f"{text[: span[0]][-16:]}…{text[span[1] :][:2]}")
    )
    if len(run) == 1 and run[0].kind != "NUMBER" and run[0].text not in ("pi", "π") and not is_stated:
        return [Piece(symbol(run[0].text) if run[0].kind == "NAME" else plain.text[run[0].start : run[0].end], span)]
    tree = parse(run) if len(run) <= MAX_LEXEMES else None
    if tree is None:
        if any(lexeme.kind in ("NUMBER", "RELATION") for lexeme in run):
            return [Piece(written, span, Kind.BROKEN)]
        return [Piece(lexeme.text, plain.origin(lexeme.start, lexeme.end)) for lexeme in run]
    if isinstance(tree, ast.Compare) and isinstance(tree.ops[0], ast.Eq) and not isinstance(tree.ops[-1], ast.Eq):
        tree = ast.Compare(tree.comparators[0], tree.ops[1:], tree.comparators[1:])  # "region = 0 < x < 1"
    piece = Piece(written, span, _kind(tree), tree)
    if isinstance(tree, ast.Compare) and all(isinstance(relation, ast.Eq) for relation in tree.ops):
        pieces = _equations(piece, [tree.left, *tree.comparators])
    elif isinstance(tree, ast.Subscript) and (time := dict(places(tree)).get("t")) and not _is_zero(time):
        pieces = [replace(piece, kind=_kind(time), tree=time, name="t")]  # "find u(x, y, 2)"
    elif not (is_stated or _says_something(piece, run)) or (run[0].kind == "NAME" and _is_unit(plain.text, run)):
        return [Piece(lexeme.text, plain.origin(lexeme.start, lexeme.end)) for lexeme in run]
    else:
        pieces = [piece]
    if pieces[-1].kind in (Kind.FORMULA, Kind.LAW) and _is_torn(plain.text, run):
        return [Piece(written, span, Kind.BROKEN)]
    trailing = following[0].text if len(following) == 2 and re.match(r"[\w⌿]", following[1].text) else ""
    if trailing in {Kind.LAW: ("+", "-", "*", "/"), Kind.FORMULA: ("+", "*")}.get(pieces[-1].kind, ()):  # "... + noise"
        return [Piece(written, span, Kind.BROKEN)]
    return pieces


def _is_torn(text: str, run: list[Lexeme]) -> bool:
    """Whether it touches something that belongs to it and was not parsed, as in "erf(x)" or "x!"."""
    before, after = text[: run[0].start][-12:], text[run[-1].end :][:3]
    is_argument = run[0].kind == "OPEN" and re.search(r"[^\W\d]\d?$|(?:erfc?|arc\w+|cot|sec|Gamma|J_\d) +$", before)
    return bool(is_argument or re.search(r"[_^]\{?$", before) or re.match(r"[_^′]|'[ (]|! ?[-+*/]", after))


def _is_unit(text: str, run: list[Lexeme]) -> bool:
    """As in "the vorticity, in s^-1"."""
    unit = match_unit(text, run[0].start)
    return (
        unit is not None
        and unit[1] >= run[-1].end
        and text[: run[0].start].rstrip().endswith(("in", "(", "[", "!", "#", "%"))
    )


def _says_something(piece: Piece, run: list[Lexeme]) -> bool:
    """Not so "u(x, y, t)", "(x, y)" or "du/dn", which only name a thing."""
    if isinstance(piece.tree, ast.Subscript | ast.Name) and names_in(piece.tree) != {"pi"}:
        return False
    if any(lexeme.kind in ("NUMBER", "RELATION") or lexeme.text in ("pi", "π") for lexeme in run):
        return True
    if (
        piece.kind in (Kind.LAW, Kind.SLOPE)
        or any(SLOPE.fullmatch(name) for name in piece.names)
        or isinstance(piece.tree, ast.Tuple | ast.List)
    ):
        plain = [getattr(part, "id", "") for part in getattr(piece.tree, "elts", [])]
        return bool(plain) and plain[:2] not in (["x", "y"], ["u", "v"], ["t", "x"], ["x", "t"])
    return bool(calls_in(piece.tree)) or any(lexeme.text in ("*", "+", "-") and lexeme.spaced for lexeme in run[1:])


def _equations(piece: Piece, sides: list[ast.expr]) -> list[Piece]:
    """One piece for each of the names in "Lx = Ly = 2" or "(a, b) = (1, 2)"."""
    *lefts, value = sides
    key = lefts[0].id if isinstance(lefts[0], ast.Name) and len(sides) > 2 else ""
    rest = _kind(ast.Compare(sides[1], [ast.Eq()], [value]))
    if (
        len(key) > 1
        and not RATE.fullmatch(key)
        and not SLOPE.fullmatch(key)
        and rest in (Kind.LAW, Kind.SLOPE, Kind.EDGE)
    ):
        lefts = lefts[1:]  # "pde = u_t = ..."
    if len(lefts) == 2 and isinstance(lefts[0], ast.Name) and _kind(lefts[1]) == Kind.SYMBOLIC and not places(lefts[1]):
        lefts = lefts[:1] if not isinstance(lefts[1], ast.Name) else lefts  # "alpha = k / (rho c) = 1e-5"
    pieces = []
    for left in lefts:
        equation = ast.Compare(left, [ast.Eq()], [value])
        kind = _kind(equation)
        if kind in (Kind.LAW, Kind.IDENTITY, Kind.EDGE) or (kind == Kind.SLOPE and not _names_value(left, value)):
            pieces.append(replace(piece, kind=kind, tree=equation))
        elif isinstance(left, ast.Tuple) and isinstance(value, ast.Tuple) and len(left.elts) == len(value.elts):
            if names_in(left) == {"x", "y"}:
                pieces.append(replace(piece, kind=_kind(value), tree=value))
            else:
                for named, part in zip(left.elts, value.elts, strict=True):
                    pieces.append(replace(piece, kind=_kind(part), tree=part, name=_name(named)))
        elif _name(left) == "r_squared" and names_in(value) & COORDINATES:
            pieces.append(replace(piece, kind=Kind.FORMULA, tree=call("sqrt", value), name="r"))
        elif name := _name(left):
            pieces.append(replace(piece, kind=_kind(value), tree=value, name=name))
        else:
            pieces.append(replace(piece, kind=Kind.BROKEN))
    return pieces


def _names_value(left: ast.expr, value: ast.expr) -> bool:
    """Whether "v_x = 1" may name a value, rather than a derivative."""
    return isinstance(left, ast.Name) and not left.id.endswith("_n") and not names_in(value) - CONSTANTS - COORDINATES


def _name(left: ast.expr) -> str:
    match left:
        case ast.Name(name):
            return name
        case ast.Subscript(ast.Name(name)):
            starts = any(axis == "t" and _is_zero(value) for axis, value in places(left))
            return f"{name}_0" if starts else name
        case ast.BinOp(ast.Name(first), ast.Mult(), ast.Name(second)):
            return f"{first}_{second}"
        case ast.BinOp(ast.Name(name), ast.Pow(), ast.Constant(2)):
            return f"{name}_squared"
        case ast.Tuple():
            return "" if names_in(left) - COORDINATES - {"x_0", "y_0", "x_c", "y_c"} else "centre"
        case ast.Call(ast.Name("abs"), [ast.Name(name)]):
            return "" if name in COORDINATES else name
    return ""


def _is_zero(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value == 0


@remembered
def _kind(tree: ast.expr) -> Kind:
    names = names_in(tree) - CONSTANTS
    operations = names | calls_in(tree)
    relation = tree.ops[0] if isinstance(tree, ast.Compare) else None
    if isinstance(relation, ast.Eq):
        evolves = any(re.fullmatch(r"d_t|\w+_t", name) for name in operations)
        if not evolves and _is_identity(tree, operations):
            return Kind.IDENTITY
        if evolves or any(RATE.fullmatch(name) for name in operations) or {"div", "grad"} <= operations:
            return Kind.LAW
        if any(axis in ("x", "y") for axis, _ in places(tree)):
            return Kind.EDGE
        return Kind.SLOPE if any(SLOPE.fullmatch(name) for name in operations) else Kind.BROKEN
    if "z" in names:
        return Kind.SOLID
    if relation or (isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.BitAnd | ast.BitOr)):
        if names & {"t"}:
            return Kind.RANGE_T
        return {"x": Kind.RANGE_X, "y": Kind.RANGE_Y}.get(" ".join(names & COORDINATES), Kind.REGION)
    if "lap" in operations or any(RATE.fullmatch(name) for name in operations):
        return Kind.LAW
    if any(name.startswith("d_") or name == "grad" for name in calls_in(tree)):
        return Kind.SLOPE
    return _shape(tree) or _kind_of_value(tree, names | {"x"} if "indicator" in operations else names)


def _is_identity(tree: ast.expr, operations: set[str]) -> bool:
    if "curl" in operations or ("div" in operations and "grad" not in operations):
        return True
    if any(name.startswith("psi") for name in operations):
        return len(operations) > 1 and not operations & COORDINATES
    slopes = [name for name in operations if re.fullmatch(r"[duv]_[xy]", name)]
    return len({name[-1] for name in slopes}) == 2 and any(name.startswith("v") or name == "u_2" for name in operations)


def _shape(tree: ast.expr) -> Kind | None:
    match tree:
        case ast.Call(ast.Name("quantity"), [value, _]):
            return _shape(value)
        case ast.Tuple(parts) | ast.List(parts):
            if len(parts) == 4 or _shape(parts[0]):
                return Kind.BOX
            if len(parts) != 2:
                return Kind.SOLID
            if names_in(tree) & {"x", "y", "t"}:
                return None
            return Kind.PAIR if isinstance(tree, ast.Tuple) else Kind.INTERVAL
        case ast.BinOp(left, ast.Pow(), ast.Constant(power)) if _shape(left):
            return Kind.BOX if power == 2 else Kind.SOLID
        case ast.BinOp(ast.Tuple() as pair, ast.Mult() | ast.Div(), factor) | ast.BinOp(
            factor, ast.Mult(), ast.Tuple() as pair
        ) if not _shape(factor):
            return _shape(pair)
        case ast.BinOp(left, ast.MatMult() | ast.Mult() as operator, right):
            if _shape(left) in (Kind.BOX, Kind.SIZE):
                return Kind.SOLID
            if _shape(left) and _shape(right):
                return Kind.BOX
            if isinstance(operator, ast.MatMult) and not names_in(tree) & COORDINATES:
                return Kind.SIZE
    return None


def _kind_of_value(tree: ast.expr, names: set[str]) -> Kind:
    if "t" in names:
        return Kind.UNSTEADY
    if names & COORDINATES:
        return Kind.FORMULA
    if names and names <= {"i", "j"}:
        return Kind.PAIR
    return Kind.SYMBOLIC if names else Kind.NUMBER


def _joined(pieces: list[Piece], text: str) -> list[Piece]:
    """Make one piece of "3 by 2", of "0 to 3", and of "1 h 30 min"."""
    joined: list[Piece] = []
    for piece in pieces:
        plain = piece.kind in (Kind.NUMBER, Kind.SYMBOLIC) and not piece.name
        word = joined[-1].text.lower() if len(joined) > 1 and joined[-1].kind == Kind.WORD else ""
        first = joined[-2] if word else joined[-1] if joined else piece
        tree: ast.expr | None = None
        if plain and joined and first.kind in (Kind.NUMBER, Kind.SIZE):
            if word == "by" or (word in ("per", "on") and units_in(first.tree) == units_in(piece.tree) != []):
                tree = ast.BinOp(first.tree, ast.MatMult(), piece.tree)
            elif word in ("to", "..", "...") and first.kind == Kind.NUMBER and _starts_range(first, text):
                tree = ast.List([first.tree, piece.tree])
            elif word in ("", "and") and (*units_in(first.tree), *units_in(piece.tree)) in DURATIONS:
                tree = ast.BinOp(first.tree, ast.Add(), piece.tree)
        if tree:
            span = first.span[0], piece.span[1]
            joined[-2 if word else -1 :] = [Piece(text[slice(*span)], span, _kind(tree), tree, first.name)]
        else:
            joined.append(piece)
    return joined


def _starts_range(first: Piece, text: str) -> bool:
    """Not so in "from 2 at x = 0 to 3", or in "raised from 2 to 3"."""
    before = text[max(0, first.span[0] - 20) : first.span[0]]
    if first.name:
        return first.name in ("x", "y", "t") and not re.search(r"\b(?:at|side|edge|wall|face) \W?$", before)
    is_apart = re.search(r"(?:(?:raised|lowered|changed|bumped|reduced|down|linearly) from|\bhtc|\bh) $", before)
    return not is_apart and first.text not in ("one", "half")


DURATIONS = {("hour", "minute"), ("minute", "second"), ("day", "hour")}


def _linked(pieces: list[Piece]) -> list[Piece]:
    """Mark the definitions that formulas use, and the lone symbols that stand for a defined value."""
    defined = Counter(piece.name for piece in pieces if piece.name)
    used = set().union(*(piece.names - {piece.name} for piece in pieces)) - COORDINATES - {"t"}
    fields = [field for piece in pieces if piece.kind in (Kind.LAW, Kind.SLOPE) for field in fields_in(piece.tree)[:1]]
    is_flow = not fields or fields[0] in ("omega", "w", "zeta", "h")
    if any(piece.kind == Kind.LAW and "p" in piece.names - {*fields} for piece in pieces):  # of the velocity
        is_flow = True
        used -= {"f", "F"}
    used -= {*fields, "psi", *(("u", "v", "omega") if is_flow else ())}
    used -= {piece.name for piece in pieces if piece.name == "h" and piece.kind == Kind.FORMULA}  # a depth
    used |= {name.removesuffix(PRIME) for name in used}
    placed = {piece.name for piece in pieces if piece.kind == Kind.FORMULA and piece.name in used}
    placed |= {"X", "Y"} - defined.keys()
    linked = []
    for piece in pieces:
        is_radial = "r" in piece.names and "r" not in defined and RADIAL.search(ast.unparse(piece.tree))
        if piece.kind == Kind.SYMBOLIC and (piece.names & placed or is_radial):
            piece = replace(piece, kind=Kind.FORMULA)
        if piece.name in [f"{field}_{axis}" for field in fields for axis in "xy"] and not is_flow:
            linked.append(
                replace(
                    piece, kind=Kind.SLOPE, tree=ast.Compare(ast.Name(piece.name), [ast.Eq()], [piece.tree]), name=""
                )
            )
        elif piece.kind == Kind.WORD and defined[piece.text] == 1 and REFERENCE.fullmatch(piece.text):
            linked.append(replace(piece, kind=Kind.REFERENCE, tree=ast.Name(piece.text)))
        else:
            linked.append(replace(piece, used=True) if piece.name in used and defined[piece.name] == 1 else piece)
    return linked
