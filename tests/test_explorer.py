"""The explorer without a browser. Its models are barely trained: only the plumbing is tested."""

import base64
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import pdetext_lib as pt
from pdetext_lib.text.reader import Reading
from pdetext_lib.viz.explorer import choices
from pdetext_lib.viz.explorer.case import Case
from pdetext_lib.viz.explorer.session import Scene, Session

WEAK, STRONG = (f"Heat equation, periodic, diffusivity {value}" for value in (0.002, 0.009))
BRIEF = {"steps": 2, "batch_size": 2, "progress": False}
SMALL = {"sizes": {"widths": [16, 16, 16], "context": 16}}


@pytest.fixture(scope="module")
def data():
    return pt.generate("varied", "heat", samples=40, resolution=16, frames=5, progress=False)


@pytest.fixture(scope="module")
def model(data):
    return pt.train(data, **BRIEF, **SMALL)


def drawn(explorer):
    """The panels' titles and their fields, as sent to the browser."""
    figure = json.loads(explorer.canvas.figure)
    images = [trace["z"] for trace in figure["data"] if isinstance(trace["z"], dict)]
    fields = [np.frombuffer(base64.b64decode(z["bdata"]), "f4").reshape(json.loads(f"[{z['shape']}]")) for z in images]
    return [note["text"] for note in figure["layout"]["annotations"][1:]], [field.T for field in fields]


def test_shows_prediction_solver_and_difference(model):
    explorer = pt.explore(model, text=WEAK)
    explorer.time.value = 25
    explorer.wait()
    titles, (predicted, solved, difference) = drawn(explorer)
    truth = pt.solve(pt.Heat(0.002), times=[0.5], resolution=16)[0].values
    np.testing.assert_allclose(predicted, model.predict(WEAK, time=0.5), atol=1e-5)
    np.testing.assert_allclose(solved, truth, atol=1e-6)
    np.testing.assert_allclose(difference, predicted - truth, atol=1e-6)
    assert float(titles[2].split()[-1]) == pytest.approx(np.linalg.norm(difference) / np.linalg.norm(truth), rel=0.01)


def test_reading_is_highlighted_and_typed_html_stays_text(model):
    explorer = pt.explore(model, text="Heat equation with <b>diffusivity</b> 0.004")
    assert '<mark class="pdetext-number">0.004</mark>' in explorer.report.value
    assert "assumed: periodic boundary" in explorer.report.value
    assert explorer.report.value.count("&lt;") == 2


def test_an_error_marks_the_picture_stale_until_it_is_put_right(model):
    explorer = pt.explore(model, text=WEAK)
    explorer.text.value = "Heat equation, periodic, diffusivity 0.03"
    with pytest.raises(pt.PdeTextError, match="trained range"):
        explorer.wait()
    assert explorer.canvas.status == "stale"
    assert "Tick “Extrapolate”" in explorer.report.value
    explorer.extrapolate.value = True
    explorer.wait()
    assert (explorer.canvas.status, drawn(explorer)[0][0]) == ("current", "Prediction, t = 1")


def test_a_pinned_text_starts_from_the_same_state(model):
    explorer = pt.explore(model, text=WEAK)
    explorer.initial.value, explorer.pin.value, explorer.time.value = "Random 2", True, 0
    explorer.text.value = "Heat equation, insulated walls, diffusivity 0.009"
    picture = explorer.wait()
    assert (picture.typed.case.values["boundary"], picture.pinned.case.text) == ("neumann", WEAK)
    fields = drawn(explorer)[1]
    np.testing.assert_allclose(fields[0], fields[3], atol=1e-6)


def test_the_slider_offers_only_times_that_each_model_reaches(model, data):
    others = {task: pt.train(data, "paper", "none", task, **BRIEF) for task in ("fixed_future", "next_step")}
    explorer = pt.explore({"any": model} | others, text=WEAK)
    explorer.time.value = 25
    for name, times, shown in [("next_step", [0, 0.25, 0.5, 0.75, 1], 0.5), ("fixed_future", [0, 1], 1)]:
        explorer.model.value = name
        picture = explorer.wait()
        assert (list(picture.typed.case.times), explorer.time.max) == (times, len(times) - 1)
        assert times[picture.step] == shown


