import json
import random
import re
from pathlib import Path

import numpy as np
import pytest
import torch

from pdetext_lib.equations import BUILT_IN, describe_values
from pdetext_lib.equations.ranges import Range
from pdetext_lib.equations.schema import Entry
from pdetext_lib.errors import PdeTextError
from pdetext_lib.problems.descriptions import DETAILS
from pdetext_lib.text.hub import MINILM, load_quick_encoder
from pdetext_lib.text.numbers import find_numbers
from pdetext_lib.text.reader import Reader, shipped_reader, train_reader
from pdetext_lib.text.reader.decoding import decode
from pdetext_lib.text.reader.grammar import Draft
from pdetext_lib.text.reader.training import fit, write_examples

WORDINGS = Path(__file__).parent / "wordings"
OWN_SCHEMA = {
    "allen_cahn": Entry(
        {"mobility": Range(1e-3, 1e-2, log=True), "well depth (ε)": Range(0.5, 2)}, ("periodic", "neumann")
    ),
    "dye": Entry({"k": Range(0.1, 0.9)}),
}


def own_describe(values, detail):
    if values["equation"] == "dye":
        return f"Dye fades in a 2 m tank at a bleaching rate of {values['k']:.6g}."
    walls = {"periodic": " The domain wraps around.", "neumann": " Nothing crosses the walls."}[values["boundary"]]
    numbers = f" Its mobility is {values['mobility']:.6g} and its wells are {values['well depth (ε)']:.6g} deep."
    return "The Allen-Cahn equation separates two phases." + walls * ("B" in detail) + numbers * ("C" in detail)


def rounded(value):
    return value if isinstance(value, str) else float(f"{value:.6g}")


@pytest.fixture(scope="module")
def reader():
    return shipped_reader()


@pytest.fixture(scope="module")
def own_reader():
    return train_reader(OWN_SCHEMA, own_describe)


@pytest.mark.parametrize("detail", DETAILS)
def test_reads_exactly_what_the_kits_sentences_state(reader, detail):
    rng = np.random.default_rng(1)
    rows = [{"equation": name} | BUILT_IN[name].draw(rng) for name in reader.schema for _ in range(40)]
    for row, reading in zip(rows, reader.read_many([describe_values(row, detail) for row in rows]), strict=True):
        stated = {"equation"} | (set(row) - {"boundary", "boundary_value"} if "C" in detail else set())
        if "B" in detail or len(reader.schema[row["equation"]].boundaries) == 1:
            stated |= {"boundary", "boundary_value"} & set(row)
        assert reading.values == {name: rounded(row[name]) for name in stated}
        assert set(row) - stated <= set(reading.unstated)


def test_values_and_spans(reader):
    text = "2-D heat, edges pinned to 2e-2, diffusivity 6.7e-3"
    reading = reader.read(text)
    assert reading.values == {
        "equation": "heat",
        "boundary": "dirichlet",
        "boundary_value": 0.02,
        "diffusivity": 0.0067,
    }
    words = {name: text[start:end] for name, (start, end) in reading.spans.items()}
    assert (words["boundary_value"], words["diffusivity"]) == ("2e-2", "6.7e-3")
    assert "heat" in words["equation"] and "pinned" in words["boundary"] and "heat" not in words["boundary"]
    assert repr(reading) == "Reading(equation=heat, boundary=dirichlet, boundary_value=0.02, diffusivity=0.0067)"


def test_implied_values_have_spans(reader):
    text = "Burgers with viscosity 1/250, advection 0.5 in both directions, and insulated walls"
    reading = reader.read(text)
    assert [reading.values[name] for name in ("boundary_value", "advection_x", "advection_y")] == [0, 0.5, 0.5]
    assert "insulated" in text[slice(*reading.spans["boundary_value"])]


