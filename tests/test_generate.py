import errno
import json
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import pdetext_lib as pt
from pdetext_lib.data import store
from pdetext_lib.equations import BUILT_IN
from pdetext_lib.equations.solving import solve_batch
from pdetext_lib.equations.system import Job
from pdetext_lib.files import locked
from pdetext_lib.text.numbers import find_numbers

SMALL = {"resolution": 16, "frames": 4, "progress": False}


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_xarray_opens_a_store_by_itself(tmp_path):
    data = pt.generate("paper", samples=1, seed=3, path=tmp_path, frames=3, progress=False)
    stored = xr.open_zarr(tmp_path)
    assert stored.fields.dims == ("sample", "time", "x", "y") and stored.fields.shape == (4, 3, 64, 64)
    assert (stored.attrs["seed"], stored.attrs["pdetext_format"]) == (3, 1)
    assert list(stored.equation.values) == list(BUILT_IN)
    assert list(stored.t[:, -1].values) == [1, 1, 10, 1]
    np.testing.assert_array_equal(stored.fields, data.fields)
    np.testing.assert_allclose(
        stored.fields[0], pt.solve(pt.Heat.from_values(data.rows[0]), times=[0, 0.5, 1]), atol=1e-6
    )


def test_a_sample_depends_only_on_the_seed_and_its_number():
    few = pt.generate("varied", ["burgers"], 2, **SMALL)
    many = pt.generate("varied", ["heat", "burgers"], 3, **SMALL).select(equations="burgers")
    np.testing.assert_array_equal(few.fields, many.fields[:2])
    assert few.rows == many.rows[:2] != pt.generate("varied", ["burgers"], 2, seed=1, **SMALL).rows


def test_compiled_burgers_is_the_same_to_the_last_bit():
    burgers, times = pt.Burgers(0.003, 0.7, -0.4, pt.Dirichlet(0.05)), np.linspace(0, 0.1, 3)
    start = burgers.draw_initial(np.random.default_rng(0), "varied")
    np.testing.assert_array_equal(*(solve_batch([burgers], [start], Job(times, 64, compile=c)) for c in (False, True)))


def test_the_stated_diffusivity_is_the_simulated_one():
    data = pt.generate("paper", "heat", 4, progress=False)
    for sample, text in enumerate(data.descriptions("C")):
        # The peak of exp(−100 r²) falls as 1 / (1 + 400βt).
        start, end = (1 / data.fields[sample, frame, 32, 32].item() for frame in (0, 50))
        assert (end - start) / 200 == pytest.approx(find_numbers(text)[0].value, rel=0.01)


def test_varied_states_differ_and_stay_within_one(small_heat):
    peaks = abs(small_heat.fields[:, 0]).max(("x", "y")).values
    assert len(set(peaks)) == len(small_heat) and peaks.max() <= 1


def test_a_full_disk_loses_nothing_and_the_run_resumes(tmp_path, monkeypatch):
    write = Path.write_bytes

    def until_full(path, content):
        if len(list(tmp_path.glob("fields/[0-9]*"))) >= 3:
            write(path, content[:1])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", until_full)
        with pytest.raises(pt.PdeTextError, match="No space left"):
            pt.generate("varied", "heat", 8, path=tmp_path, **SMALL)
    with pytest.raises(pt.PdeTextError, match="unfinished"):
        pt.load_data(tmp_path)
    with pytest.raises(FileNotFoundError):
        xr.open_zarr(tmp_path)
    done = {file: file.stat().st_mtime_ns for file in tmp_path.glob("fields/[0-9]*")}
    resumed = pt.generate("varied", "heat", 8, path=tmp_path, **SMALL)
    assert len(done) >= 3 and all(file.stat().st_mtime_ns == time for file, time in done.items())
    np.testing.assert_array_equal(resumed.fields, pt.generate("varied", "heat", 8, **SMALL).fields)


def test_a_truncated_trajectory_is_noticed_and_restored(tmp_path):
    whole = pt.generate("varied", "heat", 3, path=tmp_path, **SMALL).fields.values
    (tmp_path / "fields" / "1.0.0.0").write_bytes(b"short")
    with pytest.raises(pt.PdeTextError, match="1 of 3"):
        pt.load_data(tmp_path)
    np.testing.assert_array_equal(pt.generate("varied", "heat", 3, path=tmp_path, **SMALL).fields, whole)


@pytest.mark.parametrize("change", [{"seed": 1}, {"samples": 3}, {"suite": "paper"}, {"equations": "burgers"}])
def test_other_settings_overwrite_nothing(tmp_path, change):
    settings = {"suite": "varied", "equations": "heat", "samples": 2, "path": tmp_path, **SMALL}
    pt.generate(**settings)
    before = contents(tmp_path)
    with pytest.raises(pt.PdeTextError, match=f"other settings .{next(iter(change))}"):
        pt.generate(**settings | change)
    assert contents(tmp_path) == before


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(pt.PdeTextError, match="not a pdetext store"):
        pt.generate("paper", "heat", 1, path=tmp_path)
    assert contents(tmp_path) == {tmp_path / "thesis.tex": b"mine"}


def test_two_runs_cannot_share_a_folder(tmp_path):
    with locked(tmp_path), pytest.raises(pt.PdeTextError, match="Another run"):
        pt.generate("paper", "heat", 1, path=tmp_path)


def test_nan_never_reaches_a_store(tmp_path, monkeypatch):
    monkeypatch.setattr(pt.Heat, "integrate", lambda _, systems, states, job: states[:, None, :16, :16] * np.nan)
    with pytest.raises(pt.PdeTextError, match="blew up"):
        pt.generate("paper", "heat", 1, path=tmp_path, **SMALL)
    assert not list(tmp_path.glob("fields/*"))


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / ".zattrs").write_text(json.dumps({"pdetext_format": store.FORMAT_VERSION + 1}))
    with pytest.raises(pt.PdeTextError, match="Upgrade"):
        pt.load_data(tmp_path)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"suite": "papr"}, "'paper'"),
        ({"equations": ["wave"]}, "wave"),
        ({"samples": 0}, "samples"),
        ({"samples": 10**9}, "limit"),
    ],
)
def test_bad_settings_create_nothing(tmp_path, settings, cause):
    with pytest.raises(pt.PdeTextError, match=cause):
        pt.generate(**settings, path=tmp_path / "store")
    assert not (tmp_path / "store").exists()
