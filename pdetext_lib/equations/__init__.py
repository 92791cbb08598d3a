"""The families of problems, by name, and `solve`."""

from typing import Any, cast

from pdetext_lib.equations.burgers import BURGERS
from pdetext_lib.equations.family import Family
from pdetext_lib.equations.heat import HEAT
from pdetext_lib.equations.navier_stokes import NAVIER_STOKES
from pdetext_lib.equations.shallow_water import SHALLOW_WATER
from pdetext_lib.problems.descriptions import describe
from pdetext_lib.problems.problem import COLUMNS, DEFAULTS, Problem
from pdetext_lib.problems.terms import OwnTerms
from pdetext_lib.problems.walls import Row

type Definitions = dict[str, dict[str, Any]]  # users' equations by name, as `Family.to_json` stores them
BUILT_IN: dict[str, Family] = {family.name: family for family in (HEAT, BURGERS, NAVIER_STOKES, SHALLOW_WATER)}


def family_of(problem: Problem) -> Family:
    """Whose scheme solves the problem, and whose state it starts from if it has none."""
    if own := problem.term(OwnTerms):
        return cast(Family, own.family)
    return BUILT_IN.get(problem.equation, HEAT)


def problem_in(row: Row, definitions: Definitions | None = None) -> Problem:
    """The problem in a row of a dataset's table, which may have columns of the user's own too."""
    name = row["equation"]
    if definitions and name in definitions:
        return Family.from_json(definitions[name], name).problem(row)
    return Problem.from_row({column: value for column, value in row.items() if column in COLUMNS})


def is_whole_problem(row: Row) -> bool:
    """Whether one of the kit's equations has more to it than the benchmark's coefficients and one kind of wall."""
    if row["equation"] not in DEFAULTS:
        return False
    benchmark = BUILT_IN.get(row["equation"], HEAT).parameters
    return bool(COLUMNS.intersection(row) - {"equation", "boundary", "boundary_value", *benchmark})


def describe_values(row: Row, detail: str = "BCQ", definitions: Definitions | None = None) -> str:
    return describe(problem_in(row, definitions), detail)


def migrated_definitions(definitions: Definitions) -> Definitions:
    """Those of format 1, as they are written now."""
    return {name: Family.from_json(stored).to_json() for name, stored in definitions.items()}