@pytest.mark.parametrize(
    "formula",
    [
        "u_t = 0.01Δu − 0.5 u u_x + 0.2 u u_y",
        "u_t + 0.5 u u_x - 0.2 u u_y = 0.01 Δu",
        "u_t = 0.01 Δu - u(0.5 u_x - 0.2 u_y)",
    ],
)
def test_signs_follow_the_formula(reader, formula):
    values = reader.read(f"{formula}, periodic").values
    assert (values["diffusivity"], values["advection_x"], values["advection_y"]) == (0.01, 0.5, -0.2)


def test_partial_text_gives_hints(reader):
    reading = reader.read("A strongly diffusive heat equation, dt = 0.005")
    assert reading.values == {"equation": "heat"}
    assert reading.unstated == ("boundary", "boundary_value", "diffusivity")
    assert reading.hints == {"diffusivity": "high"}


def test_blanks(reader):
    reading = reader.read("Heat equation, periodic, diffusivity [??]")
    assert (reading.blanks, reading.unstated) == (((("diffusivity", 1),),), ())
    assert reading.values == {"equation": "heat", "boundary": "periodic"}
    blanks = reader.read("Burgers, advection [??] in both directions, diffusivity [??], periodic").blanks
    assert blanks == ((("advection_x", 1), ("advection_y", 1)), (("diffusivity", 1),))


