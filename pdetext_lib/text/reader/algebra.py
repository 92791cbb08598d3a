"""Expand a written equation with SymPy, to find what multiplies each derivative of the field."""

import ast
import operator as arithmetic
import re
from typing import Any

import sympy

from pdetext_lib.problems.formulas import Quantity
from pdetext_lib.text.reader.mentions import Mention, outside, unclear
from pdetext_lib.text.reader.pieces import CONSTANTS, PRIME
from pdetext_lib.text.reader.roles import OUTSIDE
from pdetext_lib.text.reader.trees import call, calls_in, names_in, split_unit
from pdetext_lib.text.reader.values import Values

MAX_POWER = 4
MAX_OPERATIONS = 300  # with the field in them, in one equation
MAX_TERMS = 60
MAX_FUNCTIONS = 12  # in a formula that is differentiated
DERIVATIVES = ("", "t", "x", "y", "xx", "xy", "yy")
JETS = {along: sympy.Dummy(f"u_{along}") for along in DERIVATIVES}
U, U_T, U_X, U_Y, U_XX, U_XY, U_YY = JETS.values()

type Field = Any  # a SymPy expression, or a tuple of two for a vector


class Expansion:
    """The left side minus the right, as {product of derivatives: coefficient}.

    What holds no field is worked out by `values` first. A formula of x and y then travels as a symbol that is named
    by its text, and a symbol that the text does not define as itself.
    """

    def __init__(self, mention: Mention, values: Values, field: str, given: dict[str, Field] | None = None) -> None:
        self.mention, self.values, self.field, self.given = mention, values, field, given or {}
        self.operations = 0

    def terms(self, tree: ast.expr) -> dict[Any, Any]:
        if isinstance(tree, ast.Compare):
            tree = ast.BinOp(tree.left, ast.Sub(), tree.comparators[-1])
        terms: dict[Any, Any] = {}
        for term in sympy.Add.make_args(self._scalar(self._expand(tree))):
            coefficient, product = term.as_independent(*JETS.values(), as_Add=False)
            terms[product] = terms.get(product, 0) + coefficient
        return {product: coefficient for product, coefficient in terms.items() if not coefficient.is_zero}

    def value(self, coefficient: Any) -> Quantity | None:
        """None if it holds a symbol that the text does not define."""
        coefficient = sympy.expand(sympy.Add(coefficient))
        if any(not symbol.name.startswith("(") for symbol in coefficient.free_symbols):
            return None
        if coefficient.is_Number and coefficient.is_finite:
            return float(coefficient) + 0.0
        return self.values.evaluated(self.mention, sympy.sstr(coefficient, full_prec=False))

    def _expand(self, node: ast.expr) -> Field:
        if not self._is_open(node):
            return self._constant(node)
        self.operations += 1
        if self.operations > MAX_OPERATIONS:
            unclear(self.mention, "The equation is too long")
        match node:
            case ast.Name(name) if name in self.given:
                return self.given[name]
            case ast.Name(name) if (along := self._along(name)) is not None:
                return self._derivative(U, along)
            case ast.Name(name) if name.endswith(PRIME) and name.removesuffix(PRIME) in self.values.definitions:
                return self._scalar(self._expand(ast.Name(name.removesuffix(PRIME)))).diff(U)
            case ast.Name(name) if name in self.values.definitions:
                self.values.use(name)
                return self._expand(self.values.definitions[name])
            case ast.Name(name):
                if re.fullmatch(r"\w+_(?:t|xx|yy)", name):
                    outside(self.mention, "couples two fields")
                return sympy.Symbol(name)
            case ast.Subscript(value, _):
                return self._expand(value)
            case ast.Tuple([first, second]) | ast.List([first, second]):
                return self._scalar(self._expand(first)), self._scalar(self._expand(second))
            case ast.Call(ast.Name("quantity"), [ast.Tuple(parts) | ast.List(parts), unit]):
                return self._expand(ast.Tuple([call("quantity", part, unit) for part in parts]))
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return self._product(sympy.Integer(-1 if isinstance(sign, ast.USub) else 1), self._expand(operand))
            case ast.BinOp(left, operator, right):
                return self._binary(self._expand(left), operator, self._expand(right))
            case ast.Call(ast.Name(name), [argument]) if name in ("lap", "grad", "div") or name.startswith("d_"):
                return self._operator(name, self._expand(argument))
        if not any(self._along(name) is not None for name in names_in(node)):
            self.values.plain(self.mention, node)  # names the symbol that has no value
        outside(self.mention, "has a term that is not a polynomial in the field, of the third degree at most")

    def _is_open(self, node: ast.expr, depth: int = 0) -> bool:
        """Whether it holds the field, a vector, a derivative or a symbol without a value."""
        if isinstance(split_unit(node)[0], ast.Tuple | ast.List) or any(
            name.startswith(("d_", "lap", "grad", "div")) for name in calls_in(node)
        ):
            return True
        for name in names_in(node) - CONSTANTS - {"x", "y", "z", "t"}:
            if name in self.given or self._along(name) is not None:
                return True
            if name in self.values.definitions and depth < 3:
                definition = self.values.split(ast.Name(name))[0]
                if self._is_open(definition, depth + 1):
                    return True
            elif name not in self.values.known and name not in self.values.definitions:
                return True
        return False

    def _along(self, name: str) -> str | None:
        """The "xx" of u_xx; nothing for the field itself, and None for any other symbol."""
        found = re.fullmatch(rf"{re.escape(self.field)}(?:_?([xyzt]+|n)|_wall)?", name)
        return found and (found[1] or "")

    def _constant(self, node: ast.expr) -> Field:
        value = self.values.evaluated(self.mention, self.values.plain(self.mention, node))
        if isinstance(value, float):
            return sympy.Integer(value) if value.is_integer() and abs(value) < 1e6 else sympy.Float(value)
        return sympy.Symbol(f"({value})")

    def _binary(self, left: Field, operator: ast.operator, right: Field) -> Field:
        if isinstance(operator, ast.Mult | ast.MatMult):
            return self._product(left, right)
        if isinstance(operator, ast.Add | ast.Sub):
            sign = 1 if isinstance(operator, ast.Add) else -1
            if isinstance(left, tuple) and isinstance(right, tuple):
                return left[0] + sign * right[0], left[1] + sign * right[1]
            return self._scalar(left) + sign * self._scalar(right)
        right = self._scalar(right)
        if isinstance(operator, ast.Div) and not right.has(*JETS.values()) and not right.is_zero:
            return self._product(left, 1 / right)
        if isinstance(operator, ast.Pow) and right in range(1, MAX_POWER + 1) and not isinstance(left, tuple):
            power = left
            for _ in range(right - 1):
                power = self._product(power, left)
            return power
        outside(self.mention, "has a term that is not a polynomial in the field, of the third degree at most")

    def _product(self, left: Field, right: Field) -> Field:
        if isinstance(left, tuple) and isinstance(right, tuple):
            return self._product(left[0], right[0]) + self._product(left[1], right[1])
        if isinstance(left, tuple) or isinstance(right, tuple):
            vector, factor = (left, right) if isinstance(left, tuple) else (right, left)
            return self._product(vector[0], factor), self._product(vector[1], factor)
        if len(sympy.Add.make_args(left)) * len(sympy.Add.make_args(right)) > MAX_TERMS:
            unclear(self.mention, "The equation has too many terms")
        return sympy.Add(*(one * other for one in sympy.Add.make_args(left) for other in sympy.Add.make_args(right)))

    def _scalar(self, value: Field) -> Any:
        """In "v·∇u", a symbol without a value is a vector."""
        if not isinstance(value, tuple):
            return value
        if not (value[0] + value[1]).free_symbols - set(JETS.values()) and value != (0, 0):
            outside(self.mention, "adds a vector to a scalar. Give a velocity as a pair, such as (1, 0.5)")
        return value[0] + value[1]

    def _operator(self, name: str, of: Field) -> Field:
        if name == "div":
            first, second = of if isinstance(of, tuple) else (self._scalar((of, 0)), of)
            return self._derivative(first, "x") + self._derivative(second, "y")
        of = self._scalar(of)
        if name == "grad" and "p" in self.given and self.field in ("u", "v"):  # a flow's own transport
            return sympy.Integer(0), sympy.Integer(0)
        if name == "grad":
            return self._derivative(of, "x"), self._derivative(of, "y")
        if name == "lap":
            return self._derivative(of, "xx") + self._derivative(of, "yy")
        return self._derivative(of, name.removeprefix("d_"))

    def _derivative(self, of: Any, along: str) -> Any:
        if along == "n" and (normal := self.given.get("n") or self.given.get("normal")):
            return self._product(normal, self._operator("grad", of))
        for axis in along:
            if any(symbol.name.startswith("(") for symbol in of.free_symbols):
                outside(self.mention, OUTSIDE["space"])
            higher = {jet: "".join(sorted(order + axis)) for order, jet in JETS.items() if of.has(jet)}
            if not set(higher.values()) <= JETS.keys():
                outside(self.mention, OUTSIDE["dimension"] if axis == "z" else "has a derivative that the family lacks")
            of = sympy.Add(*(self._product(of.diff(jet), JETS[order]) for jet, order in higher.items()))
        return of


