"""The number encodings, and the encoder for free captions."""

import json

import numpy as np
import pytest
import torch

import pdetext_lib as pt
from pdetext_lib.text import hub
from pdetext_lib.text.encoders import ENCODERS
from pdetext_lib.text.encoders.cdf import EmpiricalCdf
from pdetext_lib.text.encoders.encoder import Corpus

ENCODINGS = ["xval", "p10", "p1000", "b1999", "fp15", "prototype"]
TEXTS = [
    "The diffusivity is 0.004.",
    "The walls are held at -0.05, the diffusivity is 2e-3 and the speed is one half.",
    "Nothing is stated.",
]


def fitted(name, texts=TEXTS):
    torch.manual_seed(0)
    return ENCODERS[name].fit(Corpus(list(texts), [], {}), hub.MINILM).eval()


@torch.no_grad()
def encoded(encoder, *texts):
    return encoder(encoder.prepare(texts))


def tokens(name, value):
    return [token for token, _ in fitted(name).spell(value)]


@pytest.mark.parametrize("name", [*ENCODINGS, "captions"])
def test_a_text_encodes_alike_alone_padded_and_after_rebuilding(name):
    encoder = fitted(name)
    together = encoded(encoder, *TEXTS)
    assert together.shape == (3, encoder.width)
    torch.testing.assert_close(torch.cat([encoded(encoder, text) for text in TEXTS]), together, atol=1e-4, rtol=0)
    rebuilt = ENCODERS[name](json.loads(json.dumps(encoder.config))).eval()
    rebuilt.load_state_dict(encoder.state_dict())
    assert torch.equal(encoded(rebuilt, *TEXTS), together)


@pytest.mark.parametrize("name", [*ENCODINGS, "captions"])
def test_the_value_matters_and_its_spelling_does_not(name):
    spellings = ["0.004", "4e-3", "4 × 10^-3", "four thousandths", "0.003"]
    first, *same, other = encoded(fitted(name), *(f"The diffusivity is {number} here." for number in spellings))
    assert all(torch.allclose(vector, first, atol=1e-5) for vector in same)
    assert (other - first).norm() > 0.05


@pytest.mark.parametrize("name", ["xval", "p10", "captions"])
@pytest.mark.parametrize(
    ("text", "cause"), [("word " * 600, "limit is 512"), ("It is [??].", "blank"), ("It is 1e999.", "too large")]
)
def test_what_cannot_be_encoded_whole_is_refused(name, text, cause):
    with pytest.raises(pt.PdeTextError, match=cause):
        fitted(name).prepare([text])


@pytest.mark.parametrize(
    ("name", "value"), [("fp15", "1e7"), ("xval", "1e-13"), ("prototype", "1e13"), ("p10", "1e200")]
)
def test_a_size_past_the_encodings_reach_is_refused(name, value):
    with pytest.raises(pt.PdeTextError, match="holds sizes"):
        fitted(name).prepare([f"It is {value}."])


def test_an_unknown_word_keeps_its_place():
    ids = fitted("xval").prepare(["The viscosity is 0.004.", "The diffusivity is 0.004."])["ids"]
    assert (ids[0] != ids[1]).tolist() == [False, True, False, False, False]


def test_charton_s_example():
    e21 = 121  # counted from E-100
    assert tokens("p10", -6.02e23) == [1, 2 + 6, 2 + 0, 2 + 2, 12 + e21]
    assert tokens("p1000", -6.02e23) == [1, 2 + 602, 1002 + e21]
    assert tokens("b1999", -6.02e23) == [999 - 602, 1999 + e21]


@pytest.mark.parametrize(("name", "length"), [("p10", 5), ("p1000", 3), ("b1999", 2), ("fp15", 1)])
def test_digit_encodings_keep_exactly_three_digits(name, length):
    encoder = fitted(name)
    values = [0, *(sign * m * 10.0**e for sign in (1, -1) for m in range(100, 1000) for e in (-12, -3, -2, 4))]
    spelled = {tuple(token for token, _ in encoder.spell(value)) for value in values}
    assert len(spelled) == len(values)
    assert all(len(each) == length and 0 <= min(each) <= max(each) < encoder.number_tokens for each in spelled)
    assert encoder.spell(3.1416) == encoder.spell(3.14)
    assert encoder.spell(0.9996) == encoder.spell(1)


