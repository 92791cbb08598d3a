"""A digest of code and of everything it refers to, so that a stored result is never taken for that of edited code.

Bytecode is read, not source: it is what really runs, and a notebook's classes have no source file.
"""

import dis
import functools
import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch

LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
PLAIN = (str, bytes, int, float, complex, type(None), type(...), np.generic, slice, range, PurePath)
GLOBAL_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
BOOKKEEPING = {"__doc__", "__module__", "__firstlineno__", "__annotate_func__", "__annotations_cache__", "_abc_impl"}
BOOKKEEPING |= {"__slotnames__"}  # left on a class by copying or pickling an instance


class Registry[Item](dict[str, Item]):
    """What else a process happens to have defined. Code that merely refers to it does not change with it."""


def code_digest(*things: Any) -> str:
    """Changes with the logic, defaults, closures and globals of functions and classes, and with objects' attributes.

    Comments and docstrings do not count. An installed library's code counts by its name alone.
    """
    digest = hashlib.sha256()
    for token in _tokens(things, {}):
        digest.update(token if isinstance(token, bytes) else token.encode(errors="replace"))
        digest.update(b"\0")
    return digest.hexdigest()[:16]


def _tokens(thing: Any, seen: dict[int, Any]) -> Iterator[str | bytes]:
    if isinstance(thing, PLAIN):
        yield repr(thing)
    elif isinstance(thing, torch.Tensor):
        yield from _tokens(thing.detach().cpu().flatten().view(torch.uint8).numpy(), seen)
    elif isinstance(thing, np.ndarray) and thing.dtype.kind != "O":
        yield f"{thing.dtype}{thing.shape}"
        yield thing.tobytes()
    elif isinstance(thing, set | frozenset):
        yield from sorted(map(code_digest, thing))
    elif isinstance(thing, tuple):
        for part in thing:
            yield from _tokens(part, seen)
        yield ")"
    elif id(thing) not in seen:
        seen[id(thing)] = thing  # held, so that no later object takes its id
        yield _name(thing)
        yield from _tokens(_parts(thing), seen)


def _name(thing: Any) -> str:
    if isinstance(thing, type) and not _installed(thing.__module__):
        return thing.__name__  # a class sent to a Dask worker loses the rest
    return getattr(thing, "__qualname__", type(thing).__qualname__)


def _parts(thing: Any) -> tuple[Any, ...]:
    match thing:
        case Registry() | np.ufunc():  # a ufunc's attributes fill in as it is inspected
            return ()
        case Mapping():
            return tuple(thing.items())
        case list() | np.ndarray():
            return tuple(thing)
        case CodeType():
            return thing.co_code, thing.co_names, thing.co_consts[bool(thing.co_flags & inspect.CO_HAS_DOCSTRING) :]
        case MethodType():
            return thing.__func__, thing.__self__
        case staticmethod() | classmethod():
            return (thing.__func__,)
        case property():
            return (thing.fget,)
        case functools.partial():
            return thing.func, thing.args, thing.keywords
        case FunctionType():
            return _function_parts(thing)
        case type() if not _installed(thing.__module__):
            names = sorted(vars(thing).keys() - BOOKKEEPING)  # a class sent to a Dask worker loses their order
            return thing.__bases__, *((name, vars(thing)[name]) for name in names)
        case type() | ModuleType():
            return ()
        case _ if hasattr(thing, "__wrapped__"):  # a cached or compiled function
            return (thing.__wrapped__,)
        case _:
            return type(thing), _attributes(thing)


def _function_parts(function: FunctionType) -> tuple[Any, ...]:
    closure = tuple(cell.cell_contents for cell in function.__closure__ or () if "empty" not in repr(cell)[-8:])
    if _installed(function.__module__):
        return closure
    steps = list(_instructions(function.__code__))
    # `layout.x` has nothing to do with a notebook's own `x`.
    loaded = dict.fromkeys(step.argval for step in steps if step.opname in GLOBAL_LOADS)
    names = dict.fromkeys(step.argval for step in steps if step.opname == "LOAD_ATTR")
    used = [function.__globals__[name] for name in loaded if name in function.__globals__]
    own_modules = [one for one in (*used, *closure) if isinstance(one, ModuleType) and not _installed(one.__name__)]
    used += [vars(module)[name] for module in own_modules for name in names if name in vars(module)]
    return function.__code__, function.__defaults__, function.__kwdefaults__, closure, tuple(used)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _attributes(thing: Any) -> Any:
    """An object's state, without what it has cached or logs to."""
    if hasattr(thing, "__array__"):
        return np.asarray(thing)
    state = getattr(thing, "__dict__", {})
    return {name: value for name, value in state.items() if "cache" not in name and "logger" not in name}


def _installed(module: str | None) -> bool:
    """Whether a module is another library's. pdetext's own code counts in full, wherever it is installed."""
    package = (module or "__main__").partition(".")[0]
    if package in ("pdetext_lib", "__main__"):
        return False
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package in sys.stdlib_module_names or file.startswith(LIBRARIES)
