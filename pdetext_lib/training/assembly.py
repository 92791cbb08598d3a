"""An untrained model that fits the data, or a trained one adapted to it."""

import copy
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.digests import code_digest
from pdetext_lib.equations import BUILT_IN, describe_values, is_whole_problem
from pdetext_lib.errors import PdeTextError, check_choice
from pdetext_lib.models import BACKBONES
from pdetext_lib.models.backbone import Layout
from pdetext_lib.surrogate.config import ModelConfig, RunConfig
from pdetext_lib.surrogate.model import Surrogate
from pdetext_lib.surrogate.network import Network
from pdetext_lib.surrogate.provenance import classes_of, data_digests, own_code
from pdetext_lib.tensor_files import checksum
from pdetext_lib.text import hub
from pdetext_lib.text.encoders import ENCODERS
from pdetext_lib.text.encoders.encoder import Corpus, check_texts
from pdetext_lib.text.encoders.values import Parameters
from pdetext_lib.text.reader import Reader, shipped_reader, train_reader
from pdetext_lib.training.losses import pair_losses, size_for
from pdetext_lib.training.survey import survey

SIMILAR = 10  # data within this factor of a parent's in scale, and this many of its scales in offset, keep its units
FURTHEST = 2  # from the middle of a parent's range, in its widths, that its encoding of a value still serves


def assemble(data: Dataset, settings: RunConfig, parent: Surrogate | None) -> Surrogate:
    samples = data.split("train")
    scopes, offset, scale = survey(data, samples)
    requested = settings.encoder
    texts = data.descriptions(settings.detail) if ENCODERS[requested].needs_text else None
    corpus = Corpus(
        [texts[sample] for sample in samples] if texts else [],
        [data.rows[sample] for sample in samples],
        {equation: scope.entry for equation, scope in scopes.items()},
    )
    check_texts(corpus.texts)
    built_in = is_built_in(data)
    whole = any(map(is_whole_problem, corpus.rows))  # their walls and formulas fit in no vector of values
    if whole and requested == "parameters":
        raise PdeTextError("encoder='parameters' would drop these problems' walls and formulas. Use 'captions'.")
    reader = _reader(data, corpus, settings, built_in) if requested == "numeric" and not whole else None
    if requested == "numeric" and reader is None:
        settings = replace(settings, encoder="captions")
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        kept = parent is not None and _encoder_carries_over(parent, settings, corpus)
        if parent and kept:
            encoder = copy.deepcopy(parent.network.encoder)
        else:
            encoder = ENCODERS[settings.encoder].fit(corpus, settings.language_model)  # type: ignore[arg-type]
        layout = Layout(*data.source.shape[2:], encoder.width, settings.task)
        sizes = dict(parent.config.sizes if parent else BACKBONES[settings.model].sizes(layout))
        for name, size in settings.sizes.items():
            sizes[check_choice("size", name, sizes)] = size
        try:
            network = Network(encoder, BACKBONES[settings.model](layout, **sizes), layout.channels)
        except (AssertionError, ArithmeticError, IndexError, RuntimeError, TypeError, ValueError) as error:
            raise PdeTextError(f"The sizes {sizes} do not make a {settings.model} model: {error}") from error
    network.offset.copy_(torch.from_numpy(offset))
    network.scale.copy_(torch.from_numpy(scale))
    if parent:
        _inherit(network, parent.network, kept)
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
    )
    return Surrogate(network, config, own_reader=reader)


def run_digests(data: Dataset, settings: RunConfig, parent: Surrogate | None) -> dict[str, str | None]:
    """Of everything besides its settings that decides a run's result."""
    detail = settings.detail if ENCODERS[settings.encoder].needs_text else None
    start = checksum(parent.network.state_dict())[:16] if parent else None
    return {**data_digests(data, detail), **code_digests(settings), "starting model": start}


def code_digests(settings: RunConfig) -> dict[str, str]:
    digests = {part: code_digest(kind) for part, kind in classes_of(settings).items()}
    if settings.language_model and Path(settings.language_model).is_dir():
        digests["language model's folder"] = code_digest(hub.revision(settings.language_model))
    return digests | {"loss's code": code_digest(pair_losses, size_for(BACKBONES[settings.model]))}


def is_built_in(data: Dataset) -> bool:
    """Whether the data are the kit's own equations in the kit's own words."""
    if data.describe_row is None or not set(data.parameters["equation"]) <= set(BUILT_IN):
        return False
    if any(map(is_whole_problem, data.rows)):
        return False
    try:
        firsts = data.parameters.drop_duplicates("equation").index
        return all(data.describe_row(data.rows[i], "BCQ") == describe_values(data.rows[i]) for i in firsts)
    except KeyError, PdeTextError:
        return False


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


def _encoder_carries_over(parent: Surrogate, settings: RunConfig, corpus: Corpus) -> bool:
    encoder = parent.network.encoder
    if (parent.settings.encoder, parent.settings.language_model) != (settings.encoder, settings.language_model):
        return False
    if not isinstance(encoder, Parameters):
        try:
            encoder.check(corpus.texts)
        except PdeTextError:
            return False
        return True
    for name, entry in corpus.schema.items():
        known = encoder.schema.get(name)
        if not (
            known
            and set(entry.boundaries) <= set(known.boundaries)
            and entry.parameters.keys() <= known.parameters.keys()
        ):
            return False
        for key, span in entry.parameters.items():
            if any(abs(encoder.ranges[key].fraction(end) - 0.5) >= FURTHEST for end in (span.low, span.high)):
                return False
    return True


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
