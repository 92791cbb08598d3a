import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from IPython import display

import pdetext_lib as pt

CODED = np.arange(5)[:, None, None] * 100.0 + np.arange(6)[:, None] * 10 + np.arange(8)  # 100 t + 10 x + y


def labels(layout):
    return [note.text for note in layout.annotations]


def timed(values, times):
    return xr.DataArray(values, {"time": times}, ("time", "x", "y"))


def test_importing_the_package_imports_no_plotting_library():
    code = "import sys, pdetext_lib; assert not {'plotly', 'ipywidgets', 'anywidget'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("field", [CODED, timed(CODED, range(5)).transpose("y", "time", "x")])
def test_x_runs_across_and_colours_are_fixed(field):
    figure = pt.plot(field)
    assert [frame.data[0].z[7, 5] for frame in figure.frames] == [57, 157, 257, 357, 457]
    assert figure.data[0].z.dtype == np.float32
    assert (figure.data[0].zmin, figure.data[0].zmax) == (0, 457)
    assert all(frame.data[0].zmax is None for frame in figure.frames)


def test_long_and_fine_fields_are_thinned():
    figure = pt.plot(timed(np.zeros((101, 600, 8)), np.linspace(0, 1, 101)))
    steps = [step.label for step in figure.layout.sliders[0].steps]
    assert (len(steps), steps[0], steps[-1]) == (26, "0", "1")
    assert figure.data[0].z.shape == (8, 200)


def test_each_channel_has_its_own_panel_and_range():
    figure = pt.plot(np.stack([CODED[0], -CODED[0]], -1))
    assert [(trace.zmin, trace.zmax) for trace in figure.data] == [(0, 57), (-57, 0)]
    assert not figure.frames


def test_title_tells_stated_values_from_assumed_ones():
    attrs = {"equation": "heat", "boundary": "periodic", "diffusivity": 0.004, "assumed": "boundary"}
    figure = pt.plot(xr.DataArray(CODED[0], dims=("x", "y"), attrs=attrs))
    assert labels(figure.layout)[0] == "heat, diffusivity 0.004; assumed: periodic boundary"


def test_users_text_is_escaped():
    field = xr.DataArray(CODED[:2], {"text": ["<b>a</b>", "$b$"]}, ("text", "x", "y"))
    assert labels(pt.plot(field, "<i>").layout) == ["&lt;i&gt;", "&lt;b&gt;a&lt;/b&gt;", "&#36;b&#36;"]


def test_comparison_scores_each_frame_and_survives_divergence():
    diverged = CODED.copy()
    diverged[3:, 0], diverged[4, 1] = np.nan, np.inf
    figure = pt.plot_comparison(CODED, {"zero": 0 * CODED, "near": 1.1 * CODED, "diverged": diverged})
    errors = [[text for text in labels(frame.layout) if "Error" in text] for frame in figure.frames]
    assert errors[0] == ["Error: relative L2 1", "Error: relative L2 0.1", "Error: relative L2 0"]
    assert errors[4][2] == "Error: diverged"
    assert np.isfinite([[trace.zmin, trace.zmax] for trace in figure.data]).all()


def test_compared_panels_share_their_scales():
    truth, _, near, _, nearer = pt.plot_comparison(CODED[1], {"a": CODED[1] + 4, "b": CODED[1] - 1}).data
    assert {(trace.zmin, trace.zmax) for trace in (near, nearer)} == {(-4, 4)}
    assert (truth.zmin, truth.zmax) == (100, 157)


def test_a_bound_stands_beside_its_prediction_and_the_true_error():
    truth = timed(CODED, range(5))
    predicted = (truth[-1] + 0.1 * truth[-1].std()).assign_attrs(error_bound=0.25)
    assert "error bound 0.25" in labels(pt.plot(predicted).layout)
    assert labels(pt.plot_comparison(truth, predicted).layout)[-2] == "Prediction<br>error bound 0.25"
    assert labels(pt.plot_comparison(truth, predicted).layout)[-1].endswith("spread error 0.1")
    film = pt.plot(truth.assign_coords(error_bound=("time", np.arange(5) / 10)))
    assert labels(film.frames[3].layout)[-1] == "error bound 0.3"


@pytest.mark.parametrize("aspect", [1, 8, 1 / 5])
def test_a_rectangle_keeps_its_aspect_and_its_coordinates(aspect):
    x, y = 2 + aspect * (np.arange(6) + 0.5) / 6, (np.arange(8) + 0.5) / 8
    field = xr.DataArray(CODED[0], {"x": x, "y": y})
    for figure in (pt.plot(field), pt.plot_comparison(field, field)):
        layout, margin = figure.layout, figure.layout.margin
        wide = (layout.width - margin.l - margin.r) * np.ptp(layout.xaxis.domain)
        tall = (layout.height - margin.t - margin.b) * np.ptp(layout.yaxis.domain)
        assert wide / tall == pytest.approx(aspect, rel=0.02)
        np.testing.assert_array_equal(figure.data[0].x, x)


