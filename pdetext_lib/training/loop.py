"""The loop itself: steps, validation, checkpoints and resuming."""

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import torch
from torch import Tensor
from tqdm.auto import tqdm

from pdetext_lib.errors import PdeTextError, check_choice
from pdetext_lib.models.backbone import Condition
from pdetext_lib.numerics.device import compiled, fast_dtype
from pdetext_lib.numerics.replay import stepping
from pdetext_lib.surrogate.model import WEIGHTS, Surrogate
from pdetext_lib.surrogate.provenance import is_generated
from pdetext_lib.tensor_files import load_tensors, save_tensors
from pdetext_lib.training.batches import Batch, Pairs, Picks
from pdetext_lib.training.losses import RelativeLoss, loss_of
from pdetext_lib.training.optimizers import OPTIMIZERS
from pdetext_lib.training.ranks import Ranks

CHECKPOINT = "checkpoint.safetensors"
CHECKPOINT_SECONDS = 60
QUIET_SECONDS = 10  # after a checkpoint, in which a validation brings no other
VALIDATIONS = 20
WORTH_COMPILING = 40_000 * 64 * 64  # grid points trained on
# The kit's own code whose steps are the same kernels every time, so that a GPU can replay them.
REPLAYABLE = {"FactFormer", "Modulated", "Fno", "DeepOnet"}
REPLAYABLE |= {"NoText", "Constant", "Sentence", "Llm", "Tokenizer", "Numeric", "Parameters"}
REPLAYED_STEPS, REPLAYED_VALUES = 100, 2**24  # the most that are drawn and launched together
DIVERGED = 1e4  # times the untrained loss
MAX_GRADIENT = 1.0
# On data other than the suites, no pair's error is divided by less than this share of the median size, so that a
# field that has faded or stands still cannot outweigh the rest.
LEAST_SHARE = 0.25


class Validation(NamedTuple):
    step: int
    train: float | None  # the mean loss since the last validation
    validation: float
    seconds: float


@dataclass
class Progress:
    step: int = 0
    best_step: int = 0
    seconds: float = 0.0
    losses: list[float] = field(default_factory=list)  # since the last validation
    history: list[Validation] = field(default_factory=list)


