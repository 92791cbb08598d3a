"""Safetensors files that carry JSON notes and a checksum, and are written whole or not at all."""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from pdetext_lib.errors import PdeTextError
from pdetext_lib.files import write_whole


def save_tensors(path: Path, tensors: dict[str, Tensor], notes: dict[str, Any]) -> None:
    plain = {name: value.detach().cpu().contiguous().clone() for name, value in tensors.items()}
    written = json.dumps(notes)
    write_whole(path, safetensors.torch.save(plain, {"notes": written, "sha256": checksum(plain, written)}))


def load_tensors(path: Path, remedy: str = "") -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            metadata = file.metadata() or {}
    except (OSError, safetensors.SafetensorError) as error:
        raise PdeTextError(f"{path} is missing or damaged ({error}). {remedy}") from error
    if metadata.get("sha256") != checksum(tensors, metadata.get("notes", "")):
        raise PdeTextError(f"{path} is damaged: its checksum does not match. {remedy}")
    return tensors, json.loads(metadata["notes"])


def checksum(tensors: dict[str, Tensor], notes: str = "") -> str:
    digest = hashlib.sha256(notes.encode())
    for name, value in sorted(tensors.items()):
        digest.update(f"{name}{value.dtype}{tuple(value.shape)}".encode())
        digest.update(value.cpu().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
