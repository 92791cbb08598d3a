import json
import math
import random
import re
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
import xarray as xr

import pdetext_lib as pt
from benchmarks.reading import judge
from pdetext_lib import cli
from pdetext_lib.equations import BUILT_IN, describe_values
from pdetext_lib.equations.ranges import Range
from pdetext_lib.equations.schema import Entry, schema_to_json
from pdetext_lib.errors import PdeTextError
from pdetext_lib.problems.problem import DEFINED
from pdetext_lib.text.hub import MINILM
from pdetext_lib.text.reader import Reader, shipped_reader, train_reader, training
from pdetext_lib.text.reader.examples import labelled, write_example
from pdetext_lib.text.reader.grammar import Writer
from pdetext_lib.text.reader.pieces import cut
from pdetext_lib.text.reader.tagger import Tagger, shipped_tagger

WORDINGS = Path(__file__).parent / "wordings"
FIXTURES = Path(__file__).parent / "fixtures"
BOX = "Unit square, D = 0.1, t = 1"
HEAT = "Heat equation, periodic, diffusivity 0.004"
OWN_SCHEMA = {
    "allen_cahn": Entry(
        {"mobility": Range(1e-3, 1e-2, log=True), "well depth (ε)": Range(0.5, 2)}, ("periodic", "neumann")
    ),
    "dye": Entry({"k": Range(0.1, 0.9)}),
}


def own_describe(values, detail):
    if values["equation"] == "dye":
        return f"Dye fades in a 2 m tank at a bleaching rate of {values['k']:.6g}."
    walls = {"periodic": " The domain wraps around.", "neumann": " Nothing crosses the walls."}[values["boundary"]]
    numbers = f" Its mobility is {values['mobility']:.6g} and its wells are {values['well depth (ε)']:.6g} deep."
    return "The Allen-Cahn equation separates two phases." + walls * ("B" in detail) + numbers * ("C" in detail)


@pytest.fixture(scope="module")
def own_reader():
    return train_reader(OWN_SCHEMA, own_describe)


@pytest.fixture(scope="module")
def model():
    return pt.load_model()


@pytest.fixture(scope="module")
def drift():
    yield pt.Equation(
        "drifting_algae",
        "0.01 * laplace(u) - speed * d_dx(u) + growth_rate * u",
        parameters={"speed": (0.001, 0.05), "growth_rate": (1, 5)},
        sentence="Algae drift at {speed} m/s and multiply at a rate of {growth_rate}.",
        boundaries=("periodic", "dirichlet"),
        aliases={"growth_rate": "r"},
    )
    del DEFINED["drifting_algae"]


@pytest.mark.parametrize("detail", pt.DETAILS)
def test_reads_exactly_what_the_suites_sentences_state(detail):
    rng = np.random.default_rng(1)
    for name, family in BUILT_IN.items():
        for _ in range(12):
            row = {"equation": name} | family.draw(rng)
            reading = pt.read(describe_values(row, detail))
            stated = {"equation"} | (set(row) - {"boundary", "boundary_value"} if "C" in detail else set())
            if "B" in detail or len(family.boundaries) == 1:
                stated |= {"boundary", "boundary_value"} & set(row)
            assert reading.values == {key: row[key] for key in stated}
            assert set(row) - stated <= set(reading.unstated)


MIXED = {
    "left": pt.Dirichlet("4*y*(1 - y)"),
    "right": pt.Robin(2, -0.5),
    "bottom": pt.Neumann(-1.5),
    "top": pt.Neumann(),
}
EVERY_TERM = [pt.Advection(1, -0.5), pt.SelfAdvection(0, 2), pt.Reaction(-1, 0, 1 / 3), pt.Source("sin(x) * 2**-y")]


