"""Declaring the runs of a study."""

import hashlib
import itertools
import json
import math
import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pdetext_lib.errors import PdeTextError, check_choice
from pdetext_lib.surrogate.config import RunConfig
from pdetext_lib.surrogate.registry import TABLES, name_of, names_of
from pdetext_lib.text.encoders import ENCODERS

MAX_CELLS = 100_000
# A grid's axes, and the first columns of a study's tables.
CONFIG = ["data", "model", "encoder", "detail", "task", "pretrain", "seed", "steps", "batch_size"]
CONFIG += ["language_model", "learning_rate", "sizes", "loss", "unroll"]


@dataclass(frozen=True)
class Cell(RunConfig):
    """One run's settings, and the names of its data. Those that the encoder cannot use are reset to their defaults."""

    data: str  # a name among the study's datasets
    pretrain: str = field(default="", kw_only=True)  # another such name: start from the same run on those data

    def __post_init__(self) -> None:
        if not (isinstance(self.data, str) and isinstance(self.pretrain, str)):
            raise PdeTextError("data and pretrain are the names of datasets, such as 'heat'.")
        if self.augment or self.mix or not self.mixed_precision:
            raise PdeTextError("A study's tables have no column for augment, mix or mixed_precision. Use train.")
        kind = ENCODERS[check_choice("encoder", name_of("encoder", self.encoder), ENCODERS)]
        if kind.default_language_model is None:
            object.__setattr__(self, "language_model", None)
        super().__post_init__()
        if not kind.needs_text:
            object.__setattr__(self, "detail", "BCQ")

    @property
    def config(self) -> dict[str, Any]:
        """The fields, as they stand in a study's table."""
        shown = {"sizes": json.dumps(self.sizes, sort_keys=True), "loss": self.loss or "default"}
        return {name: getattr(self, name) for name in CONFIG} | shown

    @property
    def name(self) -> str:
        """The run's folder. It does not depend on the rest of the grid, so a study can grow."""
        words = f"{self.data:.40}-{self.model}-{self.encoder}-{self.detail}-{self.task}-seed{self.seed}"
        config = self.config
        if self.loss is None and self.unroll == 1:  # runs stored before these settings existed keep their names
            del config["loss"], config["unroll"]
        digest = hashlib.sha256(json.dumps(config).encode()).hexdigest()[:10]
        return f"{re.sub(r'[^A-Za-z0-9_]+', '-', words).strip('-')}-{digest}"

    @property
    def parent(self) -> Cell | None:
        return replace(self, data=self.pretrain, pretrain="") if self.pretrain else None


def grid(data: Any, **axes: Any) -> list[Cell]:
    """Every combination, the last axis changing fastest. An axis is a field of `Cell`: one value, or a list.

    Grids are lists, so they can be added, filtered and reordered.
    """
    listed: dict[str, Any] = {}
    for name, values in {"data": data, **axes}.items():
        several = isinstance(values, list | tuple | range | np.ndarray)
        listed[check_choice("axis", name, CONFIG)] = values[: MAX_CELLS + 1] if several else [values]
        if not 0 < math.prod(map(len, listed.values())) <= MAX_CELLS:
            raise PdeTextError(f"With the axis {name}, the grid is empty or past the limit of {MAX_CELLS:,} runs.")
    listed |= {role: names_of(role, listed[role]) for role in listed.keys() & TABLES}
    cells = (Cell(**dict(zip(listed, values, strict=True))) for values in itertools.product(*listed.values()))
    return list(dict.fromkeys(cells))
