import json
import shutil

import numpy as np
import pytest
import torch

import pdetext_lib as pt
from pdetext_lib.files import locked
from pdetext_lib.metrics import relative_l2
from pdetext_lib.training.loop import Run

TINY = {"steps": 4, "batch_size": 4, "progress": False}


def same_weights(first, second):
    ours, theirs = first.network.state_dict(), second.network.state_dict()
    return all(torch.equal(ours[name], theirs[name]) for name in ours)


def interrupt(history):
    raise KeyboardInterrupt


def score(model, data, task="fixed_future", **options):
    return pt.evaluate(model, data, tasks=task, **options).iloc[0]


@pytest.fixture(scope="module")
def learner(small_heat, tmp_path_factory):
    path = tmp_path_factory.mktemp("learner")
    return pt.train(small_heat, steps=60, batch_size=8, path=path, progress=False), path


def test_a_short_run_beats_persistence(learner, small_heat):
    table = pt.evaluate(learner[0], small_heat)
    assert list(table["task"]) == ["fixed_future", "next_step", "rollout"]
    assert (table["value"] < 0.7 * table["persistence"]).all()


def test_one_input_predicts_the_same_in_evaluation_and_after_reload(learner, small_heat):
    model, sample = learner[0], small_heat.split("test")[0]
    text, fields = small_heat.descriptions()[sample], small_heat.fields[sample].values
    predicted = model.predict(text, fields[0], 1, extrapolate=True)
    np.testing.assert_array_equal(pt.load_model(learner[1]).predict(text, fields[0], 1, extrapolate=True), predicted)
    row = score(model, small_heat, samples=1)
    assert row["value"] == pytest.approx(np.linalg.norm(predicted - fields[-1]) / np.linalg.norm(fields[-1]), rel=1e-4)
    assert row["persistence"] == pytest.approx(
        np.linalg.norm(fields[0] - fields[-1]) / np.linalg.norm(fields[-1]), rel=1e-4
    )


def test_texts_problems_and_batches_of_them_agree(learner):
    model, problem = learner[0], pt.Heat(0.004, initial="sin(2*pi*x)", time=0.5)
    texts = [problem, "Heat equation, periodic, diffusivity 0.004. The initial state is sin(2*pi*x)."]
    together = model.predict(texts, time=[0.5, 0.1], extrapolate=True)
    assert together.dims == ("text", "time", "x", "y") and together["error_bound"].shape == (2, 2)
    np.testing.assert_allclose(together[:, 0], [model.predict(problem, extrapolate=True)] * 2, atol=1e-5)
    assert model.predict("A weakly diffusive heat equation", extrapolate=True).assumed == "boundary, diffusivity"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"text": ""}, "empty"),
        ({"text": None}, "string"),
        ({"text": "Heat equation, periodic, diffusivity [??]"}, "fill"),
        ({"text": pt.Heat(0.5)}, "diffusivity 0.5 is well outside"),
        ({"text": pt.Heat(0.004, domain=(0, 2))}, "never learned the rectangle"),
        ({"initial": np.zeros(16)}, "shape"),
        ({"initial": np.full((16, 16), np.inf)}, "infinite"),
        ({"initial": np.where(np.eye(16), np.nan, 0)}, "without masks"),
        ({"initial": np.zeros((16, 16)), "grid": 32}, "cannot be on a grid"),
        ({"time": 3}, "time 3 is well outside"),
    ],
)
def test_predict_names_the_cause_of_a_refusal(learner, change, cause):
    with pytest.raises(pt.PdeTextError, match=cause):
        learner[0].predict(**{"text": pt.Heat(0.004)} | change)


def test_fill_inverts_predict_and_takes_the_time_between_its_frames(learner):
    model, text = learner[0], "Heat equation, periodic, diffusivity [??]"
    before, after = model.predict(pt.Heat(0.004), time=[0, 0.5], extrapolate=True)
    assert model.fill(text, before=before, after=after, time=0.5).values == pytest.approx({"diffusivity": 0.004}, 0.02)
    with pytest.raises(pt.PdeTextError, match=r"0\.5 apart, but time is 0\.7"):
        model.fill(text, before=before, after=after, time=0.7)


def test_rollout_sums_mean_squared_errors(learner, small_heat):
    fields = small_heat.fields[small_heat.split("test")].values
    expected = np.square(fields[:, 1:] - fields[:, :1]).mean((0, 2, 3))
    np.testing.assert_allclose(pt.rollout_errors(learner[0], small_heat)["persistence"], expected, rtol=1e-4)
    assert score(learner[0], small_heat, "rollout")["persistence"] == pytest.approx(expected.sum(), rel=1e-4)


