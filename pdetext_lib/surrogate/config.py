"""A run's settings, and all else that is fixed when a model starts training."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import numpy as np

from pdetext_lib.errors import PdeTextError, check_choice, check_count, check_number
from pdetext_lib.files import as_path
from pdetext_lib.models import BACKBONES
from pdetext_lib.models.backbone import Layout
from pdetext_lib.problems.descriptions import check_detail
from pdetext_lib.surrogate.registry import RESERVED, TABLES, name_of
from pdetext_lib.surrogate.scope import Scope
from pdetext_lib.surrogate.tasks import TASKS
from pdetext_lib.text import hub
from pdetext_lib.text.encoders import ENCODERS

FORMAT_VERSION = 2
RETIRED = "paper_v1"  # the backbone that format 1 calls "paper"; it is not offered for new runs


@dataclass(frozen=True, kw_only=True)
class RunConfig:
    """The settings that decide a run's result, checked and in one spelling. `train` documents them."""

    model: str = "paper"
    encoder: str = "sentence"
    detail: str = "BCQ"
    task: str = "fixed_future"
    seed: int = 0
    steps: int = 1000
    batch_size: int = 16
    language_model: str | None = None
    learning_rate: float | None = None  # by default, the backbone's
    sizes: Mapping[str, Any] = field(default_factory=dict, hash=False)
    augment: bool = False
    mix: Mapping[str, float] = field(default_factory=dict, hash=False)
    mixed_precision: bool = True
    loss: str | None = None  # by default, the backbone's
    unroll: int = 1

    def __post_init__(self) -> None:
        settle = partial(object.__setattr__, self)
        settle("model", name_of("model", self.model))
        settle("encoder", name_of("encoder", self.encoder))
        settle("loss", name_of("loss", self.loss))
        if self.model != RETIRED:
            check_choice("model", self.model, [name for name in BACKBONES if name != RETIRED])
        check_choice("encoder", self.encoder, ENCODERS)
        check_choice("task", self.task, TASKS)
        settle("detail", check_detail(self.detail))
        settle("seed", check_count("seed", self.seed, at_least=0))
        settle("steps", check_count("steps", self.steps))
        settle("batch_size", check_count("batch_size", self.batch_size))
        settle("unroll", check_count("unroll", self.unroll))
        settle("language_model", self._full_language_model())
        if self.learning_rate is not None:
            settle("learning_rate", check_number("learning_rate", self.learning_rate, above=0))
        settle("sizes", _plain("sizes", self.sizes))
        shares = _plain("mix", self.mix).items()
        settle("mix", {name: check_number(f"The share of {name}", share, above=0) for name, share in shares})
        settle("augment", bool(self.augment))
        settle("mixed_precision", bool(self.mixed_precision))

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Users' own parts travel with their names, so that a Dask worker knows them."""
        own = {}
        for role, table in TABLES.items():
            name = getattr(self, role, None)
            if name in table and name not in RESERVED[role]:
                own[role] = table[name]
        return vars(self), own

    def __setstate__(self, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
        fields, own = state
        vars(self).update(fields)
        for role, part in own.items():
            TABLES[role][fields[role]] = part

    @property
    def rate(self) -> float:
        return self.learning_rate or BACKBONES[self.model].learning_rate

    def _full_language_model(self) -> str | None:
        default, name = ENCODERS[self.encoder].default_language_model, self.language_model
        if name is None:
            return default
        if default is None:
            raise PdeTextError(f"The encoder {self.encoder!r} uses no language model, so leave language_model out.")
        return str(as_path(name).resolve()) if as_path(name).is_dir() else hub.full_name(str(name))


def _plain(name: str, values: Any) -> dict[str, Any]:
    """The mapping as JSON will give it back."""
    try:
        return json.loads(json.dumps(dict(values), default=lambda value: np.asarray(value).tolist()))
    except (TypeError, ValueError) as error:
        raise PdeTextError(f"{name} must be a dict of numbers by name, not {values!r:.80}.") from error


@dataclass(frozen=True)
class ModelConfig:
    """What `config.json` holds."""

    settings: RunConfig
    requested_encoder: str  # "numeric", where `settings.encoder` is "captions" for want of a reader
    layout: Layout
    sizes: dict[str, Any]  # all of the backbone's
    channels: list[str]
    encoder: dict[str, Any]  # the encoder's own config
    has_reader: bool
    built_in: bool  # trained on the kit's own equations, in the kit's own words
    definitions: dict[str, dict[str, Any]]
    scopes: dict[str, Scope]
    digests: dict[str, str | None]  # of the data, code and starting weights behind the model
    own_code: list[str]  # the keys of `digests` that stand for the user's own classes
    paired: bool = False  # trained from inputs to outputs, not through time

    @property
    def is_input(self) -> np.ndarray:
        """For each channel."""
        return np.isin(range(len(self.channels)), self.layout.inputs)

    @property
    def given_channels(self) -> list[str]:
        """Those that an initial state must have. A steady problem needs its inputs alone."""
        is_steady = self.paired and self.layout.inputs
        return [self.channels[index] for index in self.layout.inputs] if is_steady else self.channels

    def to_json(self) -> dict[str, Any]:
        scopes = {equation: scope.to_json() for equation, scope in self.scopes.items()}
        return {"pdetext_format": FORMAT_VERSION} | asdict(self) | {"scopes": scopes}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> ModelConfig:
        fields = {name: value for name, value in stored.items() if name != "pdetext_format"}
        fields["settings"] = RunConfig(**stored["settings"])
        fields["layout"] = Layout(**stored["layout"])
        fields["scopes"] = {equation: Scope.from_json(scope) for equation, scope in stored["scopes"].items()}
        return cls(**fields)
