"""The number study's splits, controls, measures and published tables."""

import numpy as np
import pandas as pd
import pytest

import pdetext_lib as pt
from pdetext_lib.studies import numbers
from pdetext_lib.viz.numbers import plot_errors, plot_speed, plot_sweep

SMALL = {"sizes": {"widths": [16]}, "batch_size": 8, "progress": False}


@pytest.fixture(scope="module")
def heat():
    return pt.generate("paper", "heat", 150, resolution=16, frames=2, progress=False)


@pytest.fixture(scope="module")
def study(heat, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    names = ["numeric", "parameters", "shuffled", "none"]
    return *numbers.compare_encodings(heat, names, steps=80, path=folder, **SMALL), folder


def test_held_out_diffusivities_reach_neither_training_nor_validation(heat):
    training, held_out = numbers.split_by_diffusivity(heat)
    seen, inside, gap, beyond = (part.parameters["diffusivity"] for part in (training, *held_out.values()))
    for part in (seen, inside):
        assert ((part < 0.004) | part.between(0.006, 0.008)).all()
    assert gap.between(0.004, 0.006).all()
    assert (beyond > 0.008).all()
    assert sorted([*seen, *inside, *gap, *beyond]) == sorted(heat.parameters["diffusivity"])


def test_shuffling_moves_the_text_and_not_the_fields(heat):
    shuffled = numbers.with_shuffled_text(heat, 0)
    assert sorted(shuffled.descriptions()) == sorted(heat.descriptions())
    assert np.mean(np.array(shuffled.descriptions()) == heat.descriptions()) < 0.05
    assert shuffled.fingerprints == heat.fingerprints


def test_numeric_matches_the_true_parameters_and_beats_the_blind_controls(study):
    ratios = numbers.summarise(study[0])["inside / parameters"]
    assert ratios["numeric"] < 1.2
    assert ratios[["shuffled", "none"]].min() > 2


def test_the_sweep_follows_the_heat_kernel(study):
    errors, sweep, _ = study
    variance = 1 + 400 * sweep["diffusivity"]  # relative to the bump's own, at time 1
    cell = np.linspace(0, 1 / 16, 201)[:, None]
    exact = np.exp(-100 * cell**2 / variance.to_numpy()).mean(0) ** 2 / variance
    np.testing.assert_allclose(sweep["solver"], exact, rtol=0.005)
    assert np.ptp(sweep["none"]) < 1e-5
    assert errors.set_index("encoding")["jump"]["none"] < 0.01


def test_a_jump_counts_in_the_solver_s_steps():
    truth = np.arange(6.0)[:, None, None] * np.ones((4, 4))
    assert numbers.largest_jump(truth + 7, truth) == pytest.approx(1)
    assert numbers.largest_jump(3 * (truth // 3), truth) == pytest.approx(3)


def test_bad_studies_are_refused(heat):
    with pytest.raises(pt.PdeTextError, match="Did you mean 'xval'"):
        numbers.compare_encodings(heat, ["xvals"], steps=1)
    with pytest.raises(pt.PdeTextError, match="at least one"):
        numbers.compare_encodings(heat, seeds=[], steps=1)
    with pytest.raises(pt.PdeTextError, match="Generate more samples"):
        numbers.compare_encodings(heat.select(samples=[0]), steps=1)


def test_finer_grids_are_more_accurate(study):
    model = pt.load_model(study[2] / "heat-numeric-0")
    speed = numbers.error_against_time(model, ["heat"], samples=3, grids=(8, 16))
    errors = speed.set_index("method")["error"]
    assert errors["solver 16"] < errors["solver 8"] / 2
    assert errors["solver 16"] < errors["model"] < 0.3
    assert [len(trace.x) for trace in plot_speed(speed).data] == [2, 1]


def test_the_solver_wins_only_if_as_accurate_and_quicker():
    cases = {"quick": (0.001, 1), "slow": (0.001, 50), "rough": (0.1, 1), "close": (0.001, 11)}
    rows = [[name, "model", 0.01, 10] for name in cases] + [[name, "solver 32", *case] for name, case in cases.items()]
    table = numbers.verdicts(pd.DataFrame(rows, columns=["equation", "method", "error", "milliseconds"]))
    assert table["winner"].to_dict() == {"quick": "solver", "slow": "model", "rough": "model", "close": "draw"}
    between = [["flow", "model", 0.01, 30], ["flow", "solver 32", 0.1, 4], ["flow", "solver 64", 0.001, 100]]
    table = numbers.verdicts(pd.DataFrame(between, columns=["equation", "method", "error", "milliseconds"]))
    assert (table["solver milliseconds"].item(), table["winner"].item()) == (pytest.approx(20), "solver")


def test_the_published_runs_are_complete_and_on_one_budget():
    errors, sweep = numbers.published("errors"), numbers.published("sweep")
    assert errors["encoding"].value_counts().to_dict() == dict.fromkeys(numbers.ENCODINGS, 3)
    assert len(errors[["steps", "batch_size", "resolution", "trained_on"]].drop_duplicates()) == 1
    assert list(plot_errors(errors).data[1].x) == list(errors["gap"])
    assert [trace.name for trace in plot_sweep(sweep).data[1::2]] == list(numbers.ENCODINGS)
