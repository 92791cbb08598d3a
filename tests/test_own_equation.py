import numpy as np
import pde
import pytest

import pdetext_lib as pt
from pdetext_lib.equations.custom import DEFINED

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
    wall, options = pt.Neumann(0.1), {"initial": ripple, "times": [0.5], "grid": 64}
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
    for edited in (decay("-2 * rate * u"), decay(initial=lambda rng, x, y: ripple(x, y))):
        with pytest.raises(pt.PdeTextError, match="other settings"):
            pt.generate("varied", edited, 1, path=tmp_path, **SMALL)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: decay(name="heat"), "name of its own"),
        (lambda: decay("-speed * u"), "could not evaluate"),
        (lambda: decay(sentence="A dye fades."), "must hold"),
        (lambda: decay(parameters={"rate": (2, 1)}), "high end"),
        (lambda: decay(boundaries=["robin"]), "boundary"),
        (lambda: decay(initial=lambda rng, x, y: np.zeros(3)), "shape"),
        (lambda: decay()(speed=1), "takes the coefficients"),
        (lambda: pt.solve(decay("rate * u**2")(rate=2), lambda x, y: 3, resolution=8), "blew up"),
    ],
)
def test_mistakes_name_their_cause(call, cause):
    with pytest.raises(pt.PdeTextError, match=cause):
        call()
