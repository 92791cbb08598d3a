"""A user's right-hand side as a py-pde equation, in which everything is honoured or else refused."""

import copy
import keyword
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, cast

import numpy as np

from pdetext_lib.digests import code_digest
from pdetext_lib.errors import PdeTextError, require
from pdetext_lib.problems.problem import Problem
from pdetext_lib.problems.terms import OwnTerms
from pdetext_lib.problems.walls import Row
from pdetext_lib.solvers.pypde import conditions
from pdetext_lib.solvers.sampling import interpolated

NAME = re.compile(r"(?<![\w.])[^\W\d]\w*")


class RightSide:
    """`source` is a dict of expressions, a `pde.PDE`, or a function of (values, bc). `inputs` name constant fields."""

    def __init__(self, rhs: Any, inputs: tuple[str, ...] = ()) -> None:
        self.source = {"u": rhs} if isinstance(rhs, str) else rhs
        self.inputs = inputs
        if inputs and callable(self.source):
            raise PdeTextError("An equation with inputs needs its rhs as expressions or a pde.PDE, not as a function.")
        if not (callable(self.source) or isinstance(self.source, Mapping) or type(rhs) is require("pde", "pde").PDE):
            raise PdeTextError(
                "rhs must be an expression, a dict of them, a pde.PDE, or a function such as "
                "`lambda values, bc: pde.AllenCahnPDE(values['width'], bc=bc)`."
            )

    def channels(self, fields: Sequence[str] | None) -> tuple[str, ...]:
        given = (fields,) if isinstance(fields, str) else tuple(fields or ())
        if callable(self.source):
            return given or ("u",)
        own = tuple(getattr(self.source, "rhs", self.source))
        if given not in ((), own):
            raise PdeTextError(f"fields is {given}, but the equation's fields are {own}. Leave fields out.")
        return own

    def on(self, problem: Problem, grid: Any, maps: np.ndarray | None = None) -> Any:
        """The equation of this problem, for this grid. `maps` holds the inputs on it, as (x, y, input)."""
        values = _coefficients(problem)
        if maps is not None:
            for index, name in enumerate(self.inputs):
                values[name] = require("pde", "pde").ScalarField(grid, maps[..., index])
        equation = self._built(values, conditions(problem, grid.shape), problem.equation)
        _check_settings(equation, grid)
        _check_walls(equation if callable(self.source) else self.source, problem, grid, required=callable(self.source))
        if isinstance(equation, require("pde", "pde").PDE):
            equation = copy.copy(equation)
            equation.consts = {name: _regridded(name, value, grid) for name, value in equation.consts.items()}
        return equation

    def essence(self, problem: Problem, grid: Any, changed: Row | None = None) -> str:
        values = self._stand_ins(problem) | (changed or {})
        return _essence(self._built(values, conditions(problem, grid.shape), problem.equation))

    def unused(self, problem: Problem, grid: Any) -> Iterator[str]:
        """The coefficients and inputs that make no difference to the equation."""
        usual = self.essence(problem, grid)
        for name, value in self._stand_ins(problem).items():
            if self.essence(problem, grid, {name: 1.01 * value + 1e-9}) == usual:
                yield name

    def _stand_ins(self, problem: Problem) -> Row:
        return _coefficients(problem) | dict.fromkeys(self.inputs, 1.0)

    def _built(self, values: Row, bc: Any, name: str) -> Any:
        pde = require("pde", "pde")
        try:
            if callable(self.source):
                equation = self.source(dict(values), bc)
            elif isinstance(self.source, Mapping):
                equation = _from_expressions(self.source, values, bc)
            else:
                equation = _from_expressions(self.source.rhs, self.source.consts | values, bc, self.source)
        except PdeTextError:
            raise
        except Exception as error:
            raise PdeTextError(f"py-pde could not evaluate the equation {name!r}: {error!r}") from error
        if not isinstance(equation, pde.PDEBase):
            raise PdeTextError(f"rhs must return a py-pde equation, not {type(equation).__name__}.")
        return equation


def _coefficients(problem: Problem) -> Row:
    return cast(OwnTerms, problem.term(OwnTerms)).to_row()


