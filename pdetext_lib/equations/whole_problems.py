"""The suite `family`: whole problems, with any mix of terms and walls, and a formula for each state and source.

The default ranges are for a width and a time of 1, so they are the dimensionless groups too.
"""

from dataclasses import dataclass

import numpy as np

from pdetext_lib.equations.family import Family
from pdetext_lib.equations.ranges import Range
from pdetext_lib.problems.walls import SIDES, Row
from pdetext_lib.solvers.scalar import Scalar
from pdetext_lib.solvers.shallow_water import FiniteVolumes
from pdetext_lib.solvers.vorticity import Vorticity

OPTIONAL_TERMS = (
    ("velocity_x", "velocity_y"),
    ("advection_x", "advection_y"),
    ("linear",),
    ("linear", "quadratic", "cubic"),
    ("source",),
)
TERM_CHANCE = 0.3
PROFILE_CHANCE = 0.2  # that a fixed value varies along its wall
SHAPES = ("bump", "wave", "disc", "box", "ramp")
WAVES = ((1, 0), (0, 1), (1, 1), (1, -1), (2, 1), (1, 2), (0, 2), (2, -2), (3, 1))  # periods along x and y
SETTING = {"width": Range(1, 1), "duration": Range(1, 1)}


@dataclass(frozen=True)
class WholeFamily(Family):
    """Besides a problem's own columns, `parameters` has the `width`, the `aspect` (height over width), and the sizes
    of the `initial` state, the `source` or `forcing`, and each wall's `boundary_value` and `transfer`."""

    required: tuple[str, ...] = ()  # parameters of optional terms that every problem must have

    def drawn(self, name: str, rng: np.random.Generator) -> float:
        return self.parameters[name].draw(rng)

    def draw_setting(self, rng: np.random.Generator) -> Row:
        width = self.drawn("width", rng)
        height = float(f"{width * self.drawn('aspect', rng):.6g}") if "aspect" in self.parameters else width
        row: Row = {"x0": 0.0, "x1": width, "y0": 0.0, "y1": height, "duration": self.drawn("duration", rng)}
        for low, high in (("left", "right"), ("bottom", "top")):
            row[low] = str(rng.choice(self.boundaries))
            others = [kind for kind in self.boundaries if kind != "periodic"]
            row[high] = "periodic" if row[low] == "periodic" else str(rng.choice(others))
        return row

    def draw_field(self, name: str, row: Row, rng: np.random.Generator, shapes: tuple[str, ...] = SHAPES) -> str:
        """A sum of one to three shapes, which reaches the size `name` at most."""
        count = rng.integers(1, 4)
        size = self.drawn(name, rng)
        heights = size * rng.uniform(0.4, 1, count) * rng.choice([-1, 1], count) / count**0.5
        parts = [
            f"{height:.3g} * {draw_shape(str(rng.choice(shapes)), row['x1'], row['y1'], rng)}" for height in heights
        ]
        return " + ".join(parts)


class WholeTransport(WholeFamily):
    scheme = Scalar

    def draw(self, rng: np.random.Generator, suite: str = "family") -> Row:
        row = self.draw_setting(rng)
        row["diffusivity"] = self.drawn("diffusivity", rng)
        row["initial"] = self.draw_field("initial", row, rng)
        for names in OPTIONAL_TERMS:
            spans = [self.parameters[name] for name in names]
            chosen = rng.random() < TERM_CHANCE or set(names) & set(self.required)
            if chosen and any(span.low or span.high for span in spans):
                row |= {name: self.drawn(name, rng) for name in names}
        if "advection_x" in row and "cubic" not in row and "linear" in row.keys() - self.required:
            row["linear"] = -abs(row["linear"])  # unchecked growth would sharpen Burgers' fronts without end
        if "source" in row:
            row["source"] = self.draw_field("source", row, rng)
        for side in SIDES:
            along = "y" if side in ("left", "right") else "x"
            if row[side] == "robin":
                row[f"{side}_transfer"] = self.drawn("transfer", rng)
            if row[side] == "dirichlet" and rng.random() < PROFILE_CHANCE:
                wave = f"sin({rng.integers(1, 4)} * pi * {along} / {row[along + '1']})"
                row[f"{side}_profile"] = f"{self.drawn('boundary_value', rng)} * {wave}"
            elif row[side] != "periodic":
                row[f"{side}_value"] = self.drawn("boundary_value", rng)
        return row


class WholeFlow(WholeFamily):
    scheme = Vorticity

    def draw(self, rng: np.random.Generator, suite: str = "family") -> Row:
        row = self.draw_setting(rng)
        row["viscosity"] = self.drawn("viscosity", rng)
        row["initial"] = self.draw_field("initial", row, rng, ("wave", "vortex"))
        if (rng.random() < 0.5 or "forcing" in self.required) and self.parameters["forcing"].high:
            row["forcing"] = self.draw_field("forcing", row, rng, ("wave",))
        return row


