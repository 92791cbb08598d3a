"""Put a problem together from the mentions of a text, and see that each of them was used."""

import re
from dataclasses import replace

import numpy as np

from pdetext_lib.errors import PdeTextError
from pdetext_lib.problems.formulas import Formula, Quantity, written
from pdetext_lib.problems.problem import DEFAULTS, STEADY, Problem
from pdetext_lib.problems.rectangles import Rectangle
from pdetext_lib.problems.terms import TERMS, Advection, DiagonalForcing, Source, Term
from pdetext_lib.problems.walls import Neumann, Periodic
from pdetext_lib.text.reader import laws
from pdetext_lib.text.reader.boundaries import Boundaries
from pdetext_lib.text.reader.extent import read_domain, read_time
from pdetext_lib.text.reader.flows import read_flow
from pdetext_lib.text.reader.links import link_distance, link_initial
from pdetext_lib.text.reader.material import read_material
from pdetext_lib.text.reader.mentions import SYMBOL, Account, Missing, Refusal, contradiction, missing, outside, unclear
from pdetext_lib.text.reader.oversights import AT_REST, check_problem, check_words, gaps_in
from pdetext_lib.text.reader.pieces import Kind
from pdetext_lib.text.reader.reactions import read_reaction
from pdetext_lib.text.reader.reading import Reading
from pdetext_lib.text.reader.roles import OUTSIDE, PLAIN, SPEED
from pdetext_lib.text.reader.states import States
from pdetext_lib.text.reader.values import Values, has_units

WHOLE = ("x0", "x1", "y0", "y1", "initial", "duration", STEADY)  # a row's columns that are not among a reading's values
TYPICAL = {  # of the benchmark's ranges, for a coefficient that is low, not described, or high
    "diffusivity": (0.002, 0.005, 0.009),
    "viscosity": (3e-8, 1e-6, 1e-5),
    "gravity": (0.65, 1.0, 1.35),
    "advection_x": (0.15, 1.0, 1.0),
    "advection_y": (0.15, 1.0, 1.0),
    "forcing_amplitude": (0.002, 0.0, 0.05),
}
SUBJECTS = {
    "diffus|visc|conduct|spread|inviscid": ("diffusivity", "viscosity"),
    "forc|driv|stir": ("forcing_amplitude",),
}
SUBJECTS |= {"advect|convect": ("advection_x", "advection_y"), "gravit": ("gravity",)}
EARTH_GRAVITY = 9.81