class Run:
    """Trains `model` in place. With a folder, the best weights and the latest checkpoint are kept there."""

    def __init__(self, model: Surrogate, training: Pairs, validation: Pairs, folder: Path | None, ranks: Ranks) -> None:
        self.model, self.network, self.settings = model, model.network, model.settings
        self.training, self.folder, self.ranks = training, folder, ranks
        self.precision = fast_dtype(ranks.device) if self.settings.mixed_precision else torch.float32
        kind = OPTIMIZERS[check_choice("optimizer", self.network.backbone.optimizer, OPTIMIZERS)]
        self.optimizer = kind(self.network, self.network.backbone.hidden_matrices(), self.settings.rate, self.precision)
        pairs = self.settings.steps * self.settings.batch_size
        points = model.shape[0] * model.shape[1]
        self.backbone = compiled(self.network.backbone, dynamic=False) if pairs * points >= WORTH_COMPILING else None
        count = max(8, min(max(pairs // 100, 32), 4 * len(validation.samples), 2**22 // points))
        self.held_out = validation.draw((0, 1), range(count))
        self.loss = loss_of(self.settings)
        if isinstance(self.loss, RelativeLoss) and not (model.config.built_in and is_generated(training.data)):
            probe = training.draw((0, 2), range(count))
            sizes = self.loss.size(self.network, probe.before, probe.after[:, 0])
            self.loss = replace(self.loss, floor=LEAST_SHARE * sizes.median().item())
        self.best: dict[str, Tensor] = {}
        self.state = Progress()
        if folder and (folder / CHECKPOINT).exists():
            self._resume(folder / CHECKPOINT)

    def finish(self, progress: bool, watch: Callable[[pd.DataFrame], None] | None) -> None:
        steps, state = self.settings.steps, self.state
        interval = max(1, min(10, steps // 2), steps // VALIDATIONS)
        most = self._steps_at_once()
        if not state.history:
            self.validate()
            self._save_best()
        started = last = time.monotonic()
        saved = -math.inf
        bar = tqdm(total=steps, initial=state.step, desc="Training", disable=not (progress and self.ranks.first))
        with bar, stepping(self.step, most, self.network.device) as take:
            for stretch, picks in self._picked_ahead(_stretches(state.step, steps, interval, most)):
                rates = torch.tensor([self.optimizer.rate_at((step + 0.5) / steps) for step in stretch])
                for loss, gradient in take(self.training.gather(picks), rates).tolist():
                    self._count(loss, gradient)
                now = time.monotonic()
                state.seconds += now - last
                last = now
                bar.set_postfix(loss=f"{loss:.3g}", refresh=False)
                bar.update(len(stretch))
                due = state.step % interval == 0 or state.step == steps
                if due:
                    self.validate()
                if (due and now - saved > QUIET_SECONDS) or now - max(saved, started) > CHECKPOINT_SECONDS:
                    self._checkpoint()
                    saved = now
                if due and watch and self.ranks.first:
                    self._show(watch)
        self.network.zero_grad()
        self.network.load_state_dict(self.best)
        self.network.eval()
        self.model.notes = self._notes()

    def step(self, batch: Batch, rate: Tensor) -> Tensor:
        """The loss and the size of its gradient. Nothing here may wait for the device, or it cannot be replayed."""
        self.network.train().zero_grad()
        with self._seeded():
            condition = self.network.condition(batch.features, batch.lead)
            extra = self.network.encoder.auxiliary_loss(batch.features)
            losses = self._losses(batch, condition, self._forward)
        loss = losses.sum() / self.settings.batch_size
        (loss + extra / self.ranks.count).backward()
        weights = [weight for weight in self.optimizer.parameters.values() if weight.grad is not None]
        self.ranks.add_up([loss.detach(), *(weight.grad for weight in weights)])  # type: ignore[list-item]
        gradient = torch.nn.utils.clip_grad_norm_(weights, MAX_GRADIENT)
        self.optimizer.step(rate)
        return torch.stack([loss.detach(), gradient])

    @torch.no_grad()
    def validate(self) -> None:
        condition = self.network.eval().condition(self.held_out.features, self.held_out.lead)
        loss = self._losses(self.held_out, condition, self.network.hop).mean().item()
        improved = not self.best or loss < min(row.validation for row in self.state.history)
        recent = sum(self.state.losses) / len(self.state.losses) if self.state.losses else None
        self.state.history.append(Validation(self.state.step, recent, loss, self.state.seconds))
        self.state.losses = []
        if improved:
            self.best = {name: value.clone() for name, value in self.network.state_dict().items()}
            self.state.best_step = self.state.step
        self.model.notes = self._notes()

    def _losses(self, batch: Batch, condition: Condition, hop: Callable[[Tensor, Condition], Tensor]) -> Tensor:
        """Each sample's mean over its hops, every one of which starts from what the one before predicted."""
        state, losses = batch.before, []
        for after, lead in zip(batch.after.unbind(1), condition.lead.unbind(1), strict=True):
            state = hop(state, condition._replace(lead=lead))
            losses.append(self.loss(self.network, state, batch.before, after))
        return losses[0] if len(losses) == 1 else torch.stack(losses).mean(0)

    def _forward(self, state: Tensor, condition: Condition) -> Tensor:
        with torch.autocast(self.ranks.device.type, self.precision, self.precision != torch.float32):
            return self.network(state, condition, self.backbone)

    @contextmanager
    def _seeded(self) -> Iterator[None]:
        """Whatever is random in a step, such as dropout, depends on the seed and the step alone."""
        seed = hash((self.settings.seed, self.state.step)) % 2**63
        on_gpu = self.network.device.type == "cuda" and not self._is_replayable()  # such code draws nothing there
        with torch.random.fork_rng(devices=[self.network.device] if on_gpu else []):
            torch.default_generator.manual_seed(seed)
            if on_gpu:
                with torch.cuda.device(self.network.device):
                    torch.cuda.manual_seed(seed)
            yield

    def _is_replayable(self) -> bool:
        kinds = {type(self.network.backbone), type(self.network.encoder)}
        known = all(kind.__module__.startswith("pdetext_lib.") and kind.__name__ in REPLAYABLE for kind in kinds)
        return known and isinstance(self.loss, RelativeLoss)

    def _steps_at_once(self) -> int:
        if not self._is_replayable() or self.network.device.type != "cuda" or self.ranks.count > 1 or self.backbone:
            return 1
        values = (1 + self.settings.unroll) * self.settings.batch_size * math.prod(self.model.shape)
        return max(1, min(REPLAYED_STEPS, REPLAYED_VALUES // values))

    def _picked_ahead(self, stretches: Iterator[range]) -> Iterator[tuple[range, Picks]]:
        places = self.ranks.share(self.settings.batch_size)

        def pick_next() -> tuple[range, Picks] | None:
            if stretch := next(stretches, None):
                return stretch, self.training.pick([(self.settings.seed, 0, step) for step in stretch], places)
            return None

        with ThreadPoolExecutor(1) as ahead:
            coming = ahead.submit(pick_next)
            while picked := coming.result():
                coming = ahead.submit(pick_next)
                yield picked

    def _count(self, loss: float, gradient: float) -> None:
        if not (math.isfinite(gradient) and loss < DIVERGED * max(abs(self.state.history[0].validation), 1)):
            self._save_best()
            kept = f" The best weights, from step {self.state.best_step}, are kept in {self.folder}."
            raise PdeTextError(
                f"Training diverged at step {self.state.step + 1}: the loss is {loss:.3g} and its gradient "
                f"{gradient:.3g}.{kept if self.folder else ''} Try a learning_rate below {self.settings.rate:g}, "
                "in another folder."
            )
        self.state.losses.append(loss)
        self.state.step += 1

    def _show(self, watch: Callable[[pd.DataFrame], None]) -> None:
        """A `watch` may stop the run by raising, and then no step is lost."""
        try:
            watch(self.model.history)
        except BaseException:
            self._checkpoint()
            raise

    def _notes(self) -> dict:
        return {"step": self.state.best_step, "history": self.state.history}

    def _save_best(self) -> None:
        if self.folder and self.ranks.first:
            save_tensors(self.folder / WEIGHTS, self.best, self._notes())

    def _checkpoint(self) -> None:
        self._save_best()
        if self.folder and self.ranks.first:
            parts = {"weights": self.network.state_dict(), "best": self.best, "optimizer": self.optimizer.state()}
            flat = {f"{part}:{name}": value for part, tensors in parts.items() for name, value in tensors.items()}
            save_tensors(self.folder / CHECKPOINT, flat, asdict(self.state))

    def _resume(self, path: Path) -> None:
        flat, state = load_tensors(path, f"Delete it to train from the start; {WEIGHTS} has the best weights so far.")
        self.state = Progress(**state)
        self.state.history = [Validation(*row) for row in self.state.history]
        parts: dict[str, dict[str, Tensor]] = {"weights": {}, "best": {}, "optimizer": {}}
        for key, value in flat.items():
            part, _, name = key.partition(":")
            parts[part][name] = value
        self.best = parts["best"]
        self.network.load_state_dict(parts["weights"])
        self.optimizer.restore(parts["optimizer"])


def _stretches(start: int, steps: int, interval: int, most: int) -> Iterator[range]:
    """The steps that remain, up to `most` at a time. No stretch runs past a multiple of `interval`."""
    while start < steps:
        stop = min(start + most, steps, start - start % interval + interval)
        yield range(start, stop)
        start = stop
