"""From the head's probabilities to one consistent reading, or a refusal that says why."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from pdetext_lib.equations.schema import Entry, Schema
from pdetext_lib.errors import PdeTextError
from pdetext_lib.text.numbers import Number
from pdetext_lib.text.reader.labels import HINTS, MIXED, OTHER, UNCLEAR, UNKNOWN, UNSTATED
from pdetext_lib.text.reader.reading import Reading, Role, Span

# A question (a slot, or the index of a number) and its plausible choices with their probabilities.
Options = dict[str | int, list[tuple[Any, float]]]

CONFIDENCE = 0.8  # the share of the probability that the accepted reading must hold
BEAM = 32
# The head answers each question apart. These weights say that people seldom contradict themselves, set another
# equation's parameter, or leave one open while writing an unrelated number that would suit it.
CONTRADICTION, FOREIGN, LEFTOVER = 0.3, 0.1, 0.1


@dataclass
class Outcome:
    """Where one choice for every question leads."""

    values: dict[str, Any] = field(default_factory=dict)
    spans: dict[str, Span] = field(default_factory=dict)
    blanks: list[Role] = field(default_factory=list)
    unstated: tuple[str, ...] = ()
    refusal: str = ""
    weight: float = 1.0

    def meaning(self) -> Any:
        return None if self.refusal else (frozenset(self.values.items()), tuple(self.blanks))


def decode(
    text: str, numbers: list[Number], options: Options, evidence: dict[tuple[str, str], Span], schema: Schema
) -> Reading:
    """Weigh all plausible choices together: doubt that leaves the values the same does not count."""
    beam: list[tuple[dict[str | int, Any], float]] = [({key: each[0][0] for key, each in options.items()}, 1.0)]
    for key, each in options.items():
        if len(each) > 1:
            beam = [(chosen | {key: choice}, p * q) for chosen, p in beam for choice, q in each]
            beam = sorted(beam, key=lambda pair: -pair[1])[:BEAM]

    mass: dict[Any, float] = defaultdict(float)
    first: dict[Any, tuple[Outcome, dict[str | int, Any]]] = {}
    for chosen, probability in beam:
        outcome = _follow(text, numbers, chosen, evidence, schema)
        mass[outcome.meaning()] += probability * outcome.weight
        first.setdefault(outcome.meaning(), (outcome, chosen))
    ranked = sorted(mass, key=lambda meaning: -mass[meaning])
    best, chosen = first[ranked[0]]
    if best.refusal:
        raise PdeTextError(best.refusal)
    if mass[ranked[0]] < CONFIDENCE * sum(mass.values()):
        raise PdeTextError(_doubt(best, first[ranked[1]][0]))
    hints = {name: chosen[name] for name in best.unstated if chosen.get(name) in HINTS}
    return Reading(text, best.values, best.spans, best.unstated, hints, tuple(best.blanks))


def _follow(
    text: str, numbers: list[Number], chosen: dict[Any, Any], evidence: dict[tuple[str, str], Span], schema: Schema
) -> Outcome:
    equation, boundary = chosen["equation"], chosen.get("boundary", UNSTATED)
    if equation not in schema:
        cause = "describes an equation, or a term, that this model never learned"
        cause = cause if equation == OTHER else "does not seem to describe a physical system that this model knows"
        return Outcome(refusal=f"The text {cause}. It knows these, in 2D: {', '.join(schema)}.")
    entry = schema[equation]
    outcome = Outcome({"equation": equation}, {"equation": evidence["equation", equation]})
    if boundary in entry.boundaries:
        outcome.values["boundary"], outcome.spans["boundary"] = boundary, evidence["boundary", boundary]
    elif boundary != UNSTATED and entry.boundaries:
        given = {MIXED: "mixed or contradictory boundaries", OTHER: "a boundary condition"}.get(boundary)
        return Outcome(
            refusal=f"The text gives {given or boundary + ' boundaries'}, which this model never learned for "
            f"{equation}. Use one constant condition on all walls: {' or '.join(entry.boundaries)}."
        )
    elif len(entry.boundaries) == 1:
        outcome.values["boundary"], outcome.spans["boundary"] = entry.boundaries[0], outcome.spans["equation"]

    claims = [
        (name, sign * number.value + 0.0, (number.start, number.end))
        for index, number in enumerate(numbers)
        if chosen[index] != UNKNOWN
        for name, sign in chosen[index]
    ]
    for slot, answer in chosen.items():
        if answer == UNCLEAR:
            return Outcome(refusal=f"The text gives no single value for {slot}. State it as one constant number.")
        if isinstance(slot, str) and slot not in ("equation", "boundary") and answer not in (UNSTATED, *HINTS):
            claims.append((slot, float(answer), evidence[slot, answer]))
    return _settle(text, outcome, entry, claims) or _check_rest(text, outcome, entry, numbers, chosen)


def _settle(text: str, outcome: Outcome, entry: Entry, claims: list[tuple[str, float, Span]]) -> Outcome | None:
    """Enter each claimed value in `outcome`, or return the refusal. A blank claims NaN."""
    names = entry.names(outcome.values.get("boundary"))
    seen: dict[str, tuple[float, Span]] = {}
    for name, value, span in claims:
        if name not in names:
            if value == 0:  # "heat with no advection" takes nothing away
                continue
            system = " with ".join(outcome.values[key] for key in ("equation", "boundary") if key in outcome.values)
            return Outcome(
                refusal=f"The text sets {name} ({text[slice(*span)]!r}), which does not apply to {system}. "
                f"Its parameters are: {', '.join(names) or 'none'}.",
                weight=FOREIGN,
            )
        earlier, place = seen.setdefault(name, (value, span))
        if not (math.isclose(value, earlier) or (math.isnan(value) and math.isnan(earlier))):
            return Outcome(
                refusal=f"The text gives contradictory values for {name}: {text[slice(*place)]!r} and "
                f"{text[slice(*span)]!r}. Keep one.",
                weight=CONTRADICTION,
            )
    for name in names:
        if name in seen and not math.isnan(seen[name][0]):
            outcome.values[name], outcome.spans[name] = seen[name]
    needed = ["boundary"] * bool(entry.boundaries) + names
    outcome.unstated = tuple(name for name in needed if name not in outcome.values and name not in seen)
    return None


def _check_rest(text: str, outcome: Outcome, entry: Entry, numbers: list[Number], chosen: dict[Any, Any]) -> Outcome:
    """Collect the blanks, and mind the numbers that set nothing."""
    missing = {name: entry.parameters[name] for name in outcome.unstated if name in entry.parameters}
    for index, number in enumerate(numbers):
        role, blank = chosen[index], math.isnan(number.value)
        if (blank and role in ((), UNKNOWN)) or (missing and role == UNKNOWN):
            return Outcome(
                refusal=f"Could not tell which parameter {text[number.start : number.end]!r} stands for. Write one of "
                f"these names before it: {', '.join(missing or entry.parameters)}."
            )
        if blank:
            outcome.blanks.append(role)
        elif not role and number.value % 1 and any(span.low <= number.value <= span.high for span in missing.values()):
            outcome.weight = LEFTOVER
    return outcome


def _doubt(best: Outcome, rival: Outcome) -> str:
    if rival.refusal:
        return f"Unsure how to read the text; please word it more plainly. The likeliest problem: {rival.refusal}"
    names = [name for name in best.values | rival.values if best.values.get(name) != rival.values.get(name)]
    if not names:
        return "Unsure what the blank stands for. Write the parameter's name before it."
    one, other = (outcome.values.get(names[0], "unstated") for outcome in (best, rival))
    return f"Unsure whether {names[0]} is {one} or {other}. State it plainly, as in '{names[0]} = ...'."
