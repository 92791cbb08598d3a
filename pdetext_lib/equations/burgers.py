"""The scalar, viscous Burgers equation."""

from typing import Any

from pdetext_lib.equations.heat import HEAT, ScalarFamily
from pdetext_lib.equations.ranges import Range
from pdetext_lib.problems.problem import Problem
from pdetext_lib.problems.terms import Diffusion, SelfAdvection


def Burgers(
    diffusivity: float, advection_x: float, advection_y: float, boundary: Any = None, **setting: Any
) -> Problem:
    """u_t = diffusivity ∇²u − u (advection_x u_x + advection_y u_y), in the setting of `Heat`.

    Its fronts steepen to a width of about diffusivity / (u × advection), and the thinner they get the longer it takes.
    """
    return Problem([Diffusion(diffusivity), SelfAdvection(advection_x, advection_y)], boundary, **setting)


BURGERS = ScalarFamily(
    HEAT.parameters | {"advection_x": Range(-1, 1), "advection_y": Range(-1, 1)}, HEAT.boundaries, name="burgers"
)
