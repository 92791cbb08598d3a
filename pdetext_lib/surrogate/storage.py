"""Opening a stored model, of this format or an earlier one. `Surrogate.save` lists the files."""

import json
from pathlib import Path
from typing import Any

import torch

from pdetext_lib.digests import code_digest
from pdetext_lib.equations import migrated_definitions
from pdetext_lib.equations.family import Family
from pdetext_lib.errors import PdeTextError
from pdetext_lib.files import migrated
from pdetext_lib.models import BACKBONES
from pdetext_lib.models.modulated import Modulated
from pdetext_lib.numerics.device import choose_device, default_device
from pdetext_lib.surrogate.bounds import load_calibrations
from pdetext_lib.surrogate.config import RETIRED, ModelConfig
from pdetext_lib.surrogate.model import CALIBRATION, CONFIG, READER, SAMPLES, WEIGHTS, Surrogate
from pdetext_lib.surrogate.network import Network
from pdetext_lib.surrogate.provenance import FORMAT_1, Samples, classes_of, own_code
from pdetext_lib.tensor_files import load_tensors
from pdetext_lib.text.encoders import ENCODERS
from pdetext_lib.text.reader import Reader


def load_surrogate(folder: Path, device: str | None = None, check_code: bool = True) -> Surrogate:
    config = stored_config(folder)
    if config is None:
        raise PdeTextError(f"{folder} holds no model: it has no {CONFIG} written by train or save.")
    if check_code:
        _check_code(folder, config)
    weights, notes = load_tensors(folder / WEIGHTS, "Restore it, or train again on another path.")
    with default_device(choose_device(device)):
        try:
            network = _network(config, weights).to(choose_device()).eval()
        except (KeyError, TypeError, RuntimeError) as error:
            raise PdeTextError(f"{folder / CONFIG} does not describe the weights beside it: {error!r:.200}") from error
    families = [Family.from_json(stored, name) for name, stored in config.definitions.items()]
    reader = Reader.load(folder / READER, families) if config.has_reader else None
    recorded = FORMAT_1 not in config.digests or (folder / SAMPLES).exists()
    samples = Samples.load(folder / SAMPLES) if recorded else None
    calibrations = load_calibrations(folder / CALIBRATION) if notes.pop("calibrated", False) else {}
    return Surrogate(network, config, notes, reader, samples, calibrations)


def stored_config(folder: Path) -> ModelConfig | None:
    if not (folder / CONFIG).is_file():
        return None
    try:
        stored = json.loads((folder / CONFIG).read_bytes())
        if "pdetext_format" not in stored:
            return None
        stored = migrated(folder, stored, MIGRATIONS)
        _check_registered(folder, stored["settings"])
        return ModelConfig.from_json(stored)
    except (ValueError, KeyError, TypeError) as error:
        raise PdeTextError(f"{folder / CONFIG} is damaged: {error!r}") from error


def _check_registered(folder: Path, settings: dict[str, Any]) -> None:
    for part, name, known in (("backbone", settings["model"], BACKBONES), ("encoder", settings["encoder"], ENCODERS)):
        if name not in known:
            raise PdeTextError(
                f"{folder} needs the {part} {name!r}, and a stored model holds no code. Define that class, and name "
                f"it with pt.register(TheClass, {name!r})."
            )


def _check_code(folder: Path, config: ModelConfig) -> None:
    for part, kind in classes_of(config.settings).items():
        own = part in config.own_code or part in own_code(config.settings)
        if own and part in config.digests and config.digests[part] != code_digest(kind):
            raise PdeTextError(
                f"The {part} ({kind.__name__}), or code that it uses, has changed since {folder} was trained. Restore "
                "it, or train again on another path. If it still computes the same, pass check_code=False."
            )


def _network(config: ModelConfig, weights: dict[str, torch.Tensor]) -> Network:
    with torch.random.fork_rng(devices=[]):
        encoder = ENCODERS[config.settings.encoder](config.encoder)
        backbone = BACKBONES[config.settings.model](config.layout, **config.sizes)
    if FORMAT_1 in config.digests and isinstance(backbone, Modulated):
        weights = {name.replace("backbone.think.", "backbone.to_context."): value for name, value in weights.items()}
    network = Network(encoder, backbone, config.layout)
    network.load_state_dict(weights)
    return network


def _from_format_1(config: dict[str, Any]) -> dict[str, Any]:
    settings = config["settings"]
    if settings["model"] == "paper":
        settings["model"] = RETIRED
    config["requested_encoder"] = settings["encoder"]
    settings["encoder"] = config.pop("encoder_kind")
    config["digests"] = {FORMAT_1: settings.pop("data"), "starting model": settings.pop("start_from")}
    config["own_code"] = []
    config["definitions"] = migrated_definitions(config["definitions"])
    return config


MIGRATIONS = {1: _from_format_1}