@pytest.mark.parametrize(
    "problem",
    [
        pt.Problem([pt.Diffusion(0.1), *EVERY_TERM], MIXED, (0, 2, -1, 1e-3), "where((x < 1) | (y > 0), 1e-05, -2)", 7),
        pt.Problem([pt.Diffusion(1 / 3), pt.Source(2)], MIXED, (0, 1), time="steady"),
        pt.Problem(pt.Diffusion(2e-9), pt.Robin(1000, "x"), initial=0, time=86400),
        pt.Problem([pt.Viscosity(0.02), pt.Forcing("cos(2*y)")], domain=(0, 2 * math.pi), initial="sin(x)", time=3),
        pt.Problem(pt.Gravity(9.81), pt.Reflecting(), (0, 6, 0, 4), "1 + exp(-hypot(x - 2, y)**2) % 2", 0.5),
    ],
)
def test_a_description_reads_back(problem):
    assert pt.read(pt.describe(problem)).problem == problem


def test_a_textbook_problem_with_units():
    text = (
        "A 20 cm square slab, diffusivity 1 cm²/s, is at 15 °C. Its left side is held at 80 °C and the rest are "
        "insulated. Wait a minute."
    )
    reading = pt.read(text)
    walls = {"left": pt.Dirichlet(80), "rest": pt.Neumann(0)}
    assert reading.problem == pt.Problem(pt.Diffusion(1e-4), walls, (0, 0.2), 15, 60)
    assert reading.assumed == {}
    assert [text[slice(*reading.spans[name])] for name in ("domain", "initial", "time")] == [
        "20 cm",
        "15 °C",
        "a minute",
    ]


def test_material_data_give_the_coefficients():
    problem = pt.read(
        "A plate 1 m by 2 m has conductivity 50 W/(m K), density 2500 kg/m^3 and specific heat 0.8 kJ/(kg K). It is "
        "initially at 300 K. The left edge loses 2 kW/m2. The right edge is exposed to air at 20 °C with "
        "h = 100 W/m²K. The other edges are insulated. Heat is generated uniformly at 4 MW/m³. Find T after 2 minutes."
    ).problem
    assert problem.terms == (pt.Diffusion(2.5e-5), pt.Source(2))
    assert (problem.walls.left, problem.walls.right) == (pt.Neumann(-40), pt.Robin(2, 293.15))


