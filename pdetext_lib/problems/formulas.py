"""Formulas in x and y. The text is parsed to a tree and walked; it is never run as code."""

import ast
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from pdetext_lib.errors import PdeTextError, check_number

MAX_CHARACTERS = 4000
MAX_DEPTH = 100
CONSTANTS = {"pi": math.pi, "e": math.e}
ARITHMETIC: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.Mod: np.mod,
}
UNARY = ("sin", "cos", "tan", "sinh", "cosh", "tanh", "arctan", "exp", "log", "sqrt", "abs", "sign", "floor")
BINARY: dict[str, Callable[..., Any]] = {
    "hypot": lambda a, b: np.sqrt(a * a + b * b),
    "arctan2": np.arctan2,
    "min": np.minimum,
    "max": np.maximum,
}
FUNCTIONS = (*UNARY, *BINARY)
SYNTAX = f"Use numbers, x, y, pi, + - * / **, where((x < 1) & (y > 0), a, b), and {', '.join(FUNCTIONS)}."

type Comparison = Callable[[np.ndarray, bool], np.ndarray]  # (greater minus lesser, whether strict) -> from 0 to 1


@dataclass(frozen=True)
class Formula:
    """A function of x and y in NumPy's notation, such as "where(hypot(x, y) < 0.2, 1, 0)"."""

    text: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "text", ast.unparse(self.tree))
        self(np.zeros(1), np.zeros(1))  # refuses whatever is not a formula

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return repr(self.text)

    @cached_property
    def tree(self) -> ast.expr:
        if len(self.text) > MAX_CHARACTERS:
            raise PdeTextError(f"A formula may have {MAX_CHARACTERS:,} characters, not {len(self.text):,}.")
        try:
            tree = ast.parse(self.text.strip().replace("^", "**"), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise PdeTextError(f"{self.text!r:.80} is not a formula. {SYNTAX}") from error
        _normalise(tree, depth=0)
        return tree

    @property
    def is_constant(self) -> bool:
        return not any(isinstance(node, ast.Name) and node.id in ("x", "y") for node in ast.walk(self.tree))

    def __call__(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The values at these points."""
        return self._evaluated(x, y, lambda gap, strict: (gap > 0 if strict else gap >= 0).astype(float))

    def on_cells(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The values at the cell centres `x` by `y`. A cell that an edge cuts gets its share of each side."""
        return self._evaluated(x[:, None], y[None, :], _covered_share)

    def _evaluated(self, x: np.ndarray, y: np.ndarray, compare: Comparison) -> np.ndarray:
        with np.errstate(all="ignore"):
            values = _value(self.tree, CONSTANTS | {"x": x, "y": y}, compare)
        return np.broadcast_to(values, np.broadcast_shapes(np.shape(x), np.shape(y)))


type Quantity = float | Formula


def as_quantity(name: str, value: Any) -> Quantity:
    """A number, or a formula that really depends on x or y."""
    if callable(value) and not isinstance(value, Formula):
        raise PdeTextError(f"{name} must be a number or a formula as text, such as 'sin(pi*x)', not a function.")
    formula = Formula(value) if isinstance(value, str) else value
    if not isinstance(formula, Formula):
        return check_number(name, value)
    return check_number(name, formula(np.zeros(1), np.zeros(1)).item()) if formula.is_constant else formula


def written(quantity: Quantity) -> str:
    """As text that loses nothing: six digits where they are exact."""
    if isinstance(quantity, Formula):
        return quantity.text
    short = f"{quantity:.6g}"
    return short if float(short) == quantity else repr(float(quantity))


def _normalise(node: ast.AST, depth: int) -> None:
    """Write 2.0 as 2, so that equal formulas have equal text."""
    if depth > MAX_DEPTH:
        raise PdeTextError(f"A formula may nest or chain {MAX_DEPTH} operations at most.")
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        if abs(node.value) > 1e300:
            raise PdeTextError("A number in the formula is too large to hold.")
        whole = float(node.value).is_integer() and node.value < 1e15
        node.value = int(node.value) if whole else float(node.value)
    for child in ast.iter_child_nodes(node):
        _normalise(child, depth + 1)


def _value(node: ast.expr, names: dict[str, Any], compare: Comparison) -> Any:
    def value(child: ast.expr) -> Any:
        return _value(child, names, compare)

    match node:
        case ast.Constant(int() | float() as number):
            return np.float64(number)
        case ast.Name(name) if name in names:
            return names[name]
        case ast.UnaryOp(ast.USub(), operand):
            return -value(operand)
        case ast.UnaryOp(ast.UAdd(), operand):
            return value(operand)
        case ast.BinOp(left, operator, right) if type(operator) in ARITHMETIC:
            return ARITHMETIC[type(operator)](value(left), value(right))
        case ast.Call(ast.Name(name), [argument], []) if name in UNARY:
            return getattr(np, name)(value(argument))
        case ast.Call(ast.Name(name), [first, second], []) if name in BINARY:
            return BINARY[name](value(first), value(second))
        case ast.Call(ast.Name("where"), [condition, inside, outside], []) if _is_condition(condition):
            return _blended(value(condition), value(inside), value(outside))
        case ast.Compare(first, operators, others) if _is_condition(node):
            shares = []
            for sign, (before, after) in zip(operators, pairwise(map(value, [first, *others])), strict=True):
                gap = after - before if isinstance(sign, ast.Lt | ast.LtE) else before - after
                shares.append(compare(np.asarray(gap), isinstance(sign, ast.Lt | ast.Gt)))
            return reduce(np.multiply, shares)
        case ast.BinOp(left, ast.BitAnd(), right) if _is_condition(node):
            return value(left) * value(right)
        case ast.BinOp(left, ast.BitOr(), right) if _is_condition(node):
            return 1 - (1 - value(left)) * (1 - value(right))
        case ast.UnaryOp(ast.Invert(), operand) if _is_condition(node):
            return 1 - value(operand)
    raise PdeTextError(f"A formula cannot hold {ast.unparse(node)!r:.80}. {SYNTAX}")


def _is_condition(node: ast.expr) -> bool:
    match node:
        case ast.Compare(_, operators):
            return all(isinstance(operator, ast.Lt | ast.LtE | ast.Gt | ast.GtE) for operator in operators)
        case ast.BinOp(left, ast.BitAnd() | ast.BitOr(), right):
            return _is_condition(left) and _is_condition(right)
        case ast.UnaryOp(ast.Invert(), operand):
            return _is_condition(operand)
    return False


def _covered_share(gap: np.ndarray, strict: bool) -> np.ndarray:
    """The share of each cell in which `gap` is positive, were it linear across the cell."""
    squares = [np.gradient(gap, axis=axis) ** 2 for axis, size in enumerate(gap.shape) if size > 1]
    share = np.clip(0.5 + gap / np.sqrt(sum(squares)), 0, 1)
    return np.where(np.isnan(share), gap > 0 if strict else gap >= 0, share)


def _blended(share: np.ndarray, inside: Any, outside: Any) -> np.ndarray:
    """A branch may be undefined beyond its edge, as a square root is."""
    mixed = outside + share * (inside - outside)
    if np.isfinite(mixed).all():
        return mixed
    return np.where(np.isfinite(mixed), mixed, np.where(share > 0.5, inside, outside))