def assemble(account: Account) -> Reading:
    check_words(account)
    values = Values(account)
    equation = laws.which_equation(account)
    if equation == "navier_stokes":  # where a velocity that varies can only be the initial one
        account.mentions = [
            replace(each, role="initial." + "uv"[each.part == "y"])
            if each.topic == "flow" and each.piece.kind == Kind.FORMULA
            else each
            for each in account.mentions
        ]
    if equation == "scalar":  # whose field may be called u or v
        account.mentions = [
            replace(each, role="initial.value") if each.role in ("initial.u", "initial.v") else each
            for each in account.mentions
        ]
    values.field_unit = {"shallow_water": "meter", "navier_stokes": "1 / second"}.get(equation, "")
    stated_domain = read_domain(account, values)
    domain = stated_domain or DEFAULTS.get(equation, DEFAULTS["heat"]).domain
    link_initial(account)
    link_distance(account, values, domain)
    time = read_time(account, values)
    if equation == "scalar" and (laws.is_steady(account) or account.find("law.poisson")):
        if time not in (None, STEADY):
            contradiction(
                "whether the field changes", account.find("law.written", "law.poisson")[0], account.find("time.end")[0]
            )
        time = STEADY
    sketch = not (stated_domain and time) and not has_units(account)
    material = read_material(account, values, steady=time == STEADY)

    found = laws.Coefficients()
    laws.read_written(account, values, equation, found, material.diffusivity)
    if material.mention and material.diffusivity is not None and equation != "shallow_water":
        found.claim(account.quoted(material.mention), diffusivity=material.diffusivity)
    for mention in account.take("without.diffusion"):
        found.claim(mention, **({} if equation == "shallow_water" else {"diffusivity": 0.0}))
    if isinstance(diffusivity := found["diffusivity"], float):
        material.diffusivity = diffusivity

    gaps = {}
    if equation == "shallow_water":
        _check_still(account, values)
    states = States(account, values, material, domain, sketch, equation)
    try:
        initial = states.read("initial")
    except Missing as gap:
        initial, gaps["initial"] = None, str(gap)
    if initial is None and equation == "navier_stokes" and account.words(AT_REST):
        initial = 0.0
    if equation == "shallow_water":
        row = _water(account, values, found)
    elif equation == "navier_stokes":
        row = _flow(account, values, found, states)
    else:
        row = _scalar(account, values, found, states, steady=time == STEADY)
    velocity = float(row.get("velocity_x") or 0), float(row.get("velocity_y") or 0)  # type: ignore[arg-type]
    walls = Boundaries(account, values, material, domain, velocity, initial, equation == "shallow_water").read()

    if initial is None and time != STEADY and equation == "scalar" and values.field_unit:
        gaps.setdefault("initial", "Missing: the text does not give the initial state. Add it.")
    unstated = [name for name, value in row.items() if value is None]
    hints = read_hints(account, unstated)
    for name in unstated:
        row[name] = TYPICAL[name][{"low": 0, "high": 2}.get(hints.get(name, ""), 1)]
        if name == "gravity" and has_units(account):
            row[name] = EARTH_GRAVITY
        elif name == "diffusivity" and time == STEADY and len(row) == 1:
            row[name] = 1.0
        elif not sketch and name in ("diffusivity", "viscosity", "gravity"):
            gaps[name] = f"Missing: the text does not give the {name}. Add it."
        account.assumed[name] = written(row[name])  # type: ignore[arg-type]
    check_all_used(account, f"the {equation.replace('_', ' ')} problem that the rest describes")
    terms: list[Term] = [
        kind(**{name: row[name] for name in kind.columns()}) for kind in TERMS if kind.columns()[0] in row
    ]
    try:
        problem = Problem(terms, walls, domain, initial, time)
    except PdeTextError as error:
        cause = account.find("time.steady") if time == STEADY else account.find("wall", "domain")
        raise Refusal(
            f"Outside the family: {account.quoted(cause[0]) if cause else 'the text'}. {error}", *cause
        ) from error
    _check_solvable(account, problem)
    check_problem(account, problem)
    if stated_domain or not sketch:
        parts = {"initial": initial if time != STEADY else 0, "time": time, "boundary": walls}
        gaps = gaps_in(account, unstated + [name for name, part in parts.items() if part is None]) | gaps
    if walls is None and equation == "scalar":
        unstated += ["boundary", "boundary_value"]
    elif "boundary_value" in account.assumed:
        unstated.append("boundary_value")
    if walls is None and equation != "scalar":
        account.assumed["boundary"] = "open" if equation == "shallow_water" else "periodic"
    stated = {name: value for name, value in problem.to_row().items() if name not in (*WHOLE, *unstated)}
    spans = dict.fromkeys(stated, account.spans["equation"])
    spans |= {name: span for name, span in account.spans.items() if name in (*stated, "domain", "initial", "time")}
    unstated.sort(key=lambda name: not name.startswith("boundary"))
    reading = Reading(
        account.text,
        stated,
        spans,
        tuple(unstated),
        hints,
        (),
        account.assumed,
        stated_domain,
        initial,
        time,
        gaps=gaps,
    )
    return reading.stating(problem)


def _check_solvable(account: Account, problem: Problem) -> None:
    if problem.equation == "shallow_water" and problem.initial is not None:
        x, y = problem.domain.axes((64, 64))
        if np.min(problem.initial(x[:, None], y) if isinstance(problem.initial, Formula) else problem.initial) <= 0:
            outside(
                account.quoted(account.find("initial")[-1]),
                "leaves part of the bed dry, and the depth must be positive",
            )
    if problem.equation == "navier_stokes" and isinstance(problem.initial, float) and problem.initial:
        unclear(account.quoted(account.find("initial")[0]), "A periodic flow cannot have one vorticity everywhere")
    if problem.time == STEADY and _net_supply(problem):
        steady = account.find("time.steady", "law.written", "law.poisson")
        supply = account.find("source", "wall", "law.written")
        contradiction("whether there is a steady state, as gains and losses do not balance", steady[0], supply[0])


