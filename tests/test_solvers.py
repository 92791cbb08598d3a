"""Solvers against analytic solutions, py-pde and their own order of convergence."""

import numpy as np
import pde
import pytest
import torch
import xarray as xr
from scipy.optimize import brentq
from scipy.special import erf, erfc, ive

import pdetext_lib as pt
from pdetext_lib.equations import BUILT_IN
from pdetext_lib.equations.whole_problems import WHOLE
from pdetext_lib.solvers import exponential

UNIT = (0, 1)
INSULATED = pt.Neumann(0)


def error(field, truth):
    """The spread error."""
    field, truth = np.asarray(field, float), np.asarray(truth, float)
    return np.sqrt(np.mean((field - truth) ** 2)) / truth.std()


def last(problem, initial=None, **options):
    return pt.solve(problem, initial, times=None if problem.time == "steady" else problem.time, **options)[-1]


def averaged(function, problem, size=64, fine=1024):
    values = function(*np.meshgrid(*problem.domain.axes((fine, fine)), indexing="ij"))
    return values.reshape(size, fine // size, size, -1).mean((1, 3))


def lopsided(x, y):
    return np.exp(-60 * ((x - 0.1) ** 2 + 2 * (y + 0.15) ** 2)) + 0.2 * np.sin(2 * np.pi * x) * np.cos(2 * np.pi * y)


def test_the_default_solution_is_101_frames_of_64_by_64():
    u = pt.solve(pt.Heat(0.004))
    assert u.dims == ("time", "x", "y") and u.shape == (101, 64, 64) and u.dtype == np.float32
    assert u.time[-1] == 1 and u.x[0] == -0.5 + 1 / 128 and u.attrs["error"] < 0.005


def test_a_gaussian_spreads_drifts_and_decays():
    terms = [pt.Diffusion(0.004), pt.Advection(0.3, -0.1), pt.Reaction(-2)]
    problem = pt.Problem(terms, domain=(-1, 1, -0.5, 0.5), initial="exp(-100*(x**2 + y**2))", time=0.5)
    u = pt.solve(problem, times=[0.1, 0.2, 0.5])
    for frame, time in zip(u, u.time.values, strict=True):
        width = 1 + 400 * 0.004 * time

        def exact(x, y, time=time, width=width):
            return np.exp(-100 * ((x - 0.3 * time) ** 2 + (y + 0.1 * time) ** 2) / width - 2 * time) / width

        assert error(frame, averaged(exact, problem)) < 1e-3


@pytest.mark.parametrize(("diffusivity", "time"), [(0.001, 0.01), (0.01, 0.01), (1e-7, 1)])
def test_the_layer_at_a_fixed_wall_is_resolved(diffusivity, time):
    depth = np.sqrt(4 * diffusivity * time)
    edges = np.linspace(0, 1, 65) / depth
    entered = -np.diff(np.exp(-(edges**2)) / np.sqrt(np.pi) - edges * erfc(edges)) * depth * 64
    heat = pt.Heat(diffusivity, {"left": pt.Dirichlet(1), "rest": INSULATED}, initial=0, time=time)
    assert error(last(heat), np.tile(entered[:, None], 64)) < 5e-3


def test_a_spike_between_the_samples_keeps_its_heat():
    u = last(pt.Heat(0.004), lambda x, y: np.exp(-((x - 0.1) ** 2 + y**2) / 1e-6))
    assert float(u.mean()) == pytest.approx(np.pi * 1e-6, rel=2e-3)


@pytest.mark.parametrize("problem", [pt.Heat(1e-6), pt.NavierStokes(1e-6, 0, time=1)])
def test_a_mode_that_coarse_grids_lack_is_kept(problem):
    u = pt.solve(problem, "sin(2*pi*90*x)", times=[0, 1], resolution=(256, 8))
    assert error(u[1], u[0] * np.exp(-1e-6 * (180 * np.pi) ** 2)) < 5e-3


def test_a_neumann_value_is_the_outward_derivative():
    u = pt.solve(pt.Heat(0.01, pt.Neumann(0.1), domain=(0, 2, 0, 1)))
    assert float(u[-1].mean() - u[0].mean()) == pytest.approx(0.01 * 0.1 * 6 / 2, rel=1e-3)


def test_steady_states_are_the_textbook_ones():
    plate = pt.Heat(
        3, {"top": pt.Dirichlet("sin(pi*x/2)"), "rest": pt.Dirichlet(0)}, domain=(0, 2, 0, 1), time="steady"
    )
    exact = averaged(lambda x, y: np.sin(np.pi * x / 2) * np.sinh(np.pi * y / 2) / np.sinh(np.pi / 2), plate)
    assert error(last(plate), exact) < 1e-4

    ends = {"left": pt.Dirichlet(300), "right": pt.Robin(4, 300.01), "rest": INSULATED}
    slab = pt.Heat(1e-6, ends, domain=UNIT, time="steady")
    assert error(last(slab), averaged(lambda x, y: 300 + 0.008 * x, slab)) < 1e-3

    ends = {"left": pt.Dirichlet(0), "right": pt.Dirichlet(1), "rest": INSULATED}
    channel = pt.Problem([pt.Diffusion(0.01), pt.Advection(1)], ends, UNIT, time="steady")
    assert error(last(channel), averaged(lambda x, y: np.exp(100 * (x - 1)), channel)) < 5e-3


def test_a_balanced_source_settles_about_the_initial_mean():
    problem = pt.Problem([pt.Diffusion(2), pt.Source("cos(pi*x)")], INSULATED, UNIT, initial="5*y", time="steady")
    assert error(last(problem), averaged(lambda x, y: 2.5 + np.cos(np.pi * x) / (2 * np.pi**2), problem)) < 1e-3


def test_pure_advection_brings_in_the_wall_s_value():
    walls = {"left": pt.Dirichlet(1), "rest": INSULATED}
    problem = pt.Problem(pt.Advection(0.5), walls, UNIT, initial="0.5 - 0.5*tanh((x - 0.3)/0.05)")
    assert error(last(problem), averaged(lambda x, y: 0.5 - 0.5 * np.tanh((x - 0.8) / 0.05), problem)) < 5e-3


def test_a_box_diffuses_to_error_functions():
    problem = pt.Heat(0.002, initial="where((abs(x) < 0.1234) & (abs(y) < 0.05), 1, 0)")

    def across(at, half):
        return (erf((half - at) / 0.008**0.5) + erf((half + at) / 0.008**0.5)) / 2

    exact = averaged(lambda x, y: across(x, 0.1234) * across(y, 0.05), problem)
    assert error(last(problem), exact) < 1e-3
    assert error(last(problem, lambda x, y: (abs(x) < 0.1234) & (abs(y) < 0.05)), exact) < 5e-3


def test_a_nagumo_front_travels_at_its_speed():
    def front(x, y, time=0):
        return 1 / (1 + np.exp((x - 0.25 * 2**0.5 * time) / 2**0.5))

    problem = pt.Problem([pt.Diffusion(1), pt.Reaction(-0.25, 1.25, -1)], INSULATED, (-20, 30, 0, 1), time=20)
    assert error(last(problem, front), averaged(lambda x, y: front(x, y, 20), problem)) < 5e-3


def test_every_term_and_wall_at_once_agrees_with_py_pde():
    terms = [pt.Diffusion(0.03), pt.Advection(0.4, -0.2), pt.SelfAdvection(0.6, -0.3), pt.Reaction(1, 0.5, -2)]
    walls = {"left": pt.Dirichlet("y/2"), "right": pt.Robin(3, 0.2), "bottom": pt.Neumann(0.3), "top": pt.Dirichlet(0)}
    problem = pt.Problem([*terms, pt.Source("x*y")], walls, (-0.5, 1, -0.5, 0.5), time=0.3)
    grid = pde.CartesianGrid([(-0.5, 1), (-0.5, 0.5)], 96)
    bc = {"x-": {"value": "y/2"}, "x+": {"type": "mixed", "value": 3, "const": 0.6}, "y-": {"derivative": 0.3}}
    bc["y+"] = {"value": 0}
    x, y = np.moveaxis(grid.cell_coords, -1, 0)
    walls = grid.get_boundary_conditions(bc)
    u = pde.ScalarField(grid, lopsided(x, y))
    for _ in range(1000):
        u_x, u_y = u.gradient(walls).data
        rate = 0.03 * u.laplace(walls).data - (0.4 + 0.6 * u.data) * u_x + (0.2 + 0.3 * u.data) * u_y
        u.data += 3e-4 * (rate + u.data + 0.5 * u.data**2 - 2 * u.data**3 + x * y)
    truth = u.data.reshape(16, 6, 16, 6).mean((1, 3))
    assert error(last(problem, lopsided, resolution=16), truth) < 5e-3


def test_py_pde_is_selectable_as_the_backend():
    problem = pt.Burgers(0.02, 0.4, 0.2, pt.Robin(2, 0.05), time=0.1)
    assert 0 < error(last(problem, resolution=16, backend="py-pde"), last(problem, resolution=16)) < 5e-3


def cole_hopf(x, time, diffusivity):
    """Burgers from sin 2πx."""
    n = np.arange(1, 60)[:, None]
    terms = 2 * ive(n, 1 / (4 * np.pi * diffusivity)) * np.exp(-diffusivity * (2 * np.pi * n) ** 2 * time)
    potential = ive(0, 1 / (4 * np.pi * diffusivity)) + (terms * np.cos(2 * np.pi * n * x)).sum(0)
    return 4 * np.pi * diffusivity * (n * terms * np.sin(2 * np.pi * n * x)).sum(0) / potential


def test_burgers_converges_to_cole_hopf_at_spectral_order():
    burgers = pt.Burgers(0.01, 1, 0, initial="sin(2*pi*x)", time=0.3)
    x = burgers.domain.axes((2048, 1))[0]
    exact = np.tile(cole_hopf(x, 0.3, 0.01).reshape(64, -1).mean(1)[:, None], 64)
    coarse, fine = (error(last(burgers, grid=grid), exact) for grid in (32, 64))
    assert np.log2(coarse / fine) > 5
    assert error(last(burgers), exact) < 5e-3


def test_the_exponential_scheme_is_fourth_order(monkeypatch):
    """On u' = −u + u², whose solution from 1/2 is 1 / (1 + exp t)."""
    monkeypatch.setattr(exponential, "_growth", np.ones_like)
    times = np.array([[0.77, 1.31, 2]])

    def worst(first_step):
        monkeypatch.setattr(exponential, "FIRST_STEP", first_step)
        start = torch.full((1, 1, 1), 0.5, dtype=torch.float64)
        frames = exponential.integrate(start, -2 * start, torch.square, times, lambda u: torch.ones(1), lambda u, _: u)
        return abs(frames.flatten().numpy() - 1 / (1 + np.exp(times[0]))).max()

    assert np.log2(worst(1 / 16) / worst(1 / 32)) == pytest.approx(4, abs=0.4)


@pytest.mark.parametrize("viscosity", [1e-3, 1, 10])
def test_navier_stokes_follows_a_forced_mode(viscosity):
    w = pt.solve(pt.NavierStokes(viscosity, 0.1), np.zeros((64, 64)))[[1, -1]]
    rate, angle = 8 * np.pi**2 * viscosity, 2 * np.pi * (w.x + w.y)
    assert error(w, 0.1 * (1 - np.exp(-rate * w.time)) / rate * (np.sin(angle) + np.cos(angle))) < 1e-4


def test_any_forcing_on_any_square():
    flow = pt.Problem([pt.Viscosity(0.5), pt.Forcing("-0.8*cos(2*y)")], domain=(-np.pi, np.pi), initial=0, time=1)
    w = last(flow, resolution=20)
    assert error(w, 0 * w.x - 0.4 * (1 - np.exp(-2)) * np.cos(2 * w.y)) < 1e-4 and w.x[0] == -np.pi


def test_navier_stokes_advects_with_the_stated_velocity():
    w = pt.solve(pt.NavierStokes(0, 0), "sin(2*pi*x) + sin(4*pi*y)", times=[0, 1e-120, 0.01])
    # u = cos(4πy) / 4π and v = −cos(2πx) / 2π, so −u w_x − v w_y = 1.5 cos(2πx) cos(4πy).
    assert error((w[2] - w[1]) / 0.01, 1.5 * np.cos(2 * np.pi * w.x) * np.cos(4 * np.pi * w.y)) < 0.02


@pytest.mark.parametrize("resolution", [9, 48, (16, 10)])
def test_navier_stokes_gives_any_resolution(resolution):
    def wave(x, y):
        return np.cos(2 * np.pi * (7 * x - 11 * y) + 1)

    w = last(pt.NavierStokes(0, 0, time=0.1), wave, resolution=resolution)
    np.testing.assert_allclose(w, wave(w.x, w.y), atol=1e-4)  # a single mode is steady


def test_shallow_water_matches_the_exact_dam_break():
    water = pt.ShallowWater(1.0, initial="where(x < 0, 2, 1)")
    middle = brentq(lambda h: 2 * (2**0.5 - h**0.5) - (h - 1) * np.sqrt((h + 1) / (2 * h)), 1, 2)
    speed = 2 * (2**0.5 - middle**0.5)
    shock = middle * speed / (middle - 1)
    exact = averaged(lambda x, y: np.where(x > shock, 1, np.clip((2 * 2**0.5 - x) ** 2 / 9, middle, 2)), water)
    height, along_x, along_y = last(water, velocities=True).transpose("channel", ...)
    assert error(height, exact) < 0.02
    assert float(along_x[32, 5]) == pytest.approx(speed, rel=0.01) and not along_y.any()


def test_a_small_seiche_in_deep_water_converges_at_second_order():
    lake = pt.ShallowWater(10, pt.Reflecting(), domain=(0, 3e3, 0, 1e3), initial="4000 + 0.01*cos(pi*x/3000)", time=10)
    exact = averaged(lambda x, y: 4000 + 0.01 * np.cos(np.pi * x / 3e3) * np.cos(np.pi * 2 / 3), lake, 16)
    errors = [error(last(lake, resolution=16, grid=grid), exact) for grid in (16, 32, None)]
    assert np.log2(errors[0] / errors[1]) > 1.8 and errors[2] < 1e-3


def test_reflecting_walls_keep_the_water():
    h = pt.solve(pt.ShallowWater(2, pt.Reflecting(), time=3), resolution=16)
    assert np.ptp(h.astype(float).mean(("x", "y")).values) < 1e-5


@pytest.mark.parametrize("family", WHOLE.values(), ids=WHOLE)
def test_a_batch_equals_its_members_alone(family):
    rng = np.random.default_rng(3)
    problems = [family.problem(family.draw(rng)).overridden(time=0.1 + index / 50) for index in range(5)]
    together = pt.solve(problems, resolution=16, grid=32)
    for problem, frames, times in zip(problems, together, together.problem_time, strict=True):
        assert error(frames, pt.solve(problem, resolution=16, grid=32)) < 1e-4 and times[-1] == problem.time


@pytest.mark.parametrize("family", BUILT_IN.values(), ids=BUILT_IN)
def test_symmetric_copies_solve_their_equation(family):
    rng = np.random.default_rng(1)
    for _ in range(6):
        problem = family.problem(family.draw(rng))
        options = {"times": [0, family.duration / 5], "resolution": 32, "grid": 49}
        start = pt.solve(problem, family.draw_initial(problem, rng, "varied"), **options)[0]
        row, frames = family.symmetric(problem.to_row(), pt.solve(problem, start, **options).values[..., None], rng)
        assert error(pt.solve(family.problem(row), frames[0, ..., 0], **options), frames[..., 0]) < 0.01


def test_a_labelled_state_is_aligned():
    heat = pt.Heat(0.004, INSULATED)
    upright = pt.solve(heat, lopsided, times=0)[0]
    turned = upright.isel(y=slice(None, None, -1)).rename(x="X", y="Y").T
    xr.testing.assert_allclose(last(heat, turned), last(heat, upright.values))
    with pytest.raises(pt.PdeTextError, match="runs from"):
        pt.solve(heat, upright.assign_coords(x=10 * upright.x))


def test_noise_is_drawn_on_the_grid_that_is_returned():
    def noise(x, y):
        return np.random.default_rng(0).normal(size=x.shape)

    u = pt.solve(pt.Heat(0.01), noise, times=[0, 0.1], resolution=16)
    np.testing.assert_allclose(u[0], noise(u[0], None), atol=1e-6)


def test_durations_are_seconds():
    assert pt.solve(pt.Heat(0.004), times=np.array([500], "timedelta64[ms]")).time.item() == 0.5


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: pt.solve(3), "Problem"),
        (lambda: pt.solve(pt.Heat(0.1), np.zeros((64, 63))), "shape"),
        (lambda: pt.solve(pt.Heat(0.1), np.full((64, 64), np.nan)), "NaN"),
        (lambda: pt.solve(pt.Heat(0.1), lambda x: x), "function of the two"),
        (lambda: pt.solve(pt.Heat(0.1), times=[-1]), "negative"),
        (lambda: pt.solve(pt.Heat(0.1), resolution=10**5), "limit"),
        (lambda: pt.solve(pt.Heat(0.1), backend="fenics"), "backend"),
        (lambda: pt.solve(pt.Heat(0.1), velocities=True), "shallow water"),
        (lambda: pt.solve(pt.Heat(0.1, pt.Neumann(1), time="steady")), "does not balance"),
        (lambda: pt.solve(pt.Problem([pt.Diffusion(0.01), pt.Reaction(1)], pt.Dirichlet(1), time="steady")), "grows"),
        (lambda: pt.solve(pt.Problem([pt.Diffusion(0.1), pt.Reaction(0, 4)], initial=1)), "blew up near t = 0.25"),
        (lambda: pt.solve(pt.Problem(pt.Advection(1), INSULATED)), "flow enters"),
        (lambda: pt.solve(pt.Burgers(1e-7, 1, 1)), "too thin"),
        (lambda: pt.solve(pt.NavierStokes(0, 1e9)), "time steps"),
        (lambda: pt.solve(pt.ShallowWater(time=1e9)), "time steps"),
        (lambda: pt.solve(pt.ShallowWater(), lambda x, y: x), "positive"),
        (lambda: pt.solve(pt.ShallowWater(), backend="py-pde"), "heat and burgers"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(pt.PdeTextError, match=cause):
        call()


def test_a_long_fisher_front_leaves_the_empty_side_empty():
    fisher = pt.Problem([pt.Diffusion(1e-3), pt.Reaction(10, -10)], INSULATED, UNIT, "exp(-400*x**2)", time=3)
    u = last(fisher)
    assert abs(u[-8:]).max() < 1e-3 and u[:16].min() > 0.99


def test_a_steady_state_just_short_of_growth_is_found():
    shape = "sin(pi*x)*sin(pi*y)"
    problem = pt.Problem([pt.Diffusion(1), pt.Reaction(19.5), pt.Source(shape)], pt.Dirichlet(0), UNIT, time="steady")
    assert error(last(problem), averaged(problem.term(pt.Source).source, problem) / (2 * np.pi**2 - 19.5)) < 1e-3


def test_a_sharp_array_does_not_ring():
    u = last(pt.Heat(1e-4), np.pad(np.ones((16, 16)), 24))
    assert error(u, last(pt.Heat(1e-4, initial="where((abs(x) < 0.125) & (abs(y) < 0.125), 1, 0)"))) < 5e-3
