"""What a word or a value can do in a problem. A role is written "topic.part"."""

from typing import NamedTuple


class Measure(NamedTuple):
    """The powers of the field's unit, of length and of time. `name` is also the rule that writes such a value."""

    name: str
    field: int = 0
    length: int = 0
    time: int = 0
    si: str = ""  # the unit of a material datum, which has no such powers


PLAIN = Measure("pure number")
LENGTH = Measure("length", length=1)
TIME = Measure("time", time=1)
RATE = Measure("rate", time=-1)
SPEED = Measure("speed", length=1, time=-1)
DIFFUSIVITY = Measure("diffusivity", length=2, time=-1)
FIELD = Measure("level", field=1)
RISE = Measure("rise", field=1)  # a difference, so a temperature has no offset
GRADIENT = Measure("gradient", field=1, length=-1)
FLUX = Measure("flux", field=1, length=1, time=-1)
SUPPLY = Measure("supply", field=1, time=-1)
TRANSFER = Measure("transfer", length=-1)

NONE = "none"
SHAPE_SIZES = ("centre", "x", "y", "sigma", "fwhm", "radius", "diameter", "inner", "axis", "side", "width", "tall")
SHAPE_VALUES = dict.fromkeys((*SHAPE_SIZES, "region", "below", "above"), LENGTH)
SHAPE_VALUES |= {"variance": Measure("area", length=2), "count": PLAIN, "u": SPEED, "v": SPEED}
SHAPE_WORDS = ("zero", "gaussian", "spot", "disc", "patch", "ring", "column", "row", "negative", "either", "other")
SHAPE_WORDS += ("middle", "origin", "left", "right", "bottom", "top", "half", "third", "quarter", "corner")  # type: ignore[assignment]

VALUES = {
    "material.diffusivity": DIFFUSIVITY,
    "material.conductivity": Measure("conductivity", si="watt / meter / kelvin"),
    "material.density": Measure("density", si="kilogram / meter ** 3"),
    "material.capacity": Measure("heat capacity", si="joule / kilogram / kelvin"),
    "material.reynolds": PLAIN,
    "material.gravity": Measure("acceleration", length=1, time=-2),
    "flow.velocity": SPEED,
    "flow.x": SPEED,
    "flow.y": SPEED,
    "flow.angle": Measure("angle", si="degree"),
    "reaction.decay": RATE,
    "reaction.half_life": TIME,
    "reaction.lifetime": TIME,
    "reaction.doubling": TIME,
    "reaction.growth": RATE,
    "reaction.capacity": FIELD,
    "reaction.threshold": FIELD,
    "reaction.target": FIELD,
    "reaction.formula": PLAIN,
    "symbol.constant": PLAIN,
    "time.end": TIME,
    "time.start": TIME,
    "time.steps": PLAIN,
    "side.at": LENGTH,
    "wall.value": FIELD,
    "wall.region": LENGTH,  # the stretch of the wall on which a value holds
    "wall.elsewhere": FIELD,  # the value on the rest of that wall
    "wall.end": FIELD,  # the value at one end of a wall, along which it changes linearly
    "wall.gradient": GRADIENT,
    "wall.flux": FLUX,
    "wall.film": TRANSFER,
    "wall.ambient": FIELD,
    "wall.law": PLAIN,
    "initial.value": FIELD,
    "initial.background": FIELD,
    "initial.height": RISE,
    "initial.stream": DIFFUSIVITY,
    "source.value": SUPPLY,
    "source.amplitude": SUPPLY,
    "outside.quantity": PLAIN,
}
VALUES |= {f"domain.{part}": LENGTH for part in ("size", "width", "height", "both", "x", "y", "x0", "x1", "y0", "y1")}
VALUES |= {"domain.corner": LENGTH, "domain.centre": LENGTH}
VALUES |= {f"{topic}.{part}": measure for topic in ("initial", "source") for part, measure in SHAPE_VALUES.items()}

OUTSIDE = {  # each completes the sentence '"..." ...'
    "shape": "describes a region that is not a plain rectangle",
    "dimension": "describes a problem that is not in two dimensions",
    "equation": "describes an equation, or a term, that is not in the family",
    "time": "describes a wall, a source or a coefficient that changes in time",
    "space": "describes a coefficient or a flow that is not the same everywhere and in every direction",
    "bed": "describes a bed that is not flat",
    "wall": "describes a kind of wall that is not in the family",
    "motion": "describes water that does not start at rest",
    "quantity": "is a quantity for which the family has no place",
}
WORDS = {
    "law": "heat burgers navier_stokes shallow_water advection logistic allen_cahn bistable reaction source poisson",
    "without": "diffusion flow flow_x flow_y source",
    "flow": "heading both opposite extra",
    "hint": "low moderate high",
    "domain": "unit centred",
    "time": "steady",
    "side": "left right bottom top x y all rest except long short inlet outlet opposite vague",
    "wall": "periodic insulated fixed zero neumann robin open solid no_slip unchanged same in out denied",
    "initial": " ".join((*SHAPE_WORDS, "same")),
    "source": " ".join(SHAPE_WORDS),
    "outside": " ".join(part for part in OUTSIDE if part != "quantity"),
}
ROLES = (NONE, *VALUES, *(f"{topic}.{part}" for topic, parts in WORDS.items() for part in parts.split()))
STATEMENTS = {"side": "wall", "wall": "wall", "initial": "initial", "source": "source"}  # topics that come in groups
