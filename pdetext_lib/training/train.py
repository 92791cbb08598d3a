"""`train`: check the settings, then start, resume or reuse a run."""

import hashlib
import json
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.equations import check_detail
from pdetext_lib.errors import PdeTextError, check_choice, check_count, check_number
from pdetext_lib.files import as_path, check_settings, holds_other_files, sole_use
from pdetext_lib.models import BACKBONES
from pdetext_lib.numerics.device import default_device, hardware
from pdetext_lib.surrogate import storage
from pdetext_lib.surrogate.model import Surrogate
from pdetext_lib.tensor_files import checksum, save_tensors
from pdetext_lib.text import hub
from pdetext_lib.text.encoders import ENCODERS
from pdetext_lib.training.assembly import assemble, is_built_in
from pdetext_lib.training.batches import Pairs
from pdetext_lib.training.calibration import choose_strides
from pdetext_lib.training.loop import CHECKPOINT, Run
from pdetext_lib.training.ranks import Ranks

TASKS = ("next_step", "fixed_future", "any_time")


def train(
    data: Dataset,
    model: str | None = None,
    encoder: str | None = None,
    task: str | None = None,
    steps: int = 1000,
    seed: int = 0,
    path: str | Path | None = None,
    *,
    detail: str = "BCQ",
    language_model: str | Path | None = None,
    start_from: Surrogate | str | Path | None = None,
    batch_size: int = 16,
    learning_rate: float | None = None,
    sizes: Mapping[str, Any] | None = None,
    augment: bool = False,
    mix: Mapping[str, float] | None = None,
    mixed_precision: bool = True,
    device: str | None = None,
    progress: bool = True,
    watch: Callable[[pd.DataFrame], None] | None = None,
) -> Surrogate:
    """Train on the data's training split, and return the weights that did best on its validation split.

    model, encoder, task: by default "modulated", "numeric" and "any_time" ("fixed_future" for the other models).
    path: a folder for the run. A finished run is reused, and an interrupted one resumes exactly.
    language_model: a Hugging Face name, a local folder, or "minilm", "mpnet", "smollm" or "llama".
    start_from: a model or its folder, to fine-tune; its model, encoder and task become the defaults.
    sizes: overrides of the backbone's sizes, such as {"hidden": 64}.
    augment: also train on the built-in equations' symmetric copies.
    mix: each equation's share of the batches; by default, its share of the samples.
    watch: called with the history after each validation, as `live_loss()` is.
    """
    check_dataset(data)
    parent = start_from if start_from is None or isinstance(start_from, Surrogate) else storage.load_model(start_from)
    inherited = parent.settings if parent else {}
    model = check_choice("model", inherited.get("model", "modulated") if model is None else model, BACKBONES)
    encoder = check_choice("encoder", inherited.get("encoder", "numeric") if encoder is None else encoder, ENCODERS)
    if task is None:
        task = (
            "fixed_future"
            if data.paired
            else inherited.get("task", "any_time" if model == "modulated" else "fixed_future")
        )
    if language_model is None and encoder == inherited.get("encoder"):
        language_model = inherited["language_model"]
    if learning_rate is None:
        learning_rate = BACKBONES[model].learning_rate
    settings = {
        "model": model,
        "encoder": encoder,
        "task": check_choice("task", task, TASKS),
        "steps": check_count("steps", steps),
        "seed": check_count("seed", seed, at_least=0),
        "detail": check_detail(detail),
        "language_model": _language_model(encoder, language_model),
        "start_from": checksum(parent.network.state_dict())[:16] if parent else None,
        "batch_size": check_count("batch_size", batch_size),
        "learning_rate": check_number("learning_rate", learning_rate, above=0),
        "sizes": json.loads(json.dumps(dict(sizes or {}))),
        "augment": bool(augment),
        "mix": {name: check_number(f"The share of {name}", share, above=0) for name, share in (mix or {}).items()},
        "mixed_precision": bool(mixed_precision),
    }
    _check_fit(data, settings, parent)
    settings["data"] = _fingerprint(data, settings)

    ranks, folder = Ranks(device), None if path is None else as_path(path)
    if folder and (finished := _finished(folder, settings, str(ranks.device))):
        return finished
    with sole_use(folder) if folder and ranks.first else nullcontext():
        if folder and (finished := _finished(folder, settings, str(ranks.device))):
            return finished
        with default_device(ranks.device):
            surrogate = assemble(data, settings, parent)
        surrogate.network.to(ranks.device)
        held_out = data.split("validation")
        held_out = held_out[data.parameters["equation"].iloc[held_out].isin(surrogate.scopes)]
        training = Pairs(surrogate, data, data.split("train"), augment)
        validation = Pairs(surrogate, data, held_out if len(held_out) else data.split("train"))
        run = Run(surrogate, training, validation, folder, ranks)
        ranks.wait()
        if folder and ranks.first:
            storage.save_structure(surrogate, folder)
        run.finish(progress, watch)
        if task == "any_time":
            choose_strides(surrogate, validation, limit=min(100, 4 + steps * batch_size // 1000))
        surrogate.notes |= {"finished": True, "hardware": hardware(ranks.device), "processes": ranks.count}
        if folder and ranks.first:
            save_tensors(folder / storage.WEIGHTS, surrogate.network.state_dict(), surrogate.notes)
            (folder / CHECKPOINT).unlink(missing_ok=True)
    ranks.wait()
    return surrogate


def check_dataset(data: Dataset) -> None:
    if not isinstance(data, Dataset):
        raise PdeTextError(f"Expected a dataset from generate or load_data, not {type(data).__name__}.")


def check_times(data: Dataset, task: str) -> None:
    """Refuse data whose times do not suit the task."""
    if data.paired and task != "fixed_future":
        raise PdeTextError(f"{data.name} holds input/output pairs, which suit task='fixed_future' only.")
    if task == "next_step" or data.times.shape[1] < 2:
        data.require_even_times(task)
    spans = pd.Series(np.ptp(data.times, axis=1)).groupby(data.parameters["equation"])
    if task == "fixed_future" and (spans.max() > 1.001 * spans.min()).any():
        raise PdeTextError(f"{data.name} has uneven times: its samples run for different times. Use task='any_time'.")


def _check_fit(data: Dataset, settings: dict[str, Any], parent: Surrogate | None) -> None:
    check_times(data, settings["task"])
    if not len(data.split("train")):
        raise PdeTextError(f"{data.name} has no samples in its training split.")
    if parent and parent.settings["model"] != settings["model"]:
        raise PdeTextError(
            f"start_from is a {parent.settings['model']} model, so it cannot become a {settings['model']} one."
        )
    equations = set(data.parameters["equation"])
    if settings["mix"] and set(settings["mix"]) != equations:
        raise PdeTextError(f"mix must give a share for each of {sorted(equations)}, not {sorted(settings['mix'])}.")
    has_values = settings["encoder"] in ("none", "parameters") or (
        settings["encoder"] == "numeric" and "BC" in settings["detail"]
    )
    if settings["augment"] and not (
        has_values and data.captions is None and is_built_in(data) and data.source.shape[2] == data.source.shape[3]
    ):
        raise PdeTextError(
            "augment needs generated data of the built-in equations, and encoder='numeric' at detail BC or BCQ."
        )


def _language_model(encoder: str, name: str | Path | None) -> str | None:
    default = ENCODERS[encoder].default_language_model
    if name is None:
        return default
    if default is None:
        raise PdeTextError(f"The encoder {encoder!r} uses no language model, so leave language_model out.")
    return str(as_path(name).resolve()) if as_path(name).is_dir() else hub.full_name(str(name))


def _fingerprint(data: Dataset, settings: dict[str, Any]) -> str:
    words = data.descriptions(settings["detail"]) if ENCODERS[settings["encoder"]].needs_text else data.rows
    content = data.fingerprints, data.splits.tolist(), data.source.shape, words
    return hashlib.sha256(json.dumps(content, default=float).encode() + data.times.tobytes()).hexdigest()[:16]


def _finished(folder: Path, settings: dict[str, Any], device: str) -> Surrogate | None:
    config = storage.stored_config(folder)
    if config is None:
        if holds_other_files(folder):
            raise PdeTextError(f"{folder} already holds something that is not a pdetext run. Choose another path.")
        return None
    check_settings(folder, config["settings"], settings)
    if (folder / CHECKPOINT).exists() or not (folder / storage.WEIGHTS).exists():
        return None
    model = storage.load_model(folder, device=device)
    return model if model.notes.get("finished") else None