def _from_expressions(expressions: Mapping[str, Any], constants: Row, bc: Any, like: Any = None) -> Any:
    def spelled(name: str) -> str:
        return f"{name}_" if keyword.iskeyword(name) and name in constants else name

    if shadowed := set(expressions) & set(constants):
        raise PdeTextError(f"{shadowed.pop()!r} names both a field and a coefficient. Rename one.")
    rhs = {
        field: NAME.sub(lambda name: spelled(name[0]), str(text).replace("^", "**"))
        for field, text in expressions.items()
    }
    options = {"bc": bc, "consts": {spelled(name): value for name, value in constants.items()}}
    if like is not None:
        _check_settings(like, None)
        options["user_funcs"] = next(iter(like._rhs_expr.values())).user_funcs  # py-pde keeps them nowhere else
    return require("pde", "pde").PDE(rhs, **options)


def _essence(equation: Any) -> str:
    """A digest of an equation, without the constants that its expressions never name."""
    if type(equation) is not require("pde", "pde").PDE:
        return code_digest(equation)
    named = set(NAME.findall(" ".join(equation.expressions.values())))
    functions = [expression.user_funcs for expression in equation._rhs_expr.values()]
    return code_digest(equation.rhs, equation.bcs, functions, [equation.consts.get(name) for name in sorted(named)])


def _check_settings(equation: Any, grid: Any) -> None:
    if equation.is_sde:
        raise PdeTextError("The equation has noise, and only deterministic ones are solved. Leave noise out.")
    if equation.complex_valued:
        raise PdeTextError("The equation is complex. Write its real and imaginary parts as two fields.")
    hooked = getattr(equation, "post_step_hook", None) is not None
    if grid is not None:
        with suppress(NotImplementedError):
            hooked = bool(equation.make_post_step_hook(require("pde", "pde").ScalarField(grid)))
    if hooked:
        raise PdeTextError(
            "The equation has a post-step hook, whose effect depends on steps that the solver chooses itself. "
            "Write it into the rate of change."
        )


def _check_walls(equation: Any, problem: Problem, grid: Any, required: bool) -> None:
    """An equation's own walls must be the problem's, or the description would not be of the data.

    py-pde's default counts as the equation's own only if it is `required` to have taken the problem's.
    """
    own = [value for name, value in getattr(equation, "__dict__", {}).items() if name == "bc"]
    own += getattr(equation, "bcs", {}).values() if isinstance(getattr(equation, "bcs", None), dict) else []
    own = [bc for bc in own if required or bc != "auto_periodic_neumann"]
    if not own:
        return
    wanted = _ghost_cells(conditions(problem, grid.shape), grid)
    agree = [np.allclose(_ghost_cells(bc, grid), wanted) for bc in own]
    # A function is handed the walls, and may then give some fields or operators others on purpose.
    if not (any(agree) if required else all(agree)):
        raise PdeTextError(
            f"The equation brings walls of its own, {own[agree.index(False)]!r:.120}, but its description would say: "
            f"{problem.walls.sentence()} State them as, say, boundaries=pt.Dirichlet(1). For other walls on some "
            "fields, make rhs a function (values, bc) that passes bc on, beside your bc_ops."
        )


def _ghost_cells(bc: Any, grid: Any) -> np.ndarray:
    padded = np.random.default_rng(0).random([size + 2 for size in grid.shape])
    try:
        grid.get_boundary_conditions(bc).set_ghost_cells(padded, args={"t": 0.37})
    except Exception:  # periodic where the grid is not, say
        return np.full_like(padded, np.nan)
    return padded


def _regridded(name: str, constant: Any, grid: Any) -> Any:
    pde = require("pde", "pde")
    if not isinstance(constant, pde.fields.base.FieldBase):
        return constant
    if constant.grid.dim != 2 or not np.allclose(constant.grid.axes_bounds, grid.axes_bounds, atol=0):
        raise PdeTextError(
            f"The field {name!r} covers {constant.grid.axes_bounds}, but the domain is {grid.axes_bounds}."
        )
    layers = np.moveaxis(constant.data.reshape(-1, *constant.grid.shape), 0, -1)
    values = np.moveaxis(interpolated(layers, grid.shape, tuple(grid.periodic)), -1, 0)
    return type(constant)(grid, values.reshape(*constant.data.shape[:-2], *grid.shape))
