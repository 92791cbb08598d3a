"""An untrained model that fits the data, or a trained one adapted to it."""

import copy
import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.sentences import in_kit_words
from pdetext_lib.digests import code_digest
from pdetext_lib.equations import BUILT_IN, is_whole_problem
from pdetext_lib.errors import PdeTextError, check_choice
from pdetext_lib.general.model import GeneralModel
from pdetext_lib.models import BACKBONES
from pdetext_lib.models.backbone import Layout
from pdetext_lib.surrogate.config import ModelConfig, RunConfig
from pdetext_lib.surrogate.model import Surrogate
from pdetext_lib.surrogate.network import Network
from pdetext_lib.surrogate.provenance import classes_of, data_digests, own_code
from pdetext_lib.tensor_files import checksum
from pdetext_lib.text import hub
from pdetext_lib.text.encoders import ENCODERS
from pdetext_lib.text.encoders.encoder import Corpus, Description, Encoder, check_texts
from pdetext_lib.text.reader import Reader, shipped_reader, train_reader
from pdetext_lib.training.losses import loss_of
from pdetext_lib.training.survey import survey

SIMILAR = 10  # data within this factor of a parent's in scale, and this many of its scales in offset, keep its units


type Start = Surrogate | GeneralModel


def assemble(data: Dataset, settings: RunConfig, start: Start | None) -> Surrogate:
    parent = start if isinstance(start, Surrogate) else None
    samples = data.split("train")
    scopes, offset, scale = survey(data, samples)
    requested = settings.encoder
    kind = ENCODERS[requested]
    texts = data.descriptions(settings.detail) if kind.needs_text else [""] * len(data)
    rows = [data.rows[sample] for sample in samples]
    described = []
    for sample, row in zip(samples, rows, strict=True):
        described.append(Description(texts[sample], row if kind.needs_values else None, data.definitions))
    corpus = Corpus(described, rows, {equation: scope.entry for equation, scope in scopes.items()})
    if kind.needs_text:
        check_texts(corpus.texts)
    built_in = is_built_in(data)
    reader = None
    if kind.needs_values and any(scope.whole for scope in scopes.values()):
        reader = shipped_reader()
    elif kind.needs_values and kind.needs_text:
        reader = _reader(data, corpus, settings, built_in)
    if requested == "numeric" and reader is None:
        settings = replace(settings, encoder="captions")
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        kept = parent is not None and _has_same_encoder(parent, settings) and parent.network.encoder.serves(corpus)
        if parent and kept:
            encoder = copy.deepcopy(parent.network.encoder)
        else:
            encoder = ENCODERS[settings.encoder].fit(corpus, settings.language_model)  # type: ignore[arg-type]
        layout = _layout(data, settings, _width(encoder, corpus.texts[:2]), any(one.masked for one in scopes.values()))
        sizes = dict(parent.config.sizes if parent else BACKBONES[settings.model].sizes(layout))
        for name, size in settings.sizes.items():
            sizes[check_choice("size", name, sizes)] = size
        try:
            network = Network(encoder, BACKBONES[settings.model](layout, **sizes), layout)
        except (AssertionError, ArithmeticError, IndexError, RuntimeError, TypeError, ValueError) as error:
            raise PdeTextError(f"The sizes {sizes} do not make a {settings.model} model: {error}") from error
    if not any(weight.requires_grad for weight in network.parameters()):
        raise PdeTextError(f"The backbone {settings.model!r} has no weights to train.")
    network.offset.copy_(torch.from_numpy(offset))
    network.scale.copy_(torch.from_numpy(scale))
    if parent:
        _inherit(network, parent.network, kept)
    elif isinstance(start, GeneralModel):
        network.backbone.get_submodule("hop").load_state_dict(start.networks.hop.state_dict())
    config = ModelConfig(
        settings=settings,
        requested_encoder=requested,
        layout=layout,
        sizes=sizes,
        channels=list(data.channels),
        encoder=encoder.config,
        has_reader=reader is not None,
        built_in=built_in,
        definitions=data.definitions,
        scopes=scopes,
        digests={},
        own_code=own_code(settings),
        paired=data.paired,
    )
    return Surrogate(network, config, own_reader=reader)


def run_digests(data: Dataset, settings: RunConfig, parent: Start | None) -> dict[str, str | None]:
    """Of everything besides its settings that decides a run's result."""
    detail = settings.detail if ENCODERS[settings.encoder].needs_text else None
    start = None
    if parent:
        network = parent.network if isinstance(parent, Surrogate) else parent.networks
        start = checksum(network.state_dict())[:16]
    return {**data_digests(data, detail), **code_digests(settings), "starting model": start}


def code_digests(settings: RunConfig) -> dict[str, str]:
    digests = {part: code_digest(kind) for part, kind in classes_of(settings).items()}
    if settings.language_model and Path(settings.language_model).is_dir():
        digests["language model's folder"] = code_digest(hub.revision(settings.language_model))
    return digests | {"loss's code": code_digest(loss_of(settings))}


