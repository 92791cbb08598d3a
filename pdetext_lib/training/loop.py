"""The loop itself: steps, validation, checkpoints and resuming."""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import Tensor
from tqdm.auto import tqdm

from pdetext_lib.errors import PdeTextError
from pdetext_lib.numerics.device import compiled, fast_dtype
from pdetext_lib.surrogate.model import Surrogate
from pdetext_lib.surrogate.storage import WEIGHTS
from pdetext_lib.tensor_files import load_tensors, save_tensors
from pdetext_lib.training.batches import Batch, Pairs
from pdetext_lib.training.losses import pair_losses
from pdetext_lib.training.optimizers import OPTIMIZERS
from pdetext_lib.training.ranks import Ranks

CHECKPOINT = "checkpoint.safetensors"
CHECKPOINT_SECONDS = 60
VALIDATIONS = 20
WORTH_COMPILING = 40_000 * 64 * 64  # grid points trained on
DIVERGED = 1e4  # times the untrained loss


class Run:
    """Trains `model` in place. With a folder, the best weights and the latest checkpoint are kept there."""

    def __init__(self, model: Surrogate, training: Pairs, validation: Pairs, folder: Path | None, ranks: Ranks) -> None:
        self.model, self.network, self.settings = model, model.network, model.settings
        self.training, self.folder, self.ranks = training, folder, ranks
        self.precision = fast_dtype(ranks.device) if self.settings["mixed_precision"] else torch.float32
        kind = OPTIMIZERS[self.network.backbone.optimizer]
        self.optimizer = kind(self.network, self.settings["learning_rate"], self.precision)
        pairs, points = self.settings["steps"] * self.settings["batch_size"], model.shape[0] * model.shape[1]
        self.backbone = compiled(self.network.backbone, dynamic=False) if pairs * points >= WORTH_COMPILING else None
        count = max(8, min(max(pairs // 100, 32), 4 * len(validation.samples), 2**22 // points))
        self.held_out = validation.draw((0, 1), range(count))
        self.best: dict[str, Tensor] = {}
        self.state: dict[str, Any] = {"step": 0, "best_step": 0, "losses": [], "history": [], "seconds": 0.0}
        if folder and (folder / CHECKPOINT).exists():
            self._resume(folder / CHECKPOINT)

    def finish(self, progress: bool, watch: Callable[[pd.DataFrame], None] | None) -> None:
        steps, seed, places = (
            self.settings["steps"],
            self.settings["seed"],
            self.ranks.share(self.settings["batch_size"]),
        )
        interval = max(1, min(10, steps // 2), steps // VALIDATIONS)
        if not self.state["history"]:
            self.validate()
        saved = last = time.monotonic()
        hidden = not (progress and self.ranks.first)
        with (
            tqdm(total=steps, initial=self.state["step"], desc="Training", disable=hidden) as bar,
            ThreadPoolExecutor(1) as ahead,
        ):
            coming = ahead.submit(self.training.draw, (seed, 0, self.state["step"]), places)
            for step in range(self.state["step"], steps):
                batch, coming = coming.result(), ahead.submit(self.training.draw, (seed, 0, step + 1), places)
                loss = self.step(batch, (step + 0.5) / steps)
                self.state["losses"].append(loss)
                self.state["step"], now = step + 1, time.monotonic()
                self.state["seconds"], last = self.state["seconds"] + now - last, now
                bar.set_postfix(loss=f"{loss:.3g}", refresh=False)
                bar.update()
                if due := (step + 1) % interval == 0 or step + 1 == steps:
                    self.validate()
                if due or now - saved > CHECKPOINT_SECONDS:
                    self._checkpoint()
                    saved = now
                if due and watch and self.ranks.first:
                    watch(self.model.history)
        self.network.load_state_dict(self.best)
        self.network.eval()
        self.model.notes = self._notes()

    def step(self, batch: Batch, progress: float) -> float:
        self.network.train().zero_grad()
        with torch.random.fork_rng(devices=[]):  # for encoders that mask at random
            torch.default_generator.manual_seed(hash((self.settings["seed"], self.state["step"])) % 2**63)
            condition = self.network.condition(batch.features, batch.lead)
            extra = self.network.encoder.auxiliary_loss(batch.features)
        with torch.autocast(self.ranks.device.type, self.precision, self.precision != torch.float32):
            predicted = self.network(batch.before, condition, self.backbone)
        loss = pair_losses(self.network, predicted, batch.before, batch.after).sum() / self.settings["batch_size"]
        (loss + extra / self.ranks.count).backward()
        weights = [weight for weight in self.optimizer.parameters.values() if weight.grad is not None]
        self.ranks.add_up([loss.detach(), *(weight.grad for weight in weights)])  # type: ignore[list-item]
        gradient = torch.nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
        value, size = torch.stack([loss.detach(), gradient]).tolist()
        if not (math.isfinite(size) and value < DIVERGED * max(self.state["history"][0][2], 1)):
            kept = (
                f" The best weights, from step {self.state['best_step']}, are kept in {self.folder}."
                if self.folder
                else ""
            )
            raise PdeTextError(
                f"Training diverged at step {self.state['step'] + 1}: the loss is {value:.3g} and its gradient "
                f"{size:.3g}.{kept} Try a learning_rate below {self.settings['learning_rate']:g}, in another folder."
            )
        self.optimizer.step(progress)
        return value

    @torch.no_grad()
    def validate(self) -> None:
        before, after, lead, features = self.held_out
        predicted = self.network.eval().hop(before, self.network.condition(features, lead))
        loss, recent = pair_losses(self.network, predicted, before, after).mean().item(), self.state["losses"]
        improved = not self.best or loss < min(row[2] for row in self.state["history"])
        self.state["history"].append(
            [self.state["step"], sum(recent) / len(recent) if recent else None, loss, self.state["seconds"]]
        )
        self.state["losses"] = []
        if improved:
            self.best = {name: value.clone() for name, value in self.network.state_dict().items()}
            self.state["best_step"] = self.state["step"]
        self.model.notes = self._notes()
        if improved and self.folder and self.ranks.first:
            save_tensors(self.folder / WEIGHTS, self.best, self.model.notes)

    def _notes(self) -> dict:
        return {"step": self.state["best_step"], "history": self.state["history"]}

    def _checkpoint(self) -> None:
        if self.folder and self.ranks.first:
            parts = {"weights": self.network.state_dict(), "best": self.best, "optimizer": self.optimizer.state()}
            flat = {f"{part}:{name}": value for part, tensors in parts.items() for name, value in tensors.items()}
            save_tensors(self.folder / CHECKPOINT, flat, self.state)

    def _resume(self, path: Path) -> None:
        flat, self.state = load_tensors(
            path, f"Delete it to train from the start; {WEIGHTS} has the best weights so far."
        )
        weights, self.best, optimizer = (
            {key.partition(":")[2]: value for key, value in flat.items() if key.startswith(f"{part}:")}
            for part in ("weights", "best", "optimizer")
        )
        self.network.load_state_dict(weights)
        self.optimizer.restore(optimizer)
