import base64
import io
import pickle
import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from PIL import Image

from pdetext_lib.data.load import load_data
from pdetext_lib.equations.navier_stokes import NavierStokes
from pdetext_lib.errors import PdeTextError
from pdetext_lib.problems.descriptions import describe

FIELDS = np.random.default_rng(0).normal(size=(3, 5, 6, 8))
RATES = [0.5, -1.25, 2e-8]
CAPTIONS = ["Slow; ν = 0,5", 'A "fast", cold run', "Nearly still; dull"]
PLAIN = 'rate,caption\n0.5,"Slow; ν = 0,5"\n-1.25,"A ""fast"", cold run"\n2e-8,Nearly still; dull\n'
EUROPEAN = 'rate;caption\n0,5;"Slow; ν = 0,5"\n-1,25;"A ""fast"", cold run"\n2,00E-08;"Nearly still; dull"\n'
TABBED = 'rate\tcaption\n0,5\tSlow; ν = 0,5\n−1,25\tA "fast", cold run\n2E-8\tNearly still; dull\n'


@pytest.fixture
def csv(tmp_path):
    def write(content):
        (tmp_path / "table.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "table.csv"

    return write


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        EUROPEAN,
        TABBED,
        EUROPEAN.replace(" ", "\xa0"),
        "\ufeff" + EUROPEAN.replace("\n", "\r\n"),
        EUROPEAN.replace("\n", "\n;\n\n"),
        "Runs, March 2026\n\n" + EUROPEAN,
        "Captions,\n" + PLAIN.replace("rate,caption", " Rate , CAPTION"),
        PLAIN.replace("\n", ",,\n"),
        "".join(f"{number},{PLAIN.splitlines()[row]}\n" for number, row in (("Sample", 0), (3, 3), (1, 1), (2, 2))),
        "".join(f"{number},{line}\n" for number, line in zip(("", 0, 1, 2), PLAIN.splitlines(), strict=True)),
    ],
)
def test_spreadsheet_spellings_give_one_result(content, csv):
    data = load_data(FIELDS, parameters=csv(content))
    assert data.parameters.drop(columns="equation").to_dict("list") == {"rate": RATES}
    assert data.descriptions() == load_data(FIELDS, captions=csv(content)).descriptions() == CAPTIONS


@pytest.mark.parametrize("key", ["run", "Case ID", "simulation"])
def test_runs_are_matched_by_number_and_every_column_reaches_the_text(key, csv):
    data = load_data(FIELDS, parameters=csv(f"{key},rate,metal\n3,3.0D-3,tin\n1,1.0D-3,lead\n2,2d-3,zinc\n"))
    assert data.descriptions()[0] == "The system is array. The value of rate is 0.001. The metal is lead."
    assert list(data.parameters["rate"]) == [0.001, 0.002, 0.003]