def test_a_slow_solver_blocks_nothing_and_is_never_shown_for_a_newer_text(model, monkeypatch):
    started, release, pictures, solve = threading.Event(), threading.Event(), [], Case.solve

    def slow(case):
        solution = solve(case)
        started.set()
        assert release.wait(60)
        return solution

    monkeypatch.setattr(Case, "solve", slow)
    session = Session({"": model}, None, pictures.append, lambda: None)
    session.ask(Scene("", WEAK, "Default"), 50)
    assert started.wait(60)
    session.ask(Scene("", STRONG, "Default"), 50).result()
    assert (pictures[-1].scene.text, pictures[-1].typed.solution) == (STRONG, None)
    release.set()
    truth = pt.solve(pt.Heat(0.009), resolution=16)[-1]
    np.testing.assert_allclose(session.wait().typed.solution[-1, ..., 0], truth, atol=1e-6)
    assert {picture.scene.text for picture in pictures[1:]} == {STRONG}

    session.ask(Scene("", f"{WEAK}.", "Default"), 50).result()  # other words, solved already
    assert pictures[-1].typed.solution is not None


def test_newer_text_ends_older_work_and_skips_what_came_between(model, monkeypatch):
    started, pictures, asked, predict = threading.Event(), [], [], model.predict

    def endless_for_weak(text, *arguments, **options):
        asked.append(text)
        while text == WEAK:
            started.set()
            predict(text, *arguments, **options)
        return predict(text, *arguments, **options)

    session = Session({"": model}, None, pictures.append, lambda: None)
    session.ask(Scene("", STRONG, "Default"), 1)
    session.wait()
    pictures.clear()
    monkeypatch.setattr(model, "predict", endless_for_weak)
    session.ask(Scene("", WEAK, "Default"), 1)
    assert started.wait(60)
    with session._lock:
        session.ask(Scene("", f"{STRONG}1", "Default"), 1, debounce=1)
        session.ask(Scene("", f"{STRONG}12", "Default"), 1)
    session.wait()
    assert set(asked) == {WEAK, f"{STRONG}12"}
    assert {picture.scene.text for picture in pictures} == {f"{STRONG}12"}


def test_the_explorer_spares_a_core_without_slowing_other_threads(model):
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        counts = []
        session = Session({"": model}, None, lambda _: counts.append(torch.get_num_threads()), lambda: None)
        session.ask(Scene("", "nonsense", "Default"), 1).result()
        with ThreadPoolExecutor(1) as later:
            assert (counts, torch.get_num_threads(), later.submit(torch.get_num_threads).result()) == ([2], 3, 3)
    finally:
        torch.set_num_threads(before)


def test_a_fault_is_shown_and_raised(model, monkeypatch):
    explorer = pt.explore(model, text=WEAK)
    monkeypatch.setattr(model, "predict", lambda *arguments, **options: 1 / 0)
    explorer.text.value = STRONG
    with pytest.raises(ZeroDivisionError):
        explorer.wait()
    assert "ZeroDivisionError" in explorer.report.value
    with pytest.raises(ZeroDivisionError):
        pt.explore(model)


def test_own_data_shows_the_prediction_alone():
    fields = np.random.default_rng(0).normal(size=(10, 3, 12, 20, 2))
    model = pt.train(pt.load_data(fields, axes="sample time x y channel"), "paper", "none", **BRIEF)
    with pytest.raises(pt.PdeTextError, match="initial="):
        pt.explore(model)
    with pytest.raises(pt.PdeTextError, match="shape"):
        pt.explore(model, initial=fields[0, 0, :2])
    explorer = pt.explore(model, initial=fields[0, 0])
    explorer.wait()
    np.testing.assert_allclose(np.stack(drawn(explorer)[1], -1), model.predict("", fields[0, 0]), atol=1e-5)


def test_own_equation_with_two_fields_is_solved():
    decay = pt.Equation("decay", {"u": "-k * u", "v": "k * u"}, parameters={"k": (0.5, 1)}, sentence="Decay at {k}.")
    data = pt.generate("varied", decay, samples=10, resolution=16, frames=3, progress=False)
    model = pt.train(data, encoder="parameters", **BRIEF, **SMALL)
    values = {"equation": "decay", "k": 0.7}
    model.own_reader = SimpleNamespace(read_many=lambda texts: [Reading(texts[0], values, {}, (), {}, ())])
    explorer = pt.explore(model, initial=data.fields[0, 0])
    explorer.wait()
    fields = drawn(explorer)[1]
    assert len(fields) == 6
    np.testing.assert_allclose(fields[1], np.exp(-0.7) * data.fields[0, 0, ..., 0], atol=5e-3)


def test_every_example_and_state_works_on_the_shipped_model():
    model = pt.load_model()
    for text in choices.examples(model):
        for state in choices.state_names(model, None):
            case = Case(model, text, state, None, extrapolate=False)
            case.predict([0])
            assert text in choices.FREE_EXAMPLES[case.values["equation"]]