def slope(mention: Mention, of: Quantity, along: str) -> str:
    """A smooth formula's derivative along each axis in `along`, as text."""
    expression = sympy.Float(of) if isinstance(of, float) else _smooth(mention, of.tree)
    if sympy.count_ops(expression) > MAX_OPERATIONS / 3 or expression.count(sympy.Function) > MAX_FUNCTIONS:
        unclear(mention, "The formula is too long to differentiate. Give the vorticity itself")
    return sympy.sstr(expression.diff(*sympy.symbols(list(along))), full_prec=False)


def _smooth(mention: Mention, node: ast.expr) -> Any:
    match node:
        case ast.Constant(int() | float() as number):
            return sympy.Float(number) if number not in range(-9, 10) else sympy.Integer(int(number))
        case ast.Name(name):
            return sympy.Float(sympy.E) if name == "e" else sympy.pi if name == "pi" else sympy.Symbol(name)
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            return _smooth(mention, operand) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(left, operator, right) if type(operator) in ARITHMETIC:
            first, second = _smooth(mention, left), _smooth(mention, right)
            if isinstance(operator, ast.Pow) and (first.is_number or (second.is_number and abs(second) > 9)):
                first = first.evalf()
                if second.is_number and abs(second) > 99:
                    unclear(mention, "A power in it is too large")
            return ARITHMETIC[type(operator)](first, second)
        case ast.Call(
            ast.Name("sin" | "cos" | "tan" | "exp" | "log" | "sqrt" | "sinh" | "cosh" | "tanh" as name), [argument]
        ):
            return getattr(sympy, name)(_smooth(mention, argument))
    unclear(mention, "Only a smooth formula can be differentiated. Give the vorticity itself")


ARITHMETIC = {
    ast.Add: arithmetic.add,
    ast.Sub: arithmetic.sub,
    ast.Mult: arithmetic.mul,
    ast.Div: arithmetic.truediv,
    ast.Pow: arithmetic.pow,
}
