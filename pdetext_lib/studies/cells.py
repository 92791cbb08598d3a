"""Declaring the runs of a study."""

import hashlib
import itertools
import json
import re
from dataclasses import asdict, dataclass, field, fields, replace
from functools import partial
from typing import Any

from pdetext_lib.equations import check_detail
from pdetext_lib.errors import PdeTextError, check_choice, check_count, check_number
from pdetext_lib.models import BACKBONES
from pdetext_lib.text import hub
from pdetext_lib.text.encoders import ENCODERS
from pdetext_lib.training.train import TASKS

MAX_CELLS = 100_000


@dataclass(frozen=True)
class Cell:
    """One run. Most fields are `train`'s arguments; those that the encoder cannot use are reset to their defaults."""

    data: str  # a name among the study's datasets
    model: str = "paper"
    encoder: str = "sentence"
    detail: str = "BCQ"
    task: str = "fixed_future"
    pretrain: str = ""  # another such name: start from the same run on those data
    seed: int = 0
    steps: int = 1000
    batch_size: int = 16
    language_model: str | None = None
    learning_rate: float | None = None
    sizes: dict[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        settle = partial(object.__setattr__, self)
        if not (isinstance(self.data, str) and isinstance(self.pretrain, str) and isinstance(self.sizes, dict)):
            raise PdeTextError("data and pretrain are the names of datasets, such as 'heat'; sizes is a dict.")
        check_choice("model", self.model, BACKBONES)
        check_choice("task", self.task, TASKS)
        kind = ENCODERS[check_choice("encoder", self.encoder, ENCODERS)]
        detail, default = check_detail(self.detail), kind.default_language_model
        settle("detail", detail if kind.needs_text else "BCQ")
        settle("language_model", default and hub.full_name(self.language_model or default))
        for name, least in (("seed", 0), ("steps", 1), ("batch_size", 1)):
            settle(name, check_count(name, getattr(self, name), at_least=least))
        if self.learning_rate is not None:
            settle("learning_rate", check_number("learning_rate", self.learning_rate, above=0))

    @property
    def config(self) -> dict[str, Any]:
        """The fields, as they stand in a study's table."""
        return asdict(self) | {"sizes": json.dumps(self.sizes, sort_keys=True)}

    @property
    def name(self) -> str:
        """The run's folder. It does not depend on the rest of the grid, so a study can grow."""
        words = f"{self.data:.40}-{self.model}-{self.encoder}-{self.detail}-{self.task}-seed{self.seed}"
        digest = hashlib.sha256(json.dumps(self.config).encode()).hexdigest()[:10]
        return f"{re.sub(r'[^A-Za-z0-9_]+', '-', words).strip('-')}-{digest}"

    @property
    def parent(self) -> Cell | None:
        return replace(self, data=self.pretrain, pretrain="") if self.pretrain else None


CONFIG = [entry.name for entry in fields(Cell)]


def grid(data: Any, **axes: Any) -> list[Cell]:
    """Every combination, the last axis changing fastest. An axis is a field of `Cell`: one value, or a list.

    Grids are lists, so they can be added, filtered and reordered.
    """
    listed: dict[str, list[Any]] = {
        check_choice("axis", name, CONFIG): list(values) if isinstance(values, list | tuple | range) else [values]
        for name, values in {"data": data, **axes}.items()
    }
    count = 1
    for name, values in listed.items():
        if not 0 < (count := count * len(values)) <= MAX_CELLS:
            raise PdeTextError(f"With the axis {name}, the grid has {count:,} runs; it may have 1 to {MAX_CELLS:,}.")
    cells = (Cell(**dict(zip(listed, values, strict=True))) for values in itertools.product(*listed.values()))
    return list(dict.fromkeys(cells))
