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
