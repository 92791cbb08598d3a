"""Every format is written here by its own library, non-square and index-coded, and must load to the same array."""

import os
import pickle

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import torch
import xarray as xr
import zarr

from pdetext_lib.data import array_source, disk_arrays, load, scratch
from pdetext_lib.data.generate import generate
from pdetext_lib.data.load import load_data
from pdetext_lib.data.readers.pdebench import write_pdebench
from pdetext_lib.equations.shallow_water import ShallowWater
from pdetext_lib.errors import PdeTextError
from pdetext_lib.problems.descriptions import describe

N, T, NX, NY = 3, 5, 6, 8
CODED = np.fromfunction(lambda n, t, x, y: 1000 * n + 100 * t + 10 * x + y, (N, T, NX, NY), dtype=np.float32)
TWO = np.stack([CODED, -CODED], axis=-1)
TIMES, X, Y = np.arange(T) * 0.25, np.arange(NX) + 0.5, np.arange(NY) + 0.5


def labelled(values=CODED):
    return xr.DataArray(values, {"time": TIMES, "x": X, "y": Y}, ("sample", "time", "x", "y"), name="u")


def grouped(path, values=CODED[..., None], config=None, where="group", x=X, y=Y):
    with h5py.File(path, "w") as file:
        for sample, data in enumerate(values):
            group = file.create_group(f"{sample:04d}")
            group.create_dataset("data", data=data, compression="lzf")
            group["grid/x"], group["grid/y"], group["grid/t"] = x, y, TIMES.astype("f4")
            if config:
                owner = group if where == "group" else file
                owner.attrs[f"{sample:04d}/config" if where == "root per sample" else "config"] = config
    return path


def flow(path):
    with h5py.File(path, "w") as file:
        unwritten = [(0, 0), (0, 2), (0, 0), (0, 0), (0, 0)]
        file["velocity"], file["particles"] = np.pad(TWO + 0.5, unwritten), np.pad(CODED[..., None], unwritten)
        file["force"], file["t"] = TWO[:, 3], np.tile([*TIMES, 0, 0], (N, 1))
        file.attrs.update(latestIndex=T - 1, config="NU: 1E-2\nvelocity_extrapolation: ZERO")
    return path


def fno_variables():
    return {"a": CODED[:, 0], "u": np.moveaxis(CODED[:, 1:], 1, -1), "t": TIMES[None, 1:]}


def mat73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in fno_variables().items():
            file.create_dataset(name, data=values.T, compression="gzip")
    with path.open("r+b") as file:
        file.write(b"MATLAB 5.0 MAT-file, says this misleading header")


def well(path, grid="cartesian", space=("x", "y"), more_fields=False):
    def add(name, values, sample=True, time=True, dims=(True, True)):
        file[name] = values
        file[name].attrs.update(sample_varying=sample, time_varying=time, dim_varying=dims)

    with h5py.File(path, "w") as file:
        file.attrs.update(dataset_name="shear_flow", grid_type=grid, n_trajectories=N)
        file["dimensions/time"], file["dimensions/x"], file["dimensions/y"] = TIMES, X, Y
        file["dimensions"].attrs["spatial_dims"] = space
        for direction, kind in (("x", "PERIODIC"), ("y", "WALL")):
            file.create_group(f"boundary_conditions/{direction}").attrs.update(associated_dims=direction, bc_type=kind)
        add("scalars/Reynolds", np.float32([0.1, 0.2, 0.3]), time=False)
        add("scalars/Schmidt", 2.0, sample=False, time=False)
        add("scalars/energy", np.ones((N, T)))
        add("t0_fields/tracer", CODED)
        if more_fields:
            add("t0_fields/bed", Y, sample=False, time=False, dims=(False, True))
            add("t0_fields/inflow", CODED[:, :, :, :1], dims=(True, False))
            add("t1_fields/velocity", TWO)
    return path


