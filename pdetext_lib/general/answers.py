"""From cases in their own units to fields, each with its error bound and any reason not to trust it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from pdetext_lib.errors import PdeTextError
from pdetext_lib.general.bound import Bound
from pdetext_lib.general.grids import CELLS, Seen, detail, resampled
from pdetext_lib.general.marching import SPLIT, hops_for, march
from pdetext_lib.general.scaling import Scaled, scaled, settling, source_of
from pdetext_lib.models.hopping.hop import Hop
from pdetext_lib.models.hopping.setting import joined
from pdetext_lib.problems import terms
from pdetext_lib.problems.problem import STEADY, Problem
from pdetext_lib.problems.rectangles import Shape
from pdetext_lib.problems.walls import Neumann, Periodic
from pdetext_lib.solvers.sampling import along_wall
from pdetext_lib.surrogate.scope import REMEDY, SOLVE_INSTEAD

LARGE_BOUND = 0.2
# The edges of what was trained on, with a margin.
TRAINED_LOAD = 40
TRAINED_ASPECT = 8
TRAINED_FRONT = 40  # advection × amplitude × cell / diffusivity
TRAINED_DEPTHS = 12  # the greatest depth over the least
TRAINED_DETAIL = 0.5  # `Seen.lost`
SHARP, TRAINED_VISCOSITY = 0.1, 0.3  # `Seen.lost`, and viscosity × time / cell²
MOST_HOPS = 400
OVERSHOOT = 0.15  # of the range that the field cannot leave. Less is clipped
UNSETTLED = 0.02  # the change, in spreads, over the last tenth of the way to a steady state
VALUES_AT_ONCE = 2**22


class Case(NamedTuple):
    problem: Problem
    state: Seen
    times: np.ndarray  # infinite for a steady state


class Answer(NamedTuple):
    fields: np.ndarray  # (time, x, y)
    bounds: np.ndarray  # (time,)
    doubt: str  # why it should be refused, if it should


class Networks(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.hop = Hop()
        self.bound = Bound()


def answers(networks: Networks, cases: Sequence[Case], shape: Shape, extrapolate: bool) -> list[Answer]:
    """The cases have equally many times. Without `extrapolate`, the first doubt is raised."""
    size = max(1, VALUES_AT_ONCE // (len(cases[0].times) * CELLS**2))
    results = []
    for start in range(0, len(cases), size):
        results += _answers(networks, cases[start : start + size], shape, extrapolate)
    return results


@torch.no_grad()
def _answers(networks: Networks, cases: Sequence[Case], shape: Shape, extrapolate: bool) -> list[Answer]:
    prepared = [_prepared(case) for case in cases]
    doubts = [_untrained(case, ready) for case, ready in zip(cases, prepared, strict=True)]
    for doubt in doubts:
        _refuse(doubt, extrapolate)
    device = networks.bound.level.device
    shares = torch.tensor(np.array([_shares(case) for case in cases]), dtype=torch.float32, device=device)
    hops = hops_for(torch.tensor([ready.load for ready in prepared], dtype=torch.float32, device=device))
    setting = joined([ready.setting for ready in prepared]).to(device)
    marched = march(networks.hop, setting, torch.cat([ready.state for ready in prepared]).to(device), hops, shares)
    bounds = networks.bound(marched.signs).double().cpu().numpy()
    results = []
    for case, ready, film, bound, doubt in zip(cases, prepared, marched.states.cpu(), bounds, doubts, strict=True):
        answer = _finished(case, ready.offset + ready.scale * film[:, 0].double().numpy(), bound, shape)
        _refuse(answer.doubt, extrapolate)
        results.append(answer._replace(doubt=doubt or answer.doubt))
    return results


def _prepared(case: Case) -> Scaled:
    problem, state = case.problem, case.state.values
    if problem.term(terms.Gravity) and state.min() <= 0:
        raise PdeTextError(f"The water's height must be positive everywhere, but falls to {state.min():.3g}.")
    time = case.times.max()
    if problem.time == STEADY:
        level, time = settling(problem)
        state = state if level is None else np.full_like(state, level)
    with np.errstate(all="ignore"):
        ready = scaled(problem, state, time)
    if not SPLIT * ready.load <= MOST_HOPS:
        raise PdeTextError(
            f"This would take the model over {MOST_HOPS} hops: the time is too long for these rates, or the field "
            "grows without bound. Try pt.solve."
        )
    return ready


def _shares(case: Case) -> np.ndarray:
    """A steady problem is also looked at shortly before the end, to see that it has settled."""
    if case.problem.time == STEADY:
        return np.array([0.9, 1.0])
    return case.times / (case.times.max() or 1)


def _untrained(case: Case, ready: Scaled) -> str:
    problem, state = case.problem, case.state.values
    sides = sorted([problem.domain.width, problem.domain.height])
    axes = (ready.setting.x, ready.setting.y)
    mixes = ready.load > 0
    if not case.times.any():
        return ""
    if ready.load > TRAINED_LOAD:
        return f"It would take {SPLIT * ready.load:.0f} hops, and its bound is known for {SPLIT * TRAINED_LOAD}."
    if mixes and sides[1] > TRAINED_ASPECT * sides[0]:
        return f"The rectangle is over {TRAINED_ASPECT} times as long as it is wide, unlike those trained on."
    if any(4 * abs(axis.steepening) > TRAINED_FRONT * axis.diffusion for axis in axes):
        return "With so little diffusion, Burgers' fronts are thinner than those trained on."
    if problem.term(terms.Gravity) and state.max() > TRAINED_DEPTHS * state.min():
        return f"The depth varies over {TRAINED_DEPTHS}-fold, more than in training."
    if problem.term(terms.Viscosity) and case.state.lost > SHARP and axes[0].diffusion < TRAINED_VISCOSITY:
        return "The vorticity has sharp edges, and less viscosity than any such flow that was trained on."
    for name, field in (("initial state", case.state), ("source", source_of(problem))):
        if field.lost > TRAINED_DETAIL and (mixes or min(axis.diffusion for axis in axes) < CELLS / 4):
            return f"The {name} has detail finer than the model's {CELLS}×{CELLS} cells."
    return ""


def _finished(case: Case, fields: np.ndarray, bounds: np.ndarray, shape: Shape) -> Answer:
    problem, state = case.problem, case.state.values
    if not np.isfinite(fields).all():
        raise PdeTextError("The prediction diverged. Try pt.solve, which tells whether the true solution does.")
    spreads = np.maximum(fields.std((1, 2)), 0.1 * state.std()) + 1e-9 * abs(fields).max() + 1e-300
    doubt = ""
    if problem.time == STEADY:
        drift = np.sqrt(np.square(fields[1] - fields[0]).mean()) / spreads[1]
        doubt = "The field does not settle, so it may have no steady state." if drift > UNSETTLED else ""
        fields, spreads, bounds = fields[1:], spreads[1:], bounds[1:] + drift
    if max(shape) > CELLS:
        bounds = np.hypot(bounds, detail(problem, fields, (CELLS // 2, CELLS // 2)) / spreads)
    low, high = _physical_range(problem, state)
    slack = OVERSHOOT * (high - low) if np.isfinite(high - low) else 0
    if fields.min() < low - slack - 1e-6 * abs(low) or fields.max() > high + slack + 1e-6 * abs(high):
        doubt = f"The prediction runs from {fields.min():.3g} to {fields.max():.3g}, which this equation cannot reach."
    if bounds.max() > LARGE_BOUND:
        doubt = doubt or f"Its error bound is {bounds.max():.2g} of the field's spread, and {LARGE_BOUND} is the limit."
    fields = resampled(problem, fields, shape)
    return Answer(fields if doubt else fields.clip(low, high), bounds, doubt)


def _physical_range(problem: Problem, state: np.ndarray) -> tuple[float, float]:
    """Depth stays positive. A scalar that nothing adds to stays between its initial and wall values."""
    if problem.term(terms.Gravity):
        return 0.0, np.inf
    adds = any(map(problem.term, (terms.Viscosity, terms.Source, terms.Reaction)))
    if adds or any(isinstance(wall, Neumann) and wall.value for wall in problem.walls):
        return -np.inf, np.inf
    values = [state.ravel()]
    for side, wall in problem.walls.items():
        if not isinstance(wall, Neumann | Periodic):
            values.append(along_wall(problem, side, 8 * CELLS))
    return min(map(np.min, values)), max(map(np.max, values))


def _refuse(doubt: str, extrapolate: bool) -> None:
    if doubt and not extrapolate:
        raise PdeTextError(f"The model declines. {doubt} {SOLVE_INSTEAD} {REMEDY}")
