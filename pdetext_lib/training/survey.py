"""What the training split covers: its equations, ranges, times and scale."""

import math
from numbers import Real

import numpy as np

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.selection import own_axes
from pdetext_lib.data.sentences import in_kit_words, states
from pdetext_lib.equations import BUILT_IN, is_whole_problem
from pdetext_lib.equations.family import Family
from pdetext_lib.equations.ranges import Range
from pdetext_lib.errors import PdeTextError
from pdetext_lib.problems.walls import Row
from pdetext_lib.surrogate.scope import Scope

SURVEYED = 2000  # trajectories of each equation whose fields are read
BETWEEN_SHARE = 0.01  # of the variance between the states' means that counts toward the scale
FLAT = 1e-7  # a spread this small beside the offset is rounding
DROWNED = 1e-6  # one this small spans about ten values of float32
NOISE = 1e-13  # and this is the rounding of float64


def survey(data: Dataset, samples: np.ndarray) -> tuple[dict[str, Scope], np.ndarray, np.ndarray]:
    """Each equation's scope, and the unmasked cells' offset and scale as (input or output, channel)."""
    last = data.source.shape[1] - 1
    equations = data.parameters["equation"].to_numpy()[samples]
    scopes, means, variances = {}, [], []
    for equation in dict.fromkeys(equations):
        own = samples[equations == equation]
        masked = False
        for sample in own[:: math.ceil(len(own) / SURVEYED)]:
            frames = data.frames(sample, [0, last // 4, last]).astype(float)
            ends = np.ma.masked_invalid(frames[[0, -1]])
            means.append(ends.mean((1, 2)))
            variances.append(ends.var((1, 2)))
            masked = masked or bool(np.isnan(frames).any())
        times = data.times[own]
        x, y = axes_of(data, equation)
        rows = [data.rows[sample] for sample in own]
        scopes[equation] = Scope(
            entry=_entry(data, equation, rows),
            horizon=float((times[:, -1] - times[:, 0]).max()),
            step=float(times[0, -1] - times[0, 0]) / last,
            x=x,
            y=y,
            masked=masked,
            whole=in_kit_words(data.describe_row, equation) and any(map(is_whole_problem, rows)),
        )
    pooled = 0 if data.paired else (0, 1)
    offset = np.ma.stack(means).mean(pooled).filled(0)
    scale = np.sqrt(np.ma.stack(variances).mean(pooled) + BETWEEN_SHARE * np.ma.stack(means).var(pooled)).filled(0)
    drowned = (scale > NOISE * abs(offset)) & (scale < DROWNED * abs(offset))
    if drowned.any() and data.frames(samples[0], [0]).dtype == float:
        raise PdeTextError(
            f"A field of {data.name} varies too little beside its mean for the single precision of training. "
            "Subtract the background from it before loading."
        )
    scale = np.where(scale > FLAT * abs(offset), scale, np.where(offset, abs(offset), 1))
    return scopes, np.ones_like(means[0].data) * offset, np.ones_like(means[0].data) * scale


def axes_of(data: Dataset, equation: str) -> list[list[float] | None]:
    return [None if axis is None else axis.tolist() for axis in own_axes(data, equation)]


def _entry(data: Dataset, equation: str, rows: list[Row]) -> Family:
    declared = BUILT_IN[equation].parameters if equation in BUILT_IN else {}
    if equation in data.definitions:
        declared = Family.from_json(data.definitions[equation]).parameters
    ranges = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        having = [row for row in rows if name in row]
        numeric = all(isinstance(row[name], Real) and not isinstance(row[name], bool) for row in having)
        if numeric and states(data.describe_row, equation, name):
            ranges[name] = _range([row[name] for row in having], declared.get(name))
    boundaries = {row["boundary"] for row in rows if "boundary" in row}
    return Family(dict(sorted(ranges.items())), tuple(sorted(boundaries, key=lambda kind: (kind != "periodic", kind))))


def _range(values: list[float], declared: Range | None) -> Range:
    """The span of the values. A few draws from a declared range stand for most of it."""
    low, high = float(min(values)), float(max(values))
    if declared is None or not declared.low <= low < high <= declared.high:
        return Range(low, high, log=low > 0 and high > 50 * low)
    slack = 5 / len(values)
    first, last = declared.fraction(low) - slack, declared.fraction(high) + slack
    return Range(
        declared.low if first < 0.01 else declared.at(first),
        declared.high if last > 0.99 else declared.at(last),
        declared.log,
    )