def pde_storage(path, fields, **options):
    import pde

    with pde.FileStorage(path, **options) as storage:
        storage.start_writing(fields[0])
        for time, field in zip(TIMES, fields, strict=False):
            storage.append(field, time)
        storage.end_writing()
    return path


def pde_folder(path):
    import pde

    for number, values in zip((1, 2, 10), CODED, strict=True):
        fields = [pde.ScalarField(pde.UnitGrid([NX, NY]), frame) for frame in values]
        pde_storage(path / f"run{number}.hdf5", fields, max_length=9)


def flat_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)
    return path


WRITERS = {
    "pdebench.h5": grouped,
    "flow.h5": flow,
    "v5.mat": lambda path: scipy.io.savemat(path, fno_variables()),
    "v73.mat": mat73,
    "well.hdf5": well,
    "pypde": pde_folder,
    "c.npy": lambda path: np.save(path, CODED),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(CODED.astype(">f8"))),
    "stored.npz": lambda path: np.savez(path, t=TIMES, u=CODED),
    "compressed.npz": lambda path: np.savez_compressed(path, t=TIMES, u=CODED),
    "tensor.pt": lambda path: torch.save(torch.tensor(np.concatenate([CODED + 1, CODED]))[N:], path),
    "v4.nc": lambda path: labelled().transpose("y", "time", "sample", "x").to_netcdf(path, engine="h5netcdf"),
    "v3.nc": lambda path: labelled().to_netcdf(path, engine="scipy"),
    "named.zarr": lambda path: labelled().transpose("time", "y", "x", ...).to_zarr(path, consolidated=False),
    "old.zarr": lambda path: labelled().to_zarr(path, zarr_format=2),
    "bare.zarr": lambda path: zarr.create_array(path, data=CODED, chunks=(2, 2, NX, NY)),
    "group.zarr": lambda path: zarr.save_group(path, u=CODED, t=TIMES),
    "plain.h5": lambda path: flat_hdf5(path, u=CODED, t=TIMES),
}
WITHOUT_TIMES = {"c.npy", "fortran.npy", "tensor.pt", "bare.zarr"}