def test_single_columns_may_hold_unquoted_commas(csv):
    assert list(load_data(FIELDS, parameters=csv("My runs\nrate\n0,5\n-1,25\n2e-8\n")).parameters["rate"]) == RATES
    captions = ["Slow, warm", "Fast, cold", "Still, dull"]
    assert load_data(FIELDS, captions=csv("\n".join(["Caption", *captions]))).descriptions() == captions


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("rate\n1\n2\n", "2 rows.*3 samples"),
        ("rate\n1\n2\n3\n4\n", "4 rows.*3 samples"),
        ("sample,rate\n0,1\n1,2\n1,3\n", "no row for 2"),
        ("1,2\n3,4\n5,6\n", "no header"),
        ("", "no header"),
        ("a,b\n1,2\n3,0,5\n5,6\n", "line 3: 3 cells"),
        ("a;b\n1;1,250\n3;4\n5;6\n", "line 2: '1,250' is ambiguous"),
        ("a;b\n1;1.250\n3;0,5\n5;6\n", "line 2: '1.250' is ambiguous"),
        ("a,b\n1,2\n3,#DIV/0!\n5,6\n", "line 3.*not a plain number"),
        ("a,b\n1,2%\n3,4%\n5,6%\n", "line 2.*not a plain number"),
        ("a,b\n1,0.5 m/s\n3,1 m/s\n5,2 m/s\n", "line 2.*not a plain number"),
        ("a,b\n1,1/200\n3,1/400\n5,1/800\n", "line 2.*not a plain number"),
        ("run,b\n7,1\n3,2\n5,3\n", "'run' has no row for 1"),
        ("d,D\n1,2\n3,4\n5,6\n", "two columns"),
        ('a,caption\n1,x\n2,y\n3,"z\n', "quotation"),
        ("caption\ncafé\nb\nc\n".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_bad_tables_name_the_file_and_cause(content, cause, csv):
    with pytest.raises(PdeTextError, match=rf"table\.csv.*{cause}"):
        load_data(FIELDS, parameters=csv(content))


def test_a_csv_beside_the_data_is_read_and_matches_files_by_name(tmp_path):
    (tmp_path / "runs").mkdir()
    for name, values in zip("abc", FIELDS, strict=True):
        np.save(tmp_path / "runs" / f"{name}.npy", values[None])
    (tmp_path / "runs.csv").write_text("file,rate\nc.npy,3\na.npy,1\nb.npy,2\n")
    assert load_data(tmp_path / "runs").parameters.to_dict("list") == {"equation": ["runs"] * 3, "rate": [1, 2, 3]}
    with pytest.raises(PdeTextError, match="no text"):
        load_data(tmp_path / "runs", parameters={}).descriptions()


@pytest.mark.parametrize(("captions", "cause"), [(["a", "b"], "2 captions"), (["a", " ", "c"], "sample 1 is blank")])
def test_captions_must_cover_every_sample(captions, cause):
    with pytest.raises(PdeTextError, match=cause):
        load_data(FIELDS, captions=captions)


def test_a_template_describes_the_samples_and_any_other_numbers():
    table = pd.DataFrame({"Rate": RATES, "cells": [4, 5, 6], "metal": ["tin", "{cells}", "lead"]}, index=[7, 8, 9])
    data = load_data(FIELDS, parameters=table, template="{metal} at {rate}, {cells:d} cells, {{x}} {Rate:+.1e}")
    assert data.descriptions()[1] == "{cells} at -1.25, 5 cells, {x} -1.2e+00"
    describe_row = pickle.loads(pickle.dumps(data.describe_row))
    assert describe_row({"Rate": 1e-7, "cells": 8.0}, "BCQ") == "tin at 1e-07, 8 cells, {x} +1.0e-07"


@pytest.mark.parametrize(
    "template",
    ["{rate.real}", "{rate[0]}", "{rate!r}", "{}", "{0}", "{rate:{rate}}", "{rate:999999}", "{rate", "{speed}", ""],
)
def test_only_plain_fields_are_allowed(template):
    with pytest.raises(PdeTextError, match="template"):
        load_data(FIELDS, parameters={"rate": RATES}, template=template)


def test_a_template_must_show_every_samples_value():
    with pytest.raises(PdeTextError, match=r"every value.*as 0\.00"):
        load_data(FIELDS, parameters={"rate": [1e-5, 2e-5, 3e-5]}, template="{rate:.2f}")
    with pytest.raises(PdeTextError, match="sample 1"):
        load_data(FIELDS, parameters={"rate": [1, None, 3]}, template="{rate}")


def test_a_built_in_name_needs_the_built_in_parameters():
    flow = load_data(FIELDS, equation="navier_stokes", parameters={"viscosity": 1e-3, "forcing_amplitude": 0.1})
    assert flow.rows[0]["boundary"] == "periodic"
    assert flow.descriptions()[0] == describe(NavierStokes(1e-3, 0.1))
    with pytest.raises(PdeTextError, match=r"needs a value for diffusivity.*my_heat"):
        load_data(FIELDS, equation="heat", parameters={"boundary": "Periodic", "beta": RATES})


def test_a_file_that_only_shares_a_built_in_name_is_kept_apart(tmp_path):
    np.save(tmp_path / "heat.npy", FIELDS)
    named = load_data(tmp_path / "heat.npy", parameters={"boundary": "periodic", "diffusivity": 0.005})
    tagged = load_data(xr.DataArray(FIELDS, attrs={"equation": "Heat"}))
    assert named.rows[0]["equation"] == tagged.rows[0]["equation"] == "own_heat"


def test_the_display_says_what_the_data_hold_and_keeps_text_as_text():
    values = FIELDS[[0, 1, 0]]
    values[[0, 2], 0, -1, 0] = 99  # highest x, lowest y
    data = load_data(values, times=0.5, parameters={"<i>": RATES}, equation="<script>", captions=["<u>a</u>"] * 3)
    page = data._repr_html_()
    for fact in ("sample 3, time 5, x 6, y 8", "0 to 2 in steps of 0.5", "-1.25 to 0.5"):
        assert fact in page and fact in repr(data)
    assert "1 of 3 samples repeat an earlier one: 0=2" in page
    assert "&lt;script&gt;" in page and not re.search("<(script|i|u)>", page)
    picture = np.array(Image.open(io.BytesIO(base64.b64decode(re.search('base64,([^"]+)', page)[1]))))
    assert picture.shape == (96, 72, 4) and tuple(picture[-1, -1]) == (253, 231, 37, 255)


def test_the_display_reports_nan_instead_of_failing():
    assert "holds NaN" in load_data(FIELDS * np.nan, check=False)._repr_html_()


def test_a_split_column_sets_the_splits_and_stays_out_of_the_text():
    fields = np.random.default_rng(0).random((4, 2, 4, 4))
    data = load_data(fields, parameters={"Split": ["Test", "train", "train", "val"], "rate": [4, 3, 2, 1]})
    assert list(data.splits) == ["test", "train", "train", "validation"]
    assert "test" not in data.descriptions()[0].lower()
    assert list(data.select(samples=data.parameters.sort_values("rate")["rate"] < 2).parameters["rate"]) == [1]
    with pytest.raises(PdeTextError, match="'holdout'"):
        load_data(fields, parameters={"split": ["holdout", "train", "train", "train"]})


def test_decimals_without_a_header_are_refused_for_that(tmp_path):
    (tmp_path / "runs.csv").write_text("0.1,1\n0.2,2\n")
    with pytest.raises(PdeTextError, match="no header row"):
        load_data(np.zeros((2, 2, 4, 4)), parameters=tmp_path / "runs.csv")
