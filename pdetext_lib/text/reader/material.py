"""The diffusivity, and the material data that turn watts into degrees."""

import re
from dataclasses import dataclass

from pdetext_lib.text.reader import units
from pdetext_lib.text.reader.mentions import Account, Mention, agreed, contradiction, missing, outside, unclear
from pdetext_lib.text.reader.roles import OUTSIDE, Measure
from pdetext_lib.text.reader.values import Values

DYNAMIC_VISCOSITY = Measure("dynamic viscosity", si="pascal * second")
VOLUMETRIC_CAPACITY = Measure("volumetric heat capacity", si="joule / meter ** 3 / kelvin")
ROUNDING = 0.02  # by which a stated diffusivity may differ from k / (rho c)


@dataclass
class Material:
    diffusivity: float | None
    conductivity: float | None
    heat_capacity: float | None  # per volume
    mention: Mention | None  # what gave the diffusivity


def read_material(account: Account, values: Values, steady: bool) -> Material:
    def stated(part: str, special: Measure | None = None) -> tuple[float | None, bool]:
        """The datum, and whether its unit is that of the special measure."""
        mentions = account.take(f"material.{part}")
        is_special = bool(special and any(has_unit(mention, values, special.si) for mention in mentions))
        claims = [(values.number(each, special if is_special else None), account.quoted(each)) for each in mentions]
        return agreed(f"the {part}", claims), is_special

    diffusivity, is_dynamic = stated("diffusivity", DYNAMIC_VISCOSITY)
    capacity, is_volumetric = stated("capacity", VOLUMETRIC_CAPACITY)
    conductivity, _ = stated("conductivity")
    density, _ = stated("density")
    reynolds, _ = stated("reynolds")
    symbols = {"k": conductivity, "rho": density, "c": capacity, "c_p": capacity, "cp": capacity, "Re": reynolds}
    values.known |= {name: value for name, value in symbols.items() if value is not None}
    direct = account.find("material.diffusivity")
    source = next(iter(direct + account.find("material.conductivity", "material.reynolds")), None)
    if diffusivity is not None and not values.units_of(direct[0].piece.tree):
        name = f"{account.before(direct[0], 30)} {direct[0].piece.name}"
        is_dynamic = bool(
            re.search(r"\b(?:dynamic|absolute|shear) visc\D*$", name) or (density and name.endswith(" mu"))
        )
        is_kinematic = re.search(r"kinematic|diffus|\bnu\b|ν", name) or direct[0].piece.used
        if density not in (None, 1) and capacity is None and not (is_dynamic or is_kinematic):
            unclear(account.quoted(direct[0]), "Say whether this is the dynamic or the kinematic viscosity")
    if diffusivity is not None and is_dynamic:
        diffusivity /= density or missing(direct[0], "the density")
    if capacity is not None and not is_volumetric:
        named_product = account.find("material.capacity")[0].piece.name.startswith("rho")
        capacity = capacity * density if density else capacity if named_product else None
    if capacity is not None and density is None:  # only their product is given, and only it can matter
        values.known |= {"rho": capacity, "c": 1.0, "c_p": 1.0}
    for mention in account.find("material.reynolds"):
        if not reynolds or not (mention.piece.used or account.find("law.navier_stokes", "law.burgers", "law.written")):
            outside(account.quoted(mention), OUTSIDE["quantity"])
    if reynolds and diffusivity is None:
        diffusivity = 1 / reynolds
        account.assumed["Reynolds number"] = "1 / viscosity"
    if conductivity and capacity:
        if diffusivity is not None and abs(diffusivity * capacity / conductivity - 1) > ROUNDING:
            contradiction("the diffusivity", direct[0], account.find("material.conductivity")[0])
        diffusivity = diffusivity or conductivity / capacity
    elif source and conductivity and diffusivity is None:
        incomplete = account.find("material.density", "material.capacity") or values.units_of(source.piece.tree)
        if incomplete and not steady:
            missing(account.quoted(source), "both the density and the specific heat")
        diffusivity = conductivity
        account.assumed["heat capacity"] = "1 per unit volume"
    elif diffusivity is None and not account.find("law.written"):
        for mention in account.find("material.density", "material.capacity"):
            missing(account.quoted(mention), "the conductivity or the viscosity")
    if diffusivity and conductivity:
        capacity = conductivity / diffusivity
    elif diffusivity and capacity:
        conductivity = diffusivity * capacity
    return Material(diffusivity, conductivity, capacity, source)


def has_unit(mention: Mention, values: Values, like: str) -> bool:
    unit = values.split(mention.piece.tree)[1]
    return bool(unit) and units.alike(unit, like)