@pytest.mark.parametrize("large", [False, True], ids=["direct", "in pieces through a temporary copy"])
@pytest.mark.parametrize("name", WRITERS)
def test_every_format_loads_the_same_array(name, large, tmp_path, monkeypatch):
    if large:
        monkeypatch.setattr(array_source, "WASTED_BYTES", 0)
        monkeypatch.setattr(scratch, "LARGEST_TILE_BYTES", 2 * NX * NY * 4)
        monkeypatch.setattr(disk_arrays, "MAPPED_BYTES", 100)
    WRITERS[name](tmp_path / name)
    monkeypatch.chdir(tmp_path)
    data = load_data(name, variables="particles" if name == "flow.h5" else None)
    monkeypatch.chdir(tmp_path.parent)
    data = pickle.loads(pickle.dumps(data))
    assert data.fields.dims == ("sample", "time", "x", "y")
    np.testing.assert_array_equal(data.fields, CODED)
    np.testing.assert_array_equal(data.frames(2, [4, 0, 1, 4])[..., 0], CODED[2, [4, 0, 1, 4]])
    np.testing.assert_array_equal(data.fields.time, np.arange(T) if name in WITHOUT_TIMES else TIMES)
    assert len(data.parameters["equation"]) == N


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "pypde"])
def test_truncated_files_are_refused_by_name(name, tmp_path):
    path = tmp_path / name
    WRITERS[name](path)
    if path.is_dir():
        max((p for p in path.rglob("*") if p.is_file() and p.name[0].isdigit()), key=os.path.getsize).unlink()
    else:
        os.truncate(path, path.stat().st_size * 2 // 3)
    with pytest.raises(PdeTextError, match=f"{name} (is|may be) truncated"):
        load_data(path)


@pytest.mark.parametrize("where", ["group", "root", "root per sample"])
def test_the_dam_break_is_the_built_in_shallow_water(where, tmp_path):
    data = load_data(grouped(tmp_path / "a.h5", config="sim: {gravity: 12E-1, dam_radius: 0.4}", where=where))
    assert data.rows[2] == {"equation": "shallow_water", "boundary": "neumann", "gravity": 1.2}
    assert data.descriptions("BC") == [describe(ShallowWater(gravity=1.2), "BC")] * N


def test_a_dam_break_without_config_is_known_by_its_fields_only(tmp_path):
    x, y = ((np.arange(n) + 0.5) * 5 / n - 2.5 for n in (NX, NY))
    dam = np.broadcast_to(1.0 + (np.hypot(x[:, None], y) < 0.7), CODED.shape)[..., None]
    assert load_data(grouped(tmp_path / "a.h5", dam, x=x, y=y)).rows[0]["gravity"] == 1
    assert load_data(grouped(tmp_path / "shallow_water.h5")).rows[0] == {"equation": "own_shallow_water"}


@pytest.mark.parametrize("ny", [NY, NX], ids=["oblong", "square"])
def test_diffusion_reaction_is_stored_y_first(ny, tmp_path):
    values = TWO[:, :, :, :ny]
    data = load_data(grouped(tmp_path / "a.h5", values.swapaxes(2, 3), "sim: {Du: 1E-3, Dv: 5E-3, k: 5E-3}", y=Y[:ny]))
    np.testing.assert_array_equal(data.fields, values)
    assert data.channels == ("u", "v") and data.rows[0]["Du"] == 0.001
    assert "0.001" in data.descriptions()[0] and "0.001" not in data.descriptions("B")[0]


def test_incompressible_flow_repeats_its_force_and_stops_at_the_last_written_frame(tmp_path):
    data = load_data(flow(tmp_path / "a.h5"))
    assert data.channels == ("velocity_x", "velocity_y", "particles", "force_x", "force_y")
    np.testing.assert_array_equal(data.fields[..., :2], TWO + 0.5)
    np.testing.assert_array_equal(data.fields[..., 3:], TWO[:, [3] * T])
    assert data.rows[0] == {"equation": "incompressible_flow", "boundary": "no-slip", "viscosity": 0.01}


def test_the_well_fills_absent_axes_and_describes_itself(tmp_path):
    data = load_data(well(tmp_path / "a.hdf5", more_fields=True))
    assert data.channels == ("inflow", "tracer", "velocity_x", "velocity_y", "bed")
    for channel, expected in (("inflow", CODED[..., :1]), ("velocity_y", -CODED), ("bed", Y)):
        np.testing.assert_array_equal(data.fields.sel(channel=channel), np.broadcast_to(expected, CODED.shape))
    boundary = "periodic in x, wall in y"
    assert data.rows[1] == {"equation": "shear_flow", "boundary": boundary, "Reynolds": 0.2, "Schmidt": 2}
    assert all(part in data.descriptions()[1] for part in ("shear flow", boundary, "Reynolds is 0.2"))


def test_py_pde_collections_keep_their_grid_and_labels(tmp_path):
    import pde

    grid = pde.CartesianGrid([(-1, 2), (0, 1)], [NX, NY], periodic=True)
    states = [
        pde.FieldCollection([pde.ScalarField(grid, u, label="c"), pde.VectorField(grid, [2 * u, 3 * u], label="v")])
        for u in CODED[1]
    ]
    data = load_data(pde_storage(tmp_path / "a.hdf", states))
    assert data.channels == ("c", "v_x", "v_y") and data.rows[0]["boundary"] == "periodic"
    np.testing.assert_array_equal(data.fields[0], CODED[1, ..., None] * [1, 2, 3])
    np.testing.assert_allclose(data.x, grid.axes_coords[0])


def test_neuraloperator_pairs(tmp_path):
    given, wanted = CODED[:, 0] % 3 == 0, np.asfortranarray(CODED[:, 1])
    torch.save({"x": torch.from_numpy(given), "y": torch.from_numpy(wanted)}, tmp_path / "a.pt")
    data = load_data(tmp_path / "a.pt")
    assert data.paired and data.frames(0, [0]).dtype == np.float32
    np.testing.assert_array_equal(data.fields, np.stack([given, wanted], axis=1))


def test_other_dimensions_and_grids_are_refused(tmp_path):
    import pde

    def field_on(name, grid):
        return pde_storage(tmp_path / name, [pde.ScalarField(grid)])

    torch.save({"x": torch.zeros(N, 16), "y": torch.zeros(N, 17, 16)}, tmp_path / "line.pt")
    scipy.io.savemat(tmp_path / "line.mat", {"a": np.zeros((N, 16)), "u": np.zeros((N, 16))})
    labelled().expand_dims(z=2).to_netcdf(tmp_path / "cube.nc")
    labelled().isel(y=0).to_netcdf(tmp_path / "line.nc")
    labelled().rename(x="r", y="theta").to_netcdf(tmp_path / "disc.nc")
    causes = {
        "1D": [
            *(tmp_path / name for name in ("line.pt", "line.mat", "line.nc")),
            field_on("line.hdf", pde.UnitGrid([4])),
            flat_hdf5(tmp_path / "line.h5", tensor=CODED[..., 0], **{"x-coordinate": X}),
        ],
        "3D": [
            tmp_path / "cube.nc",
            field_on("cube.hdf", pde.UnitGrid([2, 2, 2])),
            well(tmp_path / "cube.hdf5", space=("x", "y", "z")),
            flat_hdf5(tmp_path / "cube.h5", density=TWO, x=X, y=Y, z=[0, 1]),
        ],
        "non-Cartesian": [tmp_path / "disc.nc"],
        "spherical": [well(tmp_path / "ball.hdf5", grid="spherical")],
        "cylindrical": [field_on("tube.hdf", pde.CylindricalSymGrid(1, (0, 1), 4))],
    }
    for cause, paths in causes.items():
        for path in paths:
            with pytest.raises(PdeTextError, match=f"{path.name} .*{cause}"):
                load_data(path)


def test_pickles_are_never_run(tmp_path):
    class Marks:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    np.save(tmp_path / "a.npy", np.array([Marks()]))
    np.savez_compressed(tmp_path / "a.npz", u=np.array([Marks()]))
    torch.save({"x": Marks()}, tmp_path / "a.pt")
    for name in ("a.npy", "a.npz", "a.pt"):
        with pytest.raises(PdeTextError, match="pickled"):
            load_data(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_nan_is_refused_at_once_or_when_read(tmp_path, monkeypatch):
    values = CODED.copy()
    values[1, 3, 2, 2] = np.nan
    np.save(tmp_path / "holed.npy", values)
    cause = r"holed\.npy: sample 1 holds NaN.*frame 3"
    with pytest.raises(PdeTextError, match=cause):
        load_data(tmp_path / "holed.npy")
    kept = load_data(tmp_path / "holed.npy", check=False).select(samples=[0, 2])
    np.testing.assert_array_equal(kept.fields, CODED[[0, 2]])
    monkeypatch.setattr(load, "SCANNED_VALUES", 0)
    large = load_data(tmp_path / "holed.npy")
    with pytest.raises(PdeTextError, match=cause):
        large.frames(1, [3])


@pytest.mark.parametrize("shape", [(5, 6, 8), (3, 8, 8, 5), (5, 6, 8, 2), (3, 5, 2, 6, 8), (3, 5, 6, 8, 7)])
def test_ambiguous_shapes_ask_for_axes(shape):
    with pytest.raises(PdeTextError, match=r"ambiguous.*axes="):
        load_data(np.zeros(shape))


def test_arrays_in_memory():
    moved = TWO.transpose(4, 0, 3, 2, 1)
    for data in (
        load_data(TWO),
        load_data(moved, axes="channel, sample, y, x, time"),
        load_data(torch.tensor(moved, requires_grad=True), axes=["c", "n", "y", "x", "t"]),
        load_data(xr.DataArray(moved, dims=("field", "run", "y", "x", "t"))),
        load_data(xr.Dataset({"u": labelled(), "v": -labelled()})),
    ):
        np.testing.assert_array_equal(data.fields, TWO)
    np.testing.assert_array_equal(load_data(labelled()[1]).fields, CODED[1:2])
    np.testing.assert_array_equal(load_data(1e4 + CODED.astype(float) * 1e-9).fields, 1e4 + CODED.astype(float) * 1e-9)
    with pytest.raises(PdeTextError, match="real numbers"):
        load_data(CODED * 1j)
    with pytest.raises(PdeTextError, match="needs 4 names"):
        load_data(CODED, axes="time x y")


def test_xarray_metadata_becomes_parameters_and_times(tmp_path):
    content = labelled().to_dataset().assign(rate=("sample", [3.0, 2, 1])).assign_attrs(equation="decay")
    content.to_netcdf(tmp_path / "a.nc")
    assert load_data(tmp_path / "a.nc").rows[2] == {"equation": "decay", "rate": 1}
    dated = labelled().assign_coords(time=pd.date_range("2020-01-01", periods=T, freq="min"))
    np.testing.assert_array_equal(load_data(dated).times[0], 60 * np.arange(T))
    table = np.outer([1, 2, 3], TIMES)
    np.testing.assert_array_equal(load_data(load_data(CODED, times=table).fields).times, table)


def test_times_are_checked():
    np.testing.assert_array_equal(load_data(CODED, times=0.25).times[1], TIMES)
    for times, cause in ((TIMES[1:], "5 frames"), (TIMES[::-1], "increasing"), (-1, "greater than 0"), ("t", "step")):
        with pytest.raises(PdeTextError, match=cause):
            load_data(CODED, times=times)


@pytest.mark.parametrize("name", ["pdebench.h5", "v4.nc", "v3.nc", "c.npy"])
def test_a_loaded_file_is_not_held_and_a_rewritten_one_is_noticed(name, tmp_path):
    WRITERS[name](tmp_path / name)
    data = load_data(tmp_path / name)
    WRITERS[name](tmp_path / name)
    os.utime(tmp_path / name, (0, 0))
    with pytest.raises(PdeTextError, match="changed since"):
        data.frames(0, [0])


def test_paths_that_hold_no_data(tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    for name, cause in (("absent.h5", "does not exist"), ("notes.txt", "none of the formats"), ("", "no data files")):
        with pytest.raises(PdeTextError, match=cause):
            load_data(tmp_path / name)


@pytest.mark.parametrize("values", [CODED, TWO, TWO[:, :, :, :NX]], ids=["one", "two", "two square"])
def test_write_pdebench_round_trips_and_never_overwrites(values, tmp_path):
    data = load_data(values, times=TIMES, parameters={"rate": [1e-8, 2, 3]}, equation="decay")
    write_pdebench(data, tmp_path / "a.h5")
    with pytest.raises(PdeTextError, match="already exists"):
        write_pdebench(data.select(samples=0), tmp_path / "a.h5")
    again = load_data(tmp_path / "a.h5")
    np.testing.assert_array_equal(again.fields, values)
    assert again.descriptions() == data.descriptions() and again.rows == data.rows
    with pytest.raises(PdeTextError, match="NaN"):
        write_pdebench(load_data(values * np.nan, check=False), tmp_path / "b.h5")
    assert os.listdir(tmp_path) == ["a.h5"]


def test_our_own_store_loads_and_survives_the_pdebench_layout(tmp_path):
    made = generate("paper", equations=["heat"], samples=3, seed=0, path=tmp_path / "store")
    write_pdebench(load_data(tmp_path / "store"), tmp_path / "heat.h5")
    again = load_data(tmp_path / "heat.h5")
    np.testing.assert_array_equal(again.fields, made.fields)
    assert again.descriptions() == made.descriptions()
    assert load_data(tmp_path / "store", captions=["a", "b", "c"]).descriptions() == ["a", "b", "c"]
