"""What the reader understood."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from pdetext_lib.errors import PdeTextError
from pdetext_lib.problems.formulas import Quantity
from pdetext_lib.problems.problem import STEADY, Problem
from pdetext_lib.problems.rectangles import Rectangle
from pdetext_lib.text.reader.notation import Span

type Blank = tuple[tuple[str, int], ...]  # the parameters that it sets, each with its sign


@dataclass(frozen=True, repr=False)
class Reading:
    """
    values: the equation, the walls and each coefficient that the text states or implies, as in a problem's row.
    spans: where each of those stands, and the "domain", "initial" and "time", as `text[start:end]`.
    unstated: the walls and coefficients that the equation needs and the text leaves open.
    hints: "low", "moderate" or "high", for the size (not the sign) of an unstated coefficient described in words.
    blanks: what each "[??]" stands for, in order. Those names are neither in `values` nor in `unstated`.
    assumed: everything in `problem` that the text does not say, and what was taken for it.
    domain, initial, time: as far as the text gives them.
    """

    text: str
    values: dict[str, Any]
    spans: dict[str, Span] = field(default_factory=dict)
    unstated: tuple[str, ...] = ()
    hints: dict[str, str] = field(default_factory=dict)
    blanks: tuple[Blank, ...] = ()
    assumed: dict[str, str] = field(default_factory=dict)
    domain: Rectangle | None = None
    initial: Quantity | None = None
    time: float | Literal["steady"] | None = None
    outline: Problem | None = None  # the problem, with placeholders in its gaps
    gaps: dict[str, str] = field(default_factory=dict)  # why each part that is missing cannot be assumed

    @property
    def problem(self) -> Problem:
        """The whole problem. Raises `PdeTextError` if a part is missing that cannot be assumed."""
        return self.completed()

    @property
    def meaning(self) -> tuple[Any, ...]:
        return (self.outline,) if self.outline else (self.values, self.domain, self.initial, self.time)

    def stating(self, problem: Problem) -> Self:
        """With this problem, and with the defaults that it rests on listed as assumed."""
        defaults = {"boundary": problem.walls.left.name} if "boundary" in self.unstated else {}
        defaults |= {} if self.domain else {"domain": str(problem.domain.bounds)}
        defaults |= {"initial": "the usual state"} if self.initial is None and self.time != STEADY else {}
        defaults |= {"time": f"{problem.time:g}"} if self.time is None else {}
        return replace(self, outline=problem, assumed=defaults | self.assumed)

    def completed(self, *given: str) -> Problem:
        """The problem, for a caller that will itself supply the parts named in `given`."""
        for name, gap in self.gaps.items():
            if name not in given:
                raise PdeTextError(gap)
        if self.outline is None:
            raise PdeTextError(f"The equation {self.values['equation']!r} is not defined here, so it cannot be solved.")
        return self.outline

    def __repr__(self) -> str:
        stated = [f"{name}={v:g}" if isinstance(v, float) else f"{name}={v}" for name, v in self.values.items()]
        stated += dict.fromkeys(f"{name}=[??]" for blank in self.blanks for name, _ in blank)
        setting = {"domain": self.domain and self.domain.bounds, "initial": self.initial, "time": self.time}
        stated += [f"{name}={value}" for name, value in setting.items() if value is not None]
        unstated = [f"{name} ({self.hints[name]})" if name in self.hints else name for name in self.unstated]
        return f"Reading({', '.join(stated)}{'; unstated: ' + ', '.join(unstated) if unstated else ''})"

    def _repr_markdown_(self) -> str | None:
        if self.gaps or not self.outline:
            return None
        quotes = {
            name: " ".join(self.text[slice(*span)].replace("`", " ").split()) for name, span in self.spans.items()
        }
        lines = [f"- {name}: ` {quote} `" for name, quote in quotes.items()]
        lines += [f"- {name}, assumed: ` {value.replace('`', ' ')} `" for name, value in self.assumed.items()]
        return "\n\n".join([self.outline._repr_latex_(), "\n".join(lines)])
