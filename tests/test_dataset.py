import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.joining import concat
from pdetext_lib.errors import PdeTextError
from pdetext_lib.templates import Template


class Memory:
    def __init__(self, values):
        self.values, self.shape = values, values.shape

    def read(self, sample, frames):
        return self.values[sample, list(frames)]


def noise(samples=12, frames=5, channels=2, seed=0):
    return np.random.default_rng(seed).normal(size=(samples, frames, 6, 8, channels))


def short(row, detail):
    return f"rate {row['rate']:g} {detail}"


def long(row, detail):
    return f"the rate is {row['rate']:g} {detail}"


def make(values, equation="decay", step=0.1, **more):
    samples, frames = values.shape[:2]
    table = pd.DataFrame({"equation": equation, "rate": np.arange(samples, dtype=float)})
    times = np.tile(step * np.arange(frames), (samples, 1))
    more = {"x": np.arange(6.0), "y": np.arange(8.0), "channels": ("u", "v")[: values.shape[-1]]} | more
    return Dataset(Memory(values), times, table, "memory.h5", **more)


def test_select_keeps_values_times_text_and_splits_together():
    values = noise()
    data = make(values).with_captions([f"run {i}" for i in range(12)])
    part = data.select(samples=[11, 2, 0], frames=slice(None, None, 2), channels="v")
    np.testing.assert_array_equal(part.fields, values[[11, 2, 0], ::2, :, :, 1])
    np.testing.assert_allclose(part.fields.time, [0, 0.2, 0.4])
    assert part.descriptions() == ["run 11", "run 2", "run 0"]
    assert part.parameters["rate"].to_dict() == {0: 11, 1: 2, 2: 0}
    assert list(part.splits) == ["test", "validation", "train"]


def test_select_by_mask_and_equation():
    data = make(noise(), equation=["a", "b"] * 6)
    part = data.select(samples=data.parameters["rate"] > 6, equations="b")
    assert list(part.parameters["rate"]) == [7, 9, 11]


@pytest.mark.parametrize(
    ("pick", "cause"),
    [
        ({"samples": [12]}, "has 12 samples"),
        ({"samples": [0.5]}, "whole numbers"),
        ({"samples": [True, False]}, "12 booleans"),
        ({"samples": []}, "at least one"),
        ({"frames": [2, 1]}, "increasing"),
        ({"channels": "w"}, "Unknown channel"),
        ({"channels": ["u", 0]}, "once"),
        ({"equations": "heat"}, "Unknown equation"),
    ],
)
def test_bad_selections_name_the_cause(pick, cause):
    with pytest.raises(PdeTextError, match=cause):
        make(noise()).select(**pick)


def test_coarsen_matches_xarray():
    data = make(noise())
    expected = data.fields.compute().coarsen(x=2, y=2).mean()
    np.testing.assert_allclose(data.coarsen(2).fields, expected)
    np.testing.assert_allclose(data.coarsen(2).x, expected.x)
    np.testing.assert_array_equal(data.coarsen(2, average=False).fields, data.fields[:, :, ::2, ::2])
    with pytest.raises(PdeTextError, match="6x8"):
        data.coarsen(4)
    with pytest.raises(PdeTextError, match="unevenly"):
        replace(data, x=np.arange(6.0) ** 2).coarsen(2)


def test_duplicates_are_equal_in_every_frame_and_share_a_split():
    values = noise(30)
    values[[1, 5, 22]] = values[0]
    values[5, 1, 0, 0, 0] += 1  # between the fingerprinted frames
    values[7], values[8] = 0.0, -0.0
    data = make(values)
    assert data.duplicates == [[0, 1, 22], [7, 8]]
    assert all(len(set(data.splits[group])) == 1 for group in data.duplicates)
    assert len(data.split("test")) and len(data.split("validation"))


def test_twins_made_by_dropping_data_or_joining_do_not_straddle():
    values = noise()
    values[1, :, ::2, ::2] = values[0, :, ::2, ::2]
    values[2, ..., 0] = values[1, ..., 0]
    data = make(values)
    assert list(data.splits[:3]) == ["train", "test", "validation"]
    assert list(data.coarsen(2, average=False).splits[:3]) == ["train", "train", "validation"]
    assert list(data.select(channels="u").splits[:3]) == ["train", "validation", "validation"]
    both = concat([data, make(values[1:2])])
    assert both.splits[1] == both.splits[12] == "train"


@pytest.mark.parametrize("order", [[0], [0, 1], [0, 1, 2], [0] * 9, [0, 1, 1, 1, 2, 2]])
def test_tiny_datasets_can_train(order):
    assert 0 in make(noise()[order]).split("train")


def test_concat_keeps_each_part_as_it_was():
    first = make(noise(4), describe_row=short)
    second = make(noise(5, seed=1), "growth", step=2.0, describe_row=long, x=np.arange(6.0) + 1)
    both = pickle.loads(pickle.dumps(concat([first, second])))
    np.testing.assert_array_equal(both.fields, np.concatenate([first.fields, second.fields]))
    np.testing.assert_array_equal(both.times[4:], second.times)
    assert list(both.splits) == [*first.splits, *second.splits]
    assert both.descriptions("B") == first.descriptions("B") + second.descriptions("B")
    assert both.x is None and both.y is not None
    both.require_even_times("next_step")
    assert concat([first.with_captions(list("abcd")), second]).descriptions() == [*"abcd", *second.descriptions()]


def test_concat_refuses_parts_that_disagree():
    data = make(noise(), describe_row=short)
    with pytest.raises(PdeTextError, match=r"5 frames.*4 frames"):
        concat([data, make(noise(frames=4))])
    with pytest.raises(PdeTextError, match="one channel"):
        concat([data, data.select(channels="v")])
    with pytest.raises(PdeTextError, match=r"holds salt, but .* holds heat"):
        concat([make(noise(channels=1), channels=(name,)) for name in ("salt", "heat")])
    with pytest.raises(PdeTextError, match="x runs from 0 to 5"):
        concat([data, replace(data, x=10 * data.x)])
    with pytest.raises(PdeTextError, match="other sentences"):
        concat([data, make(noise(seed=1), describe_row=Template("Rate {rate}."))])


def test_even_times_allow_for_single_precision_only():
    data = make(noise(2, frames=1001))
    rounded = np.linspace(100, 110, 1001, dtype=np.float32).astype(float)
    replace(data, times=np.tile(rounded, (2, 1))).require_even_times("next_step")
    with pytest.raises(PdeTextError, match=r"memory\.h5 has uneven times.*next_step"):
        data.select(frames=[0, 1, 3]).require_even_times("next_step")
    with pytest.raises(PdeTextError, match=r"sample 2 steps by 0\.2"):
        concat([data, make(noise(2, frames=1001, seed=1), step=0.2)]).require_even_times("next_step")


def test_a_sample_with_nan_can_be_left_out():
    values = noise()
    values[3, 4] = np.nan
    data = make(values)
    with pytest.raises(PdeTextError, match=r"memory\.h5: sample 3 holds NaN.*frame 4"):
        data.frames(3, [0, -1])
    assert np.isfinite(data.select(samples=np.arange(12) != 3).fields).all()
