import math
import random

import pytest

from pdetext_lib.text.numbers import BLANK, PLACEHOLDER, find_numbers, mask_numbers

SPELLINGS = {
    0.005: [
        *["0.005", ".005", "5e-3", "5E−3", "5.e-3", "5.0E-03", "5d-3", "5 e-3", "5×10^-3", "5 x 10⁻³", "5*10**-3"],
        *[r"5\times10^{-3}", r"5 \cdot 10^{-3}", "5·10^(-3)", "5 x 10-3", "1/200", r"\frac{1}{200}", "0,005"],
        *["0{,}005", "0·005", "0.5%", "0,5 percent", "five thousandths", "5 thousandths", "zero point zero zero five"],
        *["point oh oh five", "five times ten to the minus three", "one over two hundred", "one two-hundredth"],
        *["+0.005", "5‰", "5 times 10 to the power of -3", "5\u2009×\u200910⁻³", r"\frac{5}{10^{3}}"],
        *["half a percent", "half a hundredth", "5 per thousand", "one half of one percent"],
    ],
    -0.3: ["-0.3", "−0.3", "–0.3", "-.3", "minus 0.3", "negative 0.3", "-0,3", "-3/10", "minus three tenths", "-3e-1"],
    1e-5: ["10^{-5}", "10⁻⁵", "10**-5", "1e-05", "ten to the minus fifth", "one hundred-thousandth", "1/100,000"],
    0.5: ["one half", "a half", "half", "½", r"\tfrac12", "one-half", "nought point five", "50%"],
    0.0: ["0", "zero", "0.0", "Zero", "nil"],
    0.0025: ["two and a half thousandths", "a quarter of a percent"],
    0.1: ["a tenth", "one tenth", "ten percent"],
    0.25: ["a quarter", "zero point twenty-five", "twenty-five hundredths"],
    1.5: ["one and a half", "1½", "1,5", "three halves", "one point five"],
    12500.0: ["12,500", "12'500", "twelve thousand five hundred", "1.25e4", "12.5 thousand"],
    1e-6: ["a millionth", "one in a million", "one part per million"],
}


@pytest.mark.parametrize(("value", "written"), [(value, w) for value, ways in SPELLINGS.items() for w in ways])
def test_spelling(value, written):
    text = f"a rate of {written}, please."
    (number,) = find_numbers(text)
    assert number.value == value
    assert text[number.start : number.end] == written


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("(0.5,0.3)", [0.5, 0.3]),
        ("(0,5; -0,3)", [0.5, -0.3]),
        ("(0,5, -0,3)", [0.5, -0.3]),
        ("(0,0.5) and (0.5,0)", [0, 0.5, 0.5, 0]),
        ("(1,0) on [0,10] or (-1,1)", [1, 0, 0, 10, -1, 1]),
        ("Dirichlet (0,05)", [0.05]),
        ("g = 1,125 and nu = 0,004", [1.125, 0.004]),
        ("x/y 0.5/0.3", [0.5, 0.3]),
        ("u_t = 0.003 Δu - 0.5 u u_x -0.2u u_y", [0.003, 0.5, -0.2]),
        ("a = - 0.5", [-0.5]),
        ("0.001-0.01", [0.001, 0.01]),
        ("64x64, 128², run-7", [64, 64, 128, 7]),
        ("heat_nu0.004", [0.004]),
        ("It ends at 0.004. 5 more.", [0.004, 5]),
        ("zero-flux", [0]),
        ("u_0 ∇^2 2D 2-D x1 u_{1} m^{2} s^-1 x**2 4th two-dimensional 3 dimensions non-zero someone often", []),
        (r"\frac{\partial u}{\partial t} at a point", []),
        ("1e999 1e-999", [math.inf, 0]),
    ],
)
def test_context(text, values):
    assert [number.value for number in find_numbers(text)] == values


def test_masking_gives_one_placeholder_for_each_number_or_blank():
    masked, numbers = mask_numbers(f"ν = {BLANK}, {PLACEHOLDER} walls at −2e-2")
    assert masked == f"ν = {PLACEHOLDER}, (NUM) walls at {PLACEHOLDER}"
    assert math.isnan(numbers[0].value)
    assert numbers[1].value == -0.02


def test_any_jumble_gives_ordered_spans():
    pieces = [*"0019.,,-+e^/({})%x ⁻³½", "10", r"\frac", " ten ", "point ", "a ", "half", "9" * 30, "٣", "ſix", BLANK]
    rng = random.Random(0)
    for _ in range(3000):
        text = "".join(rng.choices(pieces, k=12))
        edges = [edge for number in find_numbers(text) for edge in (number.start, number.end)]
        assert edges == sorted(edges)
