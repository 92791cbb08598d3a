"""Embeddings kept on disk, one small file for each language model and text."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version

import torch
from torch import Tensor

from pdetext_lib.errors import PdeTextError
from pdetext_lib.files import cache_folder
from pdetext_lib.numerics.device import choose_device
from pdetext_lib.tensor_files import load_tensors, save_tensors
from pdetext_lib.text import hub

RECIPE = 2  # raise it when an encoder's vectors change


def cached(kind: str, language_model: str, texts: Sequence[str], embed: Callable[[list[str]], Tensor]) -> Tensor:
    """`embed` runs only on texts that have no sound entry. A cache that cannot be written costs only time."""
    precision = [getattr(torch.backends, name).matmul.fp32_precision for name in ("cuda", "mkldnn")]
    key = RECIPE, kind, hub.full_name(language_model), hub.revision(language_model), _libraries(), precision
    folder = cache_folder() / "embeddings" / _digest(key)
    found = {}
    for text in dict.fromkeys(texts):
        with suppress(PdeTextError):
            tensors, _ = load_tensors(folder / _digest(text))
            found[text] = tensors["embedding"]
    if missing := [text for text in dict.fromkeys(texts) if text not in found]:
        with torch.autocast("cpu", enabled=False), torch.autocast(choose_device().type, enabled=False):
            embeddings = embed(missing).float().cpu()
        for text, embedding in zip(missing, embeddings, strict=True):
            found[text] = embedding
            with suppress(PdeTextError):
                save_tensors(folder / _digest(text), {"embedding": embedding}, {})
    return torch.stack([found[text] for text in texts])


@cache
def _libraries() -> tuple[str, str]:
    return version("transformers"), version("sentence-transformers")


def _digest(key: object) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()[:32]
