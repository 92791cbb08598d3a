"""The equations, by name, and their descriptions."""

from typing import Any, cast

import numpy as np

from pdetext_lib.equations.burgers import Burgers
from pdetext_lib.equations.custom import DEFINED, custom_sentences
from pdetext_lib.equations.heat import Heat
from pdetext_lib.equations.navier_stokes import NavierStokes
from pdetext_lib.equations.schema import Schema
from pdetext_lib.equations.shallow_water import ShallowWater
from pdetext_lib.equations.system import Family, System, Values
from pdetext_lib.errors import PdeTextError, check_choice
from pdetext_lib.numerics.grids import Domain

Definitions = dict[str, dict[str, Any]]  # what is stored of users' own equations
BUILT_IN: dict[str, type[System]] = {kind.name: kind for kind in (Heat, Burgers, NavierStokes, ShallowWater)}
DETAILS = ("", "B", "C", "Q", "BC", "BQ", "CQ", "BCQ")


def family(name: str) -> Family:
    known = {**BUILT_IN, **DEFINED}
    return cast(Family, known[check_choice("equation", name, known)])


def domain_of(name: str, definitions: Definitions) -> Domain:
    return Domain(*definitions[name]["bounds"]) if name in definitions else BUILT_IN[name].domain


def duration_of(name: str, definitions: Definitions) -> float:
    return definitions[name]["duration"] if name in definitions else BUILT_IN[name].duration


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
    return _joined(check_system(system).sentences(), detail)


def describe_values(values: Values, detail: str = "BCQ", definitions: Definitions | None = None) -> str:
    if definitions and values["equation"] in definitions:
        return _joined(custom_sentences(definitions[values["equation"]], values), detail)
    return describe(family(values["equation"]).from_values(values), detail)


def _joined(sentences: dict[str, str], detail: str) -> str:
    return " ".join(sentences[part] for part in ("", *check_detail(detail)) if part in sentences)
