"""Parse a run of mathematics to a Python syntax tree, which is only ever walked, never run.

Beside arithmetic, a tree may hold `quantity(value, "unit")`, `u[0, y]` for u(0, y), and `a @ b` for a × b.
"""

import ast
import re
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeGuard

import lark

from pdetext_lib.text.reader.lexemes import CALLS, OPERATORS, Lexeme
from pdetext_lib.text.reader.notation import LETTERS

BINARY = {"+": ast.Add, "-": ast.Sub, "*": ast.Mult, "·": ast.Mult, "×": ast.MatMult, "/": ast.Div, "%": ast.Mod}
BINARY |= {"^": ast.Pow, "**": ast.Pow, "&": ast.BitAnd, "|": ast.BitOr}
UNARY = {"+": ast.UAdd, "-": ast.USub, "~": ast.Invert}
RELATIONS = {"=": ast.Eq, "<": ast.Lt, ">": ast.Gt, "≤": ast.LtE, "≥": ast.GtE, "∈": ast.In}
NAMES = {letter: name for name, letter in LETTERS.items()}
remembered = lru_cache(maxsize=4096)  # no tree is ever changed, and training text repeats its formulas


def parse(run: list[Lexeme]) -> ast.expr | None:
    return _parsed(tuple((lexeme.kind, lexeme.text, lexeme.spaced) for lexeme in run))


@remembered
def _parsed(run: tuple[tuple[str, str, bool], ...]) -> ast.expr | None:
    parser = _parser().parse_interactive()
    try:
        for kind, text, spaced in run:
            parser.feed_token(lark.Token(kind, text, column=int(spaced)))
        return parser.feed_eof()
    except lark.LarkError, ValueError, RecursionError:
        return None


def call(function: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(function), list(arguments), [])


def symbol(written: str) -> str:
    """One spelling for "ν" and "nu", and for "T0" and "T_0"."""
    if written[0] in NAMES:
        rest = written[1:].removeprefix("_")
        written = NAMES[written[0]] + (f"_{rest}" if rest else "")
    stem = written.rstrip("0123456789")
    if stem != written and not stem.endswith("_") and written not in CALLS:
        return f"{stem}_{written[len(stem) :]}"
    return {"eps": "epsilon", "lam": "lambda", "PI": "pi", "Pi": "pi"}.get(written, written)


def is_function(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) and getattr(node, "function", False)


def split_unit(node: ast.expr) -> tuple[ast.expr, str]:
    """The value and its unit. A unit that ends a sum or a size belongs to all of it."""
    match node:
        case ast.Call(ast.Name("quantity"), [value, ast.Constant(str() as unit)]):
            return value, unit
        case ast.UnaryOp(operator, operand):
            value, unit = split_unit(operand)
            return ast.UnaryOp(operator, value), unit
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div() as operator, right) if not units_in(left):
            value, unit = split_unit(right)
            if not (isinstance(operator, ast.Div) and (_marked(right, "grouped") or names_in(left) - {"pi"})):
                return ast.BinOp(left, operator, value), unit
    return node, ""


@remembered
def units_in(node: ast.expr) -> list[str]:
    return [each.value for each in ast.walk(node) if isinstance(each, ast.Constant) and isinstance(each.value, str)]


@remembered
def names_in(node: ast.expr) -> set[str]:
    """The symbols, without the functions."""
    functions = {id(each.func) for each in ast.walk(node) if isinstance(each, ast.Call)}
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name) and id(each) not in functions}


@remembered
def calls_in(node: ast.expr) -> set[str]:
    return {each.func.id for each in ast.walk(node) if isinstance(each, ast.Call) and isinstance(each.func, ast.Name)}


def _marked(node: ast.expr, mark: str) -> Any:
    return getattr(node, mark, None)


def _mark[T: ast.expr](node: T, **marks: Any) -> T:
    vars(node).update(marks)
    return node


