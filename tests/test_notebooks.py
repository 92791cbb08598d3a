"""`make test` runs every notebook; these are the promises about changing them."""

from pathlib import Path

import nbformat
import numpy as np
import papermill
import pytest

import pdetext_lib as pt

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda path: path.stem)
def test_each_takes_a_profile_and_checks_its_parameters(notebook):
    cells = nbformat.read(notebook, 4).cells
    assert "profile" in papermill.inspect_notebook(notebook)
    assert any("pt.notebook_profile(profile, globals()" in cell.source for cell in cells)
    assert not any(cell.get("outputs") for cell in cells)


def test_a_mistyped_parameter_fails_and_an_equals_sign_arrives_whole(tmp_path):
    parameters = {"profile": "smoke", "text": "heat, periodic, nu=0.01", "epcohs": 1}
    with pytest.raises(papermill.PapermillExecutionError, match="Unknown notebook parameter 'epcohs'"):
        papermill.execute_notebook(NOTEBOOKS[0], tmp_path / "out.ipynb", parameters, cwd=tmp_path, progress_bar=False)
    assert "heat, periodic, nu=0.01" in (tmp_path / "out.ipynb").read_text()


def test_an_unknown_profile_fails():
    with pytest.raises(pt.PdeTextError, match="Did you mean 'quick'"):
        pt.notebook_profile("quik", {})


@pytest.fixture
def run_edited(tmp_path, monkeypatch):
    """Runs a notebook's smoke profile in this process, with lines added to the cells of some tags."""
    monkeypatch.setenv("PDETEXT_HOME", str(tmp_path))

    def run(number, until=None, **edits):
        notebook = next(path for path in NOTEBOOKS if path.name.startswith(number))
        namespace = {}
        edits["parameters"] = "profile = 'smoke'"
        for cell in nbformat.read(notebook, 4).cells:
            if until and until in cell.source:
                break
            if cell.cell_type == "code":
                added = [edits.pop(tag) for tag in cell.metadata.get("tags", ()) if tag in edits]
                exec("\n".join([cell.source, *added]), namespace)
        assert not edits, "the notebook lacks a marked cell"
        return namespace

    return run


def test_changed_steps_break_nothing_and_reach_the_next_notebook(run_edited):
    brief = "encoders = ['none']; steps = {}"
    run_edited("03", until="## Fine-tuning", settings=brief.format(1))
    run_edited("03", settings=brief.format(2))
    models = run_edited("04")["models"]
    assert {name: model.settings.steps for name, model in models.items()} == {"paper, none": 2, "default": 2}


def test_another_equation_runs_through_its_notebook(run_edited):
    yours = """equation = pt.Equation(
        "fading", "-k * u", parameters={"k": (0.5, 1)}, sentence="It fades at {k}.", duration=2, bounds=(0, 2, 0, 1))"""
    namespace = run_edited("11", until="## Several fields", yours=yours)
    assert namespace["model"].read(namespace["blanked"]).blanks == ((("k", 1),),)


def test_another_file_runs_through_its_notebook(run_edited, tmp_path):
    np.save(tmp_path / "mine.npy", np.random.default_rng(0).normal(size=(10, 3, 17, 21)))
    yours = f"file, options = {str(tmp_path / 'mine.npy')!r}, {{'axes': 'sample time x y'}}"
    assert run_edited("12", yours=yours)["predictions"]["none"].shape == (17, 21)
