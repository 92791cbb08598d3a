"""Users' own backbones, encoders and losses."""

import subprocess
import sys

import cloudpickle
import numpy as np
import pytest
import torch
from torch import nn

import pdetext_lib as pt
from pdetext_lib.surrogate.registry import TABLES
from pdetext_lib.training.assembly import code_digests

TINY = {"steps": 4, "batch_size": 4, "progress": False}


@pytest.fixture(autouse=True)
def own_names_are_forgotten():
    before = {role: dict(table) for role, table in TABLES.items()}
    yield
    for role, table in TABLES.items():
        table.clear()
        table.update(before[role])


def stencil(base=pt.Backbone):
    """Made in a function, so that like a notebook's class it cannot be imported."""

    class Stencil(base):
        def __init__(self, layout, size=3):
            super().__init__()
            self.stencil = nn.Conv2d(layout.channels, layout.channels, size, padding="same")
            self.gain = nn.Linear(layout.text_width + 1, 1)

        def forward(self, state, condition):
            change = self.stencil(state.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
            gain = self.gain(torch.cat([condition.text, condition.lead[:, None]], 1))
            return state + gain[:, None, None] * change

    return Stencil


class Lengths(pt.Encoder):
    def prepare(self, texts):
        return {"vector": torch.tensor([[len(text) / 300] for text in texts])}


class Diffusivity(pt.Encoder):
    needs_values = True

    def prepare(self, texts):
        return {"vector": torch.tensor([[100 * text.problem.term(pt.Diffusion).diffusivity] for text in texts])}


@pytest.mark.parametrize(("base", "encoder"), [(pt.Backbone, Lengths), (nn.Module, Diffusivity)])
def test_classes_train_and_load_once_they_are_registered(small_heat, tmp_path, base, encoder):
    kind = stencil(base)
    model = pt.train(small_heat, kind, encoder, path=tmp_path, sizes={"size": 5}, **TINY)
    assert model.network.backbone.stencil.kernel_size == (5, 5)
    text, start = small_heat.descriptions()[0], small_heat.fields[0, 0]
    del TABLES["model"]["Stencil"]
    with pytest.raises(pt.PdeTextError, match=r"needs the backbone 'Stencil'.*register"):
        pt.load_model(tmp_path)
    pt.register(stencil(base))
    np.testing.assert_array_equal(pt.load_model(tmp_path).predict(text, start), model.predict(text, start))


def test_a_cell_takes_its_classes_to_another_process():
    pt.register("mine")(stencil(nn.Module))
    (cell,) = pt.grid("heat", model="mine", encoder="none")
    script = (
        "import pickle, sys; from pdetext_lib.training.assembly import code_digests; "
        "print(code_digests(pickle.load(sys.stdin.buffer)))"
    )
    worker = subprocess.run([sys.executable, "-c", script], input=cloudpickle.dumps(cell), capture_output=True)
    assert worker.stdout.decode().strip() == str(code_digests(cell)), worker.stderr.decode()


def test_mistakes_in_a_class_name_their_cause(small_heat):
    class Pooled(stencil()):
        def forward(self, state, condition):
            return super().forward(state, condition).mean((1, 2), keepdim=True)

    class Peeking(Diffusivity):
        needs_values = False

    class Listed(pt.Encoder):
        def prepare(self, texts):
            return [len(text) for text in texts]

    for options, cause in (
        ({"model": Pooled}, r"Pooled.forward must return \(batch, x, y, channel\)"),
        ({"model": nn.Linear(1, 1)}, "class Linear itself"),
        ({"model": Lengths}, "kind of encoder"),
        ({"encoder": Peeking}, "needs_values"),
        ({"encoder": Listed}, "dict of tensors"),
    ):
        with pytest.raises(pt.PdeTextError, match=cause):
            pt.train(small_heat, **{"model": stencil()} | options, **TINY)
    with pytest.raises(pt.PdeTextError, match="built-in"):
        pt.register(stencil(), "fno")
    with pytest.raises(pt.PdeTextError, match="does not tell one loss from another"):
        pt.grid("heat", loss=[nn.HuberLoss(delta=1), nn.HuberLoss(delta=2)])


def test_whole_problems_give_the_encoder_their_values():
    data = pt.generate("family", "transport", 5, resolution=8, frames=2, grid=32, progress=False)
    read, true = (pt.train(data, stencil(), encoder, **TINY) for encoder in ("numeric", "parameters"))
    vectors = [model.features_of(data, range(5))[0]["vector"] for model in (read, true)]
    torch.testing.assert_close(*vectors)
    assert read.settings.encoder == "numeric" and len(vectors[0].unique(dim=0)) == 5
    problem = pt.Problem.from_row(data.rows[0])
    predicted = read.predict(data.descriptions()[0])
    np.testing.assert_allclose(predicted, true.predict(problem), atol=1e-6)
    assert predicted.y[-1] == pytest.approx(problem.domain.y1 * 15 / 16)
    with pytest.raises(pt.PdeTextError, match="never learned a problem with this"):
        read.predict(pt.Problem(problem.terms, pt.Dirichlet("x * y"), problem.domain, 1), extrapolate=True)


def gain():
    class Gain(pt.Backbone):
        def __init__(self, layout):
            super().__init__()
            self.gain = nn.Parameter(torch.ones(()))

        def forward(self, state, condition):
            return self.gain * state

    return Gain


def signs(factors):
    """Ten checkerboards of mean 0, each frame of which is the first times a factor, with a masked corner."""
    board = (-1.0) ** np.indices((4, 4)).sum(0)
    board[:2, :2] = np.nan
    fields = np.linspace(1, 2, 10)[:, None, None, None] * np.reshape(factors, (-1, 1, 1)) * board
    return pt.load_data(fields, axes="sample time x y")


def test_a_loss_function_sets_the_optimum_and_sees_no_masked_cell(tmp_path):
    def half(prediction, truth):
        assert not prediction[:, :2, :2].any() and not truth[:, :2, :2].any()
        return (prediction - truth / 2).square().mean()

    options = {"steps": 60, "learning_rate": 0.05, "path": tmp_path, "progress": False}
    model = pt.train(signs([1, 0.8]), gain(), "none", loss=half, **options)
    assert model.network.backbone.gain.item() == pytest.approx(0.4, abs=0.02)
    del TABLES["loss"]["half"]
    assert pt.load_model(tmp_path).settings.loss == "half"
    for loss, cause in ((lambda a, b: a - b, "one for each sample"), (lambda a, b: b.mean(), "no gradient")):
        with pytest.raises(pt.PdeTextError, match=cause):
            pt.train(signs([1, 0.8]), gain(), "none", loss=loss, **TINY)


def test_unrolling_trains_on_the_model_s_own_output():
    """Over the frames 1, 0, 1, the squared errors g² + (g² - 1)² are least at g = √½. From true frames it is 0."""
    options = {"steps": 60, "learning_rate": 0.05, "loss": nn.MSELoss(), "progress": False}
    model = pt.train(signs([1, 0, 1]), gain(), "none", "next_step", unroll=2, **options)
    assert model.network.backbone.gain.item() == pytest.approx(0.5**0.5, abs=0.02)
    with pytest.raises(pt.PdeTextError, match="2 at most"):
        pt.train(signs([1, 0, 1]), gain(), "none", unroll=3)


def test_dropout_follows_the_seed(small_heat):
    class Dropping(stencil()):
        def forward(self, state, condition):
            return super().forward(nn.functional.dropout(state, 0.5, self.training), condition)

    first, second = (pt.train(small_heat, Dropping, "none", unroll=2, **TINY).history["train"] for _ in range(2))
    assert first.equals(second)
