"""Solvers against analytic solutions, py-pde and their own order of convergence."""

import numpy as np
import pde
import pytest
import xarray as xr
from scipy.optimize import brentq
from scipy.special import erfc, ive

import pdetext_lib as pt
from pdetext_lib.equations import BUILT_IN
from pdetext_lib.equations.solving import solve_batch
from pdetext_lib.equations.system import Job

WALLS = [pt.Periodic(), pt.Neumann(0.1), pt.Dirichlet(-0.08)]


def worst(frames, truth):
    frames, truth = np.asarray(frames), np.asarray(truth)
    return (np.linalg.norm(frames - truth, axis=(-2, -1)) / np.linalg.norm(truth, axis=(-2, -1))).max()


def averaged(function, system, size=64, fine=1024):
    return function(*system.domain.mesh(fine)).reshape(size, fine // size, size, -1).mean((1, 3))


def lopsided(x, y):
    return np.exp(-60 * ((x - 0.1) ** 2 + 2 * (y + 0.15) ** 2)) + 0.2 * np.sin(2 * np.pi * x) * np.cos(2 * np.pi * y)


def test_default_solution_is_101_frames_of_64_by_64():
    u = pt.solve(pt.Heat(0.004))
    assert u.dims == ("time", "x", "y") and u.shape == (101, 64, 64)
    assert u.time[-1] == 1 and u.x[0] == -0.5 + 1 / 128


def test_heat_spreads_a_gaussian():
    heat, width = pt.Heat(0.004), 1 + 400 * 0.004 * 0.5
    exact = averaged(lambda x, y: np.exp(-100 * (x**2 + y**2) / width) / width, heat)
    assert worst(pt.solve(heat, times=[0.5])[0], exact) < 5e-4


@pytest.mark.parametrize("diffusivity", [0.001, 0.01])
def test_heat_resolves_the_layer_at_a_fixed_wall(diffusivity):
    heat = pt.Heat(diffusivity, pt.Dirichlet(0.1))

    def inside(x):
        return 1 - erfc((0.5 - abs(x)) / np.sqrt(4 * diffusivity * 0.01))

    exact = averaged(lambda x, y: 0.1 + 0.4 * inside(x) * inside(y), heat)
    assert worst(pt.solve(heat, lambda x, y: 0.5, times=[0.01])[0], exact) < 5e-3


def test_a_neumann_value_is_the_outward_derivative():
    u = pt.solve(pt.Heat(0.01, pt.Neumann(0.1)))
    assert float(u[-1].mean() - u[0].mean()) == pytest.approx(4 * 0.01 * 0.1, rel=1e-3)


@pytest.mark.parametrize("wall", WALLS, ids=repr)
@pytest.mark.parametrize("advection", [None, (0.6, -0.3)], ids=["heat", "burgers"])
def test_agrees_with_py_pde(wall, advection):
    system = pt.Burgers(0.006, *advection, wall) if advection else pt.Heat(0.006, wall)
    bc = {"periodic": "periodic", "neumann": {"derivative": wall.value}, "dirichlet": {"value": wall.value}}[wall.name]
    grid = pde.CartesianGrid([(-0.5, 0.5)] * 2, 128, periodic=wall.name == "periodic")
    along_x, along_y = advection or (0, 0)
    equation = pde.PDE({"u": f"0.006 * laplace(u) - u * ({along_x} * d_dx(u) + {along_y} * d_dy(u))"}, bc=bc)
    start = pde.ScalarField(grid, lopsided(*np.moveaxis(grid.cell_coords, -1, 0)))
    end = equation.solve(start, t_range=0.3, dt=2e-3, solver="runge-kutta", backend="numpy", tracker=None)
    assert worst(pt.solve(system, lopsided, times=[0.3])[0], end.data.reshape(64, 2, 64, 2).mean((1, 3))) < 5e-3


def test_py_pde_is_selectable_as_the_backend():
    system, options = pt.Burgers(0.008, 0.4, 0.2, pt.Neumann(0.05)), {"times": [0, 0.05, 0.1], "grid": 128}
    difference = worst(pt.solve(system, backend="py-pde", **options), pt.solve(system, **options))
    assert 0 < difference < 3e-3


def cole_hopf(x, time, diffusivity):
    """Burgers from sin 2πx."""
    n = np.arange(1, 60)[:, None]
    terms = 2 * ive(n, 1 / (4 * np.pi * diffusivity)) * np.exp(-diffusivity * (2 * np.pi * n) ** 2 * time)
    potential = ive(0, 1 / (4 * np.pi * diffusivity)) + (terms * np.cos(2 * np.pi * n * x)).sum(0)
    return 4 * np.pi * diffusivity * (n * terms * np.sin(2 * np.pi * n * x)).sum(0) / potential


def test_burgers_converges_to_cole_hopf_at_second_order():
    burgers = pt.Burgers(0.01, 1, 0)
    exact = np.tile(cole_hopf(burgers.domain.axis(2048), 0.3, 0.01).reshape(64, -1).mean(1)[:, None], 64)
    errors = [
        worst(pt.solve(burgers, lambda x, y: np.sin(2 * np.pi * x), times=[0.3], grid=grid)[0], exact)
        for grid in (128, 256, None)
    ]
    assert np.log2(errors[0] / errors[1]) == pytest.approx(2, abs=0.25)
    assert errors[2] < 5e-3


def test_burgers_is_converged_at_the_hardest_corner_of_its_range():
    burgers, times = pt.Burgers(0.001, 1, 1, pt.Dirichlet(0.1)), [0.01, 0.26]
    # At second order, the gap to a grid 1.5 times finer is 5/9 of the error.
    assert worst(pt.solve(burgers, times=times), pt.solve(burgers, times=times, grid=768)) * 9 / 5 < 5e-3


def test_navier_stokes_follows_a_forced_mode():
    w = pt.solve(pt.NavierStokes(1e-3, 0.05), lambda x, y: 0, times=[2], grid=64)[0]
    rate, angle = 8 * np.pi**2 * 1e-3, 2 * np.pi * (w.x + w.y)
    assert worst(w, 0.05 * (np.sin(angle) + np.cos(angle)) * (1 - np.exp(-2 * rate)) / rate) < 1e-5


def test_navier_stokes_advects_with_the_stated_velocity():
    w = pt.solve(pt.NavierStokes(0, 0), lambda x, y: np.sin(2 * np.pi * x) + np.sin(4 * np.pi * y), times=[0, 0.01])
    # u = cos(4πy) / 4π and v = −cos(2πx) / 2π, so −u w_x − v w_y = 1.5 cos(2πx) cos(4πy).
    assert worst((w[1] - w[0]) / 0.01, 1.5 * np.cos(2 * np.pi * w.x) * np.cos(4 * np.pi * w.y)) < 0.02


def test_navier_stokes_is_fourth_order_in_time():
    def start(x, y):
        return 4 * np.sin(2 * np.pi * x) + 4 * np.sin(4 * np.pi * y)

    def film(refinement):
        job = Job(np.linspace(0, 0.4, 38), 16, refinement)  # most frames fall between steps
        return solve_batch([pt.NavierStokes(1e-3, 0.1)], [start], job, grid=16)[0][..., 0]

    assert np.log2(worst(film(2), film(16)) / worst(film(4), film(16))) == pytest.approx(4, abs=0.4)


@pytest.mark.parametrize("viscosity", [0, 1e-5, 1e-4, 1e-3, 0.05])
def test_navier_stokes_frames_between_steps_follow_a_decaying_mode(viscosity):
    times = np.linspace(0, 0.5, 24)
    w = pt.solve(pt.NavierStokes(viscosity, 0), lambda x, y: 0.1 * np.cos(40 * np.pi * x), times=times, grid=64)
    exact = 0.1 * np.cos(40 * np.pi * w.x) * np.exp(-viscosity * (40 * np.pi) ** 2 * w.time)
    assert abs(w - exact).max() < 5e-4


@pytest.mark.parametrize(("resolution", "grid"), [(9, 36), (48, 48), (16, 64)])
def test_navier_stokes_samples_any_resolution_from_its_grid(resolution, grid):
    def wave(x, y):
        return np.cos(2 * np.pi * (7 * x - 11 * y) + 1)

    w = pt.solve(pt.NavierStokes(0, 0), wave, times=[0.1], resolution=resolution, grid=grid)[0]
    np.testing.assert_allclose(w, wave(w.x, w.y), atol=1e-4)  # a single mode is steady


def test_navier_stokes_reaches_a_vanishingly_short_time():
    w = pt.solve(pt.NavierStokes(1e-6, 0.05), lambda x, y: np.sin(2 * np.pi * x), times=[0, 1e-120], grid=64)
    np.testing.assert_allclose(w[1], w[0], atol=1e-5)


def test_navier_stokes_is_converged_in_time():
    flow, times = pt.NavierStokes(1e-8, 0.01), np.linspace(0, 10, 11)
    start = flow.draw_initial(np.random.default_rng(3), "paper")
    usual, finer = (solve_batch([flow], [start], Job(times, 64, refinement))[0][..., 0] for refinement in (1, 2))
    assert worst(usual, finer) < 4e-3


def test_shallow_water_matches_the_exact_dam_break():
    water = pt.ShallowWater(1.0)
    middle = brentq(lambda h: 2 * (2**0.5 - h**0.5) - (h - 1) * np.sqrt((h + 1) / (2 * h)), 1, 2)
    shock = middle * 2 * (2**0.5 - middle**0.5) / (middle - 1)
    exact = averaged(lambda x, y: np.where(x > shock, 1, np.clip((2 * 2**0.5 - x) ** 2 / 9, middle, 2)), water)
    height = pt.solve(water, lambda x, y: np.where(x < 0, 2.0, 1.0), times=[1])[0]
    assert worst(height, exact) < 6e-3
    assert 1 - 1e-5 <= height.min() <= height.max() <= 2 + 1e-5


def test_shallow_water_conserves_mass():
    assert np.ptp(pt.solve(pt.ShallowWater()).astype(float).mean(("x", "y")).values) < 1e-6


def test_shallow_water_is_second_order_where_smooth():
    def end(grid):
        return (
            pt.solve(
                pt.ShallowWater(),
                lambda x, y: 1 + 0.1 * np.exp(-2 * (x**2 + y**2)),
                times=[0.4],
                resolution=32,
                grid=grid,
            )
            - 1
        )

    assert np.log2(worst(end(64), end(256)) / worst(end(128), end(256))) > 1.8


@pytest.mark.parametrize("kind", BUILT_IN.values())
def test_a_batch_equals_its_members_alone(kind):
    rng = np.random.default_rng(0)
    systems = [kind.draw(rng, "varied") for _ in range(5)]
    starts, job = (
        [system.draw_initial(rng, "varied") for system in systems],
        Job(np.linspace(0, kind.duration / 2, 3), 32),
    )
    for system, start, together in zip(systems, starts, solve_batch(systems, starts, job, grid=64), strict=True):
        np.testing.assert_allclose(together, solve_batch([system], [start], job, grid=64)[0], atol=1e-5)


@pytest.mark.parametrize("kind", BUILT_IN.values())
def test_symmetric_copies_solve_their_equation(kind):
    rng = np.random.default_rng(1)
    for _ in range(6):
        system, options = kind.draw(rng, "varied"), {"times": [0, kind.duration / 5], "resolution": 32, "grid": 64}
        start = pt.solve(system, system.draw_initial(rng, "varied"), **options)[0]
        values, frames = kind.symmetric(system.values, pt.solve(system, start, **options).values[..., None], rng)
        assert worst(pt.solve(kind.from_values(values), frames[0, ..., 0], **options), frames[..., 0]) < 1e-4


@pytest.mark.parametrize("system", [pt.Heat(0.004), pt.Burgers(0.01, 0.1, 0), pt.NavierStokes(0, 0), pt.ShallowWater()])
def test_an_array_is_the_first_frame_whatever_its_axis_order(system):
    start = xr.DataArray(1 + np.random.default_rng(0).random((64, 64)), dims=("y", "x"))
    np.testing.assert_allclose(pt.solve(system, start, times=[0.01, 0])[1], start.T, atol=1e-5)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: pt.Heat(-0.1), "diffusivity"),
        (lambda: pt.Heat(float("nan")), "finite"),
        (lambda: pt.Heat(0.1, "periodic"), "boundary"),
        (lambda: pt.Dirichlet("0.1"), "boundary value"),
        (lambda: pt.NavierStokes(-1, 0), "viscosity"),
        (lambda: pt.ShallowWater(0), "gravity"),
        (lambda: pt.solve("heat"), "system"),
        (lambda: pt.solve(pt.Heat(0.1), np.zeros((64, 63))), "shape"),
        (lambda: pt.solve(pt.Heat(0.1), np.full((64, 64), np.nan)), "NaN"),
        (lambda: pt.solve(pt.Heat(0.1), times=[-1]), "negative"),
        (lambda: pt.solve(pt.Heat(0.1), resolution=10**5), "limit"),
        (lambda: pt.solve(pt.Heat(0.1), grid=100), "multiple"),
        (lambda: pt.solve(pt.Heat(0.1), backend="fenics"), "backend"),
        (lambda: pt.solve(pt.Burgers(1e-7, 1, 1)), "too thin"),
        (lambda: pt.solve(pt.NavierStokes(0, 1e9)), "time steps"),
        (lambda: pt.solve(pt.ShallowWater(), lambda x, y: x), "positive"),
        (lambda: pt.solve(pt.ShallowWater(), backend="py-pde"), "heat and burgers"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(pt.PdeTextError, match=cause):
        call()
