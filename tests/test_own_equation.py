import numpy as np
import pde
import pytest
import torch

import pdetext_lib as pt
from pdetext_lib.problems.problem import DEFINED

SMALL = {"resolution": 16, "frames": 3, "progress": False}


def decay(rhs="-rate * u", name="decay", **changes):
    return pt.Equation(
        name, rhs, **{"parameters": {"rate": (0.2, 2)}, "sentence": "A dye fades at rate {rate}."} | changes
    )


def ripple(x, y):
    return np.cos(2 * np.pi * x) + 0.5 * np.sin(2 * np.pi * y)


@pytest.mark.parametrize("rhs", ["-rate * u", pde.PDE({"u": "-sign * rate * u"}, consts={"rate": 9, "sign": 1})])
def test_an_expression_or_pde_object_solves_exactly(rhs):
    u = pt.solve(decay(rhs)(rate=0.7), ripple, times=[0, 1], resolution=16)
    np.testing.assert_allclose(u[1], u[0] * np.exp(-0.7), atol=1e-4)


def test_a_py_pde_class_agrees_with_the_built_in_heat():
    own = decay(lambda values, bc: pde.DiffusionPDE(values["rate"], bc=bc), boundaries="neumann")
    wall, options = pt.Neumann(0.1), {"initial": ripple, "times": [0.5], "resolution": 16}
    np.testing.assert_allclose(
        pt.solve(own(wall, rate=0.01), **options), pt.solve(pt.Heat(0.01, wall), **options), atol=2e-3
    )


def test_two_fields_keep_their_order():
    turning = decay({"u": "-rate * v", "v": "rate * u"}, initial=lambda rng, x, y: np.stack([ripple(x, y), 0 * x], -1))
    data = pt.generate("varied", turning, 2, **SMALL)
    start, rate = data.fields[1, 0].sel(channel="u"), data.rows[1]["rate"]
    np.testing.assert_allclose(data.fields[1, -1].sel(channel="v"), start * np.sin(rate), atol=1e-3)


def test_generate_train_read_and_fill_work_and_survive_a_reload(tmp_path):
    equation = decay()
    data = pt.generate("varied", equation, 30, path=tmp_path / "data", **SMALL)
    pt.train(data, steps=120, batch_size=8, path=tmp_path / "run", progress=False)
    u = pt.solve(equation(rate=1.1), data.fields[0, 0], times=[0, 1], resolution=16)
    del DEFINED["decay"]

    assert pt.load_data(tmp_path / "data").descriptions() == data.descriptions()
    model = pt.load_model(tmp_path / "run")
    assert model.read("Dye fading at a rate of 0,75").values == {
        "equation": "decay",
        "boundary": "periodic",
        "rate": 0.75,
    }
    assert np.linalg.norm(model.predict("A dye fades at rate 1.1.", u[0], 1) - u[1]) < 0.15 * np.linalg.norm(u[1])
    filled = model.fill("A dye fades at rate [??].", before=u[0], after=u[1], time=1)
    assert filled.values["rate"] == pytest.approx(1.1, rel=0.15)


def test_an_edited_equation_never_reuses_the_old_store(tmp_path):
    pt.generate("varied", decay(), 1, path=tmp_path, **SMALL)
    pt.generate("varied", decay(), 1, path=tmp_path, **SMALL)
    with pytest.raises(pt.PdeTextError, match="other settings"):
        pt.generate("varied", decay("-2 * rate * u"), 1, path=tmp_path, **SMALL)


@pytest.mark.parametrize(
    "version",
    [
        lambda sign: decay(lambda values, bc: pde.PDE({"u": f"{sign} * {values['rate']} * u"}, bc=bc)),
        lambda sign: decay(pde.PDE({"u": "-rate * u + c * heaviside(t - 0.9, 0)"}, consts={"rate": 1, "c": sign})),
        lambda sign: decay(pde.PDE({"u": "rate * f(u)"}, consts={"rate": 1}, user_funcs={"f": lambda u: sign * u})),
        lambda sign: decay(initial=lambda rng, x, y: sign * ripple(x, y)),
    ],
)
def test_a_flipped_sign_is_another_equation(version):
    assert version(1).to_json() == version(1).to_json() != version(-1).to_json()


