"""The equations, by name, and their descriptions."""

from typing import cast

import numpy as np

from pdetext_lib.equations.burgers import Burgers
from pdetext_lib.equations.heat import Heat
from pdetext_lib.equations.navier_stokes import NavierStokes
from pdetext_lib.equations.schema import Schema
from pdetext_lib.equations.shallow_water import ShallowWater
from pdetext_lib.equations.system import Family, System, Values
from pdetext_lib.errors import PdeTextError, check_choice

BUILT_IN: dict[str, type[System]] = {kind.name: kind for kind in (Heat, Burgers, NavierStokes, ShallowWater)}
DETAILS = ("", "B", "C", "Q", "BC", "BQ", "CQ", "BCQ")


def family(name: str) -> Family:
    return cast(Family, BUILT_IN[check_choice("equation", name, BUILT_IN)])


def builtin_schema() -> Schema:
    return {name: kind.entry for name, kind in BUILT_IN.items()}


def draw_values(name: str, rng: np.random.Generator) -> Values:
    return family(name).draw(rng, "varied").values


def check_detail(detail: str) -> str:
    """One of `DETAILS`, from its letters in any order or case."""
    ordered = "".join(sorted(detail.upper())) if isinstance(detail, str) else detail
    return check_choice("level of detail", ordered if ordered in DETAILS else detail, DETAILS)


def check_system(system: System) -> System:
    if not isinstance(system, System):
        raise PdeTextError(f"Expected a system such as Heat(diffusivity=0.004), not {system!r}.")
    return system


def describe(system: System, detail: str = "BCQ") -> str:
    """The system in words. `detail` adds its boundary (B), its coefficients (C) and its qualitative character (Q)."""
    sentences = check_system(system).sentences()
    return " ".join(sentences[part] for part in ("", *check_detail(detail)) if sentences.get(part))


def describe_values(values: Values, detail: str = "BCQ") -> str:
    return describe(family(values["equation"]).from_values(values), detail)