class WholeWater(WholeFamily):
    scheme = FiniteVolumes

    def draw(self, rng: np.random.Generator, suite: str = "family") -> Row:
        """Here `initial` is the waves' height as a share of the `depth`."""
        row = self.draw_setting(rng)
        row["gravity"] = self.drawn("gravity", rng)
        row["initial"] = f"{self.drawn('depth', rng)} * (1 + {self.draw_field('initial', row, rng)})"
        return row


def draw_shape(kind: str, width: float, height: float, rng: np.random.Generator, periodic: bool = False) -> str:
    """A formula of height 1, at a random place in the rectangle. `periodic` keeps standing waves whole."""
    side = min(width, height)
    dx = f"(x - {rng.uniform(0.25, 0.75) * width:.3g})"
    dy = f"(y - {rng.uniform(0.25, 0.75) * height:.3g})"
    match kind:
        case "bump" | "vortex":
            deviation = side * rng.uniform(0.05, 0.2 if kind == "bump" else 0.07)  # a vortex must fade by the walls
            return f"exp(-({dx}**2 + {dy}**2) / {2 * deviation**2:.3g})"
        case "wave":
            along_x, along_y = WAVES[rng.integers(len(WAVES))]
            return f"sin(2*pi*({along_x}*x/{width} + {along_y}*y/{height}) + {rng.uniform(0, 2 * np.pi):.3g})"
        case "disc":
            return f"where(hypot({dx}, {dy}) < {side * rng.uniform(0.1, 0.3):.3g}, 1, 0)"
        case "box":
            half_x, half_y = rng.uniform(0.1, 0.4, 2) * (width, height)
            return f"where((abs({dx}) < {half_x:.3g}) & (abs({dy}) < {half_y:.3g}), 1, 0)"
        case "standing wave":
            halves = rng.integers(0, 4, 2) * (1 + periodic) if rng.random() < 0.7 else np.array([2, 2])
            halves[rng.integers(2)] += 0 if halves.any() else 2
            phases = np.where(halves, rng.integers(2, size=2), 1) / 2
            return f"sin(pi*({halves[0]}*x/{width} + {phases[0]})) * sin(pi*({halves[1]}*y/{height} + {phases[1]}))"
        case "step":
            return f"where({rng.choice([f'{dx} < 0', f'{dy} < 0', f'({dx} < 0) & ({dy} < 0)', f'{dx} < {dy}'])}, 1, 0)"
        case "band":
            across, length = (dx, width) if rng.random() < 0.5 else (dy, height)
            return f"where(abs({across}) < {length * rng.uniform(0.03, 0.25):.3g}, 1, 0)"
        case "ring":
            radius = side * rng.uniform(0.15, 0.35)
            return f"where(abs(hypot({dx}, {dy}) - {radius:.3g}) < {radius * rng.uniform(0.12, 0.4):.3g}, 1, 0)"
        case "checkers":
            along_x, along_y = rng.integers(2, 9, 2)
            return f"where(sin({along_x}*pi*x/{width}) * sin({along_y}*pi*y/{height}) > 0, 1, 0)"
    return f"{dx} / {width}" if rng.random() < 0.5 else f"{dy} / {height}"


TRANSPORT = WholeTransport(
    SETTING
    | {
        "aspect": Range(0.33, 2, log=True),
        "diffusivity": Range(0.0015, 0.6, log=True),
        "velocity_x": Range(-1.5, 1.5),
        "velocity_y": Range(-1.5, 1.5),
        "advection_x": Range(-1, 1),
        "advection_y": Range(-1, 1),
        "linear": Range(-10, 10),
        "quadratic": Range(-8, 8),
        "cubic": Range(-12, -3),
        "source": Range(0.2, 5, log=True),
        "initial": Range(0.2, 1),
        "boundary_value": Range(-1, 1),
        "transfer": Range(0.3, 50, log=True),
    },
    ("periodic", "dirichlet", "neumann", "robin"),
    name="transport",
)
FLOW = WholeFlow(
    SETTING | {"viscosity": Range(1e-4, 0.02, log=True), "initial": Range(1, 25), "forcing": Range(1, 25)},
    ("periodic",),
    name="navier_stokes",
)
WATER = WholeWater(
    SETTING
    | {
        "aspect": Range(0.5, 2, log=True),
        "gravity": Range(0.01, 0.6, log=True),
        "depth": Range(1, 1),
        "initial": Range(0.002, 0.55, log=True),
    },
    ("neumann", "reflecting"),
    name="shallow_water",
)
WHOLE = {family.name: family for family in (TRANSPORT, FLOW, WATER)}
