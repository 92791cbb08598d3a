"""Files laid out as ocean, weather and simulation codes write them. Where a message names an argument, it is added."""

import ast
import os
import pickle
import re
import subprocess
import sys
from datetime import timedelta

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import xarray as xr

import pdetext_lib as pt

T, NX, NY = 5, 8, 6
CODED = np.fromfunction(lambda t, x, y: 100 * t + 10 * x + y, (T, NX, NY), dtype="f4")
MAPS = CODED.transpose(0, 2, 1)  # (time, y, x), as netCDF prefers
X, Y, STEPS = 10.0 + np.arange(NX), 40.0 + np.arange(NY), np.arange(T)
HOUR, DAY = 3600, 86400
LON, LAT = ("lon", X, {"units": "degrees_east"}), ("lat", Y, {"units": "degrees_north"})
GRID = ("time", "lat", "lon")


def load(source, **options):
    """Load, adding the one argument that a refusal names."""
    try:
        return pt.load_data(source, **options)
    except pt.PdeTextError as error:
        advice = re.search(r"(\w+)=('[^']*'|\[.*?\]|True|\d+)", str(error))
        if not advice:
            raise
        return pt.load_data(source, **options, **{advice[1]: ast.literal_eval(advice[2])})


def saved(path, variables, engine="h5netcdf", **attrs):
    """Written as given: no packing, and no fill value but those in the attributes."""
    content = xr.Dataset(variables, attrs=attrs)
    encoding = {
        name: {"_FillValue": None} for name, each in content.variables.items() if "_FillValue" not in each.attrs
    }
    content.to_netcdf(path, engine=engine, encoding=encoding)
    return path


def since(units, values=STEPS, dim="time", **attrs):
    return dim, values, {"units": units, **attrs}


def gridded(path, values=MAPS, time=None, **attrs):
    time = time or since("days since 2000-01-01")
    return saved(path, {"sst": (GRID, values, attrs), "time": time, "lon": LON, "lat": LAT})


def hdf5(path, arrays, **attrs):
    with h5py.File(path, "w") as file:
        file.update(arrays)
        file.attrs.update(attrs)
    return path


def era5(path):
    return saved(
        path,
        {
            "t2m": (("valid_time", "latitude", "longitude"), MAPS[:, ::-1], {"coordinates": "number expver"}),
            "valid_time": since("seconds since 1970-01-01", 1700000000 + HOUR * STEPS, "valid_time"),
            "latitude": ("latitude", Y[::-1], LAT[2]),
            "longitude": ("longitude", X, LON[2]),
            "number": ((), 0, {"standard_name": "realization"}),
            "expver": ("valid_time", ["0001"] * T),
        },
        GRIB_subCentre=0,
    )


def era5_in_two_versions(path):
    both = np.stack([MAPS, MAPS], 1).astype("i2")
    both[3:, 0] = both[:3, 1] = -32767
    field = (("time", "expver", "lat", "lon"), both, {"_FillValue": np.int16(-32767)})
    return saved(path, {"t2m": field, "time": since("hours since 1900-01-01"), "lon": LON, "lat": LAT}, "scipy")


def ncep(path):
    attrs = {"scale_factor": np.float32(0.5), "add_offset": np.float32(400), "valid_range": np.float32([0, 500])}
    time = since("hours since 1-1-1 00:00:0.0", 17067072.0 + 6 * STEPS)
    return gridded(path, (2 * (MAPS - 400)).astype("i2"), time, missing_value=np.int16(32766), **attrs)


def oisst_folder(path):
    path.mkdir()
    for step in STEPS:
        field = (("time", "zlev", "lat", "lon"), MAPS[step, None, None])
        time = since(f"days since 2001-03-0{step + 1} 12:00:00", [0.0])
        saved(path / f"{'edcba'[step]}.nc", {"sst": field, "time": time, "zlev": [0.0], "lon": LON, "lat": LAT})
    return path


def cmip(path):
    variables = {
        "tas": (GRID, MAPS, {"coordinates": "height", "cell_measures": "area: areacella", "grid_mapping": "crs"}),
        "time": since("days since 1850-1-1", 15.0 + 30 * STEPS, calendar="360_day", bounds="time_bnds"),
        "time_bnds": (("time", "bnds"), np.zeros((T, 2))),
        "lat_bnds": (("lat", "bnds"), np.zeros((NY, 2))),
        "height": ((), 2.0, {"axis": "Z"}),
        "crs": ((), 0),
    }
    return saved(path, variables | {"lon": LON, "lat": LAT}, Conventions="CF-1.7", forcing_index=1)


