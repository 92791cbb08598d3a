"""Load language models by Hugging Face name or local folder, with errors that say what went wrong."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch

from pdetext_lib.errors import PdeTextError
from pdetext_lib.numerics.device import fast_dtype

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SMOLLM = "HuggingFaceTB/SmolLM2-135M"
SHORT_NAMES = {
    "minilm": MINILM,
    "mpnet": "sentence-transformers/all-mpnet-base-v2",
    "smollm": SMOLLM,
    "llama": "meta-llama/Llama-3.1-8B",
}


def full_name(name: str) -> str:
    return SHORT_NAMES.get(str(name).lower(), str(name))


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Load quietly, and turn the hub's failures into a `PdeTextError`."""
    from transformers.utils import logging

    bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError) as error:
        # A refusal is reported as a connection problem; the status is further down the chain.
        cause: BaseException | None = error
        while cause and getattr(getattr(cause, "response", None), "status_code", None) not in (401, 403):
            cause = cause.__cause__
        if cause:
            raise PdeTextError(
                f"Access to {name!r} was refused. Check the name; if the model is gated, accept its licence on "
                "huggingface.co and run `hf auth login`. Or pass a local folder as language_model."
            ) from error
        raise PdeTextError(
            f"The language model {name!r} could not be loaded. Check the name or folder; the first use of a name "
            f"needs the network. The loader said: {str(error).splitlines()[0]}"
        ) from error
    finally:
        if bars:
            logging.enable_progress_bar()


@cache
def load_tokenizer(name: str) -> Any:
    from transformers import AutoTokenizer

    with loading(name):
        return AutoTokenizer.from_pretrained(full_name(name))


def load_network(name: str, dtype: torch.dtype | str = torch.float32) -> Any:
    """A new frozen copy of the model, without its output head."""
    from transformers import AutoModel

    with loading(name):
        network = AutoModel.from_pretrained(full_name(name), dtype=dtype, use_safetensors=True)
    return network.eval().requires_grad_(False)


@cache
def load_encoder(name: str) -> tuple[Any, Any]:
    """The tokenizer and one frozen float32 model, shared by the whole process."""
    return load_tokenizer(name), load_network(name)


@cache
def load_quick_encoder(name: str) -> tuple[Any, Any]:
    """The same in this CPU's fastest precision, which is ample for telling words apart."""
    return load_tokenizer(name), load_network(name, fast_dtype(torch.device("cpu")))