def test_a_solved_text_matches_the_exact_solution(tmp_path):
    text = (
        r"Solve $u_t = 0.1\,\Delta u$ on $[0,\pi]^2$ with $u = 0$ on the boundary and $u_0 = \sin x \sin y$, to t = 2."
    )
    cli.solve(text, tmp_path / "u.nc", resolution=32)
    for solution, time in [(xr.load_dataarray(tmp_path / "u.nc"), 2), (pt.solve(text, time=5), 5)]:
        exact = np.exp(-0.2 * time) * np.sin(solution.x) * np.sin(solution.y)
        assert abs(solution[-1] - exact).max() < 2e-3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{HEAT}, at time 0.1", {"duration": 0.1}),
        (f"{HEAT}, on a 10 by 10 domain", {"x1": 10, "y1": 10}),
        (
            "Heat equation, diffusivity 0.004 mm²/s, a 5 mm square, after 30 minutes",
            {"diffusivity": 4e-9, "duration": 1800},
        ),
        ("Heat equation, diffusivity 0.01/π", {"diffusivity": 0.01 / math.pi}),
        ("Heat equation, diffusivity half of 0.008", {"diffusivity": 0.004}),
        ("Heat equation, conductivity 0.005, density 2, specific heat 2", {"diffusivity": 0.00125}),
        ("Heat equation, diffusivity 0.004, the edges are cooled with a flux of 0.05", {"boundary_value": -0.05}),
        ("Shallow water, gravity 1, water cannot leave the box", {"boundary": "reflecting"}),
        ("Burgers, diffusivity 0.004, flowing to the left at 0.5", {"advection_x": -0.5, "advection_y": 0}),
        ("Dye diffuses with D = 0.004 and travels south at 0.5", {"velocity_x": 0, "velocity_y": -0.5}),
        ("Dye diffuses with D = 0.004 in a wind from the west at 0.5", {"velocity_x": 0.5, "velocity_y": 0}),
        ("Dye diffuses with D = 0.004. The wind is out of the north at 0.5", {"velocity_x": 0, "velocity_y": -0.5}),
        ("Navier-Stokes, viscosity 1e-5, forced by 0.1 sin(4y)", {"forcing": "0.1 * sin(4 * y)"}),
        ("Dye is carried by a steady wind of (0.5, 0.2)", {"equation": "transport", "velocity_y": 0.2}),
        ("Burgers, viscosity 0.005, purely vertical advection of -0.3", {"advection_x": 0, "advection_y": -0.3}),
        ("Navier-Stokes. Viscosity and forcing are 2e-6 and 0.03", {"viscosity": 2e-6, "forcing_amplitude": 0.03}),
        ("Navier-Stokes, density 4, dynamic viscosity 0.02", {"viscosity": 0.005}),
        ("Navier-Stokes, viscosity 0.1, 2π-periodic", {"x1": 2 * math.pi}),
        (f"{BOX}. Initially 1, no-flux walls. The substance decays at the rate 0.5 u^2.", {"quadratic": -0.5}),
        (
            f"{BOX}. The plate is cooled throughout at a uniform rate of 0.5. Initially 10, edges at 10.",
            {"source": "-0.5"},
        ),
        ("u_t = Δu - W'(u), with W(u) = (u^2 - 1)^2/4", {"linear": 1, "cubic": -1}),
        ("u_t + ∇·F(u) = 0.1Δu with F(u) = (u²/2, u²/4)", {"advection_x": 1, "advection_y": 0.5}),
        ("u_t = Δu for 0 < x < a, 0 < y < b, where a = 2 and b = 3", {"x1": 2, "y1": 3}),
        ("Heat equation, D = 0.1, dt = 0.01. Show it after 30 steps.", {"duration": 0.3}),
        ("diffusion\nwidth (mm): 40\nheight (mm): 20\nD (mm^2/s): 2", {"x1": 0.04, "diffusivity": 2e-6}),
        (f"{BOX}. All edges convect to air at 7 with h = 2. It starts at the ambient temperature.", {"initial": "7"}),
        (
            f"{BOX}, u0 = 1, u_left = 2, u_right = 2, dudy_top = 3, dudy_bottom = 4",
            {"top_value": 3, "bottom_value": -4},
        ),
        ("Navier-Stokes, viscosity 0.1, initial vorticity sin(2 pi x), show the curl at t = 3", {"duration": 3}),
        (f"{BOX}. Initially 0, velocity (1, -2). The inflow edges are at 5, the rest insulated.", {"top_value": 5}),
        (r"$u_t = \frac1{20}\Delta u$, Lx, Ly = 4, 5", {"diffusivity": 0.05, "x1": 4, "y1": 5}),
        ("Burgers equation, viscosity 0.005", {"advection_x": 1, "advection_y": 1}),
        ("u_t = 0.01Δu − 0.5 u u_x + 0.2 u u_y", {"advection_x": 0.5, "advection_y": -0.2}),
        ("u_t + (u^2/2)_x = 0.01 Δu + r u(1 - u/K), r = 2, K = 4", {"advection_x": 1, "linear": 2, "quadratic": -0.5}),
        ("u_t = Δu, with -u_x + 5u = 10 on the left and u = 0 elsewhere", {"left_transfer": 5, "left_value": 2}),
    ],
)
def test_what_is_said_is_honoured(text, expected):
    row = pt.read(text).problem.to_row()
    assert {name: row[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("u0 = max(0, 1 - r^2), where r is the distance from (0.2, 0.1)", 1 - 0.1**2 - 0.6**2),
        (r"$u_0 = e^{-\|x - c\|^2}$ with $c = (0.2, 0.1)$", math.exp(-(0.1**2) - 0.6**2)),
        ("$u_0 = (y - 4x)_+$", 0),
        (r"$u_0 = \max(0.5, x y)$", 0.5),
        ("u0 = exp(-r^2) with r^2 = x^2 + y^2", math.exp(-0.58)),
        ("initially 4 in the left half, and nothing in the right half", 4),
        ("initially a warm and a cold Gaussian of sigma 0.05, with heights 3 at (0.3, 0.7) and -2 at (0.9, 0.1)", 3),
        ("u0 = np.cos(X) * Y", math.cos(0.3) * 0.7),
        (r"$u_0 = 3\chi_{[0.2, 0.4] \times [0.6, 0.9]}$", 3),
        (
            "initially a Gaussian of height 2 and sigma 0.1 at (0.9, 0), and an equal and opposite one at (0.3, 0.7)",
            -2,
        ),
    ],
)
def test_an_initial_state_at_one_point(words, expected):
    initial = pt.read(f"{BOX}, insulated walls, {words}").problem.initial
    assert initial(np.array(0.3), np.array(0.7)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("the temperature rises linearly from 20 at the bottom to 80 at the top", [32, 62]),
        ("the temperature falls linearly from 80 at the top to 20 at the bottom", [32, 62]),
        ("the value is 5 for y > 0.5 and 1 otherwise", [1, 5]),
    ],
)
def test_a_wall_that_varies_in_words(words, expected):
    wall = pt.read(f"{BOX}, initially 0. On the left edge {words}. The rest is insulated.").problem.walls.left
    assert wall.value(np.array(0), np.array([0.2, 0.7])) == pytest.approx(expected)


