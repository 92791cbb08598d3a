"""The Runge-Kutta-Chebyshev scheme of Sommeijer, Shampine and Verwer (1997): explicit, adaptive and of second order.

Its stages grow only as the square root of the stiffness, so fine grids and fourth derivatives stay affordable. Each
field has its own tolerance, and no step can pass over a brief source.
"""

import math
from collections.abc import Callable

import numpy as np

from pdetext_lib.errors import PdeTextError
from pdetext_lib.solvers.scheme import BlowUp, too_many_steps

STEP_ERROR = 3e-6  # of each field's own range
PROBES = 2000  # times at which the rate is looked at beforehand
STOP_CHANGE = 0.25  # of the rate's whole change in time: a step stops before it has passed more
LONGEST_STEP = 0.01  # of the whole time, where the rate may depend on it
DAMPING = 2 / 13  # this and the next are the scheme's own
STAGES_PER_STIFFNESS = 1.54
MAX_STAGES = 400
MAX_EVALUATIONS = 500_000
MAX_CELL_EVALUATIONS = 2**33  # a few minutes of one core
TRIAL_STEPS = 300  # after which the work to come is counted
EXPLODED = 30

type Rate = Callable[[float, np.ndarray], np.ndarray]


@np.errstate(all="ignore")
def integrate(
    rate: Rate, start: np.ndarray, times: np.ndarray, observe: Callable[[np.ndarray], np.ndarray], autonomous: bool
) -> np.ndarray:
    """`observe(state)` at each of `times`, for a state (field, x, y). `autonomous` rules out sources that vary."""
    end = times[-1]
    state, slope = start, rate(0, start)
    if not np.isfinite(slope).all():
        raise PdeTextError("The equation's rate is NaN or infinite in the initial state. Pass one that it suits.")
    stops, swing = ([], np.zeros(len(start))) if autonomous else _stops(rate, start, end)
    reach = end * swing + abs(start).max((1, 2))
    least = 1e-7 * np.where(reach > 0, reach, 1e-2 * max(reach.max(), 1e-6 * end * abs(slope).max())) + 1e-100
    limit = min(MAX_EVALUATIONS, MAX_CELL_EVALUATIONS / start.size)
    probe = np.random.default_rng(0).standard_normal(start.shape)
    frames = [observe(start)]
    now, step, count, error = 0.0, 1e-4 * end, 0, 0.0
    for stop in np.union1d(stops, times[1:]):
        while stop - now > 1e-12 * stop:
            if count % 25 == 0 or not error <= 1:
                stiffness, probe = _stiffness(rate, now, state, slope, probe)
            length = min(step, stop - now, MAX_STAGES**2 / (STAGES_PER_STIFFNESS * stiffness))
            stages = 1 + int(math.sqrt(1 + STAGES_PER_STIFFNESS * length * stiffness))
            reached = _step(rate, now, state, slope, length, stages)
            new_slope = rate(now + length, reached)

            estimate = 0.8 * (state - reached) + 0.4 * length * (slope + new_slope)
            moved = np.minimum(abs((reached - start).mean((1, 2))), abs(reached).max((1, 2)))
            sizes = np.ptp(reached, axis=(1, 2)) + 1e-3 * moved + least
            error = (np.sqrt(np.square(estimate).mean((1, 2))) / (STEP_ERROR * sizes)).max()
            if error <= 1:
                now, state, slope = now + length, reached, new_slope
            growth = np.clip(np.nan_to_num(0.8 * error ** (-1 / 3)), 0.1, 10)
            step = max(step, length * growth) if error <= 1 and length < step else length * growth

            count += 1
            stalled = step < 1e-13 * now or step < 1e-40 * end
            if stalled or (count % TRIAL_STEPS == 0 and stages * count * end > limit * now + 1e3 * limit * step):
                if stalled or abs(state).max() > EXPLODED * abs(start).max() > 0:
                    raise BlowUp(now)
                raise too_many_steps(stages * (end - now) / step, limit)
        if stop in times:
            frames.append(observe(state))
    return np.array(frames)


def _step(rate: Rate, now: float, start: np.ndarray, slope: np.ndarray, length: float, stages: int) -> np.ndarray:
    """The names are the paper's. T, dT and ddT hold each Chebyshev polynomial and its derivatives at w0."""
    w0 = 1 + DAMPING / stages**2
    T, dT, ddT = [1, w0], [0.0, 1.0], [0.0, 0.0]
    for _ in range(stages - 1):
        ddT.append(4 * dT[-1] + 2 * w0 * ddT[-1] - ddT[-2])
        dT.append(2 * T[-1] + 2 * w0 * dT[-1] - dT[-2])
        T.append(2 * w0 * T[-1] - T[-2])
    w1 = dT[-1] / ddT[-1]
    b = [ddT[max(j, 2)] / dT[max(j, 2)] ** 2 for j in range(stages + 1)]

    # Stages are kept as changes from the start, so that an offset costs no digits.
    earlier, latest = np.zeros_like(start), b[1] * w1 * length * slope
    for j in range(2, stages + 1):
        time = now + w1 * b[j - 1] * dT[j - 1] * length
        mu = 2 * b[j] / b[j - 1]
        nu = -b[j] / b[j - 2]
        a = 1 - b[j - 1] * T[j - 1]
        change = mu * w1 * length * (rate(time, start + latest) - a * slope)
        earlier, latest = latest, mu * w0 * latest + nu * earlier + change
    return start + latest


def _stiffness(
    rate: Rate, now: float, state: np.ndarray, slope: np.ndarray, probe: np.ndarray
) -> tuple[float, np.ndarray]:
    """The spectral radius of the rate's Jacobian, with a margin, and the direction to start from next time.

    It is the power method, on each field scaled to its own size.
    """
    sizes = abs(state).max((1, 2), keepdims=True)
    nudge = 1e-7 * np.where(sizes > 0, sizes, sizes.max() or 1)
    probe = (
        probe / np.linalg.norm(probe) + 1e-3 * np.random.default_rng(0).standard_normal(probe.shape) / probe.size**0.5
    )
    gains = []
    for _ in range(12):
        response = np.nan_to_num((rate(now, state + nudge * probe) - slope) / nudge)
        gains.append(float(np.linalg.norm(response)))
        if not 0 < gains[-1] < math.inf:
            return 1e-300, probe
        probe = response / gains[-1]
    return 1.25 * math.sqrt(gains[-1] * gains[-2]), probe  # a wave's two fields take turns


def _stops(rate: Rate, state: np.ndarray, end: float) -> tuple[list[float], np.ndarray]:
    """Times that no step may pass, and how far each field's rate swings with time alone."""
    probes = np.linspace(0, end, PROBES + 1)
    first = earlier = rate(0, state)
    changes = []
    swing = np.zeros(len(state))
    for time in probes[1:]:
        later = rate(time, state)
        changes.append(abs(later - earlier).max((1, 2)))
        swing = np.fmax(swing, abs(later - first).max((1, 2)))
        earlier = later
    passed = np.nancumsum((np.array(changes) / np.maximum(swing, 1e-300)).max(1)) // STOP_CHANGE
    abrupt = np.flatnonzero(np.diff(passed, prepend=0))
    regular = probes[: -1 : round(LONGEST_STEP * PROBES)] if swing.any() else probes[:0]
    return [time for time in (*probes[abrupt], *probes[abrupt + 1], *regular) if 0 < time < end], swing