def test_scores_do_not_depend_on_batch_size(learner, small_heat):
    tables = [pt.evaluate(learner[0], small_heat, batch_size=size)["value"] for size in (1, 3, 7)]
    np.testing.assert_allclose(tables[1:], [tables[0]] * 2, rtol=1e-3)


def test_predicting_zero_scores_exactly_one():
    truth = torch.randn(3, 5, 7, 2)
    assert relative_l2(torch.zeros_like(truth), truth).tolist() == [1, 1, 1]


@pytest.mark.parametrize(("model", "encoder"), [("modulated", "numeric"), ("paper", "sentence")])
def test_two_plus_two_steps_equal_four(small_heat, tmp_path, model, encoder):
    with pytest.raises(KeyboardInterrupt):
        pt.train(small_heat, model, encoder, path=tmp_path, watch=interrupt, **TINY)
    assert "unfinished" in repr(pt.load_model(tmp_path))
    seen = []
    resumed = pt.train(small_heat, model, encoder, path=tmp_path, watch=seen.append, **TINY)
    straight = pt.train(small_heat, model, encoder, **TINY)
    assert len(seen) == 1 and same_weights(resumed, straight)
    assert resumed.history.drop(columns="seconds").equals(straight.history.drop(columns="seconds"))
    assert same_weights(pt.train(small_heat, model, encoder, path=tmp_path, watch=interrupt, **TINY), straight)


def test_the_best_weights_are_kept_not_the_last(small_heat, monkeypatch):
    step = Run.step

    def spoiled_late(run, batch, rate):
        loss = step(run, batch, rate)
        if run.state.step == 19:
            run.network.backbone.decode[-1].bias.data += 5
        return loss

    monkeypatch.setattr(Run, "step", spoiled_late)
    model = pt.train(small_heat, "paper", "none", steps=20, progress=False, batch_size=2)
    history = model.history
    assert model.notes["step"] == history["step"][history["validation"].idxmin()] < 20
    assert score(model, small_heat, split="validation")["value"] < history["validation"].iloc[-1] / 2


def test_divergence_stops_with_its_cause_and_keeps_the_best(small_heat, tmp_path):
    with pytest.raises(pt.PdeTextError, match=r"diverged.*learning_rate"):
        pt.train(small_heat, "paper", "none", learning_rate=1e6, path=tmp_path, **TINY)
    assert score(pt.load_model(tmp_path), small_heat, unfinished=True)["value"] < 10


def test_fine_tuning_starts_from_the_parent(learner, small_heat):
    tuned, fresh = (pt.train(small_heat, start_from=parent, **TINY) for parent in (learner[1], None))
    assert tuned.history["validation"][0] < 0.6 * fresh.history["validation"][0]


def test_a_parent_adapts_to_other_channels_and_grids(learner):
    fields = np.random.default_rng(0).normal(size=(4, 1, 10, 14, 2)) * np.linspace(1, 0.5, 3)[:, None, None, None]
    data = pt.load_data(fields, axes="sample time x y channel")
    model = pt.train(data, encoder="none", start_from=learner[0], **TINY)
    assert model.predict("", fields[0, 0], 1).shape == (10, 14, 2)
    assert np.isfinite(pt.evaluate(model, data)["value"]).all()


@pytest.mark.parametrize(("offset", "scale"), [(1e4, 1), (0, 1e-9), (0, 1e9)])
def test_scale_and_offset_do_not_matter(small_heat, offset, scale):
    def final_loss(fields):
        data = pt.load_data(fields, axes="sample time x y")
        return pt.train(data, encoder="none", mixed_precision=False, **TINY).history["validation"].iloc[-1]

    fields = small_heat.fields.values.astype(float)
    assert final_loss(offset + scale * fields) == pytest.approx(final_loss(fields), rel=0.1)


@pytest.mark.parametrize("value", [0.0, 3.0])
def test_constant_fields_give_finite_results(value):
    data = pt.load_data(np.full((3, 3, 8, 12), value), axes="sample time x y")
    predicted = pt.train(data, encoder="none", **TINY).predict("", np.full((8, 12), value), 1)
    np.testing.assert_allclose(predicted, value, atol=1e-3)