def _net_supply(problem: Problem) -> float:
    """What uniform sources and fluxes add, in a problem where nothing else can make up for it."""
    row = problem.to_row()
    source = problem.term(Source)
    supplies = [(source.source if source else 0.0, problem.domain.width * problem.domain.height)]
    for side, wall in problem.walls.items():
        if type(wall) not in (Neumann, Periodic) or row.get("linear") or (wall.value and problem.term(Advection)):
            return 0.0
        length = problem.domain.height if side in ("left", "right") else problem.domain.width
        supplies.append((wall.value, length * row["diffusivity"]))
    totals = [rate * size for rate, size in supplies if not isinstance(rate, Formula)]
    is_known = len(totals) == len(supplies) and abs(sum(totals)) > 1e-6 * sum(map(abs, totals))
    return sum(totals) if is_known else 0.0


def check_all_used(account: Account, problem: str) -> None:
    account.take(
        "law.heat",
        "law.burgers",
        "law.navier_stokes",
        "law.shallow_water",
        "law.advection",
        "law.source",
        "law.poisson",
        "without",
        "hint",
    )
    for mention in account.mentions:
        if mention in account.taken:
            continue
        if mention.role == SYMBOL:
            unclear(account.quoted(mention), "No formula uses this symbol, so say what it is")
        outside(account.quoted(mention), f"has no place in {problem}")


def read_hints(account: Account, unstated: list[str]) -> dict[str, str]:
    """Each of "weak" and "strong" belongs to the nearest word that names a coefficient."""
    hints: dict[str, str] = {}
    for mention in account.take("hint"):
        middle = sum(mention.piece.span) / 2
        places = [
            (abs(word.start() - middle), names)
            for words, names in SUBJECTS.items()
            for word in re.finditer(words, account.text, re.I)
        ]
        hints |= {name: mention.part for name in min(places, default=(0, ()))[1] if name in unstated}
    return hints


def _row(account: Account, found: laws.Coefficients, *names: str) -> dict[str, Quantity | None]:
    for name in names:
        account.cite(name, found.mentions(name)[:1])
    return {name: found[name] for name in names}


def _check_still(account: Account, values: Values) -> None:
    """Water starts at rest, so a text may only say that its velocity is 0."""
    account.take("law.water")
    for mention in list(account.mentions):
        is_velocity = (
            re.fullmatch(r"h?[uv](?:_0)?|\w*(?:vel|discharge|momentum)\w*", mention.piece.name)
            or mention.role in ("initial.u", "initial.v")
            or mention.topic == "flow"
        )
        if is_velocity and mention.piece.kind != Kind.WORD and mention.topic != "wall":
            if mention.piece.kind == Kind.FORMULA or any(values.numbers(mention, SPEED)):
                outside(account.quoted(mention), OUTSIDE["motion"])
            account.mentions.remove(mention)


def _water(account: Account, values: Values, found: laws.Coefficients) -> dict[str, Quantity | None]:
    for mention in account.find("material.diffusivity", "material.conductivity", "material.reynolds", "source"):
        outside(account.quoted(mention), "has no place in frictionless shallow water that starts at rest")
    for mention in account.take("material.gravity"):
        found.claim(
            account.quoted(mention),
            gravity=values.number(mention, PLAIN if re.search(r"\b9\.8\d*$", mention.piece.text) else None),
        )
    return _row(account, found, "gravity")


