"""Names for users' own backbones, encoders and losses. A stored run holds the name and never the code."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from torch import Tensor, nn

from pdetext_lib.errors import PdeTextError
from pdetext_lib.models import BACKBONES
from pdetext_lib.models.backbone import Backbone
from pdetext_lib.text.encoders import ENCODERS
from pdetext_lib.text.encoders.encoder import Encoder

type LossFunction = Callable[[Tensor, Tensor], Tensor]

OWN_LOSSES: dict[str, LossFunction] = {}
TABLES: dict[str, dict[str, Any]] = {"model": BACKBONES, "encoder": ENCODERS, "loss": OWN_LOSSES}
RESERVED = {"model": tuple(BACKBONES), "encoder": tuple(ENCODERS), "loss": ("relative_l2", "relative_change")}
NAME = re.compile(r"\w[\w .+-]{0,59}")


def register(part: Any = None, name: Any = None) -> Any:
    """Name a backbone class, an encoder class or a loss function, for `train`, `grid` and `load_model`.

    The name is by default its own, and a later part of that name replaces it. As a decorator, it is `@register` or
    `@register("name")`. A study takes its parts along to Dask workers.
    """
    if part is None or isinstance(part, str):
        part, name = (None, name) if part is None else (name, part)
    if part is None:
        return partial(register, name=name)
    role = _role_of(part)
    name = _own_name(part) if name is None else name
    if not isinstance(name, str) or not NAME.fullmatch(name):
        raise PdeTextError(f"A name has up to 60 letters, digits, spaces and the signs _.+-, unlike {name!r:.80}.")
    if name in RESERVED[role]:
        raise PdeTextError(f"{name!r} names a built-in {role}. Give yours another, as in register(part, 'my_{name}').")
    is_plain = role == "model" and not issubclass(part, Backbone)
    TABLES[role][name] = type(part.__name__, (part, Backbone), {"__module__": part.__module__}) if is_plain else part
    return part


def name_of(role: str, part: Any) -> Any:
    """The name of a "model", "encoder" or "loss". A class or function that has none is registered under its own."""
    if not callable(part):
        return part
    if role != "loss" and isinstance(part, nn.Module):
        raise PdeTextError(f"Pass the class {type(part).__name__} itself, which is then built to fit the data.")
    if _role_of(part) != role:
        raise PdeTextError(f"{_own_name(part)} is a kind of {_role_of(part)}, so it cannot be the {role}.")
    for name, known in reversed(TABLES[role].items()):
        if known is part or getattr(known, "__bases__", None) == (part, Backbone):
            return name
    return _own_name(register(part))


def names_of(role: str, parts: Iterable[Any]) -> list[Any]:
    """For a study, whose runs are told apart by these names alone."""
    named: dict[str, Any] = {}
    names = []
    for part in parts:
        name = name_of(role, part)
        if callable(part) and (name == "lambda" or named.setdefault(name, part) is not part):
            raise PdeTextError(f"{name!r} does not tell one {role} from another. Name each with register(part, name).")
        names.append(name)
    return names


def _own_name(part: Any) -> str:
    return getattr(part, "__name__", type(part).__name__).strip("<>")


def _role_of(part: Any) -> str:
    if isinstance(part, type) and issubclass(part, nn.Module):
        return "encoder" if issubclass(part, Encoder) else "model"
    if isinstance(part, type | Backbone | Encoder) or not callable(part):
        raise PdeTextError(f"Expected a subclass of Backbone or Encoder, or a loss function, not {part!r:.80}.")
    return "loss"
