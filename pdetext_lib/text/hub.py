"""Load language models by Hugging Face name or local folder. What is cached needs no network."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, wraps
from pathlib import Path
from typing import Any

import torch

from pdetext_lib.errors import PdeTextError
from pdetext_lib.files import write_whole

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MPNET = "sentence-transformers/all-mpnet-base-v2"
SMOLLM = "HuggingFaceTB/SmolLM2-135M"
SHORT_NAMES = {"minilm": MINILM, "mpnet": MPNET, "smollm": SMOLLM, "llama": "meta-llama/Llama-3.1-8B"}
# Trained models and readers rest on these exact weights.
REVISIONS = {
    MINILM: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    MPNET: "e8c3b32edf5434bc2275fc9bab85f82640a19130",
    SMOLLM: "93efa2f097d58c2a74874c7e644dbc9b0cee75a2",
}
CONFIG = "config.json"
# The loaders make up defaults for these files, so a cache that lacks them would give wrong vectors, not an error.
TOKENIZER_FILES = ("tokenizer_config.json", "tokenizer.json")
SENTENCE_FILES = (*TOKENIZER_FILES, "modules.json")
HUB_TIMEOUT_SECONDS = 10


def full_name(name: str) -> str:
    return SHORT_NAMES.get(str(name).lower(), str(name))


def revision(name: str) -> str:
    """Which weights the name stands for: a commit, or the state of every file in a local folder."""
    name = full_name(name)
    if Path(name).is_dir():
        files = sorted(Path(name).resolve().rglob("*", recurse_symlinks=True))
        states = {file: file.stat() for file in files if file.is_file()}
        return repr([(file, state.st_size, state.st_mtime_ns, state.st_ctime_ns) for file, state in states.items()])
    if name in REVISIONS:
        return REVISIONS[name]
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    with loading(name):
        config = try_to_load_from_cache(name, CONFIG)
        if not isinstance(config, str):
            _check_hub(name)
            config = hf_hub_download(name, CONFIG)
    return Path(config).parent.name


def cache_by_revision[Result](size: int | None = None) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """`lru_cache` for a function whose first argument names a language model, which may change under that name."""

    def decorate(function: Callable[..., Result]) -> Callable[..., Result]:
        @lru_cache(size)
        def remembered(_revision: str, *arguments: Any) -> Result:
            return function(*arguments)

        @wraps(function)
        def call(name: str, *arguments: Any) -> Result:
            return remembered(revision(name), name, *arguments)

        return call

    return decorate


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Load quietly, and turn the hub's failures into a `PdeTextError`."""
    from transformers.utils import logging

    bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    except PdeTextError:
        raise
    except Exception as error:  # the hub, its HTTP client and the file readers share no base class
        if _status(error) in (401, 403):
            raise PdeTextError(
                f"Access to {name!r} was refused. Check the name; if the model is gated, accept its licence on "
                "huggingface.co and run `hf auth login`. Or pass a local folder as language_model."
            ) from error
        cause = str(error).strip().partition("\n")[0]
        raise PdeTextError(
            f"The language model {name!r} could not be loaded. Check the name or folder; the first use of a name "
            f"needs the network. The cause was {type(error).__name__}: {cause}"
        ) from error
    finally:
        if bars:
            logging.enable_progress_bar()


def _status(error: BaseException) -> int | None:
    """The HTTP status behind an error. A refusal is reported as a connection problem, with its status further down."""
    if (response := getattr(error, "response", None)) is not None:
        return response.status_code
    return _status(error.__cause__) if error.__cause__ else None


def _check_hub(name: str) -> None:
    """One request that fails at once, where the loaders would retry for minutes."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    get_hf_file_metadata(hf_hub_url(name, CONFIG), timeout=HUB_TIMEOUT_SECONDS)


def _download(name: str, commit: str, files: Sequence[str]) -> None:
    """Cache each file, or the fact that the model has none. Through a mirror, the hub's client fails to note that."""
    from huggingface_hub import hf_hub_download

    snapshot = Path(hf_hub_download(name, CONFIG, revision=commit)).parent
    for file in files:
        try:
            hf_hub_download(name, file, revision=commit)
        except Exception as error:
            if _status(error) != 404:
                raise
            write_whole(snapshot.parent.parent / ".no_exist" / commit / file, b"")


def _load(loader: Callable[..., Any], name: str, files: Sequence[str] = (), **options: Any) -> Any:
    """From the folder, or from the cache if it holds the model and `files`; only otherwise from the hub."""
    from huggingface_hub import try_to_load_from_cache

    name = full_name(name)
    with loading(name):
        if Path(name).is_dir():
            return loader(name, **options)
        commit = revision(name)
        config = try_to_load_from_cache(name, CONFIG, revision=commit)
        # The cache also answers for a file that it knows the model does not have.
        if isinstance(config, str) and all(try_to_load_from_cache(name, file, revision=commit) for file in files):
            with suppress(OSError, ValueError, TypeError):  # a download that was cut short
                return loader(str(Path(config).parent), **options)
        _check_hub(name)
        _download(name, commit, files)
        return loader(name, revision=commit, **options)


def model_file(name: str, file: str) -> Path:
    """One file of a model on the hub, from the cache if it is there."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(name, file, revision=revision(name))
    if isinstance(cached, str):
        return Path(cached)
    with loading(name):
        _check_hub(name)
        return Path(hf_hub_download(name, file, revision=revision(name)))


@cache_by_revision()
def load_tokenizer(name: str) -> Any:
    from transformers import AutoTokenizer

    return _load(AutoTokenizer.from_pretrained, name, TOKENIZER_FILES)


def load_network(name: str, dtype: torch.dtype | str = torch.float32) -> Any:
    """A new frozen copy of the model, without its output head."""
    from transformers import AutoModel

    network = _load(AutoModel.from_pretrained, name, dtype=dtype, use_safetensors=True)
    return network.eval().requires_grad_(False)


@cache_by_revision()
def load_sentence_model(name: str, device: torch.device) -> Any:
    from sentence_transformers import SentenceTransformer

    weights = {"use_safetensors": True, "dtype": torch.float32}
    return _load(SentenceTransformer, name, SENTENCE_FILES, device=str(device), model_kwargs=weights)


@cache_by_revision()
def load_encoder(name: str) -> tuple[Any, Any]:
    """The tokenizer and one frozen float32 model, shared by the whole process."""
    return load_tokenizer(name), load_network(name)
