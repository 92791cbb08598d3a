"""`make test` runs every notebook; these are the promises about their parameters."""

from pathlib import Path

import nbformat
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