def is_built_in(data: Dataset) -> bool:
    """Whether the data are the kit's own equations in the kit's own words."""
    for equation in data.parameters["equation"].unique():
        if equation not in BUILT_IN or not in_kit_words(data.describe_row, equation):
            return False
    return not any(map(is_whole_problem, data.rows))


def _layout(data: Dataset, settings: RunConfig, text_width: int, masked: bool) -> Layout:
    x, y, channels = data.source.shape[2:]
    inputs = tuple(map(data.channels.index, data.inputs))
    return Layout(x, y, channels + masked, text_width, settings.task, inputs, masked)


@torch.no_grad()
def _width(encoder: Encoder, texts: list[Description]) -> int:
    """Of the encoder's vectors. A model is rebuilt from the encoder's `config`, so that is tried too."""
    name = type(encoder).__name__
    try:
        json.dumps(encoder.config)
    except (TypeError, AttributeError) as error:
        raise PdeTextError(f"{name} must pass super().__init__ a config that JSON can hold: {error}") from error
    features = encoder.prepare(texts)
    if not isinstance(features, dict) or not all(
        isinstance(values, Tensor) and values.shape[:1] == (len(texts),) for values in features.values()
    ):
        raise PdeTextError(f"{name}.prepare must return a dict of tensors, each with a row for every text.")
    device = next(iter(encoder.state_dict().values()), torch.empty(0)).device
    vectors = encoder.eval()({key: values.to(device) for key, values in features.items()})
    if vectors.ndim != 2 or len(vectors) != len(texts):
        raise PdeTextError(f"{name}.forward must return (batch, width), not {tuple(vectors.shape)}.")
    return vectors.shape[1]


def _reader(data: Dataset, corpus: Corpus, settings: RunConfig, built_in: bool) -> Reader | None:
    """A reader that gets the training text right. Free captions on other equations have none."""
    if set(corpus.schema) <= set(BUILT_IN):
        knows = all(set(entry.parameters) <= set(BUILT_IN[name].parameters) for name, entry in corpus.schema.items())
        if (
            knows
            and (built_in or all(entry.parameters for entry in corpus.schema.values()))
            and (built_in or not _misread(shipped_reader(), corpus))
        ):
            return shipped_reader()
    if data.captions is not None or data.describe_row is None:
        return None
    aliases = {name: stored.get("aliases", {}) for name, stored in data.definitions.items()}
    schema = {name: replace(entry, aliases=aliases.get(name, {})) for name, entry in corpus.schema.items()}
    reader = train_reader(schema, data.describe_row, rows=corpus.rows, seed=settings.seed)
    if fault := _misread(reader, corpus):
        raise PdeTextError(f"The reader could not learn these descriptions. {fault} Name each value in the sentence.")
    return reader


def _misread(reader: Reader, corpus: Corpus) -> str | None:
    try:
        readings = reader.read_many(corpus.texts)
    except PdeTextError as error:
        return str(error)
    for reading, row in zip(readings, corpus.rows, strict=True):
        for name, value in reading.values.items():
            truth = row.get(name, value)
            # A template may round its values.
            slack = 1e-2 * _span(corpus, row, name)
            if value != truth and not (
                isinstance(value, float) and math.isclose(value, truth, rel_tol=0.5, abs_tol=slack)
            ):
                return f"In {reading.text!r}, it takes {name} for {value!r}, not {truth!r}."
    return None


def _span(corpus: Corpus, row: dict[str, Any], name: str) -> float:
    span = corpus.schema[row["equation"]].parameters.get(name)
    return span.high - span.low if span else 0


def _has_same_encoder(parent: Surrogate, settings: RunConfig) -> bool:
    same_class = type(parent.network.encoder) is ENCODERS[settings.encoder]
    return same_class and parent.settings.language_model == settings.language_model


def _inherit(network: Network, parent: Network, same_encoder: bool) -> None:
    """Take every weight that still means the same, and the parent's units if the data are of similar size."""
    own = network.backbone.state_dict()
    stale = () if same_encoder else network.backbone.text_inputs
    fitting = {
        name: value
        for name, value in parent.backbone.state_dict().items()
        if name in own and value.shape == own[name].shape and not name.endswith(stale)
    }
    network.backbone.load_state_dict(fitting, strict=False)
    if same_encoder and parent.scale.shape == network.scale.shape:
        offset, scale = parent.offset.cpu(), parent.scale.cpu()
        similar_scale = (network.scale / scale).log().abs() < math.log(SIMILAR)
        if (similar_scale & ((network.offset - offset).abs() < SIMILAR * scale)).all():
            network.offset.copy_(offset)
            network.scale.copy_(scale)
