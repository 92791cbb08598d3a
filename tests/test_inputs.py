"""Fields with no time axis, and masks."""

import numpy as np
import pytest
import torch
import xarray as xr
from scipy.sparse import diags, eye, kron
from scipy.sparse.linalg import spsolve

import pdetext_lib as pt

SMALL = {"encoder": "none", "batch_size": 8, "sizes": {"widths": [16], "context": 16}, "progress": False}
X = (np.arange(8) + 0.5) / 8
TIMES = np.linspace(0, 1, 3)


def waves(count, seed=0):
    phases = np.random.default_rng(seed).random((2, count, 1, 1))
    return np.sin(2 * np.pi * (X[:, None] + phases[0])) + np.cos(2 * np.pi * (X + phases[1]))


def darcy(permeability):
    """-div(k grad p) = 1 by finite volumes, with p = 0 one cell outside."""
    difference = diags([-8.0, 8.0], [-1, 0], (9, 8))
    k = np.pad(permeability, 1, "edge")
    along_x, along_y = kron(difference, eye(8)), kron(eye(8), difference)
    faces_x, faces_y = (k[1:, 1:-1] + k[:-1, 1:-1]) / 2, (k[1:-1, 1:] + k[1:-1, :-1]) / 2
    operator = along_x.T @ diags(faces_x.ravel()) @ along_x + along_y.T @ diags(faces_y.ravel()) @ along_y
    return spsolve(operator.tocsc(), np.ones(64)).reshape(8, 8)


def test_a_source_from_a_file_drives_a_coast_and_no_score_counts_it(tmp_path):
    source = waves(30)
    u = source[:, None] * TIMES[:, None, None]
    u[..., :2, :3] = np.nan
    variables = {"source": (("sample", "x", "y"), source), "u": (("sample", "time", "x", "y"), u)}
    xr.Dataset(variables, {"time": TIMES, "x": X, "y": X}).to_netcdf(tmp_path / "coast.nc")
    data = pt.load_data(tmp_path / "coast.nc")
    assert (data.channels, data.inputs) == (("u", "source"), ("source",))
    assert pt.concat([data, data.coarsen(1)]).inputs == ("source",) and not data.select(channels="u").inputs
    model = pt.train(data, steps=40, **SMALL)
    row = pt.evaluate(model, data, tasks="fixed_future", metric="relative_l2").iloc[0]
    assert row["persistence"] == pytest.approx(1) and row["value"] < 0.6
    predicted = model.predict("", {"source": source[1], "u": u[1, 0]}, 1)
    np.testing.assert_array_equal(predicted.sel(channel="source"), source[1].astype("f4"))
    np.testing.assert_array_equal(predicted.sel(channel="u").isnull(), np.isnan(u[1, 0]))
    with pytest.raises(pt.PdeTextError, match=r"channels \['u', 'source'\]"):
        model.predict("", u[1, 0], 1)
    with pytest.raises(pt.PdeTextError, match="'u' changes with time"):
        pt.load_data(tmp_path / "coast.nc", inputs="u")


def test_darcy_flow_trains_from_its_coefficient_map(tmp_path):
    permeability = np.where(waves(40) > 0, 12.0, 3.0)
    pressure = np.array([darcy(one) for one in permeability])
    np.savez(tmp_path / "darcy.npz", coeff=permeability, sol=pressure)
    data = pt.load_data(tmp_path / "darcy.npz", axes="sample x y", inputs="coeff")
    model = pt.train(data, steps=100, learning_rate=0.03, **SMALL)
    test = data.split("test")
    predicted = model.predict("", permeability[test]).sel(channel="sol")
    mean = pressure[data.split("train")].mean(0)
    assert np.linalg.norm(predicted - pressure[test]) < 0.8 * np.linalg.norm(mean - pressure[test])


def test_pairs_may_have_more_inputs_than_outputs(tmp_path):
    x = torch.rand(4, 2, 8, 8)
    torch.save({"x": x, "y": x.sum(1)}, tmp_path / "pairs.pt")
    data = pt.load_data(tmp_path / "pairs.pt")
    assert data.paired and data.inputs == ("x_0", "x_1")
    np.testing.assert_array_equal(data.fields[2].sel(channel="y"), [np.zeros((8, 8)), x[2].sum(0)])


def test_an_equation_s_inputs_give_the_exact_steady_state():
    """With k = 1 + x and a source s, u = s (log2(1 + x) - x) solves (k u')' + s = 0 between walls at 0."""
    flow = pt.Equation(
        "porous",
        "scale * (k * laplace(u) + dot(gradient(k), gradient(u)) + s)",
        parameters={"scale": (1, 1.5)},
        sentence="Water seeps at {scale}.",
        boundaries=[{"left": pt.Dirichlet(0), "right": pt.Dirichlet(0), "rest": pt.Neumann(0)}],
        bounds=(0, 1),
        duration=0.5,
        initial=lambda rng, x, y: 0 * x,
        inputs={"k": lambda rng, x, y: 1 + x, "s": lambda rng, x, y: rng.uniform(1, 2) + 0 * x},
    )
    data = pt.generate("varied", flow, 2, resolution=8, frames=2, grid=8, progress=False)
    assert data.inputs == ("k", "s")
    u, k, s = data.fields[1, -1].transpose("channel", "y", "x").values
    np.testing.assert_allclose(k, np.broadcast_to(1 + X, (8, 8)), rtol=1e-6)
    np.testing.assert_allclose(u, s * (np.log2(1 + X) - X), atol=0.005)
    assert s[0, 0] != data.fields[0, 0, 0, 0].sel(channel="s")
    with pytest.raises(pt.PdeTextError, match="no number or formula"):
        pt.solve(flow(scale=1, initial=0))
