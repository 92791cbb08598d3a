"""Training speed."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

import pdetext_lib as pt
from benchmarks.timing import compare, seconds
from pdetext_lib.metrics import relative_l2
from pdetext_lib.training.batches import Pairs
from pdetext_lib.training.loop import Run
from pdetext_lib.training.ranks import Ranks

BATCH = 16


def training_step() -> None:
    data = pt.generate("paper", "heat", 40, seed=5, progress=False)
    model = pt.train(data, "paper", "sentence", steps=1, batch_size=BATCH, progress=False)
    pairs, network = Pairs(model, data, data.split("train")), model.network
    batch, optimizer = pairs.draw((0,), range(BATCH)), torch.optim.Adam(network.parameters())

    def plain() -> None:
        optimizer.zero_grad()
        predicted = network(batch.before, network.condition(batch.features, batch.lead[:, 0]))
        loss = relative_l2(predicted, batch.after[:, 0]).mean()
        loss.backward()
        optimizer.step()
        loss.item()

    eager = seconds(plain)
    for length, steps in (("short", 100), ("long, so compiled", 10_000)):
        model.config = replace(model.config, settings=replace(model.settings, steps=steps))
        run = Run(model, pairs, pairs, None, Ranks(None))
        run.validate()
        ours = seconds(lambda run=run: run.step(pairs.draw((0,), range(BATCH)), torch.tensor(1e-3)).tolist())  # type: ignore[misc]
        compare(f"A step of the paper's model ({length})", ours, "plain eager loop", eager)


def against_fno(steps: int = 1500) -> None:
    """Fixed-future Burgers from varied states on 32×32. Both models are given the true parameters."""
    data = pt.generate("varied", "burgers", 500, seed=5, resolution=32, frames=2, progress=False)
    best, theirs = _train_fno(data, steps)
    for budget in (steps // 10, steps // 5, steps // 2, steps):
        start = time.perf_counter()
        model = pt.train(data, encoder="parameters", task="fixed_future", steps=budget, progress=False)
        ours, error = time.perf_counter() - start, pt.evaluate(model, data, split="validation")["value"].item()
        if error <= best or budget == steps:
            compare(f"Training to {error:.3g} in {budget} steps", ours, f"FNO to its best, {best:.3g}", theirs)
            return


def _train_fno(data: pt.Dataset, steps: int) -> tuple[float, float]:
    """The lowest validation error, and the training time until it was reached."""
    from neuralop.models import FNO

    table = pd.get_dummies(data.parameters.drop(columns="equation")).astype(float).fillna(0)
    values = torch.tensor(((table - table.mean()) / table.std()).to_numpy(), dtype=torch.float32)
    before, after = torch.tensor(data.fields.values).unsqueeze(2).unbind(1)
    inputs = torch.cat([before, values[..., None, None].expand(-1, -1, *before.shape[2:])], 1)
    torch.manual_seed(0)
    fno = FNO(n_modes=(16, 16), in_channels=inputs.shape[1], out_channels=1, hidden_channels=32)
    optimizer = torch.optim.AdamW(fno.parameters(), weight_decay=1e-4)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=steps)
    error: Callable[[np.ndarray], Tensor] = lambda rows: relative_l2(fno(inputs[rows]), after[rows]).mean()  # noqa: E731
    rng, start, history = np.random.default_rng(0), time.perf_counter(), []
    for step in range(1, steps + 1):
        optimizer.zero_grad()
        error(rng.choice(data.split("train"), BATCH)).backward()
        optimizer.step()
        schedule.step()
        if step % (steps // 20) == 0:
            with torch.no_grad():
                history.append((error(data.split("validation")).item(), time.perf_counter() - start))
    return min(history)
