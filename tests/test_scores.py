"""Metrics against known errors, baselines and other kinds of model, summaries, and splits that hold a kind out."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

import pdetext_lib as pt

TINY = {"steps": 2, "batch_size": 2, "sizes": {"widths": [8], "context": 8}, "progress": False}
SIDE = 32
X = np.arange(SIDE) / SIDE
TIMES = np.linspace(0, 0.5, 3)
RATES = np.linspace(1, 2, 8)


def decaying(land=False):
    fields = np.sin(2 * np.pi * (X[:, None] + 2 * X)) * np.exp(-RATES[:, None, None, None] * TIMES[:, None, None])
    if land:
        fields[:, :, :4] = np.nan
    parameters = pd.DataFrame({"rate": RATES, "value": 7})
    return pt.load_data(fields, axes="sample time x y", times=TIMES, parameters=parameters, template="Rate {rate:.9f}")


def exact(text, initial, time):
    return initial * np.exp(-float(text.split()[1]) * time)


def scores(model, data, **options):
    return pt.evaluate(model, data, tasks="fixed_future", split="all", **options).set_index("metric")["value"]


def test_each_metric_finds_the_error_that_was_put_in():
    error = 0.1 + 0.2 * np.cos(2 * np.pi * 5 * X)[:, None] + 0.4 * np.cos(2 * np.pi * 13 * X)
    found = scores(lambda *case: exact(*case) + error, decaying(), metrics="all")
    edge = np.concatenate([error[0], error[-1], error[1:-1, 0], error[1:-1, -1]])
    expected = {
        "mse": 0.1**2 + (0.2**2 + 0.4**2) / 2,
        "max_error": 0.7,
        "wall_error": np.sqrt(np.mean(edge**2)),
        "long_wave_error": 0.1,
        "medium_wave_error": 0.2 / 2**0.5,
        "short_wave_error": 0.4 / 2**0.5,
        "drift": 0.1,
    }
    assert found[list(expected)].to_dict() == pytest.approx(expected)
    assert found.index[0] == "spread_error" and found.index.is_unique


def test_masked_cells_count_in_no_metric_and_a_coast_is_a_wall():
    def wrong_on_land(*case):
        field = np.nan_to_num(exact(*case), nan=1e6)
        field[4, 1:-1] += 1
        return field

    own = {
        "plain": lambda guess, truth: np.abs(guess - truth).max(),
        "nan_aware": lambda guess, truth: np.nanmean(np.abs(guess - truth)),
        "quantile": lambda guess, truth: np.nanquantile(np.abs(guess - truth), 0.99),
        "cells": lambda guess, truth: truth.count(),
    }
    found = scores(wrong_on_land, decaying(land=True), metrics=own | {"coast": "wall_error", "drift": "drift"})
    cells, wrong = 28 * 32, 30
    expected = [1, wrong / cells, 1, cells, (wrong / (2 * 32 + 2 * 26)) ** 0.5, wrong / cells]
    assert list(found[1:]) == pytest.approx(expected)
    with pytest.raises(pt.PdeTextError, match="masked arrays"):
        scores(exact, decaying(land=True), metrics={"norm": lambda guess, truth: np.linalg.norm(np.array(truth))})


def test_rows_for_each_sample_and_their_summary():
    def still(text, initial, time):
        return initial

    options = {"tasks": "fixed_future", "split": "all"}
    rows = pt.evaluate({"still": still}, decaying(), per_sample=True, **options)
    errors = np.expm1(RATES / 2)
    np.testing.assert_allclose(rows[["value", "persistence", "rate"]].T, [errors, errors, RATES])
    assert list(rows["sample"]) == list(range(8)) and set(rows["value_parameter"]) == {7}
    summary = pt.evaluate(still, decaying(), **options).iloc[0]
    expected = [errors.mean(), np.median(errors), *stats.ttest_1samp(errors, 0).confidence_interval()]
    assert list(summary[["value", "median", "ci_low", "ci_high"]]) == pytest.approx(expected)
    steps = pt.rollout_errors(still, decaying(), split="all", per_sample=True)
    np.testing.assert_allclose(steps["value"], np.expm1(steps["rate"] * TIMES[steps["step"]]))


def test_a_diverged_sample_is_not_averaged_away():
    def fragile(text, initial, time):
        return exact(text, initial, time) * (np.nan if text == "Rate 2.000000000" else 1)

    table = pt.evaluate(fragile, decaying(), split="all", metrics="all")
    assert table["value"].isna().all() and (table["median"] < 1e-6).all() and (table["samples"] == 8).all()


def test_a_function_stands_beside_a_model_on_its_samples_and_tasks(small_heat):
    model = pt.train(small_heat, task="next_step", encoder="parameters", **TINY)
    rows = dict(zip(small_heat.descriptions(), small_heat.rows, strict=True))

    def solver(text, initial, time):
        return pt.solve(pt.Problem.from_row(rows[text]), initial, times=[time], resolution=16, grid=32)

    table = pt.evaluate({"model": model, "solver": solver}, small_heat, samples=1).set_index(["model", "task"])
    assert list(table.loc["solver"].index) == ["next_step", "rollout"]
    assert table.loc["solver", "persistence"].equals(table.loc["model", "persistence"])
    assert (table.loc["solver", "value"] < 0.3 * table.loc["solver", "persistence"]).all()


def test_a_metric_sees_the_data_s_order_of_channels():
    single = decaying().fields.values
    fields = np.stack([single, 300 + single], -1)
    data = replace(pt.load_data(fields, axes="sample time x y channel", times=TIMES), channels=("u", "T"))
    model = pt.train(data, encoder="none", **TINY)
    level = {"level": lambda guess, truth: guess[..., 0].mean()}
    table = pt.evaluate(model, data.select(channels=["T", "u"]), tasks="fixed_future", metrics=level)
    assert table["value"].iloc[-1] == pytest.approx(300, abs=1)


@pytest.mark.parametrize(
    ("model", "metrics", "cause"),
    [
        (lambda text, initial: initial, None, "failed on sample 0. TypeError"),
        (lambda text, initial, time: initial[::2], None, r"shape \(16, 32\)"),
        (lambda text, initial, time: None, None, "real numbers"),
        ("solver", None, "function"),
        (exact, {"field": lambda guess, truth: guess}, "one real number"),
        (exact, {"nothing": lambda guess, truth: None}, "one real number"),
        (exact, {"broken": lambda guess, truth: 1 / 0}, "'broken' failed. ZeroDivisionError"),
        (exact, {"spread_error": lambda guess, truth: 0}, "another name"),
        (exact, [np.mean], "a dict such as"),
        (exact, ["max_eror"], "Did you mean 'max_error'"),
    ],
)
def test_faulty_functions_are_named(model, metrics, cause):
    with pytest.raises(pt.PdeTextError, match=cause):
        scores(model, decaying(), metrics=metrics)


class Solver:
    """A model that is given problems."""

    def __init__(self):
        self.calls = []

    def evolve(self, problems, states, times):
        self.calls.append(times.shape)
        fields = [
            pt.solve(problem, state[..., 0].numpy(), times=own, resolution=16, grid=32).values
            for problem, state, own in zip(problems, states, times, strict=True)
        ]
        return torch.tensor(np.array(fields))[..., None]


def test_a_model_of_problems_is_scored_in_batches_and_shallow_water_from_rest():
    options = {"resolution": 16, "frames": 4, "grid": 32, "progress": False}
    data = pt.generate("family", ["transport", "shallow_water"], 2, **options)
    model = Solver()
    table = pt.evaluate(model, data, split="all")
    assert list(table["task"]) == ["fixed_future", "next_step", "rollout", "fixed_future", "rollout"]
    assert model.calls == [(2, 1), (6, 1), (2, 1), (2, 1), (2, 1), (2, 1), (2, 3)]
    assert (table["value"] < 0.3 * table["persistence"]).all()
    water = data.select(equations="shallow_water")
    assert pt.rollout_errors(model, water, split="all")["value"].mean() == pytest.approx(table["value"].iloc[-1])
    with pytest.raises(pt.PdeTextError, match="lack the velocities"):
        pt.evaluate(model, water, tasks="next_step")
    for moving in (water.select(frames=slice(1, None)), water.windows(2).select(samples=[1])):
        with pytest.raises(pt.PdeTextError, match="already moving"):
            pt.evaluate(model, moving, split="all")


def test_a_model_of_problems_refuses_data_without_them(small_heat):
    own = decaying()
    for data, cause in [
        (own, "needs each sample's Problem"),
        (replace(own, definitions={own.rows[0]["equation"]: {}}), "not your own"),
        (replace(small_heat, x=3 * small_heat.x), "no even grid"),
    ]:
        with pytest.raises(pt.PdeTextError, match=cause):
            pt.evaluate(Solver(), data)


@pytest.fixture(scope="module")
def mixed():
    return pt.generate("varied", ["heat", "burgers"], 12, resolution=16, frames=3, grid=32, progress=False)


@pytest.mark.parametrize(
    ("condition", "query"),
    [
        ({"equations": "burgers"}, "equation == 'burgers'"),
        ({"terms": [pt.Diffusion, pt.SelfAdvection]}, "equation == 'burgers'"),
        ({"walls": "dirichlet"}, "boundary == 'dirichlet'"),
        ({"ranges": {"diffusivity": (0.007, np.inf)}}, "diffusivity >= 0.007"),
        ({"equations": "heat", "walls": pt.Periodic}, "equation == 'heat' and boundary == 'periodic'"),
    ],
)
def test_what_is_held_out_only_tests_and_can_be_scored(mixed, condition, query):
    data = pt.hold_out(mixed, **condition)
    assert list(data.split("test")) == list(data.parameters.query(query).index)
    assert len(data.split("test")) == len(mixed.parameters.query(query))
    learned = {data.fingerprints[sample] for sample in np.flatnonzero(data.splits != "test")}
    assert not learned & {mixed.fingerprints[sample] for sample in mixed.split("test")}
    model = pt.train(data, encoder="parameters", **TINY)
    table = pt.evaluate(model, data, tasks="fixed_future")
    assert table["samples"].sum() == len(data.split("test")) and np.isfinite(table["value"]).all()


def test_mixes_of_walls_and_twins_are_held_out():
    fields = decaying().fields.values
    fields[5] = fields[0]
    parameters = pd.DataFrame({"left": ["robin", "robin", *["neumann"] * 6], "top": ["periodic", "robin"] * 4})
    parameters["number"] = range(8)
    data = pt.load_data(fields, axes="sample time x y", parameters=parameters)
    held = pt.hold_out(data, walls=["robin", "periodic"])
    assert list(held.parameters["number"]) == [0, 2, 3, 4, 6, 7]
    assert list(held.splits) == ["test", "validation", "train", "train", "train", "train"]
    for condition, cause in [
        ({}, "Say what"),
        ({"walls": "dirichlet"}, "Choose from: 'neumann'"),
        ({"terms": pt.Source}, "nothing to hold out"),
        ({"ranges": {"number": (0, 9)}}, "none is left"),
        ({"ranges": {"number": (3, 1)}}, r"\(low, high\)"),
        ({"where": [True]}, "each of the 8"),
    ]:
        with pytest.raises(pt.PdeTextError, match=cause):
            pt.hold_out(data, **condition)
