import dataclasses

import numpy as np
import pytest

import pdetext_lib as pt
from pdetext_lib.equations.whole_problems import WHOLE
from pdetext_lib.problems.formulas import Formula

PLATE = pt.Problem(
    [pt.Source("sin(pi*x)"), pt.Diffusion(0.3), pt.Advection(1, -2)],
    walls={"left": pt.Dirichlet("4*y*(1-y)"), "right": pt.Robin(2, 0.5), "rest": pt.Neumann(0)},
    domain=(0, 2, 0, 1),
    initial=0,
    time="steady",
)


def test_a_problem_is_frozen_and_compares_by_value():
    spelled_out = pt.Problem(pt.Diffusion(1 / 250), dict.fromkeys(["left", "rest"], pt.Periodic()), (-0.5, 0.5), time=1)
    assert len({pt.Heat(0.004), spelled_out, pt.Heat(0.004, time=2)}) == 2
    assert pt.Heat(1, initial="2.0*x^2") == pt.Heat(1, initial="2 * x**2") and pt.Dirichlet("1/4") == pt.Dirichlet(0.25)
    with pytest.raises(dataclasses.FrozenInstanceError):
        PLATE.time = 1


@pytest.mark.parametrize("family", WHOLE.values(), ids=WHOLE)
def test_rows_and_json_lose_nothing(family):
    rng = np.random.default_rng(0)
    for problem in [PLATE, *(family.problem(family.draw(rng)) for _ in range(40))]:
        assert pt.Problem.from_json(problem.to_json()) == problem
        assert pt.Problem.from_row({"gravity": np.nan, "top_profile": None} | problem.to_row()) == problem


def test_a_notebook_typesets_it():
    latex = PLATE._repr_latex_()
    assert r"0 = 0.3\,\nabla^2 u - u_x + 2\,u_y" in latex and r"\partial_n u = -2\,(u - 0.5)" in latex


def test_a_formula_follows_numpy():
    x, y = np.random.default_rng(0).uniform(-1, 1, (2, 50))
    formula = Formula("where((abs(x) < 0.5) & ~(0 < y <= 0.3), sqrt(0.25 - x^2), -hypot(x, y)) / 2")
    inside = (abs(x) < 0.5) & ~((y > 0) & (y <= 0.3))
    np.testing.assert_allclose(formula(x, y), np.where(inside, np.sqrt(abs(0.25 - x**2)), -np.hypot(x, y)) / 2)


def test_a_cut_cell_gets_its_share():
    centres = (np.arange(40) + 0.5) / 40
    assert Formula("where(x < 0.3141, 1, 0)").on_cells(centres, centres).mean() == pytest.approx(0.3141)


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os').getcwd()",
        "x.real",
        "[x]",
        "lambda: 1",
        "9**9**9",
        "z",
        "x < 1 & y < 2",
        "-" * 3000 + "x",
        "'x'",
    ],
)
def test_text_that_is_no_formula_is_refused(text):
    with pytest.raises(pt.PdeTextError):
        pt.Heat(1, initial=text)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: pt.Heat(-0.1), "diffusivity"),
        (lambda: pt.Heat(float("nan")), "finite"),
        (lambda: pt.Heat(0.1, "periodic"), "boundary"),
        (lambda: pt.Heat(0.1, {"left": pt.Periodic(), "rest": pt.Neumann(0)}), "pairs"),
        (lambda: pt.Heat(0.1, {"left": pt.Neumann(0)}), "right, bottom, top"),
        (lambda: pt.Heat(0.1, domain=(1, 0)), "greater than"),
        (lambda: pt.Heat(0.1, initial=np.hypot), "not a function"),
        (lambda: pt.Burgers(0.1, 1, 0, time="steady"), "linear"),
        (lambda: pt.NavierStokes(-1, 0), "viscosity"),
        (lambda: pt.NavierStokes(1, 0, domain=(0, 1, 0, 2)), "periodic square"),
        (lambda: pt.ShallowWater(0), "gravity"),
        (lambda: pt.ShallowWater(1, pt.Dirichlet(1)), "Reflecting"),
        (lambda: pt.Problem([pt.Diffusion(1), pt.Gravity(1)]), "different equations"),
        (lambda: pt.Problem.from_row({"equation": "heat", "diffusivity": 1, "colour": 2}), "colour"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(pt.PdeTextError, match=cause):
        call()