@pytest.mark.parametrize("size", [1e-8, 1e-4, 1, 1e6])
def test_xval_is_continuous_and_equally_sharp_at_every_size(size):
    below, at, double = encoded(fitted("xval"), *(f"It is {size * factor:.6e}." for factor in (0.9999, 1, 2)))
    assert (double - at).norm() > 0.5
    assert (below - at).norm() < 0.005


def test_the_number_head_learns_a_masked_value_from_the_other():
    texts = [f"The length is {value:.4g} and the time is {value * 1e-8:.4g}." for value in np.linspace(1, 9, 60)]
    encoder = fitted("xval", texts).train()
    features, optimizer = encoder.prepare(texts), torch.optim.Adam(encoder.parameters(), 2e-3)
    for step in range(200):
        optimizer.param_groups[0]["lr"] = 3e-3 * (1 - step / 200)
        optimizer.zero_grad()
        encoder.auxiliary_loss({name: rows[step % 4 :: 4] for name, rows in features.items()}).backward()
        optimizer.step()
    encoder.eval()
    assert encoder.predict_masked("The length is 7 and the time is [??].") == pytest.approx([7e-8], rel=0.15)
    assert encoder.predict_masked("The length is [??] and the time is 3e-8.") == pytest.approx([3], rel=0.15)


def test_the_cdf_gives_a_narrow_range_as_much_room_as_a_wide_one():
    rng = np.random.default_rng(0)
    cdf = EmpiricalCdf.fit([f"a {rng.uniform(300, 301)}, b {10 ** rng.uniform(-8, -2)}" for _ in range(400)])
    ranks = cdf.weights([1e-7, 1e-5, 1e-3, 300.25, 300.75]) @ cdf.ranks
    np.testing.assert_allclose(ranks, [1 / 12, 3 / 12, 5 / 12, 5 / 8, 7 / 8], atol=0.04)
    cdf.check(["a 300.9, b 1e-6"])
    for far in ("-4", "150", "320"):
        with pytest.raises(pt.PdeTextError, match=f"'{far}' is far"):
            cdf.check([f"a {far}, b 1e-6"])


@pytest.fixture(scope="module")
def heat():
    return pt.generate("paper", "heat", 100, resolution=16, frames=2, progress=False)


def test_free_captions_teach_which_number_matters(heat, tmp_path):
    """A decoy from the same range comes before or after the value that counts."""
    rng, forms = (
        np.random.default_rng(0),
        ["Spreading rate {0:.3g}, sensor noise {1:.3g}.", "Noise of {1:.3g}; it spreads at a rate of {0:.3g}."],
    )
    captions = [forms[rng.integers(2)].format(row["diffusivity"], rng.uniform(0.001, 0.01)) for row in heat.rows]
    data = pt.Dataset(heat.source, heat.times, heat.parameters[[]].assign(equation="ink"), "ink").with_captions(
        captions
    )
    options = {"task": "fixed_future", "steps": 120, "batch_size": 8, "sizes": {"widths": [16]}, "progress": False}
    model = pt.train(data, path=tmp_path, **options)
    assert model.settings.encoder == "captions"

    model, initial = pt.load_model(tmp_path), heat.fields[0, 0].values
    for form in forms:
        for rate, noise in [(0.002, 0.009), (0.009, 0.002)]:
            truth = pt.solve(pt.Heat(rate), times=[1], resolution=16)[0]
            assert model.predict(form.format(rate, noise), initial).max() == pytest.approx(float(truth.max()), rel=0.15)
    with pytest.raises(pt.PdeTextError, match="extrapolate=True"):
        model.predict(forms[0].format(4, 0.002), initial)
    assert np.isfinite(model.predict(forms[0].format(4, 0.002), initial, extrapolate=True)).all()


def test_training_with_random_masks_repeats_and_reloads(heat, tmp_path):
    options = {"encoder": "xval", "task": "fixed_future", "steps": 3, "sizes": {"widths": [16]}, "progress": False}
    first = pt.train(heat, **options).network.state_dict()
    pt.train(heat, path=tmp_path, **options)
    second = pt.load_model(tmp_path).network.state_dict()
    assert all(torch.equal(first[name], second[name]) for name in first)