def test_the_vorticity_of_a_velocity():
    initial = pt.read("Navier-Stokes, viscosity 0.1, initial velocity u = sin(y), v = cos(2x)").problem.initial
    assert initial(np.array(0.3), np.array(0.7)) == pytest.approx(-2 * math.sin(0.6) - math.cos(0.7))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "string"),
        (" \n", "empty"),
        ("heat \ud800", "Unicode"),
        ("heat " * 10**6, "limit is 6,000"),
        ("heat " * 600, "limit is 512"),
        ("(" * 100 + "heat", "brackets"),
        ("Heat equation, diffusivity 9**9**9", "9\\*\\*9\\*\\*9"),
        ("u_t = lap(u) + (u + x + 1)^1000000", "polynomial"),
        ("u_t = lap(u) + __import__('os').getpid()", "."),
        ("Please water my plants on Thursday", "does not seem"),
        ("The wave equation on a torus", "Outside.*wave equation"),
        ("u_tt = u_xx + u_yy, periodic", "Outside"),
        ("Heat equation in 3D, diffusivity 0.004", "3D.*two dimensions"),
        ("Heat equation on a circular plate, diffusivity 0.004", "circular.*rectangle"),
        ("Shallow water over a bump in the bed, gravity 1", "bed.*not flat"),
        (f"{HEAT}, source sin(x) cos(t)", "changes in time"),
        (f"{HEAT}, starting from two hot spots", "Missing.*hot spots"),
        (f"{HEAT}, diffusivity 0.006", "Contradictory.*0.004.*0.006"),
        ("Heat equation, diffusivity 0.004 m/s", "Contradictory.*m/s"),
        ("Heat equation, diffusivity 0.004, the walls are no longer insulated", "Missing.*no longer insulated"),
        ("Heat equation, diffusivity 0.004, heat leaks out through the edges", "Missing.*flux"),
        ("Heat equation, diffusivity 0.004, left wall held at 1", "Missing.*right and bottom and top"),
        ("Please book the hall for Monday at 4 pm.", "does not seem|Not understood"),
        ("Shallow water with Coriolis force, gravity 1", "Outside.*Coriolis"),
        (f"{BOX}. Walls at 0. Initially the absolute value of sin(2 pi x).", "absolute value"),
        (f"{BOX}. Initially 0. The near edge and the left edge are held at 1; the others are insulated.", "near edge"),
        (f"{BOX}. Initially 0. The left edge is held at 1, and the other two are insulated.", "other two"),
        (f"{BOX}, insulated, u0 = erfc(5x)", "Not understood.*5x"),
        (f"{BOX}, insulated, u0 = exp(-r^2)", "from which point"),
        (f"{BOX}. The sheet is a trapezium. Initially 1, edges at 0.", "trapezium"),
        ("A square sheet, 4 m wide and 1 m high, diffusivity 0.1 m²/s", "Contradictory.*square sheet"),
        (f"{BOX}. All four walls are insulated. Initially 0, and the top wall is held at 3.", "Contradictory"),
        ("Unit square, D = 1, steady state, du/dn = 1 on the top, the rest insulated", "Contradictory.*steady state"),
        (f"{BOX}, walls at 0, initially 1. Smoke sits in a breeze that grows with altitude.", "Outside|breeze"),
        (f"{BOX}, initially 5. All edges meet air (h = 2) that warms from 5 °C by 1 °C per minute.", "warms"),
        (f"{BOX}, walls at 0, initially 1. The plate is folded over.", "Not understood.*folded"),
        ("Navier-Stokes, viscosity 0.1, initial velocity u = sin(y), v = 0, with u = cos(y)", "Contradictory"),
        (f"{BOX}, walls at 0, initially 0. A laser of strength 3 travels across it.", "laser.*changes in time"),
        (f"{HEAT}, with an intermittent source of 2", "intermittent.*changes in time"),
        (f"{HEAT}, starting from", "Missing.*Finish the sentence"),
        ("Shallow water, dam break onto a dry bed", "Outside.*dry"),
        ("Fisher's equation, D = 0.1, growth rate [??], carrying capacity 2", "blank also changes quadratic"),
        (f"{HEAT}, seed [??]", "Could not tell|Not understood"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_refusals_say_why(text, cause):
    with pytest.raises(PdeTextError, match=cause):
        pt.read(text).problem  # noqa: B018


def test_values_and_spans():
    text = "2-D heat, edges pinned to 2e-2, diffusivity 6.7e-3"
    reading = shipped_reader().read(text)
    assert repr(reading) == "Reading(equation=heat, boundary=dirichlet, boundary_value=0.02, diffusivity=0.0067)"
    words = {name: text[start:end] for name, (start, end) in reading.spans.items()}
    assert (words["equation"], words["boundary_value"], words["diffusivity"]) == ("heat", "2e-2", "6.7e-3")
    assert reading.assumed.keys() == {"domain", "initial", "time"}


@pytest.mark.parametrize("number", ["5e-3", "5×10⁻³", r"5 \cdot 10^{-3}", "1/200", "0,005", "0.5%", "five thousandths"])
def test_spellings_of_a_number(number):
    assert pt.read(f"Heat equation, diffusivity {number}, periodic").values["diffusivity"] == 0.005


def test_partial_text_gives_hints():
    reading = pt.read("A strongly diffusive heat equation, dt = 0.005")
    assert reading.values == {"equation": "heat"}
    assert reading.unstated == ("boundary", "boundary_value", "diffusivity")
    assert reading.hints == {"diffusivity": "high"}


def test_blanks():
    reading = pt.read("Heat equation, periodic, diffusivity [??]")
    assert (reading.blanks, reading.unstated) == (((("diffusivity", 1),),), ())
    assert reading.values == {"equation": "heat", "boundary": "periodic"}
    blanks = pt.read("Burgers, advection [??] in both directions, diffusivity [??], periodic").blanks
    assert blanks == ((("advection_x", 1), ("advection_y", 1)), (("diffusivity", 1),))
    assert pt.read("u_t = 0.01 Δu + [??] u u_x, periodic").blanks == ((("advection_x", -1),),)
    assert pt.read("Dye with diffusivity 0.01 is carried at [??] along x").blanks == ((("velocity_x", 1),),)


WHOLE = pt.Problem(
    [
        pt.Diffusion(0.11),
        pt.Advection(0.12, 0.13),
        pt.SelfAdvection(0.14, 0.15),
        pt.Reaction(0.16, 0.17, 0.18),
        pt.Source(0.19),
    ],
    {"left": pt.Dirichlet(0.21), "right": pt.Neumann(0.22), "bottom": pt.Dirichlet(0.23), "top": pt.Robin(0.24, 0.25)},
    initial="x * y",
    time=3,
)
NUMBERS = {name: str(value) for name, value in WHOLE.to_row().items() if str(value).startswith("0.")}


@pytest.mark.parametrize("name", NUMBERS)
def test_any_coefficient_may_be_blank_and_has_its_words(name):
    text = pt.describe(WHOLE)
    assert NUMBERS[name] in text[slice(*pt.read(text).spans[name])]
    assert pt.read(text.replace(NUMBERS[name], "[??]")).blanks == (((name, 1),),)


def test_read_many_names_the_faulty_text():
    reader = shipped_reader()
    assert reader.read_many([]) == []
    with pytest.raises(PdeTextError, match="Text 1"):
        reader.read_many(["heat equation", "the wave equation"])
    with pytest.raises(PdeTextError, match="list of texts"):
        reader.read_many("heat equation")


def test_the_network_runs_once_for_each_wording():
    passes = []
    with shipped_tagger().register_forward_hook(lambda *_: passes.append(1)):
        readings = shipped_reader().read_many([f"heat, on a torus, diffusivity {n}e-5" for n in range(100, 150)])
    assert len(passes) == 1
    assert [reading.values["diffusivity"] for reading in readings] == [float(f"{n}e-5") for n in range(100, 150)]


@pytest.mark.parametrize(("name", "share"), [("dev", 0.95), ("dev_refuse", 1), ("problems_dev", 0.8)])
def test_development_wordings(name, share):
    lines = (WORDINGS / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    verdicts = [judge(json.loads(line))[0] for line in lines]
    assert verdicts.count("refused") <= (1 - share) * len(lines)
    assert verdicts.count("misread") <= 0.015 * len(lines)


def test_predict_honours_the_text_unless_overridden(model):
    def bump(x, y):
        return np.exp(-50 * (x**2 + y**2))

    text = f"{HEAT}, starting from exp(-50*(x^2 + y^2)), at time 0.3"
    xr.testing.assert_allclose(model.predict(text), model.predict(HEAT, bump, 0.3))
    xr.testing.assert_allclose(model.predict(text, time=0.6), model.predict(HEAT, bump, 0.6))
    moved = model.predict(f"{HEAT}, on the unit square, starting from exp(-50*((x-0.5)^2 + (y-0.5)^2)), at time 0.3")
    assert moved.x[0] == 1 / 128
    assert np.allclose(moved, model.predict(text), atol=1e-4)


def test_a_model_of_raw_text_takes_any_text():
    model = pt.load_model(FIXTURES / "paper-1")
    field = model.predict("Warmth seeps like honey through 17 velvet rooms", extrapolate=True)
    assert np.isfinite(field).all()
    assert "not read" in field.attrs["assumed"]


def test_the_grammar_labels_what_it_writes():
    template = (
        "<new the <side.left left> is at <wall.value T = -3 K>>, <new <side.rest others> <wall.insulated sealed>>"
    )
    example = labelled(Writer(random.Random(0), []).write(template))
    roles = ["none", "side.left", "none", "none", "wall.value", "none", "side.rest", "wall.insulated"]
    assert example.roles == roles
    assert [piece.text for piece, opens in zip(example.pieces, example.opens, strict=True) if opens] == [
        "left",
        "others",
    ]


def test_generated_text_holds_no_leftover_syntax():
    rng = random.Random(1)
    texts = [write_example(rng, ["word"]).text for _ in range(300)]
    assert len(set(texts)) > 290
    assert not [text for text in texts if re.search(r"↵|[@#%][a-z]+[._]\w|<\w+\.", text)]


def test_training_depends_only_on_its_seed(tmp_path):
    state = torch.get_rng_state()
    first, again, other = (training.train_tagger(MINILM, 4, seed, device="cpu") for seed in (0, 0, 1))
    assert torch.equal(state, torch.get_rng_state())
    assert torch.equal(first.output.weight, again.output.weight)
    assert not torch.equal(first.output.weight, other.output.weight)
    first.save(tmp_path / "tagger")
    loaded = Tagger.load(tmp_path / "tagger")
    assert (loaded.budget["texts"], loaded.budget["seed"]) == (4, 0)
    tokens = first.tokenizer(cut(HEAT))
    torch.testing.assert_close(loaded.scores(tokens), first.scores(tokens), atol=0.1, rtol=0)


def test_own_sentences_are_read_right(own_reader):
    rng = random.Random(5)
    for _ in range(20):
        row = {"equation": "allen_cahn", "boundary": rng.choice(["periodic", "neumann"])}
        row |= {"mobility": round(rng.uniform(1e-3, 1e-2), 6), "well depth (ε)": round(rng.uniform(0.5, 2), 4)}
        for values in (row, {"equation": "dye", "k": round(rng.uniform(0.1, 0.9), 4)}):
            assert own_reader.read(own_describe(values, "BC")).values == values
    assert own_reader.read(own_describe(row, "")).unstated == ("boundary", "mobility", "well depth (ε)")


def test_a_language_model_is_not_passed_over_in_silence():
    with pytest.warns(UserWarning, match="language_model"):
        train_reader(OWN_SCHEMA, own_describe, language_model="mpnet")


def test_own_equations_can_be_reworded(own_reader):
    reading = own_reader.read("Allen-Cahn with mobility = 2e-3, periodic")
    assert reading.values == {"equation": "allen_cahn", "boundary": "periodic", "mobility": 0.002}
    assert own_reader.read("dye, bleaching rate 0.3").values == {"equation": "dye", "k": 0.3}
    for text in ("Please water my plants on Thursday", HEAT, "Allen-Cahn with mobility = 2e-3, q = 0.4"):
        with pytest.raises(PdeTextError):
            own_reader.read(text)


def test_an_own_equation_has_aliases_units_and_a_setting(drift):
    problem = pt.read("Drifting algae, r = 4.8, speed 0.036 km/h, walls held at 0, at time 0.2").problem
    assert problem == drift(pt.Dirichlet(0), speed=0.01, growth_rate=4.8, time=0.2)
    whole = drift(MIXED, speed=0.02, growth_rate=2, domain=(0, 3, 0, 1), initial="x * y")
    assert pt.read(pt.describe(whole)).problem == whole
    with pytest.raises(PdeTextError, match="without a unit"):
        pt.read("Drifting algae, r = 4.8 per day, speed 0.01")


def test_saving_changes_nothing(own_reader, tmp_path):
    own_reader.save(tmp_path / "reader.safetensors")
    loaded = Reader.load(tmp_path / "reader.safetensors")
    text = "Allen-Cahn, mobility 0.004, no-flux walls"
    assert (loaded.own, loaded.read(text)) == (own_reader.own, own_reader.read(text))
    (tmp_path / "cut").write_bytes((tmp_path / "reader.safetensors").read_bytes()[:100])
    for name in ("cut", "absent"):
        with pytest.raises(PdeTextError, match="not a whole saved reader"):
            Reader.load(tmp_path / name)


def test_a_reader_of_format_1_still_reads_its_sentences(tmp_path):
    built_in = Reader.load(FIXTURES / "modulated-1" / "reader.safetensors")
    assert built_in.read(HEAT).values == {"equation": "heat", "boundary": "periodic", "diffusivity": 0.004}

    stored = {"format": 1, "language_model": MINILM, "schema": schema_to_json(OWN_SCHEMA), "roles": [], "answers": []}
    safetensors.torch.save_file({"weight": torch.zeros(1)}, tmp_path / "own", {"reader": json.dumps(stored)})
    reader = Reader.load(tmp_path / "own")
    for values in (
        {"equation": "allen_cahn", "boundary": "neumann", "mobility": 0.002, "well depth (ε)": 1.25},
        {"equation": "dye", "k": 0.3},
    ):
        assert reader.read(own_describe(values, "BC")).values == values


def test_a_model_of_format_1_gives_its_reader_the_equations_sentence(tmp_path):
    ranges = {"a": [0.1, 1, False], "b": [0.1, 1, False]}
    definition = {"sentence": "It fades at {a} and spins at {b}.", "parameters": ranges, "boundaries": ["periodic"]}
    family = Entry.from_json(definition, "top")
    stored = {"format": 1, "schema": schema_to_json({"top": Entry(family.parameters, family.boundaries)})}
    safetensors.torch.save_file({}, tmp_path / "own", {"reader": json.dumps(stored)})
    values = {"equation": "top", "boundary": "periodic", "a": 0.7, "b": 0.2}
    assert Reader.load(tmp_path / "own", [family]).read(pt.describe(family.problem(values))).values == values
