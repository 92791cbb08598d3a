"""What the reader understood."""

from dataclasses import dataclass
from typing import Any

Span = tuple[int, int]
# The parameters that one written number sets: each equals the number times its sign. Empty if it is irrelevant.
Role = tuple[tuple[str, int], ...]


@dataclass(frozen=True, repr=False)
class Reading:
    """
    values: the equation, the boundary and each parameter that the text states or implies.
    spans: where each of those stands, as `text[start:end]`.
    unstated: what the equation needs and the text leaves open.
    hints: "low", "moderate" or "high", for the size (not the sign) of an unstated parameter described in words.
    blanks: what each "[??]" stands for, in order. Those names are neither in `values` nor in `unstated`.
    """

    text: str
    values: dict[str, Any]
    spans: dict[str, Span]
    unstated: tuple[str, ...]
    hints: dict[str, str]
    blanks: tuple[Role, ...]

    def __repr__(self) -> str:
        stated = [f"{name}={v:g}" if isinstance(v, float) else f"{name}={v}" for name, v in self.values.items()]
        stated += dict.fromkeys(f"{name}=[??]" for blank in self.blanks for name, _ in blank)
        unstated = [f"{name} ({self.hints[name]})" if name in self.hints else name for name in self.unstated]
        return f"Reading({', '.join(stated)}{'; unstated: ' + ', '.join(unstated) if unstated else ''})"
