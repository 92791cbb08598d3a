import json
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.stats import ttest_ind

import pdetext_lib as pt
from pdetext_lib import studies
from pdetext_lib.studies import jobs
from pdetext_lib.studies.floors import best_guess
from pdetext_lib.studies.paper import TABLES
from pdetext_lib.studies.seeds import Spread, ratio_interval
from pdetext_lib.viz.studies import format_table, plot_study_rollouts, plot_table

TINY = {"encoder": "none", "steps": 4, "batch_size": 2, "sizes": {"hidden": 8}}


def heat(samples=12, seed=0):
    return pt.generate("paper", "heat", samples, seed, resolution=8, frames=4, progress=False)


@pytest.fixture(scope="module")
def datasets():
    return {"heat": heat(), "other": heat(seed=1)}


def run(cells, datasets, path, **options):
    return pt.Study(cells, datasets, path).run(progress=False, **options)


def test_a_grid_is_a_product_without_repeats():
    cells = pt.grid("heat", encoder=["none", "sentence"], detail=["B", "cb"], seed=range(2))
    assert [(cell.encoder, cell.detail) for cell in cells[::2]] == [
        ("none", "BCQ"),
        ("sentence", "B"),
        ("sentence", "BC"),
    ]
    assert len({cell.name for cell in cells}) == len(cells) == 6
    assert "/" not in pt.grid("../up")[0].name


@pytest.mark.parametrize(
    "axes",
    [{"encoder": "sentense"}, {"seeds": 1}, {"seed": []}, {"steps": 0}, {"pretrain": True}, {"seed": range(10**9)}],
)
def test_a_bad_grid_is_refused(axes):
    with pytest.raises(pt.PdeTextError):
        pt.grid("heat", **axes)


def test_an_unknown_dataset_is_refused_before_any_run(datasets, tmp_path):
    with pytest.raises(pt.PdeTextError, match="Unknown dataset 'combined'"):
        pt.Study(pt.grid("heat", pretrain="combined"), datasets, tmp_path)


def test_results_equal_plain_training_and_transfer(datasets, tmp_path):
    study = pt.Study(pt.grid("heat", task="next_step", pretrain="other", **TINY), datasets, tmp_path)
    table = study.run(progress=False)
    options = {"model": "paper", "task": "next_step", "progress": False, **TINY}
    model = pt.train(datasets["heat"], start_from=pt.train(datasets["other"], **options), **options)
    assert list(table["data"]) == ["other", "other", "heat", "heat"]
    assert list(table["value"][2:]) == list(pt.evaluate(model, datasets["heat"])["value"])
    assert table["hardware"].notna().all() and (table["train_samples"] == 9).all()
    assert study.rollouts().query("data == 'heat'")["value"].sum() == pytest.approx(table["value"][3])
    assert {trace.name for trace in plot_study_rollouts(study.rollouts()).data} >= {"no text + transfer", "persistence"}


def test_finished_runs_are_skipped_unless_the_data_changed(datasets, tmp_path, monkeypatch):
    cells = pt.grid("heat", **TINY)
    first = run(cells, datasets, tmp_path)
    (tmp_path / f"{cells[0].name}.scores.json").write_text('{"status": "fini')
    pd.testing.assert_frame_equal(run(cells, datasets, tmp_path), first)
    monkeypatch.setattr(jobs, "train", None)
    pd.testing.assert_frame_equal(run(cells, datasets, tmp_path), first)
    with pytest.raises(pt.PdeTextError, match="the data changed"):
        run(cells, {"heat": datasets["other"]}, tmp_path)


def test_a_failure_spares_the_other_runs(datasets, tmp_path):
    cells = pt.grid("heat", pretrain="other", learning_rate=[1e9, 1e-3], **TINY)
    with pytest.warns(UserWarning, match="2 of 4 runs failed"):
        table = run(cells, datasets, tmp_path)
    assert list(table["status"]) == ["failed", "failed", "finished", "finished"]
    assert "diverged" in table["error"][0] and "pretraining" in table["error"][1]
    assert list(table["value"].isna()) == [True, True, False, False]


def test_a_study_out_of_time_resumes_exactly(datasets, tmp_path, monkeypatch):
    cells = pt.grid("heat", seed=[0, 1], **TINY)
    whole = run(cells, datasets, tmp_path / "whole")
    with monkeypatch.context() as patch:
        patch.setattr(jobs.time, "time", lambda: 1e9 * any(tmp_path.glob("cut/*/checkpoint.safetensors")))
        assert list(run(cells, datasets, tmp_path / "cut", minutes=1)["status"]) == ["not run"] * 2
    assert len(list(tmp_path.glob("cut/*/checkpoint.safetensors"))) == 1
    assert list(run(cells, datasets, tmp_path / "cut")["value"]) == list(whole["value"])


