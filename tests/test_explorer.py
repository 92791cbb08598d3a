"""The explorer without a browser. Its trained models are barely trained: only the plumbing is tested."""

import base64
import html
import json
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
import torch
from plotly.graph_objects import Figure
from stand_in import StandIn

import pdetext_lib as pt
from pdetext_lib.problems.formulas import Formula
from pdetext_lib.text.reader import Reading, doubts, tagger
from pdetext_lib.viz.explorer import case, choices
from pdetext_lib.viz.explorer.session import Scene, Session

WEAK, STRONG, FAR = (f"Heat equation, periodic, diffusivity {value}" for value in (0.002, 0.009, 0.6))
MODE = "Heat equation on [0, 3] x [0, 1], diffusivity 0.1, walls held at 0, from u = sin(pi*x/3)*sin(pi*y), until t = 1"
BRIEF = {"steps": 2, "batch_size": 2, "progress": False}
SMALL = {"sizes": {"widths": [16, 16, 16], "context": 16}}


@pytest.fixture(scope="module")
def data():
    return pt.generate("varied", "heat", samples=40, resolution=16, frames=5, progress=False)


@pytest.fixture(scope="module")
def model(data):
    return pt.train(data, **BRIEF, **SMALL)


def drawn(explorer):
    """Each field as sent to the browser, by its key: the row, the channel and the column, as in "Read 1 2"."""
    panels = {}
    for key, trace in re.findall(r'data-key="(.*?)" data-trace="(.*?)"', explorer.canvas.html):
        trace = json.loads(html.unescape(trace))
        x, y, z = (np.frombuffer(base64.b64decode(trace[name]["bdata"]), trace[name]["dtype"]) for name in "xyz")
        panels[key] = SimpleNamespace(x=x, y=y, values=z.reshape(len(y), -1).T, limits=(trace["zmin"], trace["zmax"]))
    return panels


def words(explorer):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", explorer.canvas.html)).split())


def numbers_of(problem):
    """Its row, with each formula's value at one point."""
    row = problem.to_row()
    for name in row.keys() & {"initial", "source", "top_profile"}:
        row[name] = np.ravel(Formula(row[name])(np.array([0.4]), np.array([0.55]))).item()
    return row


def figures_of(code, monkeypatch):
    shown = []
    monkeypatch.setattr(Figure, "show", lambda figure: shown.append(figure))
    exec(code, vars(sys.modules["__main__"]).copy())
    return shown


def test_a_whole_problem_is_shown_on_its_rectangle_with_its_bound_and_true_error():
    explorer = pt.explore(StandIn(), text=MODE)
    explorer.wait()
    start, predicted, solved, error = drawn(explorer).values()
    exact = np.outer(np.sin(np.pi * solved.x / 3), np.sin(np.pi * solved.y)) * np.exp(-0.1 * np.pi**2 * 10 / 9)
    np.testing.assert_allclose(solved.values, exact, atol=1e-3)
    np.testing.assert_allclose(error.values, 0.02 * exact, atol=1e-4)
    assert start.limits == predicted.limits == solved.limits
    assert (solved.x[-1] + solved.x[0], solved.y[-1] + solved.y[0]) == pytest.approx((3, 1))
    assert float(re.search(r"--aspect: ([\d.]+)", explorer.canvas.html)[1]) == pytest.approx(3)
    spread = 0.02 * np.sqrt(np.mean(exact**2)) / exact.std()
    for phrase in ("error bound 0.05", "relative L2 0.02", f"spread error {spread:.2g}", "ut=0.1 ∇2u"):
        assert phrase.replace(" ", "") in words(explorer).replace(" ", "")


def test_each_wall_each_part_and_what_was_assumed_are_shown():
    text = "Heat equation with <b>diffusivity</b> 0.004. The left wall is held at 3 and the rest are insulated."
    explorer = pt.explore(StandIn(), text=text)
    walls = re.findall(r'"pdetext-wall pdetext-(\w+) pdetext-(\w+)"', explorer.canvas.html)
    assert dict(walls) == {"left": "dirichlet", "right": "neumann", "bottom": "neumann", "top": "neumann"}
    assert re.search(r'pdetext-equation pdetext-number[^>]*title="diffusivity:[^>]*>0.004<', explorer.canvas.html)
    assert re.search(r"pdetext-walls[^>]*>insulated<", explorer.canvas.html)
    assert text in words(explorer) and "<b>diff" not in explorer.canvas.html
    assert "initial = the usual state; time = 1" in words(explorer)


