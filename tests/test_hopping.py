"""The shipped network's symmetries, and the command that trains it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import pdetext_lib as pt
from pdetext_lib.general.grids import seen
from pdetext_lib.general.scaling import scaled
from pdetext_lib.models.hopping import layers
from pdetext_lib.models.hopping.setting import flipped, negated, transposed
from pdetext_lib.training.general import __main__ as command
from pdetext_lib.training.general import calibration, corpus, loop


def general(x="x", y="y", left="left", right="right", bottom="bottom", top="top", turn=lambda a, b: (a, b), sign=1):
    """One lopsided problem, in whichever axes and sign are named."""
    velocity, steepening = turn(0.3, -0.2), turn(sign * 0.5, sign * 0.1)
    terms = [pt.Diffusion(0.01), pt.Advection(*velocity), pt.SelfAdvection(*steepening), pt.Reaction(1, sign * 2, -3)]
    walls = {
        left: pt.Dirichlet(f"{sign} * {y}"),
        right: pt.Neumann(sign * 0.4),
        bottom: pt.Robin(3, f"{sign} * {x}"),
        top: pt.Dirichlet(sign * 0.2),
    }
    initial = f"{sign} * exp(-20*(({x} - 0.1)**2 + 2*({y} + 0.2)**2))"
    problem = pt.Problem([*terms, pt.Source(f"{sign} * ({x} + {y}**2)")], walls, initial=initial)
    return scaled(problem, seen(problem, problem.initial).values, 1.0)


@pytest.mark.parametrize(
    ("symmetry", "image"),
    [
        (flipped, {"x": "(-x)", "left": "right", "right": "left", "turn": lambda a, b: (-a, b)}),
        (
            transposed,
            {"x": "y", "y": "x", "left": "bottom", "right": "top", "bottom": "left", "top": "right"}
            | {"turn": lambda a, b: (b, a)},
        ),
        (negated, {"sign": -1}),
    ],
)
def test_a_symmetry_gives_the_setting_of_the_mirrored_problem(symmetry, image):
    original, expected = general(), general(**image)
    setting, state = symmetry(original.setting, original.state)
    torch.testing.assert_close(state, expected.state, atol=1e-4, rtol=1e-4)
    for ours, theirs in zip(setting.tensors(), expected.setting.tensors(), strict=True):
        if ours.shape == (1, 64, 64):  # a mode's sign is arbitrary
            ours, theirs = ours.abs(), theirs.abs()
        torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


def test_the_induced_flow_is_that_of_the_stream_function():
    k = 2 * np.pi / 64
    x, y = torch.meshgrid(torch.arange(64.0), torch.arange(64.0), indexing="ij")
    flow = layers.induced_flow((5 * k**2 * torch.sin(k * x) * torch.sin(2 * k * y))[None, None])[0]
    torch.testing.assert_close(flow[0], 2 * k * torch.sin(k * x) * torch.cos(2 * k * y), atol=1e-5, rtol=0)
    torch.testing.assert_close(flow[1], -k * torch.cos(k * x) * torch.sin(2 * k * y), atol=1e-5, rtol=0)


def test_the_command_trains_resumes_and_leaves_a_model(tmp_path, monkeypatch):
    monkeypatch.setattr(command, "ROUND", ("scalar",))
    monkeypatch.setattr(command, "ProcessPoolExecutor", lambda *_: ThreadPoolExecutor(1))
    monkeypatch.setitem(corpus.PARTS, "scalar", ("diffusion",) * 8)
    monkeypatch.setattr(calibration, "STEPS", 5)
    monkeypatch.setattr(loop, "REPORTS", 1)
    steps = []
    for minutes in (0.002, 0.002, 0.03):
        command.main(tmp_path, minutes=minutes, rounds=1, batch_size=2, device="cpu")
        steps.append(pt.load_model(tmp_path / "model").notes["steps"])
    torch.set_flush_denormal(False)
    assert 0 < steps[0] == steps[1] <= steps[2]
    assert np.isfinite(pt.load_model(tmp_path / "model").predict(pt.Heat(0.004), extrapolate=True)).all()
