"""Short descriptions of a scalar problem, in eight model-written wordings. Training never meets the last three."""

from dataclasses import dataclass

from pdetext_lib.problems.walls import SIDES, Row

COMPASS = ("west", "east", "south", "north")


@dataclass(frozen=True)
class Wording:
    """A sentence for each term and kind of wall. Every wall's value is zero."""

    diffusion: str
    flow: str
    burgers: str
    growth: str
    decay: str
    dirichlet: str
    neumann: str
    periodic: str
    sides: tuple[str, ...] = SIDES
    walls_first: bool = False

    def describe(self, row: Row) -> str:
        terms = [self.diffusion.format(f"{row['diffusivity']:.2g}")]
        for sentence, name in ((self.flow, "velocity"), (self.burgers, "advection")):
            if f"{name}_x" in row:
                terms.append(sentence.format(_rounded(row[f"{name}_x"]), _rounded(row[f"{name}_y"])))
        if "linear" in row:
            sentence = self.growth if row["linear"] > 0 else self.decay
            terms.append(sentence.format(_rounded(abs(row["linear"]))))
        places: dict[str, list[str]] = {}
        for side, name in zip(SIDES, self.sides, strict=True):
            places.setdefault(row.get("boundary") or row[side], []).append(name)
        walls = [getattr(self, kind).format(_listed(names)) for kind, names in places.items()]
        return " ".join(walls + terms if self.walls_first else terms + walls)


def _rounded(value: float) -> str:
    return f"{round(value, 2):zg}"


def _listed(sides: list[str]) -> str:
    if len(sides) == len(SIDES):
        return "all sides"
    if len(sides) == 1:
        return f"the {sides[0]}"
    return f"the {', '.join(sides[:-1])} and {sides[-1]}"


SEEN = (
    Wording(
        "Diffusivity {}.",
        "Advection with velocity ({}, {}).",
        "Burgers advection ({}, {}).",
        "Growth rate {}.",
        "Decay rate {}.",
        "Dirichlet 0 on {}.",
        "Neumann 0 on {}.",
        "Periodic on {}.",
    ),
    Wording(
        "Heat spreads with diffusivity {}.",
        "A flow carries it at {} along x and {} along y.",
        "Burgers' term is {} along x and {} along y.",
        "It grows at rate {}.",
        "It decays at rate {}.",
        "It is held at zero on {}.",
        "It is insulated on {}.",
        "It wraps around on {}.",
    ),
    Wording(
        "D = {}.",
        "Velocity ({}, {}).",
        "Nonlinear advection ({}, {}).",
        "Linear growth {}.",
        "Linear decay {}.",
        "u = 0 at {}.",
        "No flux at {}.",
        "Periodic at {}.",
        walls_first=True,
    ),
    Wording(
        "Dye diffuses with coefficient {}.",
        "The current is ({}, {}).",
        "The Burgers coefficients are ({}, {}).",
        "It multiplies at rate {}.",
        "It breaks down at rate {}.",
        "Absorbing walls on {}.",
        "Sealed walls on {}.",
        "Periodic boundaries on {}.",
        COMPASS,
    ),
    Wording(
        "The diffusion coefficient is {}.",
        "The wind velocity is ({}, {}).",
        "The self-advection is ({}, {}).",
        "The growth rate is {}.",
        "The decay rate is {}.",
        "The value is fixed at 0 on {}.",
        "The gradient is 0 on {}.",
        "The domain is periodic on {}.",
        COMPASS,
        walls_first=True,
    ),
)
UNSEEN = (
    Wording(
        "A pollutant disperses with a diffusion constant of {}.",
        "It drifts in a steady stream of ({}, {}).",
        "Its fronts steepen as in Burgers' equation, with strength ({}, {}).",
        "It is produced at a first-order rate of {}.",
        "It is removed at a first-order rate of {}.",
        "It vanishes along {}.",
        "Nothing escapes through {}.",
        "Conditions are cyclic along {}.",
        COMPASS,
    ),
    Wording(
        "The plate's thermal diffusivity equals {}.",
        "Uniform convection moves heat at ({}, {}).",
        "There is Burgers-type convection of ({}, {}).",
        "The temperature rises exponentially, at rate {}.",
        "The temperature falls exponentially, at rate {}.",
        "Keep {} at zero degrees.",
        "Make {} adiabatic.",
        "Make {} periodic.",
        walls_first=True,
    ),
    Wording(
        "Take a scalar whose diffusivity is {}.",
        "Transport it with the constant velocity ({}, {}).",
        "Add a Burgers nonlinearity with coefficients ({}, {}).",
        "Amplify it at a rate of {}.",
        "Damp it at a rate of {}.",
        "Impose homogeneous Dirichlet conditions on {}.",
        "Impose zero normal derivative on {}.",
        "Impose periodicity on {}.",
    ),
)
