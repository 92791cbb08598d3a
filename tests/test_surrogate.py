"""The shipped model against the solvers, on systems and states that it never saw."""

import numpy as np
import pytest

import pdetext_lib as pt
from pdetext_lib.equations import family_of
from pdetext_lib.surrogate.storage import SHIPPED
from pdetext_lib.viz.explorer.choices import examples

HEAT = "Heat equation, periodic, diffusivity 0.004"


def error(predicted, truth):
    return float(np.linalg.norm(predicted.values - truth.values) / np.linalg.norm(truth.values))


def bump(x, y):
    return np.exp(-50 * ((x - 0.1) ** 2 + y**2))


@pytest.fixture(scope="module")
def heat():
    return pt.solve(pt.Heat(0.004))


@pytest.mark.parametrize(
    ("system", "initial", "bound"),
    [
        (pt.Heat(0.004, pt.Dirichlet(0.05)), None, 0.015),
        (pt.Heat(0.008, pt.Neumann(-0.03)), bump, 0.02),
        (pt.Burgers(0.002, 0.5, -0.3), None, 0.03),
        (pt.Burgers(0.005, -0.2, 0.7, pt.Dirichlet(0)), bump, 0.06),
        (pt.NavierStokes(1e-5, 0.05), None, 0.07),
        (pt.ShallowWater(1.0), None, 0.005),
    ],
)
def test_predictions_match_the_solver(shipped, system, initial, bound):
    times = np.array([0, 0.013, 0.37, 1]) * system.duration
    truth = pt.solve(system, initial, times=times, grid=family_of(system).suite_grid)
    predicted = shipped.predict(pt.describe(system), initial=truth[0], time=truth.time)
    assert predicted.dims == ("time", "x", "y") and predicted.x.equals(truth.x)
    np.testing.assert_array_equal(predicted[0], truth[0])
    assert max(error(*pair) for pair in zip(predicted, truth, strict=True)) < bound


def test_the_package_s_weights_are_small():
    assert max(file.stat().st_size for file in SHIPPED.iterdir()) < 15e6


def test_wording_does_not_matter_but_numbers_do(shipped):
    template = shipped.predict(pt.describe(pt.Heat(0.0067, pt.Dirichlet(0.02))))
    np.testing.assert_array_equal(shipped.predict("2-D heat, edges pinned to 2e-2, diffusivity 6.7e-3"), template)
    assert error(shipped.predict("2-D heat, edges pinned to 2e-2, diffusivity 6.0e-3"), template) > 0.02


def test_batches_of_texts_and_times_equal_single_calls(shipped, heat):
    texts, times = [HEAT, pt.describe(pt.Burgers(0.002, 0.5, -0.3))], [0.9, 0.05, 0.5]
    together = shipped.predict(texts, heat[0], times)
    assert together.dims == ("text", "time", "x", "y")
    singly = [[shipped.predict(text, heat[0], time) for time in times] for text in texts]
    np.testing.assert_allclose(together, singly, atol=1e-5)


def test_a_state_may_be_a_function_or_have_its_axes_swapped(shipped):
    state = pt.solve(pt.Heat(0.004), bump, times=[0])[0]
    for same in (bump, state.T, state.values.tolist()):
        np.testing.assert_allclose(shipped.predict(HEAT, same), shipped.predict(HEAT, state), atol=1e-5)


def test_partial_text_predicts_and_says_what_it_assumed(shipped):
    strong, weak = (shipped.predict(f"A {how} diffusive heat equation") for how in ("strongly", "weakly"))
    assert strong.attrs["assumed"] == "boundary, diffusivity"
    assert strong.max() < 0.7 * weak.max()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"text": "Heat equation, periodic, diffusivity 0.5"}, "diffusivity 0.5 is well outside"),
        ({"text": "Heat equation, periodic, diffusivity 1e-5"}, "well outside"),
        ({"time": 3}, "time 3"),
    ],
)
def test_outside_the_trained_range_needs_extrapolate(shipped, change, cause):
    with pytest.raises(pt.PdeTextError, match=cause):
        shipped.predict(**{"text": HEAT} | change)
    assert np.isfinite(shipped.predict(**{"text": HEAT} | change, extrapolate=True)).all()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"text": ""}, "empty"),
        ({"text": None}, "string"),
        ({"text": "heat " * 100_000}, "limit"),
        ({"text": "Heat equation, periodic, diffusivity [??]"}, "fill"),
        ({"text": "Heat equation, periodic, diffusivity -0.004"}, "diffusivity"),
        ({"initial": np.zeros((2, 32))}, "shape"),
        ({"initial": np.full((64, 64), np.inf)}, "infinite"),
        ({"initial": np.where(np.eye(64), np.nan, 0)}, "without masks"),
        ({"initial": "a bump"}, "real numbers"),
        ({"time": -0.1}, "negative"),
        ({"time": 1e9}, "limit"),
    ],
)
def test_bad_input_is_refused_even_with_extrapolate(shipped, change, cause):
    with pytest.raises(pt.PdeTextError, match=cause):
        shipped.predict(**{"text": HEAT} | change, extrapolate=True)


