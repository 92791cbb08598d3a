"""SciPy's adaptive Runge-Kutta, with a tolerance for each field and steps that no brief source can slip between."""

from collections.abc import Callable

import numpy as np

from pdetext_lib.errors import PdeTextError
from pdetext_lib.solvers.scheme import BlowUp, too_many_steps

STEP_ERROR = 2e-5  # of each field's own range
PROBES = 2000  # times at which the rate is looked at beforehand
STOP_CHANGE = 0.25  # of the rate's whole change in time: a step stops before it has passed more
LONGEST_STEP = 0.01  # of the whole time, where the rate may depend on it
MAX_STEPS = 200_000
MAX_CELL_STEPS = 2**32  # a few minutes of one core
TRIAL_STEPS = 500  # after which the steps to come are counted
EXPLODED = 1e4

type Rate = Callable[[float, np.ndarray], np.ndarray]


@np.errstate(all="ignore")
def integrate(
    rate: Rate, start: np.ndarray, times: np.ndarray, observe: Callable[[np.ndarray], np.ndarray], autonomous: bool
) -> np.ndarray:
    """`observe(state)` at each of `times`, for a state (field, x, y). `autonomous` rules out sources that vary."""
    from scipy.integrate import RK23

    def flat_rate(time: float, flat: np.ndarray) -> np.ndarray:
        return rate(time, flat.reshape(start.shape)).ravel()

    end = times[-1]
    first_rate = rate(0, start)
    if not np.isfinite(first_rate).all():
        raise PdeTextError("The equation's rate is NaN or infinite in the initial state. Pass one that it suits.")
    stops, swing = ([end], np.zeros(len(start))) if autonomous else _stops(rate, start, end)
    reach = end * (abs(first_rate).max((1, 2)) + swing)
    least = 1e-7 * reach + 1e-9 * max(reach.max(), abs(start).max()) * (reach == 0) + 1e-100
    limit = min(MAX_STEPS, MAX_CELL_STEPS / start.size)

    stepper = RK23(flat_rate, 0, start.ravel(), end, rtol=1e-12, atol=1e-100, first_step=1e-4 * end)
    frames, count = [observe(start)], 0
    while len(frames) < len(times):
        fields = stepper.y.reshape(len(start), -1)
        sizes = np.ptp(fields, axis=1) + 1e-2 * abs(fields).max(1) + least
        stepper.atol = np.repeat(STEP_ERROR * sizes, fields.shape[1])
        stepper.max_step = stops[np.searchsorted(stops, stepper.t + 1e-9 * end).clip(max=len(stops) - 1)] - stepper.t
        stepper.step()
        count += 1
        if stepper.status == "failed":
            raise BlowUp(stepper.t)
        if count % TRIAL_STEPS == 0 and (needed := count * end / stepper.t) > limit:
            if abs(stepper.y).max() > EXPLODED * abs(start).max() > 0:
                raise BlowUp(stepper.t)
            raise too_many_steps(needed, limit)
        for time in times[len(frames) : np.searchsorted(times, stepper.t * (1 + 1e-12), "right")]:
            frames.append(observe(stepper.dense_output()(time).reshape(start.shape)))
    return np.array(frames)


def _stops(rate: Rate, state: np.ndarray, end: float) -> tuple[list[float], np.ndarray]:
    """Times that no step may pass, and how far each field's rate swings with time alone."""
    probes = np.linspace(0, end, PROBES + 1)
    first = earlier = rate(0, state)
    changes, swing = [], np.zeros(len(state))
    for time in probes[1:]:
        later = rate(time, state)
        changes.append(abs(later - earlier).max((1, 2)))
        swing = np.fmax(swing, abs(later - first).max((1, 2)))
        earlier = later
    passed = np.nancumsum((np.array(changes) / np.maximum(swing, 1e-300)).max(1)) // STOP_CHANGE
    abrupt = np.flatnonzero(np.diff(passed, prepend=0))
    regular = probes[:: round(LONGEST_STEP * PROBES)]
    return sorted({*probes[abrupt], *probes[abrupt + 1], *regular}), swing
