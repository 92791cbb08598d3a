"""The shipped model against the solver, on problems that it never saw."""

import numpy as np
import pytest

import pdetext_lib as pt
from pdetext_lib.general.model import SHIPPED
from pdetext_lib.solvers.refinement import spread_error

HEAT = "Heat equation, periodic, diffusivity 0.004"
SLAB = (
    "A 20 cm square slab, diffusivity 1 cm²/s, is at 15 °C. "
    "Its left side is held at 80 °C and the rest are insulated. Wait a minute."
)
DISC = "where(hypot(x - 0.1, y) < 0.2, 1, 0)"
CHANNEL = {"left": pt.Dirichlet("4*y*(1 - y)"), "right": pt.Neumann(0), "rest": pt.Dirichlet(0)}
FIN = {"left": pt.Dirichlet(380), "right": pt.Neumann(-50), "rest": pt.Robin(12, 293)}


def error(predicted, truth):
    """Against the last frame of `truth`."""
    frames = truth.values[[0, -1]][..., None].astype(float)
    return spread_error(np.array([frames[0], predicted.values[..., None]]), frames)


def bump(x, y):
    return np.exp(-50 * ((x - 0.1) ** 2 + y**2))


@pytest.fixture(scope="module")
def heat():
    return pt.solve(pt.Heat(0.004), times=[0, 1])


@pytest.mark.parametrize(
    ("problem", "allowed"),
    [
        (pt.Heat(0.004, pt.Neumann(-0.3), initial=DISC), 0.01),
        (pt.Heat(1e-5, FIN, domain=(0, 0.3, 0, 0.1), initial=293, time=900), 0.01),
        (pt.Problem([pt.Diffusion(0.03), pt.Advection(1.1, 0)], CHANNEL, (0, 3, 0, 1), 0, 1.5), 0.05),
        (pt.Burgers(0.006, 0.8, -0.4, initial="0.5 + sin(2*pi*x)*cos(2*pi*y)", time=0.3), 0.06),
        (pt.Problem([pt.Diffusion(0.002), pt.Reaction(5, -5)], pt.Neumann(0), initial=f"0.3*{DISC}"), 0.05),
        (pt.Problem([pt.Diffusion(0.2), pt.Source("3*sin(pi*x)")], pt.Dirichlet(1), (0, 1, 0, 2), 1, 0.4), 0.01),
        (pt.Problem(pt.Viscosity(0.02), domain=(0, 2 * np.pi), initial="sin(x) + 1.5*cos(2*y + x)", time=3), 0.06),
        (pt.ShallowWater(9.81, pt.Reflecting(), initial="3000 + 2*exp(-(x**2 + y**2))", time=0.012), 0.12),
    ],
)
def test_predictions_match_the_solver(shipped, problem, allowed):
    truth = pt.solve(problem, times=[0, problem.time])
    predicted = shipped.predict(problem)
    assert predicted.dims == ("x", "y") and predicted.x.equals(truth[-1].x) and predicted.time == problem.time
    assert error(predicted, truth) < min(allowed, 3 * predicted.attrs["error_bound"])


def test_a_textbook_problem_is_answered_in_its_own_units(shipped):
    predicted = shipped.predict(SLAB)
    modes = np.pi * (np.arange(50)[:, None] + 0.5) / 0.2
    series = 80 - 65 * (10 / modes * np.sin(modes * predicted.x.values) * np.exp(-1e-4 * modes**2 * 60)).sum(0)
    np.testing.assert_allclose(predicted.isel(y=20), series, atol=0.3)


def test_a_steady_state_is_laplace_s(shipped):
    walls = {"top": pt.Dirichlet("5*sin(pi*x/2)"), "rest": pt.Dirichlet(0)}
    u = shipped.predict(pt.Heat(1, walls, domain=(0, 2, 0, 1), time="steady"))
    np.testing.assert_allclose(
        u, 5 * np.sin(np.pi * u.x / 2) * np.sinh(np.pi * u.y / 2) / np.sinh(np.pi / 2), atol=0.03
    )
    with pytest.raises(pt.PdeTextError, match="no steady state"):
        shipped.predict(pt.Heat(1, pt.Neumann(1), time="steady"))


