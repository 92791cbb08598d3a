"""The error that users see, and the checks that every layer shares."""

import difflib
import importlib
import math
import sys
from collections.abc import Collection
from numbers import Integral, Real
from types import ModuleType
from typing import Any


class PdeTextError(Exception):
    """Something that the user can put right; the message names the cause and the remedy."""


def check_choice(kind: str, name: Any, choices: Collection[str]) -> str:
    if isinstance(name, str) and name in choices:
        return name
    close = difflib.get_close_matches(str(name).lower(), list(choices), n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise PdeTextError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(map(repr, choices))}.")


def check_number(name: str, value: Any, *, at_least: float = -math.inf, above: float = -math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise PdeTextError(f"{name} must be a finite number, not {value!r}.")
    number = float(value)
    if number < at_least:
        raise PdeTextError(f"{name} must be at least {at_least:g}, not {number:g}.")
    if number <= above:
        raise PdeTextError(f"{name} must be greater than {above:g}, not {number:g}.")
    return number


def check_count(name: str, value: Any, *, at_least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < at_least:
        raise PdeTextError(f"{name} must be a whole number of at least {at_least}, not {value!r}.")
    return int(value)


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except Exception as error:
        package = module.partition(".")[0]
        lacking = (error.name or "") if isinstance(error, ModuleNotFoundError) else ""
        if lacking.partition(".")[0] == package and not sys.modules.get(package):
            fault, options = "which is not installed", ""
        else:
            fault, options = f"which is installed but fails to import ({type(error).__name__}: {error})", "--upgrade "
        raise PdeTextError(
            f'This needs {package}, {fault}. In a clone of pdetext, run: pip install {options}".[{extra}]"'
        ) from error
