"""A model on disk: `config.json` rebuilds it, `model.safetensors` has its weights, `reader.safetensors` its reader."""

import json
from pathlib import Path
from typing import Any

import torch

from pdetext_lib.errors import PdeTextError, check_choice
from pdetext_lib.files import PARTIAL, as_path, holds_other_files, migrated, sole_use, write_whole, writing
from pdetext_lib.models import BACKBONES
from pdetext_lib.models.backbone import Layout
from pdetext_lib.numerics.device import choose_device
from pdetext_lib.surrogate.model import Surrogate
from pdetext_lib.surrogate.network import Network
from pdetext_lib.tensor_files import checksum, load_tensors, save_tensors
from pdetext_lib.text.encoders import ENCODERS
from pdetext_lib.text.encoders.encoder import Encoder
from pdetext_lib.text.reader import Reader
from pdetext_lib.workers import rank_count, ranks_in_turn

FORMAT_VERSION = 2
CONFIG, WEIGHTS, READER = "config.json", "model.safetensors", "reader.safetensors"
SHIPPED = Path(__file__).parents[1] / "shipped"


def load_model(path: str | Path | None = None, *, device: str | None = None) -> Surrogate:
    """The model in a run's folder; without a path, the one that ships with the package."""
    folder = SHIPPED if path is None else as_path(path)
    config = stored_config(folder)
    if config is None:
        raise PdeTextError(f"{folder} holds no model: it has no {CONFIG} written by train or save.")
    weights, notes = load_tensors(folder / WEIGHTS, "Restore it, or delete the folder and train again.")
    try:
        model = rebuilt(folder, config)
        model.network.load_state_dict(weights)
    except (KeyError, TypeError, RuntimeError) as error:
        raise PdeTextError(f"{folder / CONFIG} does not describe the weights beside it: {error!r:.200}") from error
    model.notes = notes
    model.network.to(choose_device(device)).eval()
    return model


def stored_config(folder: Path) -> dict[str, Any] | None:
    if not (folder / CONFIG).is_file():
        return None
    try:
        config = json.loads((folder / CONFIG).read_bytes())
    except ValueError as error:
        raise PdeTextError(f"{folder / CONFIG} is damaged: {error}") from error
    if "pdetext_format" not in config:
        return None
    return migrated(folder, config, MIGRATIONS)


def _from_format_1(config: dict[str, Any]) -> dict[str, Any]:
    if config["settings"]["model"] == "paper":
        config["settings"]["model"] = "paper_v1"
    return config


MIGRATIONS = {1: _from_format_1}


def rebuilt(folder: Path, config: dict[str, Any]) -> Surrogate:
    """The stored model's structure, with untrained weights."""
    with torch.random.fork_rng(devices=[]):
        encoder = ENCODERS[check_choice("encoder", config["encoder_kind"], ENCODERS)](config["encoder"])
        network = build_network(config, encoder)
    return Surrogate(network, config, own_reader=Reader.load(folder / READER) if config["has_reader"] else None)


def build_network(config: dict[str, Any], encoder: Encoder) -> Network:
    layout, kind = Layout(**config["layout"]), BACKBONES[check_choice("model", config["settings"]["model"], BACKBONES)]
    return Network(encoder, kind(layout, **config["sizes"]), layout.channels)


def save_structure(model: Surrogate, folder: Path) -> None:
    write_whole(folder / CONFIG, json.dumps(model.config, indent=1).encode())
    if model.own_reader:
        with writing(folder / READER):
            model.own_reader.save(folder / f"{PARTIAL}reader")
            (folder / f"{PARTIAL}reader").replace(folder / READER)


def save_copy(model: Surrogate, path: str | Path) -> None:
    folder = as_path(path)
    with ranks_in_turn(folder):
        if rank_count() > 1 and _holds(folder, model):  # another process of this script saved it
            return
        if holds_other_files(folder):
            raise PdeTextError(f"{folder} is not empty. Choose another path, or delete it.")
        with sole_use(folder):
            save_structure(model, folder)
            save_tensors(folder / WEIGHTS, model.network.state_dict(), model.notes)


def _holds(folder: Path, model: Surrogate) -> bool:
    if not (folder / WEIGHTS).exists():
        return False
    weights, _ = load_tensors(folder / WEIGHTS)
    return checksum(weights) == checksum(model.network.state_dict())