def test_units_and_offsets_change_nothing(shipped):
    plain = shipped.predict(pt.Heat(0.01, pt.Robin(5, 0.2), initial=DISC))
    state = "300 + 40*where(hypot(x - 100, y) < 200, 1, 0)"
    scaled = shipped.predict(pt.Heat(1.0, pt.Robin(0.005, 308), domain=(-500, 500), initial=state, time=1e4))
    np.testing.assert_allclose((scaled - 300) / 40, plain, atol=1e-4)


def test_closed_walls_conserve_and_heat_stays_in_its_range(shipped):
    heat = shipped.predict(pt.Heat(0.001, pt.Neumann(0), initial=DISC), time=[0, 1])
    water = shipped.predict(pt.ShallowWater(1, pt.Reflecting()), time=[0, 2], extrapolate=True)
    assert heat.min() >= 0 and heat.max() <= 1
    for film in (heat, water):
        assert film[1].mean().item() == pytest.approx(film[0].mean().item(), rel=2e-3)


def test_any_grid(shipped):
    problem = pt.Heat(0.004, pt.Dirichlet(0.2), initial=DISC)
    truth = pt.solve(problem, times=[0, 1], resolution=(100, 48))
    for predicted in (shipped.predict(problem, grid=(100, 48)), shipped.predict(problem, truth[0])):
        assert predicted.y.equals(truth[-1].y) and error(predicted, truth) < 0.02


def test_batches_equal_single_calls(shipped, heat):
    texts, times = [HEAT, pt.describe(pt.Burgers(0.002, 0.5, -0.3))], [0.9, 0.05, 0.5]
    together = shipped.predict(texts, heat[0], times)
    assert together.dims == ("text", "time", "x", "y") and together.error_bound.dims == ("text", "time")
    np.testing.assert_allclose(together, [shipped.predict(text, heat[0], times) for text in texts], atol=1e-5)
    states = shipped.predict(HEAT, np.array([heat[1], heat[0]]))
    np.testing.assert_allclose(states.sel(sample=1), shipped.predict(HEAT, heat[0]), atol=1e-5)


def test_partial_text_says_what_it_assumed(shipped):
    strong, weak = (shipped.predict(f"A {how} diffusive heat equation") for how in ("strongly", "weakly"))
    assert {"boundary", "diffusivity", "initial", "time"} <= set(strong.attrs["assumed"].split(", "))
    assert shipped.system(shipped.assume(shipped.read(HEAT))) == pt.Heat(0.004)
    assert strong.max() < 0.7 * weak.max()


@pytest.mark.parametrize(
    ("problem", "cause"),
    [
        (pt.Problem([pt.Diffusion(1e-4), pt.Advection(8, 0)]), "hops"),
        (pt.Burgers(1e-5, 1, 1), "fronts are thinner"),
        (pt.NavierStokes(1e-5, 0, initial="0.1*sin(2*pi*50*x) + 0.01*cos(2*pi*y)"), "finer than"),
        (pt.ShallowWater(initial="where(x < 0, 1, 0.01)", time=0.3), "depth varies"),
    ],
)
def test_it_declines_what_it_never_learned(shipped, problem, cause):
    with pytest.raises(pt.PdeTextError, match=f"{cause}.*pt.solve"):
        shipped.predict(problem)
    assert np.isfinite(shipped.predict(problem, extrapolate=True)).all()


