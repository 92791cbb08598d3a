"""Numbers, formulas and sums as LaTeX."""

import ast
from collections.abc import Iterable

from pdetext_lib.problems.formulas import Formula, Quantity

SIGNS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: r"\cdot",
    ast.Mod: r"\bmod",
    ast.BitAnd: r"\wedge",
    ast.BitOr: r"\vee",
    ast.Lt: "<",
    ast.LtE: r"\le",
    ast.Gt: ">",
    ast.GtE: r"\ge",
    ast.USub: "-",
    ast.UAdd: "+",
    ast.Invert: r"\neg",
}


def latex(quantity: Quantity) -> str:
    if isinstance(quantity, Formula):
        return _typeset(quantity.tree)
    mantissa, _, exponent = f"{quantity:.6g}".partition("e")
    return rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else mantissa


def latex_sum(products: Iterable[tuple[float, str]]) -> str:
    """The sum of coefficient × factor, without the terms that are zero."""
    text = ""
    for coefficient, factor in products:
        if coefficient:
            size = "" if abs(coefficient) == 1 and factor else rf"{latex(abs(coefficient))}\,"
            text += f" {'-' if coefficient < 0 else '+'} {size}{factor}"
    return text.removeprefix(" + ").strip() or "0"


def latex_factor(quantity: Quantity) -> str:
    """In brackets, if it is a sum or has a sign."""
    return _factor(ast.parse(str(quantity), mode="eval").body)


def latex_text(words: str) -> str:
    """A user's words, which must not act as LaTeX."""
    return r"\text{" + "".join(letter if letter.isalnum() else " " for letter in words) + "}"


def _typeset(node: ast.expr) -> str:
    match node:
        case ast.Constant(int() | float() as number):
            return latex(number)
        case ast.Name(name):
            return r"\pi" if name == "pi" else name
        case ast.UnaryOp(operator, operand):
            return f"{SIGNS[type(operator)]} {_factor(operand)}"
        case ast.BinOp(left, ast.Div(), right):
            return rf"\frac{{{_typeset(left)}}}{{{_typeset(right)}}}"
        case ast.BinOp(ast.Name() as base, ast.Pow(), exponent):
            return f"{_typeset(base)}^{{{_typeset(exponent)}}}"
        case ast.BinOp(base, ast.Pow(), exponent):
            return rf"\left({_typeset(base)}\right)^{{{_typeset(exponent)}}}"
        case ast.BinOp(left, ast.Add() | ast.Sub() as operator, right):
            return f"{_typeset(left)} {SIGNS[type(operator)]} {_factor(right)}"
        case ast.BinOp(left, operator, right):
            first = _typeset(left) if isinstance(left, ast.UnaryOp) else _factor(left)
            return f"{first} {SIGNS[type(operator)]} {_factor(right)}"
        case ast.Compare(first, operators, others):
            rest = (f"{SIGNS[type(sign)]} {_typeset(other)}" for sign, other in zip(operators, others, strict=True))
            return " ".join([_typeset(first), *rest])
        case ast.Call(ast.Name("where"), [condition, inside, outside]):
            rows = rf"{_typeset(inside)} & {_typeset(condition)} \\ {_typeset(outside)} & \text{{elsewhere}}"
            return rf"\begin{{cases}} {rows} \end{{cases}}"
        case ast.Call(ast.Name("abs"), [argument]):
            return rf"\left|{_typeset(argument)}\right|"
        case ast.Call(ast.Name("sqrt"), [argument]):
            return rf"\sqrt{{{_typeset(argument)}}}"
        case ast.Call(ast.Name(name), arguments):
            return rf"\operatorname{{{name}}}\left({', '.join(map(_typeset, arguments))}\right)"
    raise AssertionError(f"Formula lets through {ast.unparse(node)}")


def _factor(node: ast.expr) -> str:
    match node:
        case ast.UnaryOp() | ast.Compare() | ast.BinOp(_, ast.Add() | ast.Sub() | ast.BitOr() | ast.Mod()):
            return rf"\left({_typeset(node)}\right)"
    return _typeset(node)
