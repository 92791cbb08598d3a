"""A trained model's error bound, batches of states and other grids, on waves that fade as the heat equation's do."""

import numpy as np
import pytest
import xarray as xr

import pdetext_lib as pt

TIMES = np.linspace(0, 1, 4)


def centres(cells):
    return (np.arange(cells) + 0.5) / cells


def waves(count, seed, nx=12, ny=12, periods=1):
    """Cell averages, as (sample, time, x, y)."""
    rng = np.random.default_rng(seed)
    heights, along_x, along_y = rng.uniform(0.5, 1, (3, count, 1, 1, 1)) * np.reshape([1, 4, 4], (3, 1, 1, 1, 1))
    across = np.sinc(periods / nx) * np.sin(2 * np.pi * (periods * centres(nx)[:, None] + along_x))
    up = np.sinc(periods / ny) * np.sin(2 * np.pi * (periods * centres(ny) + along_y))
    fields = heights * (across + up) * np.exp(-0.5 * periods**2 * TIMES[:, None, None])
    return xr.DataArray(fields, {"time": TIMES, "x": centres(nx), "y": centres(ny)}, ("sample", "time", "x", "y"))


def errors(predicted, truth):
    return np.sqrt(np.square(predicted.values - truth.values).mean((-2, -1))) / truth.values.std((-2, -1))


@pytest.fixture(scope="module", params=["any_time", "fixed_future"])
def model(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    options = {"steps": 30, "batch_size": 8, "sizes": {"widths": [8], "context": 8}, "progress": False}
    pt.train(pt.load_data(waves(200, seed=0)), encoder="none", task=request.param, path=folder, **options)
    return pt.load_model(folder)


def test_the_bound_holds_for_about_nine_in_ten(model):
    truth = waves(100, seed=1)
    predicted = model.predict("", truth[:, 0], 1)
    assert predicted.dims == ("sample", "x", "y")
    error = errors(predicted, truth[:, -1])
    assert (error < predicted["error_bound"]).mean() >= 0.8 and np.median(predicted["error_bound"] / error) < 3
    alone = model.predict("", truth[3, 0], 1)
    np.testing.assert_allclose(alone, predicted[3], atol=1e-5)
    assert alone.attrs["error_bound"] == pytest.approx(predicted["error_bound"].values[3], rel=0.01)


@pytest.mark.parametrize(("periods", "height", "cause"), [(3, 1, "texture"), (1, 30, "amplitude")])
def test_unfamiliar_states_are_refused_with_a_larger_bound(model, periods, height, cause):
    state, usual = height * waves(1, seed=2, periods=periods)[0, 0], waves(1, seed=2)[0, 0]
    with pytest.raises(pt.PdeTextError, match=f"error bound of.*{cause}.*extrapolate"):
        model.predict("", state, 1)
    assert model.predict("", state, 1, extrapolate=True).error_bound > 3 * model.predict("", usual, 1).error_bound


def test_other_grids_over_the_same_domain_cost_little(model):
    own, fine = waves(3, seed=3), waves(3, seed=3, nx=30, ny=20)
    usual = errors(model.predict("", own[:, 0], 1), own[:, -1])
    predicted = model.predict("", fine[:, 0], [0, 1])
    assert predicted.x.equals(fine.x) and predicted["error_bound"].shape == (3, 2)
    np.testing.assert_allclose(predicted[:, 0], fine[:, 0], atol=1e-6)
    np.testing.assert_allclose(errors(predicted[:, 1], fine[:, -1]), usual, atol=0.01)
    np.testing.assert_allclose(model.predict("", fine[:, 0].values, 1), predicted[:, 1], atol=1e-5)
    assert model.predict("", lambda x, y: np.sin(2 * np.pi * x), 1, grid=24, extrapolate=True).x[0] == pytest.approx(
        1 / 48
    )
    scores = pt.evaluate(model, pt.load_data(fine), tasks="fixed_future", split="all")
    assert scores["value"][0] == pytest.approx(usual.mean(), abs=0.01)
    with pytest.raises(pt.PdeTextError, match="same domain"):
        model.predict("", fine[0, 0, :15], 1)


def test_a_batch_takes_one_text_or_one_for_each_state(model):
    states = waves(2, seed=4)[:, 0]
    assert list(model.predict(["one", "two"], list(states), 1)["text"]) == ["one", "two"]
    with pytest.raises(pt.PdeTextError, match="one for each"):
        model.predict(["one", "two", "three"], states, 1)
