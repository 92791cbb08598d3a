"""Embeddings kept on disk, one small file for each language model and text."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import torch
from torch import Tensor

from pdetext_lib.errors import PdeTextError
from pdetext_lib.files import cache_folder
from pdetext_lib.tensor_files import load_tensors, save_tensors


def cached(kind: str, language_model: str, texts: Sequence[str], embed: Callable[[list[str]], Tensor]) -> Tensor:
    """`embed` runs only on texts that have no sound entry. A cache that cannot be written costs only time."""
    # A local folder's files can change under the same name.
    files = sorted(Path(language_model).iterdir()) if Path(language_model).is_dir() else []
    version = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    folder = cache_folder() / "embeddings" / _digest((kind, language_model, version))
    found = {}
    for text in dict.fromkeys(texts):
        with suppress(PdeTextError):
            found[text] = load_tensors(folder / _digest(text))[0]["embedding"]
    if missing := [text for text in dict.fromkeys(texts) if text not in found]:
        for text, embedding in zip(missing, embed(missing).float().cpu(), strict=True):
            found[text] = embedding
            with suppress(PdeTextError):
                save_tensors(folder / _digest(text), {"embedding": embedding}, {})
    return torch.stack([found[text] for text in texts])


def _digest(key: object) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()[:32]