def test_scores_have_a_panel_for_each_metric_and_intervals():
    scores = {"metric": ["relative_l2", "<bias>"], "value": [0.1, -2], "ci_low": [0.08, -3], "ci_high": [0.13, -1]}
    figure = pt.plot_scores(pd.DataFrame(scores).assign(equation="heat", task="next_step", persistence=0.7))
    assert labels(figure.layout) == ["next step: relative L2", "next step: &lt;bias&gt;"]
    assert (figure.layout.yaxis.type, figure.layout.yaxis2.type) == ("log", None)
    assert (figure.data[0].error_y.arrayminus[0], figure.data[0].error_y.array[0]) == pytest.approx((0.02, 0.03))


def test_comparison_takes_the_truth_at_the_predicted_times():
    truth = timed(CODED, np.linspace(0, 1, 5))
    for prediction in (truth[2], truth[[1, 4]]):
        assert labels(pt.plot_comparison(truth, prediction).layout)[-1] == "Error: relative L2 0"
    with pytest.raises(pt.PdeTextError, match="no frame"):
        pt.plot_comparison(truth, timed(CODED, np.linspace(0, 0.5, 5)))


def test_comparison_aligns_labels_and_skips_masks():
    coords = {"x": np.arange(6.0), "y": np.arange(8.0), "channel": ["u", "v"], "time": 1.0}
    truth = xr.DataArray(np.stack([CODED[0], CODED[1]], -1), coords, ("x", "y", "channel")).where(lambda u: u.x > 0)
    turned = truth.isel(y=slice(None, None, -1), channel=[1, 0]).rename(x="X", y="Y").T
    assert labels(pt.plot_comparison(truth, turned).layout).count("Error: relative L2 0") == 2
    later = truth.assign_coords(time=0.2, start=0.8)
    assert labels(pt.plot_comparison(truth, later).layout).count("Error: relative L2 0") == 2
    with pytest.raises(pt.PdeTextError, match=r"other times than the truth: 0\.2, not 1"):
        pt.plot_comparison(truth, truth.assign_coords(time=0.2))
    with pytest.raises(pt.PdeTextError, match="x runs from 0 to 50"):
        pt.plot_comparison(truth, truth.assign_coords(x=10 * truth.x))


def test_dates_and_durations_label_the_frames():
    dated = timed(CODED, pd.date_range("2020-01-01", periods=5))
    assert pt.plot(dated).layout.sliders[0].steps[1].label == "2020-01-02"
    assert pt.plot(timed(CODED, np.arange(5) * np.timedelta64(500, "ms"))).layout.sliders[0].steps[1].label == "0.5"
    for prediction in (dated[2], dated[2].assign_coords(time=2 * 86400.0)):
        assert labels(pt.plot_comparison(dated, prediction).layout)[-1] == "Error: relative L2 0"


def test_rollouts_and_scores_stand_beside_persistence():
    rollout = pd.DataFrame({"equation": "heat", "step": [1, 2, 3], "value": [1, 2, np.inf], "persistence": [4, 5, 6]})
    model, persistence = pt.plot_rollout({"<a>": rollout}).data
    assert (model.name, list(model.marker.size), list(persistence.y)) == ("&lt;a&gt;", [0, 10, 0], [4, 5, 6])
    scores = pd.DataFrame(
        {"model": ["a", "b"], "equation": "heat", "task": "next_step", "metric": "relative_l2", "value": [0.1, 0.2]}
    )
    bars = pt.plot_scores(scores.assign(persistence=0.7)).data
    assert {bar.name: list(bar.y) for bar in bars} == {"a": [0.1], "b": [0.2], "persistence": [0.7]}


def test_live_loss_updates_one_small_output(monkeypatch):
    shown = []

    def record(bundle, **options):
        shown.append((bundle, options))
        return display.DisplayHandle()

    monkeypatch.setattr(display, "display", record)
    monkeypatch.setattr(display.DisplayHandle, "update", lambda _, bundle, **options: shown.append((bundle, options)))
    data = pt.generate("paper", "heat", samples=10, resolution=16, frames=3, progress=False)
    model = pt.train(data, "paper", "none", steps=4, batch_size=2, watch=pt.live_loss(), progress=False)
    assert ["display_id" in options for _, options in shown] == [True, False]
    assert len(str(shown[-1][0])) < 10_000
    assert list(pt.plot_loss(model).data[0].y) == list(model.history["validation"])


@pytest.mark.parametrize(
    "call",
    [
        lambda: pt.plot("heat"),
        lambda: pt.plot(np.zeros(4)),
        lambda: pt.plot(np.zeros((0, 4))),
        lambda: pt.plot(xr.DataArray(np.zeros((25, 2, 2)), dims=("sample", "x", "y"))),
        lambda: pt.plot_comparison(CODED[0], CODED[0].T),
        lambda: pt.plot_comparison(CODED, {}),
        lambda: pt.plot_loss("runs/a"),
        lambda: pt.plot_rollout(pd.DataFrame({"value": [1]})),
        lambda: pt.plot_scores(None),
    ],
)
def test_bad_input_is_refused(call):
    with pytest.raises(pt.PdeTextError):
        call()