@lark.v_args(inline=True)
class _Builder(lark.Transformer):
    def number(self, token: lark.Token) -> ast.expr:
        return _mark(ast.Constant(float(token)), spaced=token.column)

    def name(self, token: lark.Token) -> ast.expr:
        function = token.type == "FUNCTION"
        return _mark(ast.Name(str(token) if function else symbol(str(token))), spaced=token.column, function=function)

    def unary(self, sign: lark.Token, operand: ast.expr) -> ast.expr:
        return ast.UnaryOp(UNARY[sign](), operand)

    def binary(self, left: ast.expr, operator: lark.Token, right: ast.expr) -> ast.expr:
        factors = _marked(right, "factors")
        if operator == "/" and factors and not _marked(right, "grouped"):  # 1/2 x is a half of x, unlike 1/2x
            cut = next(
                (
                    i
                    for i, factor in enumerate(factors)
                    if i and (_marked(factor, "spaced") or isinstance(factor, ast.Call))
                ),
                0,
            )
            if cut:
                return _product([ast.BinOp(left, ast.Div(), _product(factors[:cut])), *factors[cut:]])
        return _mark(ast.BinOp(left, BINARY[operator](), right), spaced=_marked(left, "spaced"))

    def compare(self, first: ast.expr, *rest: Any) -> ast.expr:
        return ast.Compare(first, [RELATIONS[relation]() for relation in rest[::2]], list(rest[1::2]))

    def fraction(self, _: lark.Token, above: ast.expr, below: ast.expr) -> ast.expr:
        return ast.BinOp(above, ast.Div(), below)

    def absolute(self, _: lark.Token, inner: ast.expr, __: lark.Token) -> ast.expr:
        return call("abs", inner)

    def group(self, opening: lark.Token, *rest: Any) -> ast.expr:
        parts = list(rest[::2])
        if len(parts) > 1:
            round_brackets = opening == "(" and rest[-1] == ")"
            return _mark(ast.Tuple(parts) if round_brackets else ast.List(parts), grouped=True, spaced=opening.column)
        return _mark(parts[0], grouped=True, spaced=opening.column)

    def factors(self, *parts: Any) -> ast.expr:
        """What stands side by side: a product, a function and its argument, or a value and its unit."""
        pending, factors = list(parts), []
        while pending:
            if not isinstance(pending[0], lark.Token):
                factors.append(_next_factor(pending))
            else:
                factors = [call("quantity", _product(factors), ast.Constant(str(pending.pop(0))))]
        return factors[0] if len(factors) == 1 else _mark(_product(factors), factors=factors)


def _next_factor(pending: list[Any]) -> ast.expr:
    head = pending.pop(0)
    if isinstance(head, ast.BinOp) and isinstance(head.op, ast.Pow) and is_function(head.left):  # sin^2 x
        pending.insert(0, head.left)
        if isinstance(head.right, ast.UnaryOp):
            raise ValueError("An inverse or a reciprocal")
        return ast.BinOp(_next_factor(pending), ast.Pow(), head.right)
    if is_function(head):
        head = _applied(head.id, pending)
    if pending and _is_of_field(head, pending[0]):
        pending.pop(0)
    if pending and not isinstance(head, ast.Constant) and _is_place(pending[0], head):
        return ast.Subscript(head, pending.pop(0))
    return head


def _is_of_field(head: ast.expr, argument: Any) -> bool:
    """Whether "f(u)" names a function of the field, rather than a product."""
    is_function = re.fullmatch(r"[fFgGRSUVW](?:_prime)?", getattr(head, "id", ""))
    is_field = re.fullmatch(r"[uvcCnNTrs]|phi|eta|theta|psi", getattr(argument, "id", ""))
    return bool(is_function and is_field and _marked(argument, "grouped") and not _marked(argument, "spaced"))


def _is_place(node: Any, of: ast.expr) -> bool:
    if isinstance(node, ast.Compare):
        return isinstance(node.ops[0], ast.Eq)
    if isinstance(node, ast.Name) and isinstance(of, ast.Name) and _marked(node, "grouped"):  # f(x)
        return node.id in ("x", "y", "t") and not _marked(node, "spaced") and of.id != "pi"
    return isinstance(node, ast.Tuple) and not _marked(node, "spaced")


def _lists_arguments(group: ast.expr, function: str) -> TypeGuard[ast.Tuple | ast.List]:
    return isinstance(group, ast.Tuple) or (isinstance(group, ast.List) and function in ("min", "max"))


def _applied(function: str, pending: list[Any]) -> ast.expr:
    if not pending or isinstance(pending[0], lark.Token):
        raise ValueError("A function without an argument")
    first = pending[0]
    if _marked(first, "grouped"):
        pending.pop(0)
        return call(function, *(first.elts if _lists_arguments(first, function) else [first]))
    if isinstance(first, ast.BinOp) and isinstance(first.op, ast.Pow) and _marked(first.left, "grouped"):  # sin(x)^2
        pending.pop(0)
        return ast.BinOp(_applied(function, [first.left]), ast.Pow(), first.right)
    argument = [_next_factor(pending)]
    takes_one = function in (*OPERATORS, "sqrt") or function.startswith("d_")
    while pending and not takes_one and not isinstance(pending[0], lark.Token):
        if is_function(pending[0]) or is_function(getattr(pending[0], "left", pending[0])):
            break
        if _marked(pending[0], "grouped") and (
            _marked(pending[0], "spaced") or calls_in(pending[0]) or names_in(_product(argument)) & {"x", "y"}
        ):
            break  # sin 2x (1 + y), unlike sin 2π(x + y)
        argument.append(pending.pop(0))
    return call(function, _product(argument))


def _product(factors: list[ast.expr]) -> ast.expr:
    if not factors:
        raise ValueError("A unit without a value")
    product = factors[0]
    for factor in factors[1:]:
        product = ast.BinOp(product, ast.Mult(), factor)
    return product


@cache
def _parser() -> lark.Lark:
    grammar = Path(__file__).with_name("mathematics.lark").read_text(encoding="utf-8")
    return lark.Lark(grammar, parser="lalr", lexer="basic", transformer=_Builder())