def roms(path):
    rho = ("eta_rho", "xi_rho")
    variables = {
        "zeta": (("ocean_time", *rho), MAPS, {"coordinates": "lon_rho lat_rho"}),
        "ubar": (("ocean_time", "eta_u", "xi_u"), MAPS[..., 1:]),
        "temp": (("ocean_time", "s_rho", *rho), np.stack([MAPS] * 3, 1)),
        "lon_rho": (rho, X + 0.1 * Y[:, None], {"units": "degree_east"}),
        "lat_rho": (rho, Y[:, None] + 0.1 * X, {"units": "degree_north"}),
        "ocean_time": since("seconds since 0001-01-01 00:00:00", 600.0 * STEPS, "ocean_time", calendar="julian"),
    }
    return saved(path, variables)


def wrf(path):
    mass = ("Time", "south_north", "west_east")
    variables = {
        "Times": ("Time", np.array([f"2000-01-24_1{step}:00:00" for step in STEPS], "S19")),
        "T2": (mass, MAPS, {"coordinates": "XLONG XLAT", "FieldType": 104}),
        "U": (("Time", "bottom_top", "south_north", "west_east_stag"), np.zeros((T, 2, NY, NX + 1))),
        "XLAT": (mass, MAPS * 0, {"units": "degree_north"}),
        "XLONG": (mass, MAPS * 0, {"units": "degree_east"}),
    }
    return saved(path, variables, "scipy", DX=30000.0)


def curvilinear(path):
    plane = ("row", "col")
    variables = {"ice": (("time", *plane), MAPS, {"coordinates": "lon lat"}), "time": since("hours")}
    return saved(path, variables | {"lon": (plane, MAPS[0], LON[2]), "lat": (plane, MAPS[1], LAT[2])})


def unknown_dimensions(path):
    return saved(path, {"h": (("record", "row", "col"), MAPS), "record": since("ms", dim="record")})


def in_a_group(path):
    xr.Dataset({"h": (GRID, MAPS)}, {"time": since("min")}).to_netcdf(path, group="model/output")
    return path


def cut_short(path):
    never = 9.969209968386869e36
    time = since("days since 2000-01-01", [*STEPS, never])
    return gridded(path, np.concatenate([MAPS, np.full_like(MAPS[:1], never)]), time)


def yearly_files(path):
    path.mkdir()
    gridded(path / "a.nc", MAPS[:2], since("days since 1999-12-30", [0, 1]))
    gridded(path / "b.nc", MAPS[2:], since("hours since 2000-01-01", [0, 24, 48]))
    return path


def dedalus(path):
    scales = {"sim_time": 2.0 * STEPS, "iteration": STEPS, "constant": [0], "x_hash_1f": X, "z_hash_2e": Y}
    hdf5(path, {"tasks/b": CODED} | {f"scales/{k}": v for k, v in scales.items()}, handler_name="a", set_number=1)
    with h5py.File(path, "r+") as file:
        for dimension, label in zip(file["tasks/b"].dims, "txz", strict=True):
            dimension.label = label
    return path


def group_per_step(path):
    hdf5(path, {f"step_{5 * step}/u": MAPS[step] for step in STEPS} | {"mesh/x": X, "mesh/y": Y})
    with h5py.File(path, "r+") as file:
        for step in STEPS:
            file[f"step_{5 * step}"].attrs.update(time=2.0 * step, iteration=step)
    return path


def meshgrid_mat(path):
    x, y = np.meshgrid(X, Y)
    scipy.io.savemat(path, {"out": {"U": CODED.T, "X": x, "Y": y, "t": 2.0 * STEPS, "note": "a"}})
    return path


def comsol(path):
    columns = "".join(f"      T (K) @ t={2 * step}" for step in STEPS)
    rows = [[x, y, *CODED[:, i, j]] for j, y in enumerate(Y) for i, x in enumerate(X)]
    np.savetxt(path, rows, header=f"Model:  a.mph\nDimension:  2\nx    y{columns}", comments="% ")
    return path


def folder_of_frames(path):
    path.mkdir()
    for step in STEPS:
        np.save(path / f"u_{step / 4}.npy", CODED[step])
    return path


