"""Where tensors live, and when their code is compiled."""

import platform
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import torch

from pdetext_lib.errors import PdeTextError

_default: ContextVar[torch.device | None] = ContextVar("default device", default=None)


def choose_device(device: str | torch.device | None = None) -> torch.device:
    """The device asked for; by default that of `default_device`, or else CUDA when there is one."""
    if device is None:
        return _default.get() or torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError, TypeError) as error:
        raise PdeTextError(f"The device {device!r} is not available here. Use 'cpu', or leave it out.") from error


@contextmanager
def default_device(device: torch.device) -> Iterator[None]:
    """Inside, code that is told no device, such as an encoder's language model, runs on this one."""
    with _default.set(device):
        yield


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """`torch.compile`, running the plain function from then on if there is no working compiler."""
    from torch._dynamo.exc import BackendCompilerFailed, TritonUnavailableError
    from torch._inductor.exc import GPUTooOldForTriton, InvalidCxxCompiler, TritonMissing

    warnings.filterwarnings("ignore", "Torchinductor does not support code generation for complex")
    current = torch.compile(function, **options)

    def call(*arguments: Any) -> Any:
        nonlocal current
        try:
            return current(*arguments)
        except BackendCompilerFailed, InvalidCxxCompiler, TritonMissing, TritonUnavailableError, GPUTooOldForTriton:
            current = function
            return function(*arguments)

    return call


@cache
def fused(function: Callable[..., Any]) -> Callable[..., Any]:
    """One compiled kernel for every grid size. Plain arithmetic rounds exactly as it does uncompiled."""
    return compiled(function, dynamic=True)


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is several times slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type != "cpu":
        return f"{platform.machine()} {device.type.upper()}"
    return f"{platform.machine()} CPU, threads: {torch.get_num_threads()}"