def test_the_examples_span_the_family_and_assume_nothing():
    readings = [pt.read(text) for text in choices.EXAMPLES.values()]
    insulated, zero = pt.Neumann(0), pt.Dirichlet(0)
    unit = (0, 1, 0, 1)
    vortex = "15*exp(-80*((x - {})**2 + (y - 0.5)**2))"
    meant = [
        pt.Heat(1e-4, {"left": pt.Dirichlet(80), "rest": insulated}, domain=(0, 0.2), initial=15, time=60),
        pt.Heat(0.1, {"bottom": insulated, "rest": pt.Robin(4, 20)}, domain=(0, 2, 0, 1), initial=90, time=1.5),
        pt.Heat(1, {"top": pt.Dirichlet("sin(pi*x)"), "rest": zero}, domain=unit, time="steady"),
        pt.Problem(
            [pt.Diffusion(0.02), pt.Advection(0.8, 0)],
            {"left": pt.Dirichlet(1), "right": insulated, "rest": zero},
            (0, 3, 0, 1),
            0,
            2,
        ),
        pt.Problem([pt.Diffusion(0.05), pt.Source("4*exp(-40*((x - 0.3)**2 + (y - 0.6)**2))")], zero, unit, 0, 1),
        pt.Problem(
            [pt.Diffusion(0.01), pt.Reaction(5, -5)], insulated, unit, "0.5*exp(-60*((x - 0.3)**2 + (y - 0.3)**2))", 1
        ),
        pt.Burgers(0.005, 0.8, -0.4, domain=unit, initial="sin(2*pi*x)*sin(2*pi*y)", time=0.4),
        pt.NavierStokes(0.001, 0, initial=f"{vortex.format(0.38)} + {vortex.format(0.62)}", time=1),
        pt.ShallowWater(
            9.81, pt.Reflecting(), domain=(0, 4, 0, 3), initial="1 + 0.3*exp(-6*((x - 1.5)**2 + (y - 1)**2))", time=0.5
        ),
    ]
    for reading, problem in zip(readings, meant, strict=True):
        assert numbers_of(reading.problem) == pytest.approx(numbers_of(problem)), reading.text
        assert not reading.assumed.keys() & {"domain", "initial", "time", "boundary"}, reading.text


def test_a_steady_state_and_an_array_on_its_own_grid():
    explorer = pt.explore(StandIn(), text=choices.EXAMPLES["A steady state"])
    explorer.wait()
    solved = drawn(explorer)["Read 1 3"]
    exact = np.outer(np.sin(np.pi * solved.x), np.sinh(np.pi * solved.y)) / np.sinh(np.pi)
    np.testing.assert_allclose(solved.values, exact, atol=2e-3)
    state = np.outer(np.sin(np.linspace(0, 3, 16)), np.ones(24))
    explorer = pt.explore(StandIn(), state, WEAK)
    explorer.wait()
    np.testing.assert_allclose(drawn(explorer)["Read 1 1"].values, state, atol=1e-6)
    with pytest.raises(pt.PdeTextError, match="shape"):
        pt.explore(StandIn(), state[0])


def test_the_solver_answers_when_the_model_declines_or_blows_up():
    explorer = pt.explore(StandIn(), text=FAR)
    explorer.time.value = 1
    with pytest.raises(pt.PdeTextError, match="bound is large"):
        explorer.wait()
    declined = drawn(explorer)
    assert (list(declined), explorer.canvas.status) == (["Read 1 1", "Read 1 3"], "current")
    assert "The error bound is large. Tick “Extrapolate”" in words(explorer)
    explorer.extrapolate.value = True
    explorer.wait()
    _, predicted, solved, error = drawn(explorer).values()
    assert predicted.values.max() > 1e9 and error.limits[1] <= 1
    assert solved.limits == declined["Read 1 3"].limits
    assert np.ptp(solved.values) > 0.1 * np.ptp(solved.limits)


