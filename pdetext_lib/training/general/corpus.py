"""Solved problems to train on, as files that workers write while the training reads them."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from pdetext_lib.equations.solving import first_frame, solve_cases
from pdetext_lib.errors import PdeTextError
from pdetext_lib.files import write_whole
from pdetext_lib.general.grids import CELLS
from pdetext_lib.general.scaling import Scaled, scaled, settling
from pdetext_lib.models.hopping.setting import Setting, from_tensors, joined
from pdetext_lib.problems.problem import STEADY
from pdetext_lib.solvers.refinement import refined
from pdetext_lib.solvers.scalar import Scalar
from pdetext_lib.solvers.scheme import Case, Output, Solution
from pdetext_lib.training.general.draws import KINDS, Drawn, draw

SCALARS = ("diffusion",) * 3 + ("advection",) * 3 + ("burgers",) * 3 + ("reaction",) * 3 + ("mixed",) * 3 + ("steady",)
PARTS = {
    "scalar": SCALARS * 4,
    "flow": ("navier_stokes",) * 64,
    "water": ("shallow_water",) * 16,
}  # one file's problems
# Refining flows and water until two grids agree would cost ten times as much, so they are solved on set grids.
FLOW_GRID = {"cpu": 128, "cuda": 256}
WATER_GRID = 128
MOST_MODES, NONLINEAR_TOLERANCE = 128, 0.012
MOST_HOPS = 32


class Planned(NamedTuple):
    kind: str
    case: Case
    scaled: Scaled


class Impatient(Scalar):
    """Gives up on the few nonlinear problems that would take most of the time."""

    def __init__(self, cases: Sequence[Case], output: Output) -> None:
        super().__init__(cases, output)
        if not cases[0].problem.is_linear:
            self.tolerance = NONLINEAR_TOLERANCE

    def grids(self, index: int) -> Sequence[int]:
        return [modes for modes in super().grids(index) if 32 <= modes <= MOST_MODES]


def write_part(folder: Path, part: str, number: int, seed: int, device: str, finer: bool = False) -> None:
    """One file, which depends on these arguments alone. Problems that `solve` refuses are left out."""
    path = folder / f"{part}-{seed}-{number}.safetensors"
    if path.exists():
        return
    rng = np.random.default_rng([seed, list(PARTS).index(part), number])
    plans = []
    for kind in PARTS[part]:
        with suppress(PdeTextError):
            plans.append(_planned(kind, draw(kind, rng), rng))
    plans = [plan for plan in plans if plan.scaled.load <= 1.5 * MOST_HOPS]
    solved = []
    if part == "flow":
        # Padded to one number of frames, they go through the solver together.
        most = max(len(plan.case.times) for plan in plans)
        cases = [_padded(plan.case, most) for plan in plans]
        output = Output(device=torch.device(device), smooth=True)
        solved = list(zip(plans, solve_cases(cases, output, FLOW_GRID[output.device.type]), strict=True))
    else:
        output = Output(velocities=part == "water", smooth=True)
        for plan in plans:
            with suppress(PdeTextError):
                if part == "water":
                    solved.append((plan, solve_cases([plan.case], output, WATER_GRID * (1 + finer))[0]))
                else:
                    solved.append((plan, refined(Impatient([plan.case], output))[0]))
    solved = [(plan, solution) for plan, solution in solved if np.isfinite(solution.frames).all()]
    planes = [_planes(plan, solution) for plan, solution in solved]
    tensors = {
        "planes": torch.cat([frames.flatten(0, 1) for frames in planes]),
        "channels": torch.tensor([frames.shape[1] for frames in planes]),
        "hops": torch.tensor([len(frames) - 1 for frames in planes]),
        "loads": torch.tensor([plan.scaled.load for plan, _ in solved], dtype=torch.float32),
        "kinds": torch.tensor([KINDS.index(plan.kind) for plan, _ in solved]),
    }
    for index, values in enumerate(joined([plan.scaled.setting for plan, _ in solved]).tensors()):
        tensors[f"setting {index}"] = values.contiguous()
    write_whole(path, safetensors.torch.save(tensors))


def _planned(kind: str, drawn: Drawn, rng: np.random.Generator) -> Planned:
    problem, initial = drawn
    if problem.time == STEADY:
        level, time = settling(problem)
        initial = initial if level is None else level
        problem = problem.overridden(time=time)
    start = first_frame(problem, initial, (CELLS, CELLS), smooth=True)[..., 0]
    ready = scaled(problem, start, problem.duration)
    hops = max(math.ceil(ready.load * rng.uniform(0.8, 1.7)), int(rng.choice([1, 2, 2, 3, 4])))
    return Planned(kind, Case(problem, initial, np.linspace(0, problem.duration, min(hops, MOST_HOPS) + 1)), ready)


def _padded(case: Case, frames: int) -> Case:
    later = case.times[-1] * (1 + 1e-4 * np.arange(1, frames - len(case.times) + 1))
    return Case(case.problem, case.initial, np.concatenate([case.times, later]))


def _planes(plan: Planned, solution: Solution) -> Tensor:
    """(frame, channel, x, y), scaled as the network sees them."""
    frames = np.moveaxis(solution.frames[: len(plan.case.times)], -1, 1).astype(float)
    frames[:, 0] -= plan.scaled.offset
    if frames.shape[1] > 1:
        wave_speed = plan.scaled.setting.x.waves.item() * plan.case.problem.domain.width / CELLS / plan.case.times[-1]
        frames[:, 1:] *= plan.scaled.offset / wave_speed
    return torch.from_numpy(frames / plan.scaled.scale).float()


class Corpus:
    """Every file that matches a pattern, on the device. `refresh` takes in those written since."""

    def __init__(self, folder: Path, pattern: str, device: torch.device) -> None:
        self.folder = folder
        self.pattern = pattern
        self.device = device
        self.known: set[Path] = set()
        self.planes = torch.zeros(1, CELLS, CELLS, device=device)  # the first stands for absent channels
        self.settings: list[Setting] = []
        self.channels = self.hops = self.kinds = self.starts = np.zeros(0, int)
        self.loads = np.zeros(0)
        self.refresh()

    def refresh(self) -> None:
        paths = sorted(set(self.folder.glob(self.pattern)) - self.known)
        if not paths:
            return
        self.known.update(paths)
        parts = [safetensors.torch.load_file(path) for path in paths]
        self.planes = torch.cat([self.planes, *(part["planes"].to(self.device) for part in parts)])
        count = sum(name.startswith("setting") for name in parts[0])
        new = joined([from_tensors([part[f"setting {index}"] for index in range(count)]) for part in parts])
        self.settings = [joined([*self.settings, new.to(self.device)])]
        self.channels = np.concatenate([self.channels, *(part["channels"] for part in parts)])
        self.hops = np.concatenate([self.hops, *(part["hops"] for part in parts)])
        self.kinds = np.concatenate([self.kinds, *(part["kinds"] for part in parts)])
        self.loads = np.concatenate([self.loads, *(part["loads"] for part in parts)])
        sizes = self.channels * (self.hops + 1)
        self.starts = 1 + np.cumsum(sizes) - sizes

    def windows(self, samples: np.ndarray, frames: np.ndarray) -> tuple[Setting, Tensor]:
        """The setting of one hop, and the states (frame, sample, channel, x, y) at `frames` (frame, sample)."""
        channels = self.channels[samples, None]
        planes = self.starts[samples, None] + channels * frames[..., None] + np.arange(3)
        planes = np.where(np.arange(3) < channels, planes, 0)
        setting = self.settings[0].rows(self.sent(samples))
        return setting.shortened(self.sent(1 / self.hops[samples]).float()), self.planes[self.sent(planes)]

    def sent(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.device, non_blocking=True)
