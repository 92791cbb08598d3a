import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import pdetext_lib as pt
from pdetext_lib.data import store
from pdetext_lib.equations import BUILT_IN
from pdetext_lib.files import locked
from pdetext_lib.text.numbers import find_numbers

SMALL = {"resolution": 16, "frames": 4, "progress": False}


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_xarray_opens_a_store_by_itself(tmp_path):
    data = pt.generate("paper", samples=1, seed=3, path=tmp_path, frames=3, progress=False)
    stored = xr.open_zarr(tmp_path)
    assert stored.fields.dims == ("sample", "time", "x", "y") and stored.fields.shape == (4, 3, 64, 64)
    assert (stored.attrs["seed"], stored.attrs["pdetext_format"]) == (3, store.FORMAT_VERSION)
    assert list(stored.equation.values) == list(BUILT_IN)
    assert list(stored.t[:, -1].values) == [1, 1, 10, 1]
    np.testing.assert_array_equal(stored.fields, data.fields)
    np.testing.assert_allclose(
        stored.fields[0], pt.solve(pt.Problem.from_row(data.rows[0]), times=[0, 0.5, 1]), atol=5e-4
    )


def test_a_sample_depends_only_on_the_seed_and_its_number():
    few = pt.generate("varied", ["burgers"], 2, **SMALL)
    many = pt.generate("varied", ["heat", "burgers"], 3, **SMALL).select(equations="burgers")
    np.testing.assert_allclose(few.fields, many.fields[:2], atol=1e-5)
    assert few.rows == many.rows[:2] != pt.generate("varied", ["burgers"], 2, seed=1, **SMALL).rows


def test_the_family_suite_stores_whole_problems():
    data = pt.generate("family", samples=2, seed=2, **SMALL)
    assert list(data.parameters["equation"][:3]) == ["transport", "navier_stokes", "shallow_water"]
    for sample, row in enumerate(data.rows):
        problem = pt.Problem.from_row(row)
        assert data.descriptions()[sample] == pt.describe(problem)
        alone = pt.solve(problem, times=data.times[sample], resolution=SMALL["resolution"])
        np.testing.assert_allclose(data.fields[sample], alone, atol=1e-3 * float(abs(alone).max()))


def test_ranges_are_honoured():
    ranges = {"diffusivity": (0.2, 0.3), "velocity_x": 0.5, "source": 0, "width": 2, "boundaries": ["robin"]}
    table = pt.generate("family", "transport", 6, ranges=ranges, **SMALL).parameters
    assert table["diffusivity"].between(0.2, 0.3).all() and "source" not in table
    assert set(table["velocity_x"]) == {0.5} and set(table["x1"]) == {2} and set(table["top"]) == {"robin"}
    assert set(pt.generate("paper", "shallow_water", 2, ranges={"gravity": 3}, **SMALL).parameters["gravity"]) == {3}


def test_a_store_that_is_replaced_while_loaded_is_noticed(tmp_path):
    loaded = pt.generate("varied", "heat", 2, path=tmp_path / "store", **SMALL)
    shutil.rmtree(tmp_path / "store")
    pt.generate("varied", "heat", 2, seed=1, path=tmp_path / "store", **SMALL)
    with pytest.raises(pt.PdeTextError, match="generated anew"):
        loaded.frames(0, [0])


@pytest.mark.parametrize(("part", "content"), [("t/0.0", None), ("diffusivity/0", None), ("diffusivity/0", b"cut")])
def test_a_damaged_table_is_noticed_and_restored(tmp_path, part, content):
    whole = pt.generate("varied", "heat", 3, path=tmp_path, **SMALL)
    (tmp_path / part).write_bytes(content) if content else (tmp_path / part).unlink()
    with pytest.raises(pt.PdeTextError, match="damaged"):
        pt.load_data(tmp_path)
    restored = pt.generate("varied", "heat", 3, path=tmp_path, **SMALL)
    assert restored.rows == whole.rows and np.array_equal(restored.times, whole.times)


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
    np.testing.assert_allclose(resumed.fields, pt.generate("varied", "heat", 8, **SMALL).fields, atol=1e-6)


def test_a_truncated_trajectory_is_noticed_and_restored(tmp_path):
    whole = pt.generate("varied", "heat", 3, path=tmp_path, **SMALL).fields.values
    (tmp_path / "fields" / "1.0.0.0").write_bytes(b"short")
    with pytest.raises(pt.PdeTextError, match="1 of 3"):
        pt.load_data(tmp_path)
    np.testing.assert_allclose(pt.generate("varied", "heat", 3, path=tmp_path, **SMALL).fields, whole, atol=1e-6)


@pytest.mark.parametrize("change", [{"seed": 1}, {"samples": 3}, {"suite": "paper"}, {"equations": "burgers"}])
def test_other_settings_overwrite_nothing(tmp_path, change):
    settings = {"suite": "varied", "equations": "heat", "samples": 2, "path": tmp_path, **SMALL}
    pt.generate(**settings)
    before = contents(tmp_path)
    with pytest.raises(pt.PdeTextError, match=f"other settings or inputs .{next(iter(change))}"):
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


def test_a_blow_up_never_reaches_a_store(tmp_path):
    with pytest.raises(pt.PdeTextError, match=r"Sample 0.*blew up"):
        pt.generate("family", "transport", 1, path=tmp_path, ranges={"cubic": 900, "linear": 5}, **SMALL)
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
        ({"ranges": {"difusivity": (1, 2)}}, "Did you mean"),
        ({"samples": 0}, "samples"),
        ({"samples": 10**9}, "limit"),
    ],
)
def test_bad_settings_create_nothing(tmp_path, settings, cause):
    with pytest.raises(pt.PdeTextError, match=cause):
        pt.generate(**settings, path=tmp_path / "store")
    assert not (tmp_path / "store").exists()


def test_a_nan_in_a_store_is_damage_and_no_mask(tmp_path):
    data = pt.generate("varied", "heat", 2, path=tmp_path, **SMALL)
    whole = data.frames(1, [0])
    chunk = tmp_path / "fields" / "1.0.0.0"
    chunk.write_bytes(np.float32("nan").tobytes() + chunk.read_bytes()[4:])
    with pytest.raises(pt.PdeTextError, match=r"1\.0\.0\.0 is damaged"):
        pt.load_data(tmp_path).frames(1, [0])
    chunk.unlink()
    np.testing.assert_allclose(pt.generate("varied", "heat", 2, path=tmp_path, **SMALL).frames(1, [0]), whole)