def test_a_pinned_text_shares_the_state_and_the_scales_and_outlives_a_typo():
    explorer = pt.explore(StandIn(), text=WEAK)
    explorer.initial.value, explorer.pin.value = "Random 2", True
    explorer.text.value = "Heat equation, insulated walls, diffusivity 0.05"
    explorer.wait()
    panels = drawn(explorer)
    np.testing.assert_allclose(panels["Read 1 1"].values, panels["Pinned 1 1"].values, atol=1e-4)
    assert all(panels[f"Read 1 {column}"].limits == panels[f"Pinned 1 {column}"].limits for column in (2, 3, 4))
    explorer.text.value = "qwerty"
    with pytest.raises(pt.PdeTextError):
        explorer.wait()
    assert re.findall(r'data-row="(\w+)"[^>]*data-stale', explorer.canvas.html) == ["Read"]
    assert (explorer.canvas.status, list(drawn(explorer))) == ("stale", list(panels))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("A 20 cm square slab, diffusivity 1 cm²/s, is held at 80 °C on all sides for 60 s. It starts at", "Finish"),
        ("Shallow water, gravity 1. The initial depth is 2 where x < 0 and 0 elsewhere.", "bed dry"),
    ],
)
def test_the_true_reason_is_given(text, reason, model):
    for each in (StandIn(), model):
        assert reason in words(pt.explore(each, text=text))


def test_numbers_are_dragged_and_swept():
    explorer = pt.explore(StandIn(), text="Heat équation 🔥, walls held at 0.5, diffusivity 0.2, time 0.1")
    text = explorer.text.value
    for dial, turns, before, after in [(0, -3, "0.5", "-0.25"), (1, -1.5, "0.2", "0.071"), (1, 0, "", "")]:
        explorer.canvas.gesture = {"text": text, "dial": dial, "turns": turns}
        assert explorer.text.value == text.replace(before, after)
    explorer.sweep("0.2")
    explorer.wait()
    assert "0.4 error bound 0.05 0.8 solver" in words(explorer)
    strip = [panel for key, panel in drawn(explorer).items() if key.startswith("Sweep")]
    assert len(strip) == 5 and len({panel.limits for panel in strip}) == 1
    truth = pt.solve(pt.Heat(0.8, pt.Dirichlet(0.5), time=0.1))[-1]
    np.testing.assert_allclose(strip[-1].values, truth, atol=1e-3)
    with pytest.raises(pt.PdeTextError, match="number in the text"):
        explorer.sweep("7")


@pytest.mark.parametrize("is_trained", [False, True])
def test_the_copied_python_draws_the_same_fields_and_keeps_the_text_as_text(model, is_trained, monkeypatch):
    monkeypatch.setattr(sys.modules["__main__"], "mine", model if is_trained else StandIn(), raising=False)
    text = "Heat equation, insulated, diffusivity 0.004 \"'''\\\n"
    explorer = pt.explore(sys.modules["__main__"].mine, text=text)
    explorer.initial.value, explorer.time.value, explorer.extrapolate.value = "Random 3", 20, True
    (figure,) = figures_of(explorer.code, monkeypatch)
    assert f"text = {text!r}\n" in explorer.code
    for trace, column in zip(figure.data, (3, 2, 4), strict=True):
        np.testing.assert_allclose(trace.z.T, drawn(explorer)[f"Read 1 {column}"].values, atol=2e-4)


def test_a_trained_model_is_held_against_the_solver_on_its_own_grid(model):
    explorer = pt.explore(model, text=WEAK)
    explorer.time.value = 25
    assert explorer.wait().typed.case.values["diffusivity"] == 0.002
    _, predicted, solved, error = drawn(explorer).values()
    truth = pt.solve(pt.Heat(0.002), times=[0.5], resolution=16)[0].values
    np.testing.assert_allclose(predicted.values, model.predict(WEAK, time=0.5), atol=1e-5)
    np.testing.assert_allclose(solved.values, truth, atol=1e-4)
    np.testing.assert_allclose(error.values, predicted.values - truth, atol=1e-4)
    explorer.text.value = MODE
    with pytest.raises(pt.PdeTextError, match=r"trained range|never learned"):
        explorer.wait()
    assert list(drawn(explorer)) == ["Read 1 1", "Read 1 3"]


def test_the_slider_offers_only_times_that_each_model_reaches(model, data):
    others = {task: pt.train(data, "paper", "none", task, **BRIEF) for task in ("fixed_future", "next_step")}
    explorer = pt.explore({"any": model} | others, text=WEAK)
    explorer.time.value = 25
    for name, times, shown in [("next_step", [0, 0.25, 0.5, 0.75, 1], 0.5), ("fixed_future", [0, 1], 1)]:
        explorer.model.value = name
        picture = explorer.wait()
        assert (list(picture.typed.case.times), explorer.time.max) == (times, len(times) - 1)
        assert picture.typed.time == shown