def test_a_large_bound_is_declined(shipped):
    noise = np.random.default_rng(0).normal(size=(64, 64))
    problem = pt.NavierStokes(1e-8, 0, time=15)
    assert shipped.predict(problem, noise, extrapolate=True).attrs["error_bound"] > 0.2
    with pytest.raises(pt.PdeTextError, match="error bound"):
        shipped.predict(problem, noise)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"text": ""}, "empty"),
        ({"text": None}, "string"),
        ({"text": "heat " * 100_000}, "limit"),
        ({"text": "Heat equation, periodic, diffusivity [??]"}, "fill"),
        ({"text": "Heat equation, periodic, diffusivity -0.004"}, "diffusivity"),
        ({"text": pt.ShallowWater(initial="x")}, "positive"),
        ({"text": pt.Problem([pt.Diffusion(0.01), pt.Reaction(0, 50)], initial=1)}, "grows without bound"),
        ({"initial": np.zeros(32)}, "shape"),
        ({"initial": np.where(np.eye(64), np.nan, 0)}, "masked"),
        ({"time": -0.1}, "negative"),
        ({"grid": 10**5}, "limit"),
    ],
)
def test_bad_input_is_refused_even_with_extrapolate(shipped, change, cause):
    with pytest.raises(pt.PdeTextError, match=cause):
        shipped.predict(**{"text": HEAT} | change, extrapolate=True)


def test_labels_are_aligned_or_refused(shipped):
    u = pt.solve(pt.Heat(0.004), lambda x, y: bump(x, y - 0.2), times=[0])[0]
    turned = u.isel(y=slice(None, None, -1)).rename(x="X", y="Y").transpose("Y", "X")
    assert shipped.predict(HEAT, turned, np.timedelta64(500, "ms")).equals(shipped.predict(HEAT, u.values, 0.5))
    with pytest.raises(pt.PdeTextError, match=r"x runs from -4\.9"):
        shipped.predict(HEAT, u.assign_coords(x=10 * u.x))


def test_fill_recovers_a_diffusivity(shipped, heat):
    filled = shipped.fill("Heat equation, periodic, diffusivity [??]", before=heat[0], after=heat[1], time=1.0)
    low, high = filled.intervals["diffusivity"]
    assert 0.0038 < low < 0.004 < high < 0.0042
    assert shipped.read(filled.text).values["diffusivity"] == pytest.approx(0.004, rel=0.03)


def test_fill_recovers_a_wall_s_value_in_its_units(shipped):
    u = pt.solve(SLAB, times=[0, 60])
    filled = shipped.fill(SLAB.replace("80", "[??]"), before=u[0], after=u[1])
    assert filled.values == {"left_value": pytest.approx(80, abs=0.5)}


def test_fill_recovers_several_blanks(shipped):
    u = pt.solve(pt.Burgers(0.008, 0.6, -0.35), bump, times=[0, 0.2])
    text = "Burgers, periodic, diffusivity 0.008, with advection [??] along x and [??] along y"
    filled = shipped.fill(text, before=u[0], after=u[1], time=0.2)
    assert filled.values == pytest.approx({"advection_x": 0.6, "advection_y": -0.35}, abs=0.03)


def test_fill_refuses_frames_that_no_value_explains(shipped, heat):
    text = "Heat equation, periodic, diffusivity [??]"
    tripled = 3 * heat[0].values
    for after, time, cause in ((heat[0], 1, "same"), (tripled, 1, "trained"), (heat[1], 0.5, "1 apart")):
        with pytest.raises(pt.PdeTextError, match=cause):
            shipped.fill(text, before=heat[0], after=after, time=time)
    with pytest.raises(pt.PdeTextError, match="in place of"):
        shipped.fill(HEAT, before=heat[0], after=heat[1], time=1)


def test_it_is_scored_on_whole_problems(shipped):
    data = pt.generate("family", "transport", 3, frames=2, progress=False)
    scores = pt.evaluate(shipped, data, split="all", tasks="fixed_future")
    assert (scores["value"] < 0.2 * scores["persistence"]).all()


def test_it_is_small_and_survives_saving(shipped, tmp_path):
    assert sum(file.stat().st_size for file in SHIPPED.iterdir()) < 30e6
    shipped.save(tmp_path / "copy")
    assert pt.load_model(tmp_path / "copy").predict(pt.Heat(0.004)).equals(shipped.predict(pt.Heat(0.004)))