@pytest.mark.parametrize("value", [50.0, -0.004, 3e-12, 0.0])
def test_the_words_decide_however_wild_the_value(reader, value):
    assert reader.read(f"Heat equation, periodic, diffusivity {value:g}").values["diffusivity"] == value


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "string"),
        (" \n", "empty"),
        ("heat \ud800", "Unicode"),
        ("heat " * 10**6, "limit is 2,000"),
        ("heat " * 300, "limit is 256"),
        ("Please water my plants on Thursday", "does not seem"),
        ("The wave equation on a torus", "never learned"),
        ("Heat equation in 3D, diffusivity 0.004", "never learned"),
        ("Heat equation, Robin walls, diffusivity 0.004", "never learned for heat"),
        ("Navier-Stokes, Dirichlet walls, viscosity 1e-5", "dirichlet boundaries"),
        ("Heat equation, periodic, diffusivity 0.004, beta = 0.006", "contradictory values for diffusivity"),
        ("Heat equation, periodic, diffusivity 0.004, seed [??]", "Could not tell"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_refusals_say_why(reader, text, cause):
    with pytest.raises(PdeTextError, match=cause):
        reader.read(text)


def test_read_many_names_the_faulty_text(reader):
    assert reader.read_many([]) == []
    with pytest.raises(PdeTextError, match="Text 1"):
        reader.read_many(["heat equation", "the wave equation"])
    with pytest.raises(PdeTextError, match="list of texts"):
        reader.read_many("heat equation")


def test_the_language_model_runs_once_for_each_wording(reader):
    seen, language_model = [], load_quick_encoder(MINILM)[1]
    with language_model.register_forward_hook(lambda _, __, out: seen.append(len(out.last_hidden_state))):
        readings = reader.read_many([f"heat, periodic, diffusivity {n}e-5" for n in range(100, 600)])
    assert seen == [1]
    assert readings[-1].values["diffusivity"] == 599e-5


def test_development_wordings(reader):
    rows = [json.loads(line) for line in (WORDINGS / "dev.jsonl").read_text(encoding="utf-8").splitlines()]
    verdicts = []
    for row in rows:
        try:
            values = reader.read(row.pop("text")).values
            verdicts.append(values == {name: value for name, value in row.items() if value is not None})
        except PdeTextError:
            verdicts.append(None)
    assert verdicts.count(True) >= 0.95 * len(rows)
    assert verdicts.count(False) <= 0.01 * len(rows)


def test_doubt_counts_only_when_it_changes_the_values():
    text = "heat 0.004"
    evidence = {("equation", "heat"): (0, 4)}
    sure = {"equation": [("heat", 1.0)], 0: [((("diffusivity", 1),), 1.0)]}
    harmless = sure | {"diffusivity": [("low", 0.5), ("high", 0.5)]}
    assert decode(text, find_numbers(text), harmless, evidence, BUILT_IN).values["diffusivity"] == 0.004
    split = sure | {0: [((("diffusivity", 1),), 0.55), ((("boundary_value", 1),), 0.45)]}
    with pytest.raises(PdeTextError, match="Unsure whether diffusivity"):
        decode(text, find_numbers(text), split, evidence, BUILT_IN)


def test_the_grammar_labels_what_it_writes():
    draft = Draft({"walls": ["insulated"]}, "heat", {}, random.Random(0), {"a": -0.5, "b": -0.25})
    example = draft.finish(draft.write("<equation heat> 64, a - #{-a}, b -#{-b}, <boundary=neumann @walls>"))
    assert example.text == "heat 64, a - 0.5, b -0.25, insulated"
    assert example.roles == [(), (("a", -1),), (("b", 1),)]
    assert example.answers == {"equation": "heat", "boundary": "neumann"}
    assert example.spans["boundary"] == [(27, 36)]


def test_generated_text_holds_no_leftover_syntax():
    examples = write_examples(BUILT_IN, describe_values, None, MINILM, count=3000, own_share=0.05, seed=1)
    assert len({example.text for example in examples}) > 2900
    assert not [example.text for example in examples if re.search("[\0\1␟␝␞¦↵\ue000-\uefff]|#{", example.text)]


def test_own_sentences_are_read_right(own_reader):
    rng = random.Random(5)
    for _ in range(20):
        row = {"equation": "allen_cahn", "boundary": rng.choice(["periodic", "neumann"])}
        row |= {"mobility": rng.uniform(1e-3, 1e-2), "well depth (ε)": rng.uniform(0.5, 2)}
        for values in (row, {"equation": "dye", "k": rng.uniform(0.1, 0.9)}):
            assert own_reader.read(own_describe(values, "BC")).values == {k: rounded(v) for k, v in values.items()}
    assert own_reader.read(own_describe(row, "")).unstated == ("boundary", "mobility", "well depth (ε)")


def test_own_equations_can_be_reworded(own_reader):
    reading = own_reader.read("Allen-Cahn with mobility = 2e-3, periodic")
    assert reading.values == {"equation": "allen_cahn", "boundary": "periodic", "mobility": 0.002}
    assert own_reader.read("dye, bleaching rate 0.3").values == {"equation": "dye", "k": 0.3}
    for text in ("Please water my plants on Thursday", "Heat equation, periodic, diffusivity 0.004"):
        with pytest.raises(PdeTextError):
            own_reader.read(text)


def test_saving_changes_nothing(own_reader, tmp_path):
    own_reader.save(tmp_path / "reader.safetensors")
    loaded = Reader.load(tmp_path / "reader.safetensors")
    text = "Allen-Cahn, mobility 0.004, no-flux walls"
    assert (loaded.schema, loaded.read(text)) == (OWN_SCHEMA, own_reader.read(text))
    (tmp_path / "cut").write_bytes((tmp_path / "reader.safetensors").read_bytes()[:9000])
    for name in ("cut", "absent"):
        with pytest.raises(PdeTextError, match="not a whole saved reader"):
            Reader.load(tmp_path / name)


def test_training_depends_only_on_its_seed():
    def weights(seed):
        examples = write_examples(OWN_SCHEMA, own_describe, None, MINILM, count=12, own_share=0.5, seed=seed)
        return fit(OWN_SCHEMA, examples, MINILM, epochs=1, review=1, batch=6, seed=seed).head.project.weight

    state = torch.get_rng_state()
    first = weights(0)
    assert torch.equal(state, torch.get_rng_state())
    torch.rand(3)
    assert torch.equal(first, weights(0)) and not torch.equal(first, weights(1))