def test_a_slow_solve_blocks_nothing_and_ends_when_its_problem_changes(monkeypatch):
    started, pictures, solved, solve = threading.Event(), [], [], case.solve

    def endless_for_weak(problem, *arguments, **options):
        solved.append(problem)
        while problem == pt.Heat(0.002):
            started.set()
            torch.zeros(1)
        return solve(problem, *arguments, **options)

    monkeypatch.setattr(case, "solve", endless_for_weak)
    session = Session({"": StandIn()}, None, lambda picture, _: pictures.append(picture))
    session.ask(Scene("", WEAK, "Default"), 50)
    assert started.wait(60)
    session.ask(Scene("", f"{WEAK}.", "Default"), 50).result()  # other words for the same problem
    with session.changed:
        for digits in range(1, 9):
            session.ask(Scene("", f"{STRONG}{digits}", "Default"), 50)
        session.ask(Scene("", STRONG, "Default"), 50)
    np.testing.assert_allclose(session.wait().typed.solved.values[..., 0], pt.solve(STRONG)[-1], atol=1e-4)
    assert solved == [pt.Heat(0.002), pt.Heat(0.009)]
    assert [picture.typed.solved is None for picture in pictures if picture.scene.text == STRONG] == [True, False]
    assert len(pictures) <= 5


def test_the_explorer_spares_a_core_without_slowing_other_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        counts = []
        session = Session({"": StandIn()}, None, lambda *_: counts.append(torch.get_num_threads()))
        session.ask(Scene("", "", "Default"), 1).result()
        with ThreadPoolExecutor(1) as later:
            assert (counts, torch.get_num_threads(), later.submit(torch.get_num_threads).result()) == ([2], 3, 3)
    finally:
        torch.set_num_threads(before)


def test_a_fault_is_shown_and_raised(monkeypatch):
    explorer = pt.explore(StandIn(), text=WEAK)
    monkeypatch.setattr(StandIn, "predict", lambda *arguments, **options: 1 / 0)
    explorer.text.value = STRONG
    with pytest.raises(ZeroDivisionError):
        explorer.wait()
    assert "ZeroDivisionError" in words(explorer)
    with pytest.raises(ZeroDivisionError):
        pt.explore(StandIn())


def test_a_failed_download_is_explained_and_tried_again(monkeypatch):
    def unreachable(*arguments, **options):
        raise ConnectionError("no route to the hub")

    monkeypatch.setattr(doubts, "shipped_tagger", cache(tagger.shipped_tagger.__wrapped__))
    with monkeypatch.context() as offline:
        offline.setattr(huggingface_hub, "try_to_load_from_cache", lambda *arguments, **options: None)
        offline.setattr(huggingface_hub, "get_hf_file_metadata", unreachable)
        explorer = pt.explore(StandIn(), text=WEAK)
        assert "needs the network" in words(explorer) and "no route to the hub" in words(explorer)
        assert explorer.canvas.status == "stale"
    explorer.text.value = STRONG
    explorer.text.value = WEAK
    explorer.wait()
    assert (explorer.canvas.status, len(drawn(explorer))) == ("current", 4)


def test_own_data_shows_the_prediction_alone():
    fields = np.random.default_rng(0).normal(size=(10, 3, 12, 20, 2))
    model = pt.train(pt.load_data(fields, axes="sample time x y channel"), "paper", "none", **BRIEF)
    with pytest.raises(pt.PdeTextError, match="initial="):
        pt.explore(model)
    with pytest.raises(pt.PdeTextError, match="shape"):
        pt.explore(model, initial=fields[0, 0, :2])
    explorer = pt.explore(model, initial=fields[0, 0])
    explorer.wait()
    panels = drawn(explorer)
    predicted = np.stack([panels["Read 1 2"].values, panels["Read 2 2"].values], -1)
    np.testing.assert_allclose(predicted, model.predict("", fields[0, 0]), atol=1e-5)
    assert len(panels) == 4


def test_own_equation_with_two_fields_is_solved():
    decay = pt.Equation("decay", {"u": "-k * u", "v": "k * u"}, parameters={"k": (0.5, 1)}, sentence="Decay at {k}.")
    data = pt.generate("varied", decay, samples=10, resolution=16, frames=3, progress=False)
    model = pt.train(data, encoder="parameters", **BRIEF, **SMALL)
    values = {"equation": "decay", "k": 0.7}
    model.own_reader = SimpleNamespace(read_many=lambda texts: [Reading(texts[0], values)])
    explorer = pt.explore(model, initial=data.fields[0, 0])
    explorer.wait()
    panels = drawn(explorer)
    assert len(panels) == 8
    np.testing.assert_allclose(panels["Read 1 3"].values, np.exp(-0.7) * data.fields[0, 0, ..., 0], atol=5e-3)
