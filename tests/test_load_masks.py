"""Masks, and the digest that tells one dataset from another."""

import numpy as np
import pytest
import xarray as xr

import pdetext_lib as pt
from pdetext_lib.data.readers.pdebench import write_pdebench


@pytest.fixture
def sea():
    values = np.random.default_rng(0).normal(size=(3, 5, 6, 8))
    values[..., :2, :3] = np.nan
    return values


def test_land_is_a_mask_everywhere(sea, tmp_path):
    sea[2] = sea[0]
    sea[2, :, 0, 0] = -np.nan
    data = pt.load_data(sea)
    np.testing.assert_array_equal(data.fields, sea)
    assert data.duplicates == [[0, 2]]
    np.testing.assert_allclose(data.coarsen(2).fields, data.fields.compute().coarsen(x=2, y=2).mean())
    assert f"{np.nanmin(sea[0, 0]):.3g} to {np.nanmax(sea[0, 0]):.3g}" in data._repr_html_()
    write_pdebench(data, tmp_path / "sea.h5")
    np.testing.assert_array_equal(pt.load_data(tmp_path / "sea.h5").fields, sea)


def test_a_masked_array_may_mask_other_cells_in_each_frame(sea):
    clouded = np.ma.masked_greater(sea, 1)
    np.testing.assert_array_equal(pt.load_data(clouded).fields, clouded.filled(np.nan))


def test_a_blow_up_is_no_mask_and_each_advice_works(sea):
    sea[1, 3:, 4, 4] = np.nan
    with pytest.raises(pt.PdeTextError, match=r"sample 1 holds NaN values in frame 3.*gaps=True.*check=False"):
        pt.load_data(sea)
    np.testing.assert_array_equal(pt.load_data(sea, gaps=True).fields, sea)
    unchecked = pt.load_data(sea, check=False)
    np.testing.assert_array_equal(unchecked.select(frames=slice(3)).fields, sea[:, :3])
    with pytest.raises(pt.PdeTextError, match="frame 3"):
        unchecked.coarsen(2).frames(1, [3])


def test_infinity_and_empty_frames_are_never_masks(sea):
    with pytest.raises(pt.PdeTextError, match="infinite values in frame 0"):
        pt.load_data(np.nan_to_num(sea, nan=-np.inf), gaps=True)
    sea[1, 2] = np.nan
    with pytest.raises(pt.PdeTextError, match="all of frame 2"):
        pt.load_data(np.ma.masked_invalid(sea))


def test_the_digest_changes_with_anything_in_the_data(sea):
    field = xr.DataArray(sea, {"x": np.arange(6.0)}, ("sample", "time", "x", "y"))
    inner = field.copy()
    inner[2, 1, 5, 5] += 1e-12
    others = [pt.load_data(each) for each in (field, inner, field.assign_coords(x=2 * field.x), field.rename("h"))]
    others += [pt.load_data(field, **each) for each in ({"times": 2}, {"parameters": {"a": 1}}, {"equation": "b"})]
    assert len({data.digest for data in others}) == len(others)
    assert pt.load_data(field.copy()).digest == others[0].digest


@pytest.mark.parametrize("wrap", [np.asarray, xr.DataArray])
def test_an_array_changed_after_loading_leaves_the_dataset_as_it_was(sea, wrap):
    before = sea.copy()
    data = pt.load_data(wrap(sea))
    sea += 1
    np.testing.assert_array_equal(data.fields, before)


@pytest.mark.parametrize("stand_in", [-9999, 1e20, -9.99e8])
def test_a_stand_in_for_land_is_a_mask(sea, stand_in):
    pressure = 1e5 + sea
    np.testing.assert_array_equal(pt.load_data(np.nan_to_num(pressure, nan=stand_in)).fields, pressure)


def test_a_moving_stand_in_is_a_gap_and_one_among_its_like_is_a_number(sea):
    depths = 2000 * np.nan_to_num(sea, nan=-0.4995)
    np.testing.assert_array_equal(pt.load_data(depths).fields, depths)
    sea[1, 2, 4, 4] = -999
    with pytest.raises(pt.PdeTextError, match=r"stand-ins.*gaps=True"):
        pt.load_data(sea)
    np.testing.assert_array_equal(pt.load_data(sea, gaps=True).fields, np.where(sea == -999, np.nan, sea))


@pytest.mark.parametrize("attrs", [{"option_0": "land"}, {"flag_meanings": "land water"}])
def test_an_ocean_model_s_zeros_on_land_are_masked(sea, tmp_path, attrs):
    zeta = (("time", "eta_rho", "xi_rho"), np.nan_to_num(sea[0]))
    mask = (("eta_rho", "xi_rho"), 1.0 * np.isfinite(sea[0, 0]), attrs)
    xr.Dataset({"zeta": zeta, "mask_rho": mask}).to_netcdf(tmp_path / "his.nc")
    np.testing.assert_array_equal(pt.load_data(tmp_path / "his.nc").fields[0], sea[0].transpose(0, 2, 1))


def test_a_missing_value_may_be_declared_for_the_whole_file(sea):
    content = xr.Dataset({"ice": (("time", "x", "y"), np.nan_to_num(sea[0], nan=99))}, attrs={"missing_value": 99})
    np.testing.assert_array_equal(pt.load_data(content).fields[0], sea[0])


def test_files_in_different_units_are_not_joined(sea, tmp_path):
    for name, units in [("a", "m s-1"), ("b", "m s**-1"), ("c", "cm s-1")]:
        xr.DataArray(sea[0], dims=("time", "x", "y"), name="w", attrs={"units": units}).to_netcdf(
            tmp_path / f"{name}.nc"
        )
    assert len(pt.load_data([tmp_path / "a.nc", tmp_path / "b.nc"])) == 2
    with pytest.raises(pt.PdeTextError, match=r"w is in 'm s-1'.*but in 'cm s-1'"):
        pt.load_data(tmp_path)