def test_fill_recovers_a_diffusivity(shipped, heat):
    filled = shipped.fill("Heat equation, periodic, diffusivity [??]", before=heat[0], after=heat[-1], time=1.0)
    low, high = filled.intervals["diffusivity"]
    assert filled.values == {"diffusivity": pytest.approx(0.004, rel=0.03)}
    assert 0.0036 < low < filled.values["diffusivity"] < high < 0.0044
    assert shipped.read(filled.text).values["diffusivity"] == pytest.approx(0.004, rel=0.03)


def test_fill_recovers_several_blanks_while_others_are_unstated(shipped):
    u = pt.solve(pt.Burgers(0.003, 0.6, -0.35, pt.Dirichlet(0.08)), bump, times=[0, 0.5])
    filled = shipped.fill("Burgers with advection [??] along x and [??] along y", before=u[0], after=u[1], time=0.5)
    assert filled.values == pytest.approx({"advection_x": 0.6, "advection_y": -0.35}, abs=0.03)


def test_fill_admits_what_the_frames_cannot_determine(shipped):
    w = pt.solve(pt.NavierStokes(1e-8, 0.03), times=[0, 2])
    filled = shipped.fill("Navier-Stokes, viscosity [??], forcing amplitude [??]", before=w[0], after=w[1], time=2)
    low, high = filled.intervals["viscosity"]
    assert low <= 1e-8 and high > 1e-7
    assert filled.values["forcing_amplitude"] == pytest.approx(0.03, rel=0.03)


def test_fill_leaves_an_interval_open_beyond_the_trained_range(shipped):
    u = pt.solve(pt.Heat(0.012), times=[0, 1])
    filled = shipped.fill("Heat equation, periodic, diffusivity [??]", before=u[0], after=u[1], time=1)
    low, high = filled.intervals["diffusivity"]
    assert 0.01 < low < 0.012 and high == np.inf


def test_labels_are_aligned_or_refused(shipped):
    u = pt.solve(pt.Heat(0.004), lambda x, y: bump(x, y - 0.2), times=[0, 0.5])
    turned = u.isel(y=slice(None, None, -1)).rename(x="X", y="Y").transpose("time", "Y", "X")
    half_a_second = np.timedelta64(500, "ms")
    assert shipped.predict(HEAT, turned[0], half_a_second).equals(shipped.predict(HEAT, u[0].values, 0.5))
    filled = shipped.fill(HEAT.replace("0.004", "[??]"), before=turned[0], after=u[1], time=half_a_second)
    assert filled.values["diffusivity"] == pytest.approx(0.004, rel=0.03)
    with pytest.raises(pt.PdeTextError, match=r"0\.5 apart, but time is 1"):
        shipped.fill(HEAT.replace("0.004", "[??]"), before=u[0], after=u[1], time=1)
    with pytest.raises(pt.PdeTextError, match=r"x runs from -4\.9"):
        shipped.predict(HEAT, u[0].assign_coords(x=10 * u.x))


def test_fill_refuses_frames_that_no_value_explains(shipped, heat):
    text = "Heat equation, periodic, diffusivity [??]"
    for after, cause in (
        (heat[0], "same"),
        (-heat[-1], "trained"),
        (pt.solve(pt.Heat(0.03))[-1], "outside the trained"),
    ):
        with pytest.raises(pt.PdeTextError, match=cause):
            shipped.fill(text, before=heat[0], after=after, time=1)
    with pytest.raises(pt.PdeTextError, match="in place of"):
        shipped.fill(HEAT, before=heat[0], after=heat[-1], time=1)


def test_every_example_in_the_explorer_predicts(shipped):
    assert all(np.isfinite(shipped.predict(text, time=0.1)).all() for text in examples(shipped))


def test_predict_takes_a_problem(shipped):
    problem = pt.Heat(0.004, pt.Neumann(0), initial="exp(-50*((x - 0.1)**2 + y**2))", time=0.5)
    assert error(shipped.predict(problem), pt.solve(problem)[-1]) < 0.02
    with pytest.raises(pt.PdeTextError, match="never learned"):
        shipped.predict(pt.Heat(0.004, domain=(0, 2)))


def test_whole_problems_are_not_scored_as_the_benchmark(shipped):
    data = pt.generate("family", "shallow_water", 3, frames=2, grid=64, progress=False)
    with pytest.raises(pt.PdeTextError, match="never learned"):
        pt.evaluate(shipped, data, split="all", extrapolate=True)
