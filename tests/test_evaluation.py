"""Scores that mean something: no leaks, no stale runs, labels honoured, masks skipped."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import xarray as xr

import pdetext_lib as pt
from pdetext_lib.files import check_settings
from pdetext_lib.metrics import spread_error
from pdetext_lib.models import BACKBONES
from pdetext_lib.models.backbone import Backbone

TINY = {"encoder": "none", "steps": 2, "batch_size": 2, "sizes": {"widths": [8], "context": 8}, "progress": False}
FIXTURES = Path(__file__).parent / "fixtures"
X = np.arange(8) / 8
TIMES = np.linspace(0, 0.5, 6)


def waves(count=12, rate=1.0, seed=0):
    phases = np.random.default_rng(seed).random((count, 1, 1, 1))
    return np.sin(2 * np.pi * (X[:, None] + X + phases)) * np.exp(-rate * TIMES[:, None, None])


def loaded(fields, **changes):
    axes = "sample time x y" + " channel" * (fields.ndim == 5)
    data = pt.load_data(fields, axes=axes, times=TIMES[: fields.shape[1]])
    return replace(data, **{"x": X, "y": X} | changes)


def score(model, data, **options):
    return pt.evaluate(model, data, tasks="fixed_future", **options).iloc[0]


@pytest.fixture(scope="module")
def model():
    return pt.train(loaded(waves()), **TINY)


def test_seen_samples_are_left_out_of_a_test(model, tmp_path):
    model.save(tmp_path)
    mixed = loaded(np.concatenate([waves()[[3, 0]], waves(10, seed=1)]))
    assert list(mixed.split("test")) == [1, 11]
    with pytest.warns(UserWarning, match="Left out 1 test"):
        row = score(pt.load_model(tmp_path), mixed)
    assert (row["samples"], row["value"]) == (1, score(model, mixed.select(samples=[11]))["value"])
    with pytest.warns(UserWarning, match="no test.* 2 samples"):
        assert score(model, mixed, split="all")["samples"] == 12


def test_parts_and_coarser_copies_of_seen_samples_are_known(model):
    shifted = waves()[[3, 0, 4]]
    with pytest.raises(pt.PdeTextError, match="trained or validated on all 1"):
        score(model, loaded(shifted[:, 1:4].astype("f4")))
    tuned = pt.train(loaded(waves(seed=1)).coarsen(2), start_from=model, **TINY)
    with pytest.raises(pt.PdeTextError, match="trained or validated on all 1"):
        score(tuned, pt.concat([loaded(shifted), loaded(waves(1, seed=2))]).coarsen(2))


def test_a_shared_first_or_last_frame_is_no_leak():
    fields = waves()
    fields[:, 0], fields[:, -1] = fields[0, 0], 0
    assert score(pt.train(loaded(fields), **TINY), loaded(fields))["samples"] == 2


def test_one_trajectory_is_tested_on_its_later_frames():
    data = loaded(waves(1))
    with pytest.warns(UserWarning, match="one trajectory"):
        model = pt.train(data.select(frames=slice(3)), **TINY)
    assert score(model, data.select(frames=slice(3, None)), split="all")["persistence"] == pytest.approx(np.expm1(0.2))
    windows = data.windows(2)
    assert score(pt.train(windows, **TINY), windows)["persistence"] == pytest.approx(np.expm1(0.1))


@pytest.mark.parametrize(
    ("data", "cause", "may_extrapolate"),
    [
        (lambda: loaded(waves(seed=1), x=10 * X), "x runs from 0 to 8.75", False),
        (lambda: loaded(50 * waves()), "amplitude", True),
        (lambda: loaded(waves(), times=np.tile(np.arange(6.0), (12, 1))), "time 5 is well outside", True),
    ],
)
def test_unlike_data_are_refused(model, data, cause, may_extrapolate):
    with pytest.raises(pt.PdeTextError, match=cause):
        score(model, data())
    if may_extrapolate:
        assert score(model, data(), extrapolate=True)["persistence"] == pytest.approx(np.expm1(0.5))


def test_forgotten_times_redefined_equations_and_unfinished_runs_are_refused(model):
    slow = pt.train(loaded(waves(), times=np.tile(100 * TIMES, (12, 1))), **TINY)
    with pytest.raises(pt.PdeTextError, match="times="):
        score(slow, loaded(waves(), times=np.tile(np.arange(6.0), (12, 1))))
    (name,) = model.scopes
    learned = replace(model, config=replace(model.config, definitions={name: {"rhs": "laplace(u)"}}))
    with pytest.raises(pt.PdeTextError, match=r"another equation.*rhs 'laplace\(u\)', not '-u'"):
        score(learned, loaded(waves(), definitions={name: {"rhs": "-u"}}))
    with pytest.raises(pt.PdeTextError, match="not finished"):
        score(replace(model, notes={}), loaded(waves()))
    with pytest.raises(pt.PdeTextError, match="one or more"):
        pt.evaluate({}, loaded(waves()))


def test_channels_go_by_name_and_count_equally():
    fields = np.stack([waves(), 300 + 1e3 * waves(rate=2)], -1)
    data = loaded(fields, channels=("u", "T"))
    model = pt.train(data, **TINY)
    row = score(model, data)
    assert (row["metric"], row["persistence"]) == ("spread_error", pytest.approx((np.expm1(0.5) + np.expm1(1)) / 2))
    assert score(model, loaded(fields[..., ::-1], channels=("T", "u")))["value"] == row["value"]
    with pytest.raises(pt.PdeTextError, match="channels"):
        score(model, loaded(fields, channels=("u", "v")))


def test_only_the_generated_suites_get_the_paper_s_metric(small_heat):
    own = replace(small_heat, source=loaded(300 + small_heat.fields.values).source)
    suite = pt.concat([small_heat.select(samples=slice(10)), small_heat.select(samples=slice(10, 20))]).coarsen(2)
    metrics = [score(pt.train(data, **TINY), data)["metric"] for data in (own, suite)]
    assert metrics == ["spread_error", "relative_l2"]


def test_the_spread_error_of_faded_and_flat_fields():
    wave = torch.tensor(waves()[0, 0, :, :, None])
    flat = torch.ones_like(wave)
    assert spread_error(wave, 1e-9 * wave, wave) == pytest.approx(10)
    assert spread_error(300 * flat, 302 * flat, 300 * flat) == pytest.approx(1)
    assert spread_error(101 * flat, 100 * flat, 100 * flat) == pytest.approx(0.01)
    assert spread_error(0 * flat, 0 * flat, 0 * flat) == 0


def test_one_faded_sample_does_not_steer_validation():
    fields = waves(30)
    usual = pt.train(loaded(fields), "paper", **TINY | {"sizes": {}}).history["validation"][0]
    fields[2, -1] *= 1e-9
    assert pt.train(loaded(fields), "paper", **TINY | {"sizes": {}}).history["validation"][0] < 1.5 * usual


def test_masked_cells_are_skipped_and_stay_masked():
    fields = 300 + waves()
    fields[:, :, :2] = np.nan
    data = loaded(fields)
    model = pt.train(data, **TINY | {"steps": 20})
    table = pt.evaluate(model, data)
    assert table["persistence"][0] == pytest.approx(np.expm1(0.5), rel=1e-3)
    assert (table["value"] < table["persistence"]).all()
    np.testing.assert_array_equal(np.isnan(model.predict("", fields[1, 0], 0.3)), np.isnan(fields[1, 0]))


def gained(factor):
    class Gain(Backbone):
        def __init__(self, layout):
            super().__init__()
            self.gain = torch.nn.Parameter(torch.ones(1))

        def forward(self, state, condition):
            return factor * self.gain * state

    return Gain


def test_edited_code_and_data_reuse_nothing(tmp_path, monkeypatch):
    monkeypatch.setitem(BACKBONES, "gain", gained(1))
    cells = pt.grid("waves", model="gain", encoder="none", steps=2)
    run = tmp_path / cells[0].name

    def study(fields):
        return pt.Study(cells, {"waves": loaded(fields)}, tmp_path).run(progress=False)

    assert study(waves()).equals(study(waves()))
    edited = waves()
    edited[5, 1, 0, 0] += 1
    with pytest.raises(pt.PdeTextError, match="the data changed"):
        study(edited)
    with pytest.raises(pt.PdeTextError, match="the data changed"):
        pt.train(loaded(edited), "gain", "none", steps=2, path=run)
    monkeypatch.setitem(BACKBONES, "gain", gained(-1))
    with pytest.raises(pt.PdeTextError, match="the backbone's code changed"):
        study(waves())
    with pytest.raises(pt.PdeTextError, match="the backbone's code changed"):
        pt.train(loaded(waves()), "gain", "none", steps=2, path=run)
    with pytest.raises(pt.PdeTextError, match="has changed since"):
        pt.load_model(run)
    assert pt.load_model(run, check_code=False).settings.model == "gain"
    monkeypatch.setattr(BACKBONES["gain"], "loss", "relative_l1")
    with pytest.raises(pt.PdeTextError, match="Unknown loss"):
        pt.train(loaded(waves()), "gain", "none", steps=2)


def test_a_format_1_run_is_reused_on_its_own_data_only(tmp_path):
    shutil.copytree(FIXTURES / "run-1", tmp_path / "run")
    stored = pt.load_model(tmp_path / "run")
    data = pt.load_data(FIXTURES / "data-1")
    options = vars(stored.settings) | {"path": tmp_path / "run"}
    assert pt.train(data, **options).history.equals(stored.history)
    with pytest.raises(pt.PdeTextError, match="the data changed"):
        pt.train(data.select(samples=[0, 1]), **options)


def test_numpy_sizes_are_plain_numbers():
    sizes = {"widths": np.array([8]), "context": np.int64(8)}
    assert pt.train(loaded(waves()), **TINY | {"sizes": sizes}).config.sizes == TINY["sizes"]


def test_a_difference_is_named_by_its_innermost_key():
    long = "laplace(u) + " * 20
    with pytest.raises(pt.PdeTextError, match=r"\(own\.rhs ….*\+ u', not ….*\+ v'; the data changed\)"):
        check_settings(
            Path("run"), {"own": {"rhs": long + "u"}, "data": "a" * 16}, {"own": {"rhs": long + "v"}, "data": "b" * 16}
        )


@pytest.mark.parametrize(
    "times",
    [
        np.datetime64("2020-02-28") + np.arange(6) * np.timedelta64(100, "ms"),
        xr.date_range("2020-02-30", periods=6, freq="100ms", calendar="360_day"),
        np.arange(6) * np.timedelta64(100, "ms"),
        ("time", np.arange(6) * 100, {"units": "ms"}),
    ],
)
def test_a_prediction_is_compared_with_the_frame_that_it_reached(model, times):
    record = xr.DataArray(waves(1)[0], {"time": times, "x": X, "y": X}, ("time", "x", "y"))
    predicted = model.predict("", initial=record[2], time=xr.DataArray(100, attrs={"units": "ms"}))
    assert predicted.time == pytest.approx(0.1)
    further = model.predict("", initial=predicted, time=[0.1, 0.2])
    for truth, field, frame in [(record, predicted, 3), (record[3], predicted, 3), (record, further, 5)]:
        np.testing.assert_allclose(pt.plot_comparison(truth, field).data[0].z.T, record[frame], atol=1e-6)
    with pytest.raises(pt.PdeTextError, match="other times"):
        pt.plot_comparison(record[4], predicted)


def test_a_variation_that_single_precision_would_lose_is_refused():
    with pytest.raises(pt.PdeTextError, match="Subtract the background"):
        pt.train(loaded(1e5 + 0.01 * waves()), **TINY)


@pytest.mark.parametrize(
    "dims", [("valid_time", "lat", "lon"), ("ocean_time", "eta_rho", "xi_rho"), ("time", "z", "x")]
)
def test_a_frame_of_a_record_is_read_as_load_data_reads_it(dims):
    across = np.array([140.0, 150, 160, 170, -180, -170, -160, -150]) if "lon" in dims else X
    record = xr.DataArray(waves(1)[0] * (1 + X), dict(zip(dims, (TIMES, -X, across), strict=True)), dims)
    data = pt.load_data(record).windows(2)
    model = pt.train(data, **TINY)
    predicted = model.predict("", initial=record[2], time=0.1)
    np.testing.assert_array_equal(predicted, model.predict("", initial=data.fields[1, 0].values, time=0.1))
    assert predicted.start == pytest.approx(0.2)
    with pytest.raises(pt.PdeTextError, match="other times"):
        pt.plot_comparison(predicted, model.predict("", initial=record[0], time=0.1))