def invented(*runs):
    measure = {"measure": "fixed_future", "metric": "relative_l2"}
    rows = [
        cell.config | {"status": "finished", "value": value, "persistence": 1.0} | measure
        for cell, values in runs
        for value in values
    ]
    return pd.DataFrame(rows)


def test_our_figures_stand_beside_the_published_ones():
    first, second = pt.grid("combined", seed=[0, 1])
    table = studies.beside_paper("fixed_future", invented((first, [0.1, 0.2, 0.3]), (second, [0.4] * 3)))
    shown = format_table(table)
    assert shown.loc[("combined", "ours"), "sentence"] == "0.3 ± 0.14 (2)"
    assert shown.loc[("combined", "published"), "sentence"] == "0.334 ± 0.009"
    assert (shown.xs("ours", level=1) == "not run").sum(axis=None) == 49
    assert sum(list(trace.text).count("not run") for trace in plot_table(table).data if trace.text is not None) == 49
    with pytest.raises(pt.PdeTextError, match="mix budgets"):
        studies.beside_paper("fixed_future", invented((first, [0.1]), (replace(second, steps=5), [0.1])))


def test_a_diverged_seed_is_not_averaged_away():
    first, second = pt.grid("heat", seed=[0, 1])
    assert studies.summarise(invented((first, [0.1]), (second, [np.nan])))["mean"].isna().all()


def verdicts(data, **errors):
    """Of the claims about fixed-future encoders on these data, from each encoder's errors by seed."""
    runs = []
    for encoder, values in errors.items():
        runs += zip(pt.grid(data, encoder=encoder, seed=range(len(values))), np.c_[values], strict=True)
    return studies.judge_claims(invented(*runs)).query("data == @data").drop_duplicates("ratio").set_index("ratio")


@pytest.mark.parametrize(
    ("sentence", "verdict"),
    [
        ([0.10, 0.11, 0.12], "holds"),
        ([0.10, 0.30, 0.50], "tie"),  # lower, but not beyond its spread
        ([0.390, 0.391, 0.392], "tie"),  # surely lower, but by 2%
        ([0.50, 0.51, 0.52], "reversed"),
        ([0.10, 0.11, np.nan], "diverged"),
        ([0.10], "too few seeds"),
    ],
)
def test_a_verdict_follows_the_interval(sentence, verdict):
    judged = verdicts("heat", none=[0.400, 0.401, 0.402], sentence=sentence)
    assert judged["verdict"]["sentence ÷ no text"] == verdict
    assert judged["verdict"]["llm ÷ no text"] == "not tested"


def test_a_claim_is_judged_only_where_the_paper_bears_it_out():
    errors = {"llm": [0.10, 0.11], "sentence": [0.30, 0.31], "tokenizer": [0.31, 0.32]}
    assert verdicts("heat", **errors)["verdict"][["llm ÷ sentence", "tokenizer ÷ sentence"]].eq("holds").all()
    flow = verdicts("navier_stokes", **errors).loc["llm ÷ sentence"]
    assert (flow["verdict"], flow["paper"]) == ("not judged", pytest.approx(0.352 / 0.353))
    next_step = studies.judge_claims().query("claim == 'Sentence embeddings lower the next-step error'")
    assert 1 - next_step["paper"].mean() == pytest.approx(0.39, abs=0.005)


def test_a_ratios_interval_is_welchs():
    first, second = np.array([0.200, 0.204, 0.209]), np.array([0.400, 0.402, 0.405, 0.399])
    spreads = [Spread(errors.mean(), errors.std(ddof=1), len(errors)) for errors in (first, second)]
    expected = ttest_ind(np.log(first), np.log(second), equal_var=False).confidence_interval()
    assert ratio_interval(*spreads) == pytest.approx(np.exp(expected), rel=1e-3)