def test_input_output_pairs_train(tmp_path):
    x = torch.rand(12, 8, 8, generator=torch.Generator().manual_seed(0)) > 0.5
    torch.save({"x": x, "y": 100 + 5 * x.float().roll(1, 1)}, tmp_path / "pairs.pt")
    data = pt.load_data(tmp_path / "pairs.pt")
    assert (
        score(pt.train(data, encoder="none", steps=30, batch_size=4, progress=False), data, metric="relative_l2")[
            "value"
        ]
        < 0.03
    )


def test_a_boundary_that_only_held_out_samples_have_is_scored_but_not_predicted():
    data = pt.generate("varied", "heat", 10, resolution=16, frames=3, progress=False)
    model = pt.train(data, steps=2, progress=False)
    (held_out,) = data.split("validation")
    assert data.rows[held_out]["boundary"] not in model.scopes["heat"].entry.boundaries
    assert np.isfinite(pt.evaluate(model, data, split="validation")["value"]).all()
    with pytest.raises(pt.PdeTextError, match="never learned heat with a periodic boundary"):
        model.predict(data.descriptions()[held_out])


def test_a_fixed_task_reaches_only_its_own_times(small_heat):
    model, text = pt.train(small_heat, "paper", "tokenizer", "next_step", **TINY), small_heat.descriptions()[0]
    one, two = model.predict(text, small_heat.fields[0, 0], [0.2, 0.4])
    np.testing.assert_allclose(model.predict(text, one, 0.2, extrapolate=True), two, atol=1e-5)
    with pytest.raises(pt.PdeTextError, match=r"advances by 0\.2"):
        model.predict(text, small_heat.fields[0, 0], 0.3)
    with pytest.raises(pt.PdeTextError, match="never learned burgers"):
        model.predict(pt.describe(pt.Burgers(0.002, 0.5, 0.1)), small_heat.fields[0, 0], 0.2)


def test_other_settings_or_data_overwrite_nothing(learner, small_heat):
    before = (learner[1] / "model.safetensors").read_bytes()
    for data, steps, cause in (
        (small_heat, 61, "steps 60, not 61"),
        (small_heat.select(samples=slice(12)), 60, "the data changed"),
    ):
        with pytest.raises(pt.PdeTextError, match=cause):
            pt.train(data, steps=steps, batch_size=8, path=learner[1])
    assert (learner[1] / "model.safetensors").read_bytes() == before


def test_two_runs_cannot_share_a_folder(small_heat, tmp_path):
    with locked(tmp_path), pytest.raises(pt.PdeTextError, match="Another run"):
        pt.train(small_heat, path=tmp_path, **TINY)


def test_a_corrupt_checkpoint_is_named_and_the_best_weights_survive(small_heat, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        pt.train(small_heat, encoder="none", path=tmp_path, watch=interrupt, **TINY)
    damaged = bytearray((tmp_path / "checkpoint.safetensors").read_bytes())
    damaged[-1000] ^= 1
    (tmp_path / "checkpoint.safetensors").write_bytes(damaged)
    with pytest.raises(pt.PdeTextError, match=r"checkpoint\.safetensors is damaged"):
        pt.train(small_heat, encoder="none", path=tmp_path, **TINY)
    assert np.isfinite(score(pt.load_model(tmp_path), small_heat, unfinished=True)["value"])


def test_a_saved_copy_loads_and_a_newer_format_does_not(learner, tmp_path):
    learner[0].save(tmp_path / "copy")
    assert same_weights(pt.load_model(tmp_path / "copy"), learner[0])
    with pytest.raises(pt.PdeTextError, match="not empty"):
        learner[0].save(tmp_path / "copy")
    shutil.copytree(tmp_path / "copy", tmp_path / "newer")
    (tmp_path / "newer" / "config.json").write_text(json.dumps(learner[0].config.to_json() | {"pdetext_format": 99}))
    with pytest.raises(pt.PdeTextError, match="Upgrade"):
        pt.load_model(tmp_path / "newer")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"model": "unet"}, "Unknown model"),
        ({"encoder": "numerical"}, "Did you mean 'numeric'"),
        ({"task": "rollout"}, "Unknown task"),
        ({"steps": 0}, "steps"),
        ({"learning_rate": -1}, "learning_rate"),
        ({"encoder": "none", "sizes": {"hiden": 3}}, "Unknown size"),
        ({"encoder": "sentence", "augment": True}, "augment"),
        ({"mix": {"burgers": 1}}, "mix"),
        ({"start_from": "no/such/run"}, "holds no model"),
    ],
)
def test_bad_settings_name_their_cause(small_heat, settings, cause):
    with pytest.raises(pt.PdeTextError, match=cause):
        pt.train(small_heat, **settings)