def _flow(account: Account, values: Values, found: laws.Coefficients, states: States) -> dict[str, Quantity | None]:
    account.taken.update(each for each in account.find("law.reaction") if "decay" in each.piece.text)  # by viscosity
    account.take("flow.opposite")  # of vortices, whose signs the state's reader checks
    found.claims["viscosity"] = found.claims["diffusivity"]
    for mention in account.find("source.amplitude"):
        if not isinstance(value := values.quantity(mention), float):
            found.claim(mention, source=value)
        else:
            found.claim(account.quoted(mention), forcing_amplitude=value)
    if (forcing := states.read("source")) is not None:
        mention = account.find("source")[0]
        is_amplitude = isinstance(forcing, float) and "of the vorticity" not in account.before(mention, 30)
        found.claim(account.quoted(mention), **{"forcing_amplitude" if is_amplitude else "source": forcing})
    for value, mention in found.claims.pop("source", []):
        amplitude = _diagonal(value, states.domain) if "of the vorticity" not in account.before(mention, 30) else None
        found.claim(mention, **({"forcing": value} if amplitude is None else {"forcing_amplitude": amplitude}))
    for mention in account.take("without.source"):
        found.claim(mention, forcing_amplitude=0.0)
    if found.mentions("forcing") and found.mentions("forcing_amplitude"):
        contradiction("the forcing", found.mentions("forcing_amplitude")[0], found.mentions("forcing")[0])
    if "source" in found.open and not found.mentions("forcing", "forcing_amplitude") and not states.sketch:
        missing(found.open["source"], "the forcing")
    return _row(account, found, "viscosity", "forcing" if found.mentions("forcing") else "forcing_amplitude")


def _diagonal(forcing: Quantity, domain: Rectangle) -> float | None:
    """The amplitude, if this is the benchmark's forcing."""
    if not isinstance(forcing, Formula):
        return None
    x, y = domain.axes((7, 5), offset=0.3)
    amplitude = float(f"{forcing(np.zeros(1), np.zeros(1)).item():.14g}")
    same = np.isfinite(amplitude) and np.allclose(
        forcing(x[:, None], y), DiagonalForcing(amplitude).formula(domain.width)(x[:, None], y), rtol=1e-9, atol=0
    )
    return amplitude if same else None


def _scalar(
    account: Account, values: Values, found: laws.Coefficients, states: States, steady: bool
) -> dict[str, Quantity | None]:
    read_flow(account, values, found)
    read_reaction(account, values, found)
    for mention in account.find("initial.stream", "source.u", "source.v", "source.amplitude"):
        outside(account.quoted(mention), "has no place in the problem of one scalar field")
    if (source := states.read("source")) is not None:
        found.claim(account.quoted(account.find("source")[0]), source=source)
    if found["source"] and (denied := account.find("without.source")):
        contradiction("the source", denied[0], found.mentions("source")[0])
    names = ["diffusivity"]
    is_burgers = account.find("law.burgers") or found.mentions("advection_x", "advection_y")
    if found.mentions("velocity_x", "velocity_y"):
        names += ["velocity_x", "velocity_y"]
    elif (
        (moving := account.find("law.advection")) and not is_burgers and not account.find("without.flow", "law.written")
    ):
        missing(account.quoted(moving[0]), "the velocity of the flow")
    if is_burgers:
        names += ["advection_x", "advection_y"]
    if reacting := found.mentions(*laws.REACTION):
        names += laws.REACTION
        found.claim(reacting[0], **{name: 0.0 for name in laws.REACTION if not found.mentions(name)})
    if found.mentions("source") and (found["source"] is not None or not account.find("without.source")):
        names.append("source")
    elif not account.find("without.source", "law.written", "wall.flux"):
        for mention in account.find("law.source", "law.poisson"):
            if not account.find("wall.value") or "source" in mention.piece.text:  # or else it may be a wall that heats
                missing(account.quoted(mention), "the source's strength")
    if account.find("law.poisson") and not account.find("law.written") and found["diffusivity"] is None:
        missing(account.find("law.poisson")[0], "the equation itself, whose sign differs between books")
    row = _row(account, found, *names)
    for name, value in row.items():
        if value is None and name not in TYPICAL:
            missing(found.mentions(name)[0], f"a value for its {name.replace('_', ' ')} term")
    return row