FILES = {
    "era5.nc": (era5, HOUR),
    "era5t.nc": (era5_in_two_versions, HOUR),
    "air.nc": (ncep, 6 * HOUR),
    "oisst": (oisst_folder, DAY),
    "ersst.nc": (lambda path: gridded(path, time=since("months since 1960-01-01")), 365.2425 / 12 * DAY),
    "cdo.nc": (
        lambda path: gridded(path, time=since("day as %Y%m%d.%f", 20000101 + STEPS / 2 % 1 + STEPS // 2)),
        DAY / 2,
    ),
    "year0.nc": (lambda path: gridded(path, time=since("days since 0000-00-00", calendar="NOLEAP")), DAY),
    "backwards.nc": (lambda path: gridded(path, MAPS[::-1], since("days since 2000-1-1", STEPS[::-1])), DAY),
    "cmip.nc": (cmip, 30 * DAY),
    "roms.nc": (roms, 600),
    "wrfout_d01": (wrf, HOUR),
    "curvilinear.nc": (curvilinear, HOUR),
    "unknown.nc": (unknown_dimensions, 1e-3),
    "grouped.nc": (in_a_group, 60),
    "short.nc": (cut_short, DAY),
    "years": (yearly_files, DAY),
    "dedalus.h5": (dedalus, 2),
    "nested.h5": (lambda path: hdf5(path, {"a/b/u": CODED.T, "grid/x": X, "grid/y": Y, "a/time": 2.0 * STEPS}), 2),
    "steps.h5": (group_per_step, 2),
    "numbered.h5": (lambda path: hdf5(path, {f"u/{step}": CODED[step] for step in STEPS} | {"t": 2.0 * STEPS}), 2),
    "mesh.mat": (meshgrid_mat, 2),
    "comsol.txt": (comsol, 2),
    "frames": (folder_of_frames, 1),
}


@pytest.mark.parametrize("name", FILES)
def test_each_file_loads_with_at_most_the_argument_that_its_message_names(name, tmp_path):
    write, step = FILES[name]
    data = pickle.loads(pickle.dumps(load(write(tmp_path / name))))
    np.testing.assert_array_equal(data.fields, CODED[None])
    np.testing.assert_allclose(data.times[0], step * STEPS)
    assert list(data.parameters) == ["equation"]
    assert data.y is None or (list(data.x), list(data.y)) == (list(X), list(Y))


@pytest.mark.parametrize("name", ["era5.nc", "air.nc", "cmip.nc"])
def test_a_file_opened_with_xarray_loads_like_its_path(name, tmp_path):
    write, step = FILES[name]
    with xr.open_dataset(write(tmp_path / name), decode_times=xr.coders.CFDatetimeCoder(use_cftime=True)) as content:
        data = pt.load_data(content)
        np.testing.assert_array_equal(data.fields, CODED[None])
    np.testing.assert_allclose(data.times[0], step * STEPS)


@pytest.mark.parametrize(
    ("dtype", "value", "attrs"),
    [
        ("f4", -999, {"_FillValue": np.float32(-999)}),
        ("f4", 1e20, {"missing_value": 1e20}),
        ("f4", 9.969209968386869e36, {}),
        ("i2", -32767, {}),
        ("i2", 900, {"valid_max": np.int16(800), "scale_factor": 0.01}),
        ("f8", -5, {"valid_range": [0.0, 800.0]}),
    ],
)
def test_declared_values_are_masks_in_any_frame(dtype, value, attrs, tmp_path):
    values = MAPS.astype(dtype)
    values[2, 1, 3] = value
    expected = CODED * attrs.get("scale_factor", 1)
    expected[2, 3, 1] = np.nan
    np.testing.assert_allclose(pt.load_data(gridded(tmp_path / "a.nc", values, **attrs)).fields[0], expected, 1e-6)


def test_a_blow_up_is_no_mask_although_the_file_has_a_fill_value(tmp_path):
    values = MAPS.copy()
    values[3:, 1, 3] = np.nan
    for fill in (np.nan, -999):
        with pytest.raises(pt.PdeTextError, match="NaN values in frame 3"):
            pt.load_data(gridded(tmp_path / f"{fill}.nc", values, missing_value=np.float32(fill)))


def test_dates_may_have_a_time_zone():
    dates = pd.date_range("2020-03-28", periods=T, freq="D", tz="Europe/Paris")  # the second day has 23 hours
    data = pt.load_data(xr.DataArray(MAPS, {"time": dates}, GRID))
    assert list(np.diff(data.times[0]) / HOUR) == [24, 23, 24, 24]


def test_a_region_across_the_prime_meridian_stays_in_one_piece():
    data = pt.load_data(xr.DataArray(MAPS, {"lon": (356 + np.arange(NX)) % 360}, GRID))
    np.testing.assert_array_equal(data.fields[0], CODED)
    np.testing.assert_array_equal(data.x, 356 + np.arange(NX))


def test_numbers_beside_the_fields_are_parameters_whatever_their_names(tmp_path):
    runs = np.stack([CODED, CODED + 1])
    content = xr.Dataset({"u": (("run", "t", "x", "y"), runs), "c": 2}, {"x_0": ("run", [3, 4])}, {"nu": 0.1})
    assert pt.load_data(content).rows[1] == {"equation": "array", "nu": 0.1, "c": 2, "x_0": 4}
    data = pt.load_data(hdf5(tmp_path / "a.h5", {"u": runs, "mu": [[1, 2, 3], [4, 5, 6]]}))
    assert data.rows[1] == {"equation": "a", "mu_0": 4, "mu_1": 5, "mu_2": 6}


@pytest.mark.parametrize("pattern", ["run{}", "case_{}/u"])
def test_numbered_runs_in_one_file_are_samples(pattern, tmp_path):
    data = load(hdf5(tmp_path / "a.h5", {pattern.format(n): CODED + n for n in (10, 2)} | {"nu": [0.2, 0.1]}))
    np.testing.assert_array_equal(data.fields, [CODED + 2, CODED + 10])
    assert list(data.parameters["nu"]) == [0.2, 0.1]


def test_a_steady_field_is_repeated_in_every_frame(tmp_path):
    runs = np.stack([CODED, CODED + 1])
    np.savez(tmp_path / "a.npz", bed=CODED[1], u=runs)
    for source in (tmp_path / "a.npz", xr.Dataset({"bed": (("y", "x"), MAPS[1]), "u": (("run", "t", "x", "y"), runs)})):
        data = pt.load_data(source)
        assert data.channels == ("u", "bed")
        np.testing.assert_array_equal(data.fields, np.stack(np.broadcast_arrays(runs, CODED[1]), -1))


def test_pdebench_flat_files_keep_their_inputs_and_attributes(tmp_path):
    grid = {"x-coordinate": X, "y-coordinate": Y}
    darcy = pt.load_data(hdf5(tmp_path / "d.h5", {"nu": CODED, "tensor": -CODED[:, None]} | grid, beta=0.1))
    np.testing.assert_array_equal(darcy.fields, np.stack([CODED, -CODED], 1))
    assert darcy.paired and darcy.rows[0]["beta"] == 0.1
    arrays = {"density": CODED[None], "Vx": CODED[None], "t-coordinate": np.arange(T + 1.0)} | grid
    flows = pt.load_data([hdf5(tmp_path / f"2D_CFD_M{m}.h5", arrays, eta=0.01, zeta=0.02, M=m) for m in (0.1, 1.0)])
    assert flows.rows[1] == {"equation": "2D_CFD_M", "eta": 0.01, "zeta": 0.02, "M": 1}


def test_listed_files_do_not_take_the_first_ones_name(tmp_path):
    for name in ("wave", "dye"):
        np.save(tmp_path / f"{name}.npy", np.stack([CODED, CODED]))
    data = pt.load_data([tmp_path / "wave.npy", tmp_path / "dye.npy"])
    assert list(data.parameters["equation"]) == ["wave", "wave", "dye", "dye"]


def test_joined_files_are_aligned_or_refused(tmp_path):
    run = xr.Dataset({"u": (("time", "x", "y"), CODED)}, {"x": X, "y": Y, "time": since("days")})
    run["v"] = -run.u
    other = run[["v", "u"]].isel(y=slice(None, None, -1)).transpose("y", ...).rename(x="X", y="Y")
    other = other.assign_coords(time=since("hours", 24 * STEPS))

    def both(second):
        run.to_netcdf(tmp_path / "a.nc")
        second.to_netcdf(tmp_path / "b.nc")
        return pt.load_data(tmp_path)

    for data in (both(other), pt.concat([pt.load_data(run), pt.load_data(other)])):
        np.testing.assert_array_equal(data.fields, [np.stack([CODED, -CODED], -1)] * 2)
        np.testing.assert_array_equal(data.times, [DAY * STEPS] * 2)
    unlike = {
        "x runs from": run.assign_coords(x=10 * X),
        "no unit": run.assign_coords(time=STEPS),
        "holds u": run[["u"]],
    }
    for cause, second in unlike.items():
        with pytest.raises(pt.PdeTextError, match=cause):
            both(second)


@pytest.mark.parametrize(
    "times",
    [
        np.timedelta64(500, "ms"),
        timedelta(seconds=0.5),
        (500 * STEPS).astype("m8[ms]"),
        pd.date_range("2020", periods=T, freq="500ms"),
    ],
)
def test_durations_and_dates_become_seconds(times):
    np.testing.assert_array_equal(pt.load_data(CODED[None], times=times).times[0], STEPS / 2)


@pytest.mark.parametrize("shape", [(4, 6, 3, 16, 16), (4, 6, 5, 16, 20), (16, 16, 40), (3, 16, 16, 5), (9, 16, 20, 2)])
def test_the_suggested_axes_find_the_grid(shape):
    assert load(np.zeros(shape)).source.shape[2:4] == (16, 20 if 20 in shape else 16)


def test_windows_of_one_run_share_no_frames_and_can_be_trained_on():
    run = np.random.default_rng(0).normal(size=(62, 8, 8))
    data = pt.load_data(run, axes="time x y", times=2).windows(3)
    np.testing.assert_array_equal(data.fields, run[:60].reshape(20, 3, 8, 8))
    assert list(data.splits) == ["train"] * 16 + ["validation"] * 2 + ["test"] * 2
    assert data.times.tolist() == [[0, 2, 4]] * 20
    model = pt.train(data, encoder="none", task="next_step", steps=1, progress=False)
    assert np.isfinite(pt.evaluate(model, data).select_dtypes("number")).all(axis=None)
    several = pt.load_data(run[:60].reshape(5, 12, 8, 8))
    assert list(several.windows(6).splits) == list(np.repeat(several.splits, 2))


def test_a_changed_zarr_folder_is_noticed(tmp_path):
    field = xr.DataArray(CODED, dims=("time", "x", "y"), name="u")
    field.to_zarr(tmp_path / "a.zarr", consolidated=False)
    data = pt.load_data(tmp_path / "a.zarr")
    before = data.digest
    (field + 1).to_zarr(tmp_path / "a.zarr", mode="r+", consolidated=False)
    for use in (lambda: data.frames(0, [1]), lambda: data.digest):
        with pytest.raises(pt.PdeTextError, match="changed since"):
            use()
    assert pt.load_data(tmp_path / "a.zarr").digest != before


def test_write_pdebench_on_a_full_disk_says_so_and_leaves_nothing(tmp_path):
    script = """
import resource, sys, numpy as np, pytest, pdetext_lib as pt
from pdetext_lib.data.readers.pdebench import write_pdebench
data = pt.load_data(np.ones((30, 5, 16, 16)))
for limit in (100, 5000, 100_000, 300_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    with pytest.raises(pt.PdeTextError, match="Could not write"):
        write_pdebench(data, sys.argv[1])
"""
    subprocess.run([sys.executable, "-B", "-c", script, tmp_path / "a.h5"], check=True, capture_output=True)
    assert os.listdir(tmp_path) == []


def test_a_vertical_section_is_a_plane():
    values = np.random.default_rng(0).random((5, 6, 1, 8))
    data = pt.load_data(xr.DataArray(values, {"zC": np.arange(6.0) - 6}, ("time", "zC", "yC", "xC")))
    np.testing.assert_array_equal(data.fields[0], values[:, :, 0].transpose(0, 2, 1))
    assert data.y[0] == -6


def test_a_cell_array_holds_frames_and_its_mesh_settles_x_and_y(tmp_path):
    x, y = np.meshgrid(np.arange(6.0), np.arange(6.0))
    cells = np.empty(3, object)
    cells[:] = [x, 2 * x, 3 * x]
    scipy.io.savemat(tmp_path / "run.mat", {"u": cells, "X": x, "Y": y})
    with pytest.raises(pt.PdeTextError, match="y before x"):
        pt.load_data(tmp_path / "run.mat", axes="x y time")
    for axes in ("y x time", "time y x"):
        data = pt.load_data(tmp_path / "run.mat", axes=axes)
        np.testing.assert_array_equal(data.fields[0, 2, :, 0], 3 * data.x)