def spreading(rhs="k * laplace(u)", **changes):
    return pt.Equation("spread", rhs, **{"parameters": {"k": (0.05, 0.2)}, "sentence": "Diffusion at {k}."} | changes)


def test_each_wall_is_its_own_on_any_rectangle():
    own = spreading(boundaries=["neumann", "dirichlet"])
    mixed = {"left": pt.Dirichlet("y"), "right": pt.Robin(3, 2), "bottom": pt.Periodic(), "top": pt.Periodic()}
    for walls in (pt.Neumann(0), pt.Dirichlet(0), mixed):
        setting = {"domain": (0, 2, 0, 1), "initial": "1 + x"}
        solved = pt.solve(own(walls, k=0.1, **setting), times=1, resolution=8)
        exact = pt.solve(pt.Heat(0.1, walls, **setting), times=1, resolution=8)
        assert float(np.sqrt(((solved - exact) ** 2).mean()) / exact.std()) < 5e-3
        assert 0 < solved.attrs["error"] < 0.01


@pytest.mark.parametrize(
    ("pulse", "heat"),
    [("exp(-((t - 0.5) / 0.02)**2)", 0.02 * np.pi**0.5), ("heaviside(t - 0.713, 0) * heaviside(0.715 - t, 0)", 0.002)],
)
def test_a_brief_source_is_not_stepped_over(pulse, heat):
    u = pt.solve(spreading(f"k * laplace(u) + {pulse}")(k=0.05), 0, times=1, resolution=8)
    assert float(u.mean()) == pytest.approx(heat, rel=2e-3)


def test_frames_before_a_source_sets_in_need_not_agree():
    flash = spreading("k * laplace(u) + exp(-((t - 0.5) / 0.02)**2) * (1 + cos(2 * pi * x))")
    u = pt.solve(flash(k=0.005), 0, resolution=16)
    assert float(u[-1].mean()) == pytest.approx(0.02 * np.pi**0.5, rel=2e-3)


def test_a_small_field_is_as_accurate_as_a_large_one():
    pair = decay({"u": "-0.01 * rate * u", "v": "-5 * v"})
    u = pt.solve(pair(rate=1), np.ones((8, 8, 2)) * [300, 0.001], times=1, resolution=8)
    assert float(u.sel(channel="v").mean()) == pytest.approx(0.001 * np.exp(-5), rel=1e-3)


def test_a_thin_front_is_refined_until_it_is_right():
    fisher = spreading("k * laplace(u) + 20 * u * (1 - u)", boundaries="neumann")
    setting = {"initial": "where(x < -0.3, 1, 0)", "time": 0.5}
    built_in = pt.Problem([pt.Diffusion(0.004), pt.Reaction(20, -20)], pt.Neumann(0), **setting)
    own, exact = (pt.solve(problem, times=0.5, resolution=8) for problem in (fisher(k=0.004, **setting), built_in))
    assert float(np.sqrt(((own - exact) ** 2).mean()) / exact.std()) < 5e-3


