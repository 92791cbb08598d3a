"""`train`: check the settings, then start, resume or reuse a run."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd
from torch import nn

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.errors import PdeTextError
from pdetext_lib.files import as_path, check_settings, holds_other_files, locked
from pdetext_lib.general.model import GeneralModel
from pdetext_lib.loading import load_model
from pdetext_lib.numerics.device import default_device, hardware
from pdetext_lib.surrogate.config import ModelConfig, RunConfig
from pdetext_lib.surrogate.model import WEIGHTS, Surrogate
from pdetext_lib.surrogate.provenance import FORMAT_1, Samples, format_1_digest, own_code
from pdetext_lib.surrogate.registry import LossFunction, name_of
from pdetext_lib.surrogate.storage import load_surrogate, stored_config
from pdetext_lib.surrogate.tasks import TASKS, AnyTime, FixedFuture
from pdetext_lib.text.encoders.encoder import Encoder
from pdetext_lib.training.assembly import Start, assemble, is_built_in, run_digests
from pdetext_lib.training.batches import Pairs
from pdetext_lib.training.calibration import calibrate_bounds, choose_strides
from pdetext_lib.training.fitness import check_dataset, check_same_problem
from pdetext_lib.training.loop import CHECKPOINT, Run
from pdetext_lib.training.losses import loss_of
from pdetext_lib.training.ranks import Ranks

Watch = Callable[[pd.DataFrame], None]


def train(
    data: Dataset,
    model: str | type[nn.Module] | None = None,
    encoder: str | type[Encoder] | None = None,
    task: str | None = None,
    steps: int = 1000,
    seed: int = 0,
    path: str | Path | None = None,
    *,
    detail: str = "BCQ",
    language_model: str | Path | None = None,
    start_from: Start | str | Path | None = None,
    batch_size: int = 16,
    learning_rate: float | None = None,
    loss: str | LossFunction | None = None,
    unroll: int = 1,
    sizes: Mapping[str, Any] | None = None,
    augment: bool = False,
    mix: Mapping[str, float] | None = None,
    mixed_precision: bool = True,
    device: str | None = None,
    progress: bool = True,
    watch: Watch | None = None,
) -> Surrogate:
    """Train on the data's training split, and return the weights that did best on its validation split.

    model, encoder, task: by default "modulated", "numeric" and "any_time" ("fixed_future" for the other models,
        unless they unroll). The first two may also be your own subclasses of `Backbone` and `Encoder`.
    path: a folder for the run. A finished run is reused, and an interrupted one resumes exactly.
    language_model: a Hugging Face name, a local folder, or "minilm", "mpnet", "smollm" or "llama".
    start_from: a model or its folder, to fine-tune; its model, encoder and task become the defaults.
    loss: "relative_l2", "relative_change", or a function(prediction, truth) of (batch, x, y, channel) tensors in the
        data's units, that returns their mean loss or one for each sample. By default, the backbone's.
    unroll: the hops in a row that each sample takes from its own predictions. Gradients pass through them all.
    sizes: overrides of the backbone's sizes, such as {"hidden": 64}.
    augment: also train on the built-in equations' symmetric copies.
    mix: each equation's share of the batches; by default, its share of the samples.
    watch: called with the history after each validation, as `live_loss()` is.
    """
    check_dataset(data)
    model_name, encoder_name = name_of("model", model), name_of("encoder", encoder)
    start = start_from
    if not (start is None or isinstance(start, Surrogate | GeneralModel)):
        start = load_model(start, device=device)
    parent = start if isinstance(start, Surrogate) else None
    if parent and list(data.channels) != parent.config.channels and set(data.channels) == set(parent.config.channels):
        data = data.select(channels=parent.config.channels)
    if model_name is None:
        model_name = _backbone_of(start)
    if encoder_name is None:
        encoder_name = parent.config.requested_encoder if parent else "numeric"
    if task is None and parent and not data.paired:
        task = parent.settings.task
    if task is None:
        takes_hops = model_name in ("modulated", "general") or unroll != 1
        task = AnyTime.name if takes_hops and not data.paired else FixedFuture.name
    if language_model is None and parent and encoder_name == parent.config.requested_encoder:
        language_model = parent.settings.language_model
    settings = RunConfig(
        model=model_name,
        encoder=encoder_name,
        detail=detail,
        task=task,
        seed=seed,
        steps=steps,
        batch_size=batch_size,
        language_model=language_model,  # type: ignore[arg-type]
        learning_rate=learning_rate,
        sizes=sizes or {},
        augment=augment,
        mix=mix or {},
        mixed_precision=mixed_precision,
        loss=name_of("loss", loss),
        unroll=unroll,
    )
    settings = replace(settings, learning_rate=settings.rate)
    _check_fit(data, settings, start)

    ranks = Ranks(device)
    folder = None if path is None else as_path(path)
    with default_device(ranks.device):
        if folder and (finished := _finished(folder, data, settings, start)):
            return finished
        with locked(folder) if folder and ranks.first else nullcontext():
            if folder and (finished := _finished(folder, data, settings, start)):
                return finished
            surrogate = assemble(data, settings, start)
            surrogate.config = replace(surrogate.config, digests=run_digests(data, surrogate.settings, start))
            surrogate.samples = Samples.of(data, parent.samples if parent else None)
            _fit(surrogate, data, folder, ranks, progress, watch)
    ranks.wait()
    return surrogate


def _backbone_of(start: Start | None) -> str:
    if isinstance(start, Surrogate):
        return start.settings.model
    return "general" if start else "modulated"


def _fit(
    model: Surrogate, data: Dataset, folder: Path | None, ranks: Ranks, progress: bool, watch: Watch | None
) -> None:
    model.network.to(ranks.device)
    held_out = data.split("validation")
    held_out = held_out[data.parameters["equation"].iloc[held_out].isin(model.scopes)]
    training = Pairs(model, data, data.split("train"), model.settings.augment)
    validation = Pairs(model, data, held_out if len(held_out) else data.split("train"))
    run = Run(model, training, validation, folder, ranks)
    ranks.wait()
    if folder and ranks.first:
        model.save_structure(folder)
    run.finish(progress, watch)
    if isinstance(model.task, AnyTime):
        choose_strides(model, validation)
    calibrate_bounds(model, validation)
    model.notes |= {"finished": True, "hardware": hardware(ranks.device), "processes": ranks.count}
    if folder and ranks.first:
        model.save_results(folder)
        (folder / CHECKPOINT).unlink(missing_ok=True)


def _check_fit(data: Dataset, settings: RunConfig, parent: Start | None) -> None:
    TASKS[settings.task].check(data)
    loss_of(settings)
    if settings.unroll > 1 and settings.task == FixedFuture.name:
        raise PdeTextError("fixed_future is a single hop, so it cannot unroll. Pass task='next_step' or 'any_time'.")
    if settings.unroll >= (frames := data.source.shape[1]):
        raise PdeTextError(f"{data.name} has {frames} frames, so unroll can be {frames - 1} at most.")
    if not len(data.split("train")):
        raise PdeTextError(f"{data.name} has no samples in its training split.")
    if parent and _backbone_of(parent) != settings.model:
        raise PdeTextError(f"start_from is a {_backbone_of(parent)} model, so it cannot become a {settings.model} one.")
    equations = set(data.parameters["equation"])
    if settings.mix and set(settings.mix) != equations:
        raise PdeTextError(f"mix must give a share for each of {sorted(equations)}, not {sorted(settings.mix)}.")
    reads_values = settings.encoder == "numeric" and "BC" in settings.detail
    has_values = reads_values or settings.encoder in ("none", "parameters")
    square = data.source.shape[2] == data.source.shape[3]
    if settings.augment and not (has_values and square and data.captions is None and is_built_in(data)):
        raise PdeTextError(
            "augment needs generated data of the built-in equations, and encoder='numeric' at detail BC or BCQ."
        )
    if len(data) == 1:
        warnings.warn(
            f"{data.name} is one trajectory, so nothing is held out. To have a test, train on data.windows(frames).",
            stacklevel=3,
        )


def _finished(folder: Path, data: Dataset, settings: RunConfig, parent: Start | None) -> Surrogate | None:
    """The folder's model, if it has finished. A folder that holds any other run is refused."""
    config = stored_config(folder)
    if config is None:
        if holds_other_files(folder):
            raise PdeTextError(f"{folder} already holds something that is not a pdetext run. Choose another path.")
        return None
    check_settings(folder, asdict(config.settings) | {"encoder": config.requested_encoder}, asdict(settings))
    model = None
    if FORMAT_1 not in config.digests:
        check_settings(folder, config.digests, run_digests(data, config.settings, parent))
    if (folder / WEIGHTS).exists() and not (folder / CHECKPOINT).exists():
        model = load_surrogate(folder)
    model = model if model and model.notes.get("finished") else None
    return _verified(folder, config, model, data, parent) if FORMAT_1 in config.digests else model


def _verified(
    folder: Path, config: ModelConfig, model: Surrogate | None, data: Dataset, parent: Start | None
) -> Surrogate:
    """A run of format 1, which recorded three frames of each trajectory and none of its code."""
    check_settings(folder, {"data": config.digests[FORMAT_1]}, {"data": format_1_digest(data, config.settings)})
    all_frames = config.built_in or config.settings.task == FixedFuture.name or data.source.shape[1] <= 3
    fine_tuned = parent or config.digests["starting model"]
    if not model or not all_frames or fine_tuned or own_code(config.settings):
        raise PdeTextError(
            f"{folder} holds a run of format 1, which recorded too little to tell whether this call would give the "
            f"same one. Open it as it is with load_model({str(folder)!r}), or train on another path."
        )
    check_settings(folder, {"channels": config.channels}, {"channels": list(data.channels)})
    for equation in model.scopes:
        check_same_problem(model, data, equation)
    model.samples = Samples.of(data, None)
    return model