def test_a_study_is_drawn_and_tabulated_with_its_spread():
    cells = pt.grid("heat", encoder=["none", "sentence"], steps=[10, 20], seed=[0, 1])
    values = [[0.4], [0.6], [0.3], [np.nan], [0.1], [0.3], [2e-5]]
    results = invented(*zip(cells, values, strict=False))
    assert pt.latex_table(results, by="encoder").splitlines()[3:8] == [
        r" & \multicolumn{2}{c}{fixed future, relative L2} \\",
        r"encoder & heat, steps 10 & heat, steps 20 \\",
        r"\midrule",
        r"no text & $0.500 \pm 0.14$ & diverged \\",
        r"sentence & $\mathbf{0.200} \pm 0.14$ & $\mathbf{2.00 \times 10^{-5}}$ (1) \\",
    ]
    figure = pt.plot_study(results)
    np.testing.assert_allclose(figure.data[0].y, [0.5, np.nan, 0.2, 2e-5])
    assert figure.data[0].error_y.array[0] == pytest.approx(0.02**0.5) and len(figure.data[1].y) == 7
    assert figure.layout.xaxis.ticktext[1] == "no text, steps 20 (diverged)"
    for table, by in ((results, "colour"), (results[:0], None), (studies.summarise(results), None)):
        with pytest.raises(pt.PdeTextError):
            pt.plot_study(table, by)


def test_names_stay_text_in_the_figure_and_the_table():
    results = invented((pt.grid("[a_b] \\input{x} & 5% $^^5c --\n<b>")[0], [0.5]))
    written = r"{[}a\_b{]} \textbackslash{}input\{x\} \& 5\% \$\textasciicircum{}\textasciicircum{}5c -{}- \textless{}b"
    assert f"\n{written}" in pt.latex_table(results, by="data")
    for by in ("data", None):
        layout = pt.plot_study(results, by, title="<b>").layout
        shown = f"{layout.title.text} {layout.annotations[0].text} {layout.xaxis.ticktext[0]}"
        assert "&lt;b&gt;" in shown and not set("<$%") & set(shown)


def test_runs_in_threads_score_as_they_do_in_turn(datasets, tmp_path):
    cells = pt.grid("heat", pretrain="other", seed=[0, 1], **TINY)
    together = run(cells, datasets, tmp_path / "together", at_once=3)
    assert list(together["value"]) == list(run(cells, datasets, tmp_path / "in turn")["value"])
    with pytest.raises(pt.PdeTextError, match="at_once"):
        run(cells, datasets, tmp_path, at_once=1000)


def test_the_papers_grid_fills_every_table():
    cells = set(studies.paper_cells())
    assert cells == {
        table.cell(data, variant, seed=seed)
        for table in TABLES.values()
        for data in table.data
        for variant in table.variants
        for seed in range(3)
    }
    stored = studies.stored("paper_runs")
    assert set(stored["status"]) <= {"finished"}
    assert not stored.duplicated(["run", "equation", "measure"]).any()


def test_the_best_guess_is_the_minimum():
    outcomes = np.random.default_rng(0).normal(1, 1, (20, 3))

    def error(guess):
        return np.mean(np.linalg.norm(guess - outcomes, axis=1) / np.linalg.norm(outcomes, axis=1))

    assert best_guess(outcomes) == pytest.approx(minimize(error, np.zeros(3)).x, abs=1e-3)


def test_more_detail_lowers_the_floor():
    floors = studies.lowest_errors(heat(200)).set_index("detail")["value"]
    assert floors[""] > floors["Q"] > floors["C"] > floors["BC"] == 0
    varied = pt.generate("varied", "heat", 4, resolution=8, frames=2, progress=False)
    assert studies.lowest_errors(varied).empty


def test_the_command_extends_its_tables(datasets, tmp_path, monkeypatch):
    main = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks/paper_study.py"))["main"]
    monkeypatch.setattr(pt, "generate", lambda *_, **__: datasets["heat"])
    page = tmp_path / "page.md"
    page.write_text("# Claims\n")
    options = {"minutes": 10, "batch_size": 2, "results": tmp_path, "page": page}
    for seeds in (1, 2):
        cells = pt.grid("heat", task=["fixed_future", "next_step"], seed=range(seeds), **TINY)
        monkeypatch.setattr(studies, "paper_cells", lambda cells=cells, **_: cells)
        main(steps=4, runs=tmp_path / f"runs{seeds}", **options)
    assert [json.loads(file.read_text())["config"]["seed"] for file in tmp_path.glob("runs2/*.json")] == [1, 1]
    table = studies.beside_paper("rollout", studies.stored("paper_runs", tmp_path))
    assert table["seeds"].sum() == 2 and studies.stored("paper_rollouts", tmp_path)["run"].nunique() == 2
    assert page.read_text().startswith("# Claims\n") and page.read_text().count("4 runs of 4 steps") == 1
    with pytest.raises(pt.PdeTextError, match="another budget"):
        main(steps=5, runs=tmp_path / "runs3", **options)