def test_functions_fields_keywords_and_carets_are_honoured():
    field = pde.ScalarField(pde.CartesianGrid([(-0.5, 0.5)] * 2, 12, periodic=True), 2.0)
    given = pde.PDE(
        {"u": "k * laplace(u) + twice(s)"}, consts={"k": 1, "s": field}, user_funcs={"twice": lambda s: 2 * s}
    )
    assert float(pt.solve(spreading(given)(k=0.1), 0, times=1, resolution=8).mean()) == pytest.approx(4)
    named = pt.Equation("squared", "-lambda * u^2", parameters={"lambda": (0.1, 1)}, sentence="At {lambda}.")
    assert float(pt.solve(named(**{"lambda": 0.5}), 2, times=1, resolution=8).mean()) == pytest.approx(1, rel=1e-4)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: decay(name="heat"), "name of its own"),
        (lambda: decay("-speed * u"), "could not evaluate"),
        (lambda: decay(sentence="A dye fades."), "must hold"),
        (lambda: decay(parameters={"rate": (2, 1)}), "high end"),
        (lambda: decay(boundaries=["robin"]), "boundary"),
        (lambda: decay(initial=lambda rng, x, y: np.zeros(3)), "shape"),
        (lambda: decay("-u"), "never uses 'rate'"),
        (lambda: decay(lambda values, bc: pde.DiffusionPDE(0.1, bc=bc)), "never uses 'rate'"),
        (lambda: decay("I * rate * u"), "complex"),
        (lambda: decay(lambda values, bc: pde.DiffusionPDE(values["rate"], bc=bc, noise=1)), "noise"),
        (lambda: decay(pde.PDE({"u": "-rate * u"}, consts={"rate": 1}, post_step_hook=abs)), "hook"),
        (lambda: spreading(pde.PDE({"u": "k * laplace(u)"}, consts={"k": 1}, bc={"value": 1})), "walls of its own"),
        (lambda: spreading(lambda values, bc: pde.DiffusionPDE(values["k"]), boundaries="dirichlet"), "walls of its"),
        (lambda: pt.solve(decay("20 * rate * u * (1 - u)")(rate=2), resolution=8, seed=1), "both signs"),
        (lambda: decay()(speed=1), "takes the coefficients"),
        (lambda: pt.solve(decay("rate * u**2")(rate=2), lambda x, y: 3, resolution=8), "blew up"),
    ],
)
def test_mistakes_name_their_cause(call, cause):
    with pytest.raises(pt.PdeTextError, match=cause):
        call()


@pytest.mark.parametrize(
    ("rhs", "ends", "state"),
    [
        ("k * divergence((1 + x) * gradient(u))", (pt.Dirichlet(0), pt.Dirichlet(1)), "log(1 + x) / log(2)"),
        ("k * laplace(u**2)", (pt.Neumann(-1.5), pt.Robin(0.75, 3)), "sqrt(1 + 3*x)"),
    ],
)
def test_walls_hold_for_the_field_and_not_for_an_inner_expression(rhs, ends, state):
    walls = {"left": ends[0], "right": ends[1], "rest": pt.Neumann(0)}
    u = pt.solve(spreading(rhs, bounds=(0, 1))(walls, initial=state, k=0.1), times=[0, 0.3], resolution=8)
    assert float(abs(u[1] - u[0]).max() / u[0].std()) < 0.01  # it is a steady state


def test_a_fourth_derivative_damps_a_mode_at_its_rate():
    u = pt.solve(spreading("-k * laplace(laplace(u))")(k=1e-3), "sin(2*pi*x)", times=[0, 1], resolution=16)
    assert float(u[1].std() / u[0].std()) == pytest.approx(np.exp(-1e-3 * (2 * np.pi) ** 4), rel=5e-3)


def test_a_source_between_the_coarse_cells_is_seen():
    own = spreading("k * laplace(u) + 100 * exp(-(x**2 + y**2) / 1e-4)")
    u = pt.solve(own(k=0.05), "cos(2*pi*x)", times=0.05, resolution=8)
    assert float(u.mean()) == pytest.approx(0.05 * 100 * np.pi * 1e-4, rel=0.1)


def test_a_file_that_the_equation_reads_is_part_of_it(tmp_path):
    np.save(tmp_path / "k.npy", 1.0)
    own = decay(lambda values, bc: pde.DiffusionPDE(values["rate"] * 0.01 * np.load(tmp_path / "k.npy"), bc=bc))
    pt.generate("varied", own, 1, path=tmp_path / "store", **SMALL)
    np.save(tmp_path / "k.npy", 2.0)
    with pytest.raises(pt.PdeTextError, match="changed"):
        pt.generate("varied", own, 1, path=tmp_path / "store", **SMALL)


def test_a_fine_grid_leaves_torch_s_threads_alone():
    threads = torch.get_num_threads()
    pt.solve(spreading()(k=0.05), times=1e-5, grid=256)
    assert torch.get_num_threads() == threads
